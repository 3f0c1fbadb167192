//! Reads a session's log, and lets its moments out of the backlog as the agent's files allow.

use std::time::Duration;

use super::aside::{Aside, Step};
use super::backlog::{Backlog, Cue, LOG_LAG, LONGEST_WAIT, Waiting};
use super::tail::{Progress, Tail};
use super::watch::start;
use crate::Id;
use crate::dialect::hooks::transcript::{self, Entry, Since, Transcript};
use crate::dialect::hooks::{Terminal, ending_of};
use crate::effects::Effects;
use crate::exchange::Reply;
use crate::moment::{Fault, Moment, Outcome, Permission, Stage, Text, Usage};
use crate::profile::Hooked;
use crate::session::Session;

/// How soon a log that a moment waits for is read again.
const READ_AGAIN: Duration = Duration::from_millis(30);
/// How far back a log is news in a session that is met in the middle of a turn.
const MID_TURN_MILLIS: u64 = 60_000;
/// How far apart a prompt's hook and its line in the log can be.
const PROMPT_LAG_MILLIS: u64 = 1000;

#[derive(Debug, Default)]
pub(super) struct Reader {
    backlog: Backlog,
    transcript: Transcript,
    tail: Tail,
    /// The read of the log that is under way, and when it began.
    log_read: Option<(Id, Duration)>,
    /// When the last read began that came to the log's end.
    caught_up: Option<Duration>,
    /// What the first moment is being completed from, and the read of it that is under way.
    aside: Option<(Aside, Option<Id>)>,
    /// That moment has had all that there is to read for it.
    is_completed: bool,
    /// When a file that a moment waits for may be read again.
    next_read: Duration,
    /// The Unix milliseconds in which no hook could tell a prompt's words. For a new session, which
    /// may be known from hooks that were missed, they end when the log is first read.
    unheard: std::ops::Range<u64>,
    /// The agent's words for the last failure, and their time.
    error: Option<(u64, String)>,
    title: Option<String>,
    /// The log counts the input of every answer, where Qwen's hook has only that of the last.
    has_counts: bool,
    /// The ceiling lets words be shown, so they are worth waiting for.
    shows_words: bool,
}

impl Reader {
    /// For a session that a hook has just told of. Its log's past is history.
    pub(super) fn new(
        agent: Hooked,
        shows_words: bool,
        is_mid_turn: bool,
        unix_millis: u64,
    ) -> Self {
        let since = unix_millis.saturating_sub(if is_mid_turn { MID_TURN_MILLIS } else { 200 });
        let transcript = Transcript::new(agent, Since { tokens: since, words: since });
        Self { transcript, unheard: since..u64::MAX, shows_words, ..Self::default() }
    }

    /// For a session of an earlier start, whose journal says how far its log had been told.
    pub(super) fn resumed(
        agent: Hooked,
        shows_words: bool,
        session: &Session,
        unix_millis: u64,
    ) -> Self {
        let past = session.past;
        // The tokens of a run are told at its end, so those of an open one are counted again.
        let run = session.runs.open.as_ref();
        let tokens = run.map_or(past.last_run_end, |run| run.started_at.saturating_sub(200));
        // A reply is told under its id, so one that is read again is known. One that its hook had
        // to tell has another id, and is older than this.
        let told = past.last_reply.saturating_sub(LOG_LAG.as_millis() as u64 - 1);
        let since = Since { tokens, words: told.max(tokens) };
        let lag = if agent == Hooked::Claude { 0 } else { PROMPT_LAG_MILLIS };
        let unheard = past.last_prompt.saturating_add(lag + 1)..unix_millis;
        Self { transcript: Transcript::new(agent, since), unheard, shows_words, ..Self::default() }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.backlog.is_empty()
    }

    /// Whether no moment waits, and the log has been read to its end at least once.
    pub(super) fn is_read_out(&self) -> bool {
        self.is_idle() && (self.caught_up.is_some() || self.log_read.is_none())
    }

