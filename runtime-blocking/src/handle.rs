//! The embedder's handle, for threads.

use tapline_core::aep::Event;
use tapline_host::{Command, HandleError};

/// Events from an [`Adapter`](crate::Adapter), and commands to it, with no relay. Its calls block,
/// so the adapter must run on another thread. Otherwise it is [`tapline_host::Handle`].
#[derive(Debug, Clone)]
pub struct Handle(pub(crate) tapline_host::Handle);

impl Handle {
    /// The next event, once it is in the journal.
    pub fn next_event(&self) -> Result<Event, HandleError> {
        pollster::block_on(self.0.next_event())
    }

    /// Sends a command, and gives its ack: `control.accepted` or `control.rejected`.
    pub fn send(&self, command: &Command) -> Result<Event, HandleError> {
        pollster::block_on(self.0.send(command))
    }
}
