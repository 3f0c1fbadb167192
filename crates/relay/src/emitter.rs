//! An emitter in the relay's own process, which needs no socket.

use std::future::poll_fn;

use serde_json::{Value, json};
use tapline_core::aep::{Event, VERSION};

use crate::backend::system_millis;
use crate::caller::Caller;
use crate::hub::{Outgoing, PeerId, SharedHub, Time};

/// Connects emitters of this process to a relay that is in no fleet.
#[derive(Clone)]
pub struct Inlet(pub(crate) SharedHub);

/// It has the owner's rights, and leaves when it is dropped.
pub struct LocalEmitter {
    hub: SharedHub,
    id: PeerId,
}

impl Inlet {
    /// Says hello, with this `control` among its capabilities. `None` if the relay is full, or is
    /// stopping.
    pub fn connect(&self, agent: &str, instance: &str, control: Value) -> Option<LocalEmitter> {
        let hello = json!({
            "type": "hello", "versions": [VERSION], "role": "emitter",
            "identity": { "agent": agent, "instance": instance },
            "capabilities": { "control": control },
        });
        let emitter =
            LocalEmitter { id: self.0.lock().connect(Caller::Owner).ok()?, hub: self.0.clone() };
        emitter.send(&hello.to_string());
        Some(emitter)
    }
}

impl LocalEmitter {
    /// Sends an event or a frame.
    pub fn send(&self, text: &str) {
        let unix_millis = system_millis();
        let mut hub = self.hub.lock();
        if let Some(ask) = hub.receive(self.id, text, Time { unix_millis, ..Time::default() }) {
            hub.answer(self.id, ask);
        }
    }

    /// The next commands for its sessions, or `None` when the relay stops. Cancelling loses none.
    pub async fn commands(&self) -> Option<Vec<Event>> {
        let batch = poll_fn(|context| self.hub.lock().poll(self.id, context.waker())).await?;
        let command = |message| match message {
            Outgoing::Text(text) => Event::parse(&text).ok().filter(Event::is_command),
            _ => None,
        };
        Some(batch.into_iter().filter_map(command).collect())
    }
}

impl Drop for LocalEmitter {
    fn drop(&mut self) {
        self.hub.lock().disconnect(self.id);
    }
}
