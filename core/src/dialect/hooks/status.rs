//! The file in which Claude Code keeps its status. It is not documented, so whatever is missing or
//! has another shape is passed over.

use serde_json::Value;

use super::asks::OpenAsk;
use super::background;
use super::terminal::Terminal;
use super::waits::Source;
use crate::profile::Hooked;

impl Terminal {
    /// Claude Code says there whether it works, waits for a person or rests.
    pub(crate) fn status_file(&self) -> Option<String> {
        let (home, process) = (self.whereabouts.home.as_ref()?, self.whereabouts.process?);
        (self.agent == Hooked::Claude).then(|| format!("{home}/sessions/{process}.json"))
    }

    /// A background session begins with no terminal attached.
    pub(crate) fn is_detached(&self) -> bool {
        self.whereabouts.job.is_some() && (self.is_unwatched || !self.has_status)
    }

    pub(crate) fn read_status(&mut self, json: &[u8], unix_millis: u64) {
        let file: Value = serde_json::from_slice(json).unwrap_or_default();
        let is_its = file["sessionId"] == *self.session;
        let Some(status) = file["status"].as_str().filter(|_| is_its) else { return };
        self.has_status = true;
        // The file trails the hooks, and a hook may be on its way: only a status that lasts counts.
        let lasts = self.last_status.replace(status.to_owned()).is_some_and(|last| last == status);
        if std::mem::replace(&mut self.is_unwatched, file["unwatched"] == true)
            && !self.is_unwatched
        {
            self.come_back();
        }
        let rests = background::rests(status);
        self.stale_looks = if rests { self.stale_looks.saturating_sub(1) } else { 0 };
        let is_unexplained = status == "waiting" && self.asks.is_empty();
        self.waiting_looks = if is_unexplained { self.waiting_looks.saturating_add(1) } else { 0 };
        match status {
            // A dialog such as /config is the person's own doing.
            "waiting" if self.waiting_looks >= 3 && file["waitingFor"] != "dialog open" => {
                let words =
                    file["waitingFor"].as_str().map(|what| format!("Its terminal shows: {what}"));
                self.found_waiting(&format!("waiting-{unix_millis}"), words.as_deref())
            }
            "waiting" => self.asks.iter_mut().for_each(|ask| ask.was_shown |= ask.is_prompt_live),
            "busy" if lasts => {
                let was_seen = |ask: &OpenAsk| ask.was_shown && ask.source != Source::Sign;
                self.settle(|ask| was_seen(ask) && !ask.is_denied, true);
                self.lapse(|ask| matches!(ask.source, Source::Record | Source::Sign));
            }
            _ if rests && lasts && self.stale_looks == 0 && !self.subagents.are_at_work() => {
                self.end_run(self.silent_end())
            }
            _ if rests && lasts => self.lapse(|ask| ask.source == Source::Sign),
            _ => {}
        }
    }
}