    /// Takes what has just happened. A subagent's call is not in the session's log.
    pub(super) fn push(&mut self, mut waiting: Waiting, is_subagents: bool, terminal: &Terminal) {
        let agent = terminal.agent;
        waiting.cue = match &waiting.moment {
            _ if terminal.log_file().is_none() => None,
            Moment::Tool(call) if matches!(call.stage, Stage::Intercepted) => {
                let is_due = self.shows_words && !is_subagents;
                is_due.then(|| transcript::cue(agent, call).map_or(Cue::End, Cue::Call))
            }
            Moment::Words { text, .. } => Some(Cue::Reply(ending_of(text))),
            // Its stop hook does not have the reply.
            Moment::Idle { outcome: Some(Outcome::Finished), .. } if agent == Hooked::Copilot => {
                Some(Cue::TurnOver)
            }
            // Claude Code exits without waiting for the hook that tells of a failure.
            Moment::SessionEnded if agent == Hooked::Claude && terminal.is_running => {
                Some(Cue::Error)
            }
            Moment::Idle { .. } | Moment::SessionEnded => Some(Cue::End),
            _ => None,
        };
        if matches!(waiting.moment, Moment::Prompt { text: Some(_), .. }) {
            self.hear_prompts_from(waiting.time.saturating_sub(PROMPT_LAG_MILLIS));
        }
        self.next_read = Duration::ZERO;
        self.backlog.push(waiting);
    }

    /// The next moment that need wait no more. If there is none, what it waits for is being read.
    /// `may_compare` says whether a request may show what its file holds.
    pub(super) fn pop(
        &mut self,
        terminal: &mut Terminal,
        effects: &mut Effects,
        may_compare: impl Fn(&Permission) -> bool,
    ) -> Option<Waiting> {
        let (now, is_overfull) = (effects.now, self.backlog.is_overfull());
        let front = self.backlog.front()?;
        if is_overfull || now >= front.queued + LONGEST_WAIT {
            return self.pop_at_once();
        }
        if let Some(cue) = &front.cue
            && self.caught_up.is_none_or(|began| began < front.queued + cue.patience())
        {
            if now >= self.next_read {
                self.read_log(terminal, effects);
            }
            return None;
        }
        if matches!(front.moment, Moment::SessionEnded)
            && let Some((time, words)) = self.error.take_if(|(time, _)| terminal.is_of_run(*time))
        {
            let fault = Fault { message: Some(Text(words.into())), ..Fault::default() };
            return Some(Waiting::new(Moment::ended(Outcome::Failed(fault)), time, now));
        }
        if self.aside.is_none() && !self.is_completed {
            let agent = terminal.agent;
            let of_subagent = |log| Aside::of_subagent(agent, log);
            let aside = match &front.moment {
                Moment::Delegated { id, has_stopped: true, .. } => {
                    terminal.take_subagent_log(Some(id)).map(of_subagent)
                }
                Moment::Idle { .. } => terminal.take_subagent_log(None).map(of_subagent),
                Moment::Ask(ask) => ask.permission().and_then(|asked| {
                    Aside::of_request(&asked.facts).filter(|_| may_compare(asked))
                }),
                _ => None,
            };
            self.aside = aside.map(|aside| (aside, None));
            front.is_being_completed = true;
        }
        let Some((aside, read)) = &mut self.aside else { return self.pop_at_once() };
        if read.is_none() && now >= self.next_read {
            *read = Some(start(aside.errand(), &terminal.session, effects));
        }
        None
    }

    /// The next moment, with as much as has been read for it.
    pub(super) fn pop_at_once(&mut self) -> Option<Waiting> {
        self.finish_aside();
        self.is_completed = false;
        let mut waiting = self.backlog.pop()?;
        if matches!(waiting.moment, Moment::Answer { .. }) && self.has_counts {
            waiting.moment = Moment::Silent;
        }
        if let Moment::Idle { outcome: Some(Outcome::Failed(fault)), .. } = &mut waiting.moment {
            let error = self.error.take_if(|(time, _)| *time <= waiting.time);
            fault.message = fault.message.take().or(error.map(|(_, words)| Text(words.into())));
        }
        Some(waiting)
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        let is_reading =
            self.aside.as_ref().map_or(self.log_read.is_some(), |(_, read)| read.is_some());
        let latest = self.backlog.first_queued()? + LONGEST_WAIT;
        Some(if is_reading { latest } else { latest.min(self.next_read) })
    }

    pub(super) fn read_log(&mut self, terminal: &Terminal, effects: &mut Effects) {
        let Some(path) = terminal.log_file().filter(|_| self.log_read.is_none()) else {
            return;
        };
        if self.tail.path != path {
            self.transcript.rewind();
            self.tail = Tail::new(path);
        }
        let read = start(self.tail.errand(), &terminal.session, effects);
        self.log_read = Some((read, effects.now));
    }

