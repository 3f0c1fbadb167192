//! Plays steps on a real machine, and audits it after each.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde_json::{Value, json};
use tapline_core::aep::Severity;
use tapline_core::policy::Decision;
use tapline_core::{Config, Effect, Failure, Id, Input};

use super::audit::{Audit, Call, Name};
use super::step::{Happening, Key, Order, Step, WriteResult, ruled};
use crate::sim::commands::{cancel, choose, send, with};
use crate::sim::{DIRECTORY, Disk, Host, bus, rules};

pub(super) const SESSIONS: [&str; 2] = ["ses_1", "ses_2"];
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct World {
    pub(super) host: Host,
    /// Goes into every id, so that a script played again meets nothing that it has met.
    pub(super) salt: String,
    audit: Audit,
    plugin: Option<Id>,
    plugins_made: u32,
    has_old_plugins: bool,
    messages_typed: u32,
    /// The read that each prompt began with, unless the disk was slow.
    unfinished_reads: VecDeque<(Key, Call)>,
    keys: BTreeMap<Name, Key>,
    delivered: BTreeSet<Name>,
}

impl World {
    pub(super) fn new(config: Config, has_old_plugins: bool) -> Self {
        let mut host = Host::new(config);
        host.keeps_values = false;
        let mut world = Self {
            host,
            salt: String::new(),
            audit: Audit::default(),
            plugin: None,
            plugins_made: 0,
            has_old_plugins,
            messages_typed: 0,
            unfinished_reads: VecDeque::new(),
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

    /// Begins both sessions, so that it is known where they are.
    pub(super) fn create_sessions(&mut self) {
        SESSIONS.into_iter().for_each(|session| self.broadcast(bus::of(session, bus::created())));
    }

    /// Returns the command whose read or write the step has ended.
    pub(super) fn play(&mut self, step: Step) -> Option<Key> {
        let is_doomed = self.host.fuse.is_some();
        let mut finished = None;
        match step {
            Step::Agent { session, happening } => self.happen(session, happening),
            Step::Command { key, session, order } => self.command(key, session, order),
            Step::Finish(result) => finished = self.finish_write(result),
            Step::FinishRead(result) => finished = self.finish_read(result),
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
        self.messages_typed += 1;
        for event in events(happening, &self.salt, self.messages_typed) {
            self.broadcast(bus::of(session, event));
        }
    }

    fn broadcast(&mut self, event: Value) {
        let copy = self.plugin.map(|plugin| (plugin, event.clone()));
        if self.host.config.bridge.is_some() && self.host.machine.health().source {
            self.host.bus([event]);
        }
        copy.into_iter().for_each(|(plugin, event)| self.host.forward(plugin, [event]));
    }

    fn command(&mut self, key: Key, session: usize, order: Order) {
        let (source, id) =
            (format!("aep://phone-{}/inbox", key.sender), format!("c{}{}", key.id, self.salt));
        let command = match order {
            Order::Cancel => cancel(&id),
            Order::Prompt(words) => {
                // The agent drops space at the end, and by it the audit knows whose write it sees.
                let space = " ".repeat(key.id.into()) + &"\n".repeat(key.sender.into());
                let text = prompt_text(words, &self.salt) + &space;
                self.audit.prompts.insert(text.clone(), (source.clone(), id.clone()));
                send(&id, &text)
            }
            Order::Answer(ask, option) => {
                let ask = ask_id(ask, &self.salt);
                let request = self.audit.latest_request(SESSIONS[session], &ask);
                choose(&id, request.unwrap_or("unknown"), option)
            }
        };
        let seen = self.host.effects.len();
        self.host.command(&with(with(command, "session", SESSIONS[session]), "source", &source));
        self.unfinished_reads.extend(self.read_since(seen).map(|read| (key, read)));
        if self.host.fuse.is_none() {
            self.delivered.insert((source.clone(), id.clone()));
        }
        self.keys.insert((source, id), key);
    }

    fn read_since(&self, seen: usize) -> Option<Call> {
        self.host.effects[seen..].iter().find_map(|effect| match effect {
            Effect::Http { id, request } if request.path.contains("/message?") => {
                Some(Call::Http(*id))
            }
            Effect::Send { id, text } if text.contains("/message?") => {
                let mut order: Value = text.parse().unwrap();
                Some(Call::Order { plugin: *id, id: order["id"].take(), sent: self.host.clock })
            }
            _ => None,
        })
    }

    fn finish_read(&mut self, result: WriteResult) -> Option<Key> {
        self.unfinished_reads.retain(|(_, read)| is_awaited(read, &self.host, self.plugin));
        let (key, read) = self.unfinished_reads.pop_front()?;
        self.end(read, result, json!([])).then_some(key)
    }

    fn finish_write(&mut self, result: WriteResult) -> Option<Key> {
        let writes = &mut self.audit.unfinished_writes;
        writes.retain(|(_, write)| is_awaited(write, &self.host, self.plugin));
        let (name, write) = writes.pop_front()?;
        if !self.end(write, result, json!(true)) {
            return None;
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

    /// Returns whether the machine hears of it. A plugin's order has no link of its own to break.
    fn end(&mut self, call: Call, result: WriteResult, body: Value) -> bool {
        match (call, result) {
            (Call::Http(id), _) => {
                self.host.open.retain(|(open, _)| *open != id);
                match result {
                    WriteResult::Status(status) => {
                        self.host.respond(id, status, "", &body.to_string())
                    }
                    WriteResult::Unreachable => self.fail(id, Failure::Unreachable("refused")),
                    WriteResult::Broken => self.fail(id, Failure::Broken("reset")),
                }
            }
            (Call::Order { plugin, id, .. }, WriteResult::Status(status)) => {
                let line = json!({ "kind": "result", "id": id, "status": status, "body": body });
                self.host.tell(plugin, line)
            }
            (Call::Order { .. }, _) => return false,
        }
        true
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
            let plug = if self.has_old_plugins { Host::plug } else { Host::plug_with_routes };
            self.plugin = Some(plug(&mut self.host, self.plugins_made));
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
        self.unfinished_reads.clear();
        self.plugin = None;
        self.host.restart();
    }
}

/// The machine takes no result for a call that it has abandoned, or whose plugin is gone.
fn is_awaited(call: &Call, host: &Host, plugin_now: Option<Id>) -> bool {
    match call {
        Call::Http(id) => host.open.iter().any(|(open, _)| open == id),
        Call::Order { plugin, sent, .. } => {
            plugin_now == Some(*plugin) && host.clock < *sent + CALL_TIMEOUT
        }
    }
}

/// `serial` names a message that is typed.
pub(super) fn events(happening: Happening, salt: &str, serial: u32) -> Vec<Value> {
    vec![match happening {
        Happening::Idle => return bus::idle().into(),
        Happening::Typed(words) => {
            let id = format!("typed_{serial}");
            let said = bus::said(&id, &prompt_text(words, salt), Value::Null);
            return vec![bus::prompt(&id), said, bus::busy()];
        }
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

fn prompt_text(words: u8, salt: &str) -> String {
    format!("Go on with {words}{salt}.")
}

fn ask_id(ask: u8, salt: &str) -> String {
    format!("per_{ask}{salt}")
}
