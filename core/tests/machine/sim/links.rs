//! The far ends of the host's links: the agent's server, its plugins, the relay and an operator.

use std::time::Duration;

use serde_json::{Value, json};
use tapline_core::{Failure, Id, Input, Request};

use super::{DIRECTORY, Host, bus};

const MOMENT: Duration = Duration::from_millis(50);

impl Host {
    /// Attaches, and shows with a heartbeat that the stream is live.
    pub(crate) fn attach(&mut self, first_frame: &Value) {
        self.attach_only(first_frame);
        self.frame(&json!({ "type": "server.heartbeat", "properties": {} }));
    }

    /// Waits for the machine to ask for a stream, and answers with `first_frame`.
    pub(crate) fn attach_only(&mut self, first_frame: &Value) {
        let id = self.await_link(|host| host.stream);
        self.agent_is_up = true;
        self.input(Input::Opened { id, status: 200, content_type: "text/event-stream" });
        self.frame(first_frame);
    }

    pub(crate) fn drop_stream(&mut self) {
        if let Some(id) = self.stream.take() {
            self.input(Input::Done { id, result: Err(Failure::Broken("reset")) });
        }
    }

    pub(crate) fn stream_bytes(&mut self, bytes: &[u8]) {
        if let Some(id) = self.stream {
            self.input(Input::Data { id, bytes });
        }
    }

    pub(crate) fn frame(&mut self, frame: &Value) {
        self.stream_bytes(&[b"data: ", &*encode(frame), b"\n\n"].concat());
    }

    /// Bus events of [`DIRECTORY`], on the global stream.
    pub(crate) fn bus(&mut self, events: impl IntoIterator<Item = Value>) {
        events.into_iter().for_each(|event| self.frame(&bus::within(DIRECTORY, event)));
    }

    pub(crate) fn command(&mut self, command: &Value) {
        self.input(Input::Command(&serde_json::to_string(command).unwrap()));
    }

    /// Takes the oldest open request whose path starts so.
    #[track_caller]
    pub(crate) fn take_request(&mut self, path: &str) -> (Id, Request) {
        let found = self.open.iter().position(|(_, request)| request.path.starts_with(path));
        let Some(index) = found else { panic!("no request for {path} among {:#?}", self.open) };
        self.open.remove(index)
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, path: &str, status: u16, body: Value) -> Request {
        let (id, request) = self.take_request(path);
        self.respond(id, status, "application/json", &body.to_string());
        request
    }

    #[track_caller]
    pub(crate) fn fail(&mut self, path: &str, failure: Failure<'_>) {
        let (id, _) = self.take_request(path);
        self.input(Input::Done { id, result: Err(failure) });
    }

    pub(crate) fn respond(&mut self, id: Id, status: u16, content_type: &str, body: &str) {
        self.input(Input::Opened { id, status, content_type });
        self.input(Input::Data { id, bytes: body.as_bytes() });
        self.input(Input::Done { id, result: Ok(()) });
    }

    /// Connects a plugin that serves [`DIRECTORY`].
    /// It is of the first form, which can only answer and cancel.
    pub(crate) fn plug(&mut self, number: u32) -> Id {
        let id = Id::plugin(number);
        self.input(Input::PluginConnected { id });
        self.tell(id, json!({ "kind": "serve", "directory": DIRECTORY, "questions": true }));
        id
    }

    /// Connects a plugin that can also read and prompt.
    pub(crate) fn plug_with_routes(&mut self, number: u32) -> Id {
        let id = self.plug(number);
        self.tell(
            id,
            json!({ "kind": "serve", "directory": DIRECTORY, "questions": true, "generation": 1 }),
        );
        id
    }

    pub(crate) fn tell(&mut self, plugin: Id, line: Value) {
        self.input(Input::Data { id: plugin, bytes: &[&*encode(&line), b"\n"].concat() });
    }

    /// Bus events of [`DIRECTORY`], through a plugin.
    pub(crate) fn forward(&mut self, plugin: Id, events: impl IntoIterator<Item = Value>) {
        events.into_iter().for_each(|event| self.tell(plugin, bus::forwarded(event)));
    }

    /// Reports that the plugin's latest order was carried out, and returns the order.
    pub(crate) fn obey(&mut self, plugin: Id) -> Value {
        let order = self.last_sent(plugin).unwrap();
        self.tell(
            plugin,
            json!({ "kind": "result", "id": order["id"], "status": 200, "body": true }),
        );
        order
    }

    /// Waits for the machine to ask for a socket, and exchanges hellos on it.
    pub(crate) fn greet(&mut self) -> Id {
        let id = self.await_link(|host| host.socket);
        self.input(Input::Opened { id, status: 101, content_type: "" });
        self.relay_says(&json!({ "type": "hello", "version": "0.1" }));
        id
    }

    pub(crate) fn relay_says(&mut self, message: &Value) {
        let id = self.socket.unwrap();
        self.input(Input::Data { id, bytes: message.to_string().as_bytes() });
    }

    /// Answers pings until the machine has nothing more to send.
    pub(crate) fn confirm_delivery(&mut self) {
        let mut answered = None;
        loop {
            self.wait_seconds(1);
            let sent = self.sent_text(self.socket.unwrap());
            let ping = sent.into_iter().rfind(|sent| sent.contains(r#""type":"ping""#));
            let ping = ping.map(|ping| ping.parse::<Value>().unwrap());
            let Some(ping) = ping.filter(|ping| Some(ping) != answered.as_ref()) else { return };
            self.relay_says(&json!({ "type": "pong", "t": ping["t"] }));
            answered = Some(ping);
        }
    }

    pub(crate) fn drop_socket(&mut self) {
        if let Some(id) = self.socket.take() {
            self.input(Input::Done { id, result: Err(Failure::Broken("reset")) });
        }
    }

    /// No backoff is longer than five seconds.
    pub(crate) fn await_link(&mut self, link: impl Fn(&Self) -> Option<Id>) -> Id {
        let deadline = self.clock + Duration::from_secs(5);
        while link(self).is_none() && self.clock < deadline {
            self.wait(MOMENT);
        }
        link(self).expect("the machine asks for the link again")
    }
}

/// Several times as quick as a value's `Display`.
fn encode(value: &Value) -> Vec<u8> {
    serde_json::to_vec(value).unwrap()
}