    /// Takes a part of the log. Returns the session's title, if that is new.
    pub(super) fn log_was_read(
        &mut self,
        id: Id,
        reply: &Reply,
        terminal: &mut Terminal,
        effects: &mut Effects,
    ) -> Option<Moment<'static>> {
        let (_, began) = self.log_read.take_if(|(read, _)| *read == id)?;
        if self.unheard.end == u64::MAX {
            self.hear_prompts_from(effects.unix_millis().saturating_sub(PROMPT_LAG_MILLIS));
        }
        let mut lines = Vec::new();
        let take = |line: &str| lines.push(self.transcript.read(line));
        let progress = reply.failure.is_none().then(|| self.tail.advance(&reply.body, take));
        for (time, entries) in lines {
            for entry in entries {
                terminal.heed(time, &entry);
                self.note(time, entry, effects.now);
            }
        }
        match progress {
            Some(Progress::Grown) => self.read_log(terminal, effects),
            Some(Progress::Cut) => {
                self.transcript.rewind();
                self.read_log(terminal, effects)
            }
            Some(Progress::AtEnd) | None => {
                (self.caught_up, self.next_read) = (Some(began), effects.after(READ_AGAIN));
                terminal.reach_log_end(effects.unix_millis(), progress.is_some());
                return self.new_title();
            }
        }
        None
    }

    pub(super) fn aside_was_read(&mut self, id: Id, reply: &Reply, now: Duration) {
        let (Some((aside, read)), Some(front)) = (&mut self.aside, self.backlog.front()) else {
            return;
        };
        if read.take_if(|read| *read == id).is_none() {
            return;
        }
        self.next_read = now;
        match aside.advance(reply, &mut front.moment) {
            Step::ReadOn => {}
            Step::ReadLater if now < front.queued + LOG_LAG => self.next_read += READ_AGAIN,
            Step::ReadLater | Step::Done => self.finish_aside(),
        }
    }

    fn hear_prompts_from(&mut self, unix_millis: u64) {
        self.unheard.end = self.unheard.end.min(unix_millis);
    }

    fn finish_aside(&mut self) {
        let (Some((aside, _)), Some(front)) = (self.aside.take(), self.backlog.front()) else {
            return;
        };
        match &mut front.moment {
            Moment::Delegated { usage, .. } => (*usage, self.is_completed) = (aside.usage(), true),
            // It may have cut off more subagents, whose turn comes next.
            Moment::Idle { .. } => {
                let spent = Waiting::new(Moment::Spent(aside.usage()), front.time, front.queued);
                self.backlog.insert_at(0, spent)
            }
            _ => self.is_completed = true,
        }
    }

    fn note(&mut self, time: u64, entry: Entry, now: Duration) {
        let at_its_time = |moment| Waiting::new(moment, time, now);
        let words = |id: String, text: String, is_users| {
            at_its_time(Moment::Words { id: Text(id.into()), text: Text(text.into()), is_users })
        };
        match entry {
            Entry::Prompt { id, text } if self.unheard.contains(&time) => {
                self.backlog.insert(words(id, text, true))
            }
            Entry::Words { id, text } => self.backlog.insert_reply(words(id, text, false)),
            Entry::Spent(usage) if usage != Usage::default() => {
                self.has_counts |= usage.input_tokens > 0;
                self.error = None;
                self.backlog.insert(at_its_time(Moment::Spent(usage)))
            }
            Entry::Call(cue) => drop(self.backlog.show(Cue::Call(cue), time)),
            Entry::TurnOver => drop(self.backlog.show(Cue::TurnOver, time)),
            Entry::Error(words) => {
                self.error = Some((time, words));
                self.backlog.show(Cue::Error, time);
            }
            _ => {}
        }
    }

    fn new_title(&mut self) -> Option<Moment<'static>> {
        let (title, _) =
            self.transcript.title().filter(|(_, is_made_up)| self.shows_words || !is_made_up)?;
        let is_new = self.title.replace(title.to_owned()).is_none_or(|told| told != title);
        is_new.then(|| Moment::titled(Some(Text::owned(title))))
    }
}
