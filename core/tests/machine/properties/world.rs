//! Plays steps on a real machine, and audits it after each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tapline_core::aep::Severity;
use tapline_core::policy::Decision;
use tapline_core::{Config, Failure, Id, Input};

use super::audit::{Audit, Name, Write};
use super::step::{Happening, Key, Order, Step, WriteResult, ruled};
use crate::sim::commands::{cancel, choose, with};
use crate::sim::{DIRECTORY, Disk, Host, bus, rules, text};

pub(super) const SESSIONS: [&str; 2] = ["ses_1", "ses_2"];
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct World {
    pub(super) host: Host,
    /// Goes into every id, so that a script played again meets nothing that it has met.
    pub(super) salt: String,
    audit: Audit,
    plugin: Option<Id>,
    plugins_made: u32,
    keys: BTreeMap<Name, Key>,
    delivered: BTreeSet<Name>,
}

impl World {
    pub(super) fn new(config: Config) -> Self {
        let mut world = Self {
            host: Host::new(config),
            salt: String::new(),
            audit: Audit::default(),
            plugin: None,
            plugins_made: 0,
            keys: BTreeMap::new(),
            delivered: BTreeSet::new(),
        };
        world.find_agent();
        world
    }

    pub(super) fn enforce_rules(&mut self, reject_after: Option<Duration>) {
        let mut policy = rules::policy(|case| {
            let option = ruled(case.command.as_ref()?.rsplit(' ').next()?.parse().ok()?)?;
            Some(if option == "once" { Decision::Allow } else { Decision::Deny })
        });
        policy.reject_after = reject_after;
        self.host.enforce(policy);
    }

    /// Returns the command whose write the step has ended.
    pub(super) fn play(&mut self, step: Step) -> Option<Key> {
        let is_doomed = self.host.fuse.is_some();
        let mut finished = None;
        match step {
            Step::Agent { session, happening } => self.happen(session, happening),
            Step::Command { key, session, order } => self.command(key, session, order),
            Step::Finish(result) => finished = self.finish(result),
            Step::FinishSyncs => {
                self.host.disk = Disk::Quick;
                self.host.finish_syncs();
            }
            // A dead process lets no time pass and makes no link.
            _ if is_doomed => {}
            Step::Wait(time) => self.host.wait(time),
            Step::LoseAgent => self.lose_agent(),
            Step::FindAgent => self.find_agent(),
            Step::ReconnectRelay => _ = self.reconnect_relay(),
            Step::Restart => self.restart(),
            Step::CrashAfter(effects) => self.host.fuse = Some(effects),
            Step::SlowDisk => self.host.disk = Disk::Slow,
            Step::AnswerLists { busy } => self.answer_lists(busy),
        }
        if is_doomed {
            self.restart();
        }
        self.audit.read_on(&self.host);
        finished
    }

