//! `tapline respond` on a terminal: show each waiting request, ask, and send the answer.

use std::collections::HashSet;
use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Map;
use tapline_client::{
    Answer, Choice, Event, Request, Survey, Verdict, is_refusing, pick, yes_or_no,
};

use super::command::{Sender, report};
use super::output::{FAINT, STRONG, escaped};
use super::request::show;

/// Above what a terminal lets a person type on one line.
const MAX_LINE_BYTES: u64 = 64 * 1024;

/// The person has typed `q`, or ended the input.
#[derive(Debug, thiserror::Error)]
#[error("quit")]
struct Quit;

struct Dialogue<Input, Output> {
    input: Input,
    output: Output,
}

/// `session` and `request` narrow the walk. The exit code is that of the last answer that failed.
pub(super) fn run(
    sender: &Sender,
    session: Option<&str>,
    request: Option<&str>,
) -> Result<ExitCode> {
    let mut dialogue = Dialogue { input: io::stdin().lock(), output: anstream::stdout() };
    let mut survey = Survey::take(&sender.relay())?;
    let session =
        session.map(|given| survey.waiting_session(given)).transpose()?.map(str::to_owned);
    let request = match (&session, request) {
        (Some(session), Some(given)) => {
            Some(survey.request(session, given)?.map_or(given, Event::id).to_owned())
        }
        _ => None,
    };

    let identity = |event: &Event| (event.source().to_owned(), event.id().to_owned());
    let mut shown = HashSet::new();
    let mut exit = ExitCode::SUCCESS;
    loop {
        let next = survey.waiting()?.into_iter().find(|event| {
            session.as_deref().is_none_or(|session| event.session() == Some(session))
                && request.as_deref().is_none_or(|request| event.id() == request)
                && !shown.contains(&identity(event))
        });
        let Some(event) = next else {
            let what = if shown.is_empty() { "Nothing" } else { "Nothing else" };
            writeln!(dialogue.output, "{what} is waiting.")?;
            return Ok(exit);
        };
        shown.insert(identity(event));
        let open = Request::new(event);
        show(&open, &survey.inbox, &mut dialogue.output)?;
        match dialogue.answer(&open) {
            Ok(Some(answer)) => {
                let verdict = sender.send(&answer.order(open.session(), event.id()), &survey)?;
                let code = report(&verdict, &answer.summary(event.id()));
                if !matches!(verdict, Verdict::Accepted) {
                    exit = code;
                }
            }
            Ok(None) => {}
            Err(error) if error.is::<Quit>() => return Ok(exit),
            Err(error) => return Err(error),
        }
        writeln!(dialogue.output)?;
        // One answer can settle other requests, and new ones come while a person reads.
        if open.is_answerable() {
            survey = Survey::take(&sender.relay())?;
        }
    }
}

impl<Input: BufRead, Output: Write> Dialogue<Input, Output> {
    /// `None` leaves the request waiting.
    fn answer(&mut self, request: &Request<'_>) -> Result<Option<Answer>> {
        if !request.is_answerable() {
            Ok(None)
        } else if !request.fields.is_empty() {
            self.fill_in(request)
        } else if !request.options.is_empty() {
            self.choose(request)
        } else {
            let text = self.ask_or_quit("Your answer")?;
            Ok(text.map(|text| Answer { text: Some(text), ..Answer::default() }))
        }
    }

    fn choose(&mut self, request: &Request<'_>) -> Result<Option<Answer>> {
        self.list(&request.options)?;
        while let Some(typed) = self.ask_or_quit("Your choice")? {
            let Some(answer) = read_option(&request.options, &typed) else {
                writeln!(self.output, "  Type a number from 1 to {}.", request.options.len())?;
                continue;
            };
            let question = "You would be allowing more than the prompt shows. Allow it? [y/N]";
            if request.blind_spot(&answer).is_none()
                || yes_or_no(&self.ask(question)?) == Some(true)
            {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    fn fill_in(&mut self, request: &Request<'_>) -> Result<Option<Answer>> {
        for field in &request.fields {
            writeln!(self.output, "  - {}", escaped(&field.label))?;
        }
        let wish = self.ask_or_quit("Type y to answer")?;
        if wish.as_deref().and_then(yes_or_no) != Some(true) {
            return Ok(None);
        }
        let mut values = Map::new();
        for field in &request.fields {
            writeln!(self.output, "{STRONG}{}{STRONG:#}", escaped(&field.label))?;
            self.list(&field.choices)?;
            let value = loop {
                match field.read(&self.ask(&format!("({})", field.takes()))?) {
                    Some(value) => break value,
                    None => writeln!(self.output, "  That does not fit.")?,
                }
            };
            if !value.is_null() {
                values.insert(field.id.clone(), value);
            }
        }
        let typed = self.ask("Send these answers? [Y/n]")?;
        let sends = typed.is_empty() || yes_or_no(&typed) == Some(true);
        Ok(sends.then(|| Answer { values: Some(values), ..Answer::default() }))
    }

    fn list(&mut self, choices: &[Choice]) -> io::Result<()> {
        for (number, choice) in (1..).zip(choices) {
            let name = if choice.label.is_empty() { &choice.id } else { &choice.label };
            writeln!(self.output, "  {STRONG}{number}{STRONG:#} {}", escaped(name))?;
        }
        Ok(())
    }

    /// `None` for an empty line.
    fn ask_or_quit(&mut self, question: &str) -> Result<Option<String>> {
        match self.ask(&format!("{question} {FAINT}(Enter skips, q quits){FAINT:#}"))? {
            typed if typed.eq_ignore_ascii_case("q") => Err(Quit.into()),
            typed => Ok(Some(typed).filter(|typed| !typed.is_empty())),
        }
    }

    fn ask(&mut self, question: &str) -> Result<String> {
        write!(self.output, "{question} > ")?;
        self.output.flush()?;
        let mut line = Vec::new();
        if self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            writeln!(self.output)?;
            return Err(Quit.into());
        }
        Ok(String::from_utf8_lossy(&line).trim().to_owned())
    }
}

/// Only a refusal may be followed by words, so that "always ask me first" grants nothing.
fn read_option(options: &[Choice], typed: &str) -> Option<Answer> {
    let (option, text) = match pick(options, typed) {
        Some(option) => (option, None),
        None => {
            let (first, reason) = typed.split_once(' ')?;
            let option = pick(options, first).filter(|option| is_refusing(&option.id))?;
            (option, Some(reason.trim().to_owned()))
        }
    };
    Some(Answer { option: Some(option.id.clone()), text, values: None })
}
