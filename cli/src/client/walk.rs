//! `tapline respond` on a terminal: show each waiting request, ask, and send the answer.

use std::collections::HashSet;
use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use anstream::stdout;
use anyhow::Result;
use serde_json::{Map, Value};
use tapline_client::text::prose;
use tapline_client::{
    Answer, Choice, Command, Field, Outcome, Request, Survey, Target, pick, yes_or_no,
};

use super::command::{Sender, report};
use super::output::{self, FAINT, STRONG};
use super::request::{answered, label, none_waiting, show};

/// Above what a terminal lets a person type on one line.
const MAX_LINE_BYTES: u64 = 64 * 1024;

/// The person has typed `q`, or ended the input.
#[derive(Debug, thiserror::Error)]
#[error("quit")]
struct Quit;

/// `target` narrows the walk. The exit code is that of the last answer that failed.
pub(super) fn run(
    sender: &Sender,
    mut survey: Survey,
    target: Option<&Target>,
) -> Result<ExitCode> {
    let is_wanted = |open: &Request| {
        target.is_none_or(|Target { session, request, .. }| {
            open.session() == session && request.as_deref().is_none_or(|id| open.id() == id)
        })
    };
    let identity = |open: &Request| (open.event.source().to_owned(), open.id().to_owned());
    let mut shown = HashSet::new();
    let mut exit = ExitCode::SUCCESS;
    loop {
        let waiting = survey.waiting()?;
        let next = waiting.iter().find(|open| is_wanted(open) && !shown.contains(&identity(open)));
        let Some(open) = next else {
            let doubts = survey.doubts();
            let words = match waiting.len() {
                0 if shown.is_empty() || !doubts.is_empty() => none_waiting(&doubts).to_owned(),
                0 => "Nothing else is waiting.".to_owned(),
                1 => "1 request is still waiting; see `tapline pending`.".to_owned(),
                count => format!("{count} requests are still waiting; see `tapline pending`."),
            };
            writeln!(stdout(), "{words}")?;
            survey.inbox.policy_problems().iter().for_each(output::note);
            output::doubts(&doubts);
            return Ok(exit);
        };
        shown.insert(identity(open));
        show(open, usize::MAX, &mut stdout())?;
        match ask_for_answer(open) {
            Ok(Some(answer)) => {
                let command = Command::respond(open.session(), open.id(), &answer);
                let outcome = sender.send(&command, &survey)?;
                let code = report(&outcome, &answered(&outcome, &answer, Some(open)));
                if !matches!(outcome, Outcome::Done(_) | Outcome::Accepted) {
                    exit = code;
                }
                // If it proves to be open still, the person may try again.
                if matches!(outcome, Outcome::Unknown(_) | Outcome::Failed(_)) {
                    shown.remove(&identity(open));
                }
            }
            Ok(None) => {}
            Err(error) if error.is::<Quit>() => return Ok(exit),
            Err(error) => return Err(error),
        }
        writeln!(stdout())?;
        // One answer can settle other requests, and new ones come while a person reads.
        if open.is_answerable() {
            survey = sender.survey()?;
        }
    }
}

/// `None` leaves the request waiting.
fn ask_for_answer(request: &Request) -> Result<Option<Answer>> {
    if !request.is_answerable() {
        Ok(None)
    } else if !request.fields.is_empty() {
        fill_in(request)
    } else if !request.options.is_empty() {
        choose(request)
    } else {
        let text = ask_or_quit("Your answer")?;
        Ok(text.map(Answer::text))
    }
}

