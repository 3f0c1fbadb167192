//! From the app server's messages to the sessions that they tell of.

use std::time::Duration;

use serde_json::Value;

use super::thread::{Standing, Thread};
use super::{ABILITIES, AppServer, Awaited, JOIN_TRIES, LINGER, LINK};
use crate::dialect::codex::{self, Note, Topic, calls, items};
use crate::dialect::values::{list, word};
use crate::effects::Effects;
use crate::exchange::{Purpose, Reply};
use crate::feed::{Context, Feed};
use crate::moment::{Ending, Outcome};
use crate::refusal::Refusal;
use crate::session::{Arrival, Link};
use crate::{Id, Input, limits};

/// How far back a turn is retold. It is within what a session knows again.
const RECALLED_ITEMS: usize = limits::RECENT_IDS / 2;

impl Feed for AppServer {
    fn input(&mut self, input: Input<'_>, cx: &mut Context) -> bool {
        let link = self.link;
        match input {
            Input::Opened { id, status, .. } if link == Some(id) => match status {
                101 => self.call(calls::initialize(), Awaited::Initialize, &mut cx.effects),
                _ => self.give_up(&format!("it answered HTTP {status}"), cx),
            },
            Input::Done { id, result } if link == Some(id) => self.closed(result, cx),
            Input::Data { id, bytes } if link == Some(id) => match bytes.len() {
                ..=limits::FRAME_BYTES => match serde_json::from_slice(bytes) {
                    Ok(message) => self.hear(&message, cx),
                    Err(error) => cx.effects.skip_malformed("message", error),
                },
                _ => cx.effects.refuse("a message", limits::FRAME_BYTES, "bytes"),
            },
            _ => return false,
        }
        true
    }

    fn answered(&mut self, id: Id, _: &Purpose, reply: &Reply, cx: &mut Context) {
        if self.server_start.take_if(|own| *own == id).is_some() {
            self.server_started(reply, cx);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let launches = self.launches.iter().map(|launch| launch.due);
        self.threads.values().filter_map(Thread::deadline).chain(launches).chain(self.due).min()
    }

    fn tend(&mut self, cx: &mut Context) {
        for (write, status, words) in self.unsent.drain(..) {
            cx.respond(write, status, words);
        }
        self.do_what_is_due(cx);
        self.tend_launches(cx);
    }

    fn flush(&mut self, cx: &mut Context) {
        self.fail_launches(|_| true, Refusal::RESTARTED, cx);
    }

    fn stop(mut self: Box<Self>, effects: &mut Effects) {
        self.hang_up(effects);
    }

    fn runs(&self, session: &str) -> bool {
        let can_be_joined =
            |it: &Thread| it.standing != Standing::Ephemeral && it.failed_joins < JOIN_TRIES;
        self.threads.get(session).is_some_and(can_be_joined)
    }
}

impl AppServer {
    /// What ran in a server that is gone has ended with it, nobody knows how.
    pub(super) fn give_up_on_the_rest(&self, cx: &mut Context) {
        for slot in cx.sessions.select(|it| it.link == LINK && !self.runs(&it.name)) {
            cx.give_up(slot, Outcome::Unknown);
            cx.sessions[slot].link = Link::None;
        }
    }

    /// Brings a session into line with its latest turn, after a gap or a time with hooks alone.
    pub(super) fn joined(&mut self, name: &str, result: &Value, cx: &mut Context) {
        let Some(thread) = self.threads.get_mut(name) else { return };
        (thread.standing, thread.failed_joins) = (Standing::Joined, 0);
        thread.due = Some(cx.effects.after(LINGER));
        thread.owes_requests = list(&result["thread"]["status"]["activeFlags"]).len() > 0;
        if !thread.owes_requests {
            expect_requests_again(name, cx);
        }
        let (page, turn) = (&result["initialTurnsPage"], &result["initialTurnsPage"]["data"][0]);
        let (id, is_open) = (word(&turn["id"]), turn["status"] == "inProgress");
        let has_passed = std::mem::take(&mut thread.has_stirred)
            && turn.is_object()
            && thread.last_turn.as_deref() != Some(id);
        let opening = thread.begin_turn(turn);
        thread.turn.take_if(|_| !is_open);

        cx.each_feed(|feed, cx| feed.give_way(name, cx));
        let link = cx.sessions.named(name).map(|session| session.link);
        let was_hooked = !matches!(link, None | Some(Link::None | LINK));
        let topic = if page["nextCursor"].is_null() { Topic::Started } else { Topic::Described };
        thread.tell(Topic::Resumed, Value::Null, cx);
        thread.tell(topic, result["thread"].clone(), cx);
        let Some(slot) = cx.sessions.find(name) else { return };
        // The place that hooks stored would have the next start watch it by them.
        if let Some(directory) = cx.sessions[slot].about.directory.clone().filter(|_| was_hooked) {
            cx.change(slot, |_, writer| writer.store_place(directory));
        }
        let millis = |key: &str| turn[key].as_u64().map(|seconds| seconds.saturating_mul(1000));
        let run_start = cx.sessions[slot].runs.open.as_ref().map(|run| run.started_at);
        // A run is never seen to start before its turn does.
        let goes_on = run_start.is_some() && millis("startedAt") <= run_start;
        if run_start.is_some() && !goes_on {
            cx.give_up(slot, Outcome::Unknown);
        }
        if run_start.is_none() && !is_open && !has_passed {
            return;
        }
        let all = list(&turn["items"]);
        let recent = all.clone().skip(all.len().saturating_sub(RECALLED_ITEMS));
        let is_whole = |item: &Value| {
            !is_open || (item["status"] != "inProgress" && !item["completedAtMs"].is_null())
        };
        let mut retold =
            Vec::from_iter(recent.filter_map(|it| items::note(name, id, it, is_whole(it))));
        // A hook has told the prompt, under a name of its own.
        if goes_on && was_hooked {
            thread.skips_prompt =
                retold.extract_if(.., |it| it.topic == Topic::Prompt).count() == 0;
        }
        opening.iter().chain(&retold).for_each(|note| deliver(note, cx));
        if !is_open {
            let ending =
                Ending { outcome: codex::outcome(turn), unix_millis: millis("completedAt") };
            cx.settle(slot);
            cx.change(slot, |session, writer| session.found_idle(ending, writer));
        }
    }
}

/// The requests that are still open in this thread are about to be asked again.
pub(super) fn expect_requests_again(name: &str, cx: &mut Context) {
    cx.change_named(name, |session, writer| session.requests.close_soon(|_| true, writer));
    cx.sessions.wake_commands();
}

pub(super) fn deliver(note: &Note, cx: &mut Context) {
    let json = serde_json::to_string(note).unwrap_or_default();
    let Some(frame) = codex::decode(&json) else {
        return cx.effects.skip_malformed("message", "not a known shape");
    };
    let arrival = Arrival { link: LINK, abilities: ABILITIES, text: Some((&json, codex::decode)) };
    cx.deliver(&note.thread, &frame, arrival);
}
