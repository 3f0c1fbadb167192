//! What can happen to a machine. Sessions, asks, calls and commands are named by small numbers, so
//! that repeats and collisions are common.

use std::time::Duration;

/// How a machine that follows the model is set up.
#[derive(Debug, Clone, Copy)]
pub(super) struct Setup {
    pub(super) feed: Feed,
    pub(super) has_rules: bool,
    pub(super) takes_prompts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Feed {
    Bridge {
        gate: bool,
    },
    /// An old one can only answer and cancel.
    Plugin {
        is_old: bool,
    },
}

impl Setup {
    pub(super) fn takes_answers(self) -> bool {
        self.feed != Feed::Bridge { gate: false }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Agent {
        session: usize,
        happening: Happening,
    },
    /// A key that was used before makes it a redelivery.
    Command {
        key: Key,
        session: usize,
        order: Order,
    },
    /// Ends the oldest write that has not ended. A write can wait for this late, or for ever.
    Finish(WriteResult),
    /// The same, for the read that comes before a prompt's write.
    FinishRead(WriteResult),
    Wait(Duration),
    LoseAgent,
    FindAgent,
    ReconnectRelay,
    Restart,
    /// The process dies after so many effects of the next step.
    CrashAfter(usize),
    SlowDisk,
    FinishSyncs,
    /// Answers the open reads of the server's state: with everything, or with nothing.
    AnswerLists {
        busy: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Happening {
    Busy,
    Idle,
    Ask(u8),
    Reply(u8, &'static str),
    Tool(u8, &'static str),
    /// A new message of the user's with these words, and the work that follows it.
    Typed(u8),
    /// A message with this id, which may be a repeat, and nothing more.
    Prompt(u8),
    HeldHook(u8),
    Aborted,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) sender: u8,
    pub(super) id: u8,
}

impl Key {
    /// The command of a rule that has so many before it in its session.
    pub(super) fn of_rule(session: usize, earlier: usize) -> Self {
        Self { sender: 2 + session as u8, id: earlier as u8 }
    }

    pub(super) fn is_rules(self) -> bool {
        self.sender >= 2
    }
}

/// The option that the rules choose for an ask, where there are rules.
pub(super) fn ruled(ask: u8) -> Option<&'static str> {
    [None, Some("once"), Some("reject")][usize::from(ask % 3)]
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Cancel,
    Answer(u8, &'static str),
    Prompt(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteResult {
    Status(u16),
    Unreachable,
    Broken,
}

impl WriteResult {
    /// Whether the write certainly had no effect.
    pub(super) fn failed(self) -> bool {
        matches!(self, Self::Status(300..) | Self::Unreachable)
    }
}
