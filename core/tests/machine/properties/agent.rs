//! An agent that has a true state, behind links that fail. Once they are up again and time has
//! passed, what is pending must be exactly what it waits on, and every command must have ended.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tapline_core::{Failure, Id, Input};

use super::audit::Audit;
use super::world::SESSIONS;
use crate::sim::commands::{cancel, choose, with};
use crate::sim::{DIRECTORY, Host, bus, daemon, gated, text};

/// Which links the process of each session has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Stream,
    Plugin,
    Both,
    /// One directory: the first session in a terminal with the plugin, the second in a server without.
    Apart,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Act {
    Ask(usize),
    AnswerInTerminal(usize),
    Finish(usize),
    Respond(usize, &'static str),
    Cancel(usize),
    /// The agent takes the oldest call. It may do nothing, and its answer may be lost.
    Serve {
        obeys: bool,
        answers: bool,
    },
    DropStream,
    DropPlugin,
    Reconnect,
    Restart,
    Wait(u64),
}

pub(super) fn layout() -> impl Strategy<Value = Layout> {
    select(&[Layout::Stream, Layout::Plugin, Layout::Both, Layout::Apart][..])
}

pub(super) fn act() -> impl Strategy<Value = Act> {
    let (session, mostly) = (|| 0..2usize, || prop::bool::weighted(0.8));
    prop_oneof![
        6 => session().prop_map(Act::Ask),
        2 => session().prop_map(Act::AnswerInTerminal),
        2 => session().prop_map(Act::Finish),
        4 => (session(), select(&["once", "reject"][..])).prop_map(|(of, option)| Act::Respond(of, option)),
        1 => session().prop_map(Act::Cancel),
        10 => (mostly(), mostly()).prop_map(|(obeys, answers)| Act::Serve { obeys, answers }),
        5 => select(&[Act::DropStream, Act::DropPlugin, Act::Restart][..]),
        5 => Just(Act::Reconnect),
        4 => select(&[1, 3, 20][..]).prop_map(Act::Wait),
    ]
}

pub(super) fn play(layout: Layout, acts: &[Act]) {
    let mut config = if layout == Layout::Plugin { daemon() } else { gated() };
    config.plugins = layout != Layout::Stream;
    let (host, sessions) = (Host::new(config), Default::default());
    let mut agent = Agent {
        layout,
        host,
        audit: Audit::default(),
        sessions,
        plugin: None,
        served: 0,
        serial: 0,
    };
    agent.act(Act::Reconnect);
    acts.iter().for_each(|act| agent.act(*act));

    agent.act(Act::Reconnect);
    for _ in 0..25 {
        while agent.serve(true, true) {}
        agent.act(Act::Wait(1));
    }
    let waited_on = agent.sessions.iter().flat_map(|session| session.asks.clone());
    assert_eq!(
        Vec::from_iter(agent.pending().into_keys()),
        Vec::from_iter(BTreeSet::from_iter(waited_on))
    );
    agent.audit.assert_commands_ended();
    for (name, session) in
        SESSIONS.into_iter().zip(&agent.sessions).filter(|(_, session)| !session.asks.is_empty())
    {
        let is_sight = |event: &&Value| {
            event["session"] == name && text(&event["type"]).starts_with("x.tapline.feed.")
        };
        let last = agent.host.events.iter().rfind(is_sight);
        assert!(
            last.is_none_or(|event| event["type"] != "x.tapline.feed.lost"),
            "{session:?} seems unreachable"
        );
    }
}

#[derive(Debug, Default)]
struct Session {
    has_worked: bool,
    is_busy: bool,
    asks: Vec<String>,
}

struct Agent {
    layout: Layout,
    host: Host,
    audit: Audit,
    sessions: [Session; 2],
    plugin: Option<Id>,
    /// How many lines of the plugin's link have been read.
    served: usize,
    serial: u32,
}

impl Agent {
    fn act(&mut self, act: Act) {
        self.serial += 1;
        let serial = self.serial;
        match act {
            Act::Ask(of) => {
                if !std::mem::replace(&mut self.sessions[of].is_busy, true) {
                    self.broadcast(of, [bus::prompt(&format!("msg_{serial}")), bus::busy()]);
                }
                self.sessions[of].has_worked = true;
                self.sessions[of].asks.push(format!("per_{serial}"));
                self.broadcast(of, [bus::ask(&format!("per_{serial}"))]);
            }
            Act::AnswerInTerminal(of) => {
                self.sessions[of]
                    .asks
                    .first()
                    .cloned()
                    .into_iter()
                    .for_each(|ask| _ = self.reply(of, &ask, "once"));
            }
            Act::Finish(of) => self.finish(of),
            Act::Respond(of, option) => {
                let request =
                    self.pending().into_values().find(|request| request["session"] == SESSIONS[of]);
                let command = choose(
                    &format!("c{serial}"),
                    request.as_ref().map_or("none", |it| text(&it["id"])),
                    option,
                );
                self.host.command(&with(command, "session", SESSIONS[of]));
            }
            Act::Cancel(of) => {
                self.host.command(&with(cancel(&format!("c{serial}")), "session", SESSIONS[of]))
            }
            Act::Serve { obeys, answers } => _ = self.serve(obeys, answers),
            Act::DropStream => self.host.drop_stream(),
            Act::DropPlugin => {
                self.plugin
                    .take()
                    .into_iter()
                    .for_each(|id| self.host.input(Input::Done { id, result: Ok(()) }));
            }
            Act::Reconnect => self.reconnect(),
            Act::Restart => {
                self.plugin = None;
                self.host.restart();
            }
            Act::Wait(seconds) => self.host.wait_seconds(seconds),
        }
        self.audit.read_on(&self.host);
    }

    fn has_stream(&self, of: usize) -> bool {
        matches!((self.layout, of), (Layout::Stream | Layout::Both, _) | (Layout::Apart, 1))
    }

    fn has_plugin(&self, of: usize) -> bool {
        matches!((self.layout, of), (Layout::Plugin | Layout::Both, _) | (Layout::Apart, 0))
    }

    /// The open requests, by the agent's id.
    fn pending(&self) -> BTreeMap<String, Value> {
        let ended = BTreeSet::from_iter(
            self.host.all("attention.resolved").into_iter().map(|end| text(&end["subject"])),
        );
        let open = self
            .host
            .all("attention.requested")
            .into_iter()
            .filter(|request| !ended.contains(text(&request["id"])));
        let (mut pending, open) = (
            BTreeMap::new(),
            open.map(|request| (text(&request["taplineask"]).to_owned(), request.clone())),
        );
        open.for_each(|(ask, request)| {
            assert!(pending.insert(ask, request).is_none(), "an ask is shown twice")
        });
        pending
    }

    fn broadcast(&mut self, of: usize, events: impl IntoIterator<Item = Value>) {
        for event in events.into_iter().map(|event| bus::of(SESSIONS[of], event)) {
            if self.has_stream(of) && self.host.machine.health().source {
                self.host.bus([event.clone()]);
            }
            if let Some(plugin) = self.plugin.filter(|_| self.has_plugin(of)) {
                self.host.forward(plugin, [event]);
            }
        }
    }

    fn reply(&mut self, of: usize, ask: &str, option: &str) -> bool {
        let Some(index) = self.sessions[of].asks.iter().position(|open| open == ask) else {
            return false;
        };
        self.sessions[of].asks.remove(index);
        self.broadcast(of, [bus::replied(ask, option)]);
        true
    }

    fn finish(&mut self, of: usize) {
        self.sessions[of].asks.clear();
        if std::mem::take(&mut self.sessions[of].is_busy) {
            self.broadcast(of, bus::idle());
        }
    }

    fn reconnect(&mut self) {
        if self.layout != Layout::Plugin && !self.host.machine.health().source {
            self.host.attach(&bus::connected());
        }
        if self.layout != Layout::Stream && self.plugin.is_none() {
            (self.plugin, self.served) = (Some(self.host.plug_with_routes(self.serial)), 0);
            self.announce();
        }
    }

    fn announce(&mut self) {
        let Some(plugin) = self.plugin else { return };
        for of in [0, 1] {
            let Session { has_worked, is_busy, asks } = &self.sessions[of];
            if *has_worked && self.has_plugin(of) {
                let open =
                    is_busy.then(bus::busy).into_iter().chain(asks.iter().map(|ask| bus::ask(ask)));
                self.host.forward(plugin, open.map(|event| bus::of(SESSIONS[of], event)));
                self.host.tell(plugin, json!({ "kind": "state", "session": SESSIONS[of], "busy": is_busy, "asks": asks }));
            }
        }
    }

    /// Returns whether there was a call.
    fn serve(&mut self, obeys: bool, answers: bool) -> bool {
        let order = self.plugin.and_then(|plugin| {
            Some((plugin, self.host.sent(plugin).into_iter().nth(self.served)?))
        });
        if let Some((plugin, order)) = order {
            self.served += 1;
            let (status, body) = match text(&order["kind"]) {
                "announce" => {
                    self.announce();
                    return true;
                }
                "get" => (200, self.read(text(&order["path"]))),
                _ => self.write(
                    text(&order["session"]),
                    order["request"].as_str(),
                    &order["decision"],
                    obeys,
                ),
            };
            if answers || order["kind"] == "get" {
                self.host.tell(
                    plugin,
                    json!({ "kind": "result", "id": order["id"], "status": status, "body": body }),
                );
            }
        } else if !self.host.open.is_empty() {
            let (id, request) = self.host.open.remove(0);
            let parts: Vec<_> = request.path.split(['/', '?']).collect();
            let (status, body) = match request.body.parse::<Value>() {
                Ok(body) => self.write(
                    parts[2],
                    (parts[3] == "permissions").then(|| parts[4]),
                    &body["response"],
                    obeys,
                ),
                Err(_) => (200, self.read(&request.path)),
            };
            match answers || request.method == "GET" {
                true => self.host.respond(id, status, "application/json", &body.to_string()),
                false => self.host.input(Input::Done { id, result: Err(Failure::Broken("reset")) }),
            }
        } else {
            return false;
        }
        true
    }

    fn write(
        &mut self,
        session: &str,
        ask: Option<&str>,
        option: &Value,
        obeys: bool,
    ) -> (u16, Value) {
        let of = usize::from(session == SESSIONS[1]);
        match ask {
            _ if !obeys => {}
            Some(ask) if !self.reply(of, ask, text(option)) => return (404, Value::Null),
            Some(_) => {}
            None => self.finish(of),
        }
        (200, json!(true))
    }

    fn read(&self, path: &str) -> Value {
        let served =
            [0, 1].into_iter().filter(|of| self.has_stream(*of) && self.sessions[*of].is_busy);
        let asks = |of: usize| {
            self.sessions[of]
                .asks
                .iter()
                .map(move |ask| bus::of(SESSIONS[of], bus::ask(ask))["properties"].take())
        };
        match path.split('?').next().unwrap().split('/').collect::<Vec<_>>()[1..] {
            ["path"] => json!({ "directory": DIRECTORY }),
            ["session", "status"] => {
                served.map(|of| (SESSIONS[of], json!({ "type": "busy" }))).collect()
            }
            ["permission"] => served.flat_map(asks).collect(),
            ["session", id] => json!({ "id": id }),
            ["session", _, "message"] => json!([{ "info": { "time": { "completed": 1 } } }]),
            ["session", _, "message", _] => json!({ "info": { "time": {} } }),
            _ => json!([]),
        }
    }
}