fn choose(request: &Request) -> Result<Option<Answer>> {
    list(&request.options)?;
    let refusing = request.options.iter().position(Choice::is_refusing);
    if let Some(number) = refusing.filter(|_| request.takes_reasons()).map(|index| index + 1) {
        writeln!(
            stdout(),
            "  {FAINT}To give the agent a reason, type it after {number}.{FAINT:#}"
        )?;
    }
    while let Some(typed) = ask_or_quit("Your choice")? {
        let Some(answer) = read_option(&request.options, &typed) else {
            writeln!(stdout(), "  Type a number from 1 to {}.", request.options.len())?;
            continue;
        };
        if answer.text.is_some() && !request.takes_reasons() {
            writeln!(stdout(), "  This agent cannot take a reason.")?;
            continue;
        }
        let question = "You would be allowing more than the prompt shows. Allow it? [y/N]";
        if request.blind_spot(&answer).is_none() || yes_or_no(&ask(question)?) == Some(true) {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

fn fill_in(request: &Request) -> Result<Option<Answer>> {
    for field in &request.fields {
        writeln!(stdout(), "  - {}", prose(&field.label))?;
    }
    let decline = if request.is_declinable() { ", d to decline" } else { "" };
    let wish = ask_or_quit(&format!("Type y to answer{decline}"))?;
    if request.is_declinable() && matches!(wish.as_deref(), Some("d" | "D" | "decline")) {
        return Ok(Some(Answer::reject(None)));
    }
    if wish.as_deref().and_then(yes_or_no) != Some(true) {
        return Ok(None);
    }
    let mut values = Map::new();
    for field in &request.fields {
        writeln!(stdout(), "{STRONG}{}{STRONG:#}", prose(&field.label))?;
        let value = read_field(field)?;
        if !value.is_null() {
            writeln!(stdout(), "  Your answer: {}", prose(&field.spell(&value)))?;
            values.insert(field.id.clone(), value);
        }
    }
    let typed = ask("Send these answers? [Y/n]")?;
    let sends = typed.is_empty() || yes_or_no(&typed) == Some(true);
    Ok(sends.then(|| Answer::values(values)))
}

/// A number always picks a choice, so own words that could be one have a prompt of their own.
fn read_field(field: &Field) -> Result<Value> {
    list(&field.choices)?;
    if field.takes_own_words {
        writeln!(stdout(), "  {STRONG}o{STRONG:#} Your own words")?;
    }
    loop {
        let typed = ask(&format!("({})", field.takes()))?;
        let value = if field.takes_own_words && typed.eq_ignore_ascii_case("o") {
            let words = ask("Your own words")?;
            (!words.is_empty()).then(|| field.own_words(&words))
        } else {
            field.read(&typed)
        };
        match value {
            Some(value) => return Ok(value),
            None => writeln!(stdout(), "  That does not fit.")?,
        }
    }
}

fn list(choices: &[Choice]) -> io::Result<()> {
    for (number, choice) in (1..).zip(choices) {
        writeln!(stdout(), "  {STRONG}{number}{STRONG:#} {}", label(choice))?;
    }
    Ok(())
}

/// `None` for an empty line.
fn ask_or_quit(question: &str) -> Result<Option<String>> {
    match ask(&format!("{question} {FAINT}(Enter skips, q quits){FAINT:#}"))? {
        typed if typed.eq_ignore_ascii_case("q") => Err(Quit.into()),
        typed => Ok(Some(typed).filter(|typed| !typed.is_empty())),
    }
}

fn ask(question: &str) -> Result<String> {
    write!(stdout(), "{question} > ")?;
    stdout().flush()?;
    let mut line = Vec::new();
    if io::stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
        writeln!(stdout())?;
        return Err(Quit.into());
    }
    Ok(String::from_utf8_lossy(&line).trim().to_owned())
}

/// Only a refusal may be followed by words, so that "always ask me first" grants nothing.
fn read_option(options: &[Choice], typed: &str) -> Option<Answer> {
    let (option, text) = match pick(options, typed) {
        Some(option) => (option, None),
        None => {
            let (first, reason) = typed.split_once(' ')?;
            let option = pick(options, first).filter(|option| option.is_refusing())?;
            (option, Some(reason.trim().to_owned()))
        }
    };
    let mut answer = Answer::option(&option.id);
    answer.text = text;
    Some(answer)
}