    /// Lets the agent fall idle and every timer run out. Nothing may then be open or unsent.
    pub(super) fn wind_down(&mut self) {
        self.play(Step::FinishSyncs);
        self.find_agent();
        self.host.wait_seconds(31);
        for session in [0, 1] {
            self.happen(session, Happening::Idle);
        }
        self.host.wait_seconds(61);
        self.audit.read_on(&self.host);
        self.audit.assert_all_closed(&self.delivered);

        let Some(socket) = self.reconnect_relay() else { return };
        self.host.confirm_delivery();
        let sent = BTreeSet::from_iter(self.host.sent_text(socket));
        for record in self.host.journal.iter().filter(|record| record.severity() >= Severity::Info)
        {
            let is_event = record.json().contains(r#""seq":"#);
            assert_eq!(
                sent.contains(record.json()),
                is_event,
                "a new relay, and {}",
                record.json()
            );
        }
    }

    /// Fills the ledger with refusals of one size, so that its growth hides no other.
    pub(super) fn fill_ledger(&mut self) {
        (0..4096).for_each(|number| self.host.command(&cancel(&format!("{}-{number}", self.salt))));
        self.audit.read_on(&self.host);
    }

    fn happen(&mut self, session: usize, happening: Happening) {
        let session = SESSIONS[session];
        if let (Happening::HeldHook(ask), Some(plugin)) = (happening, self.plugin) {
            return self
                .host
                .tell(plugin, bus::of(session, bus::held_hook(&ask_id(ask, &self.salt))));
        }
        for event in events(happening, &self.salt).into_iter().map(|event| bus::of(session, event))
        {
            if self.host.machine.health().source {
                self.host.bus([event.clone()]);
            }
            if let Some(plugin) = self.plugin {
                self.host.forward(plugin, [event]);
            }
        }
    }

    fn command(&mut self, key: Key, session: usize, order: Order) {
        let (source, id) =
            (format!("aep://phone-{}/inbox", key.sender), format!("c{}{}", key.id, self.salt));
        let command = match order {
            Order::Cancel => cancel(&id),
            Order::Answer(ask, option) => {
                let ask = ask_id(ask, &self.salt);
                let is_it = |event: &&Value| {
                    event["taplineask"] == ask && event["session"] == SESSIONS[session]
                };
                let request = self.host.events.iter().rev().take(200).find(is_it);
                choose(&id, request.map_or("unknown", |request| text(&request["id"])), option)
            }
        };
        self.host.command(&with(with(command, "session", SESSIONS[session]), "source", &source));
        if self.host.fuse.is_none() {
            self.delivered.insert((source.clone(), id.clone()));
        }
        self.keys.insert((source, id), key);
    }

    fn finish(&mut self, result: WriteResult) -> Option<Key> {
        // The machine takes no result for a write that it has abandoned, or whose plugin is gone.
        let (host, plugin_now) = (&self.host, self.plugin);
        self.audit.unfinished_writes.retain(|(_, write)| match write {
            Write::Http(id) => host.open.iter().any(|(open, _)| open == id),
            Write::Order { plugin, sent, .. } => {
                plugin_now == Some(*plugin) && host.clock < *sent + WRITE_TIMEOUT
            }
        });
        let (name, write) = self.audit.unfinished_writes.pop_front()?;
        match (write, result) {
            (Write::Http(id), _) => {
                self.host.open.retain(|(open, _)| *open != id);
                match result {
                    WriteResult::Status(status) => self.host.respond(id, status, "", "true"),
                    WriteResult::Unreachable => self.fail(id, Failure::Unreachable("refused")),
                    WriteResult::Broken => self.fail(id, Failure::Broken("reset")),
                }
            }
            (Write::Order { plugin, id, .. }, WriteResult::Status(status)) => {
                self.host.tell(plugin, json!({ "kind": "result", "id": id, "status": status }))
            }
            (Write::Order { .. }, _) => return None,
        }
        if result.failed() {
            self.audit.write_failed(&name);
        }
        let of_rule = self
            .audit
            .ruling(&name)
            .map(|(session, earlier)| Key::of_rule(usize::from(session == SESSIONS[1]), earlier));
        Some(of_rule.unwrap_or_else(|| self.keys[&name]))
    }

    fn fail(&mut self, id: Id, failure: Failure<'_>) {
        self.host.input(Input::Done { id, result: Err(failure) });
    }

    fn answer_lists(&mut self, busy: bool) {
        let listed = |all: Value, nothing: Value| if busy { all } else { nothing };
        let reads = self.host.open.extract_if(.., |(_, request)| request.method == "GET");
        for (id, request) in reads.collect::<Vec<_>>() {
            let body = match request.path.split('?').next().unwrap() {
                "/path" => json!({ "directory": DIRECTORY }),
                "/session/status" => listed(json!({ "ses_1": { "type": "busy" } }), json!({})),
                "/permission" => {
                    listed(json!([bus::ask(&ask_id(0, &self.salt))["properties"]]), json!([]))
                }
                path if path.contains("/message/") => json!({ "info": { "time": {} } }),
                _ => json!([]),
            };
            self.host.respond(id, 200, "application/json", &body.to_string());
        }
    }

    fn find_agent(&mut self) {
        if self.host.config.bridge.is_some() && !self.host.machine.health().source {
            self.host.attach(&bus::connected());
        }
        if self.host.config.plugins && self.plugin.is_none() {
            self.plugins_made += 1;
            self.plugin = Some(self.host.plug(self.plugins_made));
        }
    }

    /// With both links up, only the plugin goes, which leaves its sessions to the stream.
    fn lose_agent(&mut self) {
        match self.plugin.take() {
            Some(plugin) => self.fail(plugin, Failure::Broken("reset")),
            None => self.host.drop_stream(),
        }
    }

    fn reconnect_relay(&mut self) -> Option<Id> {
        self.host.drop_socket();
        self.host.config.relay.then(|| self.host.greet())
    }

    fn restart(&mut self) {
        self.audit.read_on(&self.host);
        self.audit.unfinished_writes.clear();
        self.plugin = None;
        self.host.restart();
    }
}

pub(super) fn events(happening: Happening, salt: &str) -> Vec<Value> {
    vec![match happening {
        Happening::Idle => return bus::idle().into(),
        Happening::Busy => bus::busy(),
        Happening::Ask(ask) | Happening::HeldHook(ask) => {
            bus::ask_to_run(&ask_id(ask, salt), &format!("touch 日本 🦀 {ask}"))
        }
        Happening::Reply(ask, option) => bus::replied(&ask_id(ask, salt), option),
        Happening::Tool(call, stage) => bus::tool(&format!("unasked_{call}{salt}"), stage),
        Happening::Prompt(prompt) => bus::prompt(&format!("msg_{prompt}{salt}")),
        Happening::Aborted => bus::error("MessageAbortedError"),
        Happening::Deleted => bus::deleted(),
    }]
}

fn ask_id(ask: u8, salt: &str) -> String {
    format!("per_{ask}{salt}")
}
