//! What a session knows of the feed that reports it, without knowing which feed that is.

use std::time::Duration;

use crate::Id;
use crate::moment::{AskKind, Frame};

/// Whose reports of a session count. Each feed names its own links.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Link {
    /// The first to report the session takes it.
    #[default]
    None,
    /// The only link of its kind.
    Named(&'static str),
    /// One of many.
    Connection(Id),
}

/// Which answers a link can carry, and how it reports.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Abilities {
    /// Replies to permissions, and cancels.
    pub(crate) decides: bool,
    /// Can tell the agent that a person has decided.
    pub(crate) vouches: bool,
    pub(crate) answers: bool,
    /// How long it may hold a hook open.
    pub(crate) hold: Duration,
    /// An ask can come long before the first word of its call.
    pub(crate) names_calls_late: bool,
    /// It has put its moments in order, and may have kept one back for that.
    pub(crate) is_ordered: bool,
    /// The agent names no session at first, so the first prompt does.
    pub(crate) lacks_titles: bool,
    /// A prompt can have pictures.
    pub(crate) takes_images: bool,
    /// The flags that would let permissions, and questions, be answered.
    pub(crate) remedies: [Option<&'static str>; 2],
}

impl Abilities {
    /// Of a link that carries every answer if `is_open`, and otherwise none.
    pub(crate) const fn of_gate(is_open: bool) -> Self {
        Self {
            decides: is_open,
            vouches: false,
            answers: is_open,
            hold: Duration::ZERO,
            names_calls_late: false,
            is_ordered: false,
            lacks_titles: false,
            takes_images: false,
            remedies: [None; 2],
        }
    }

    pub(crate) fn remedy(self, kind: AskKind) -> Option<&'static str> {
        self.remedies[usize::from(kind != AskKind::Permission)]
    }
}

/// Reads a frame again that was kept as it came.
pub(crate) type Decode = fn(&str) -> Option<Frame<'_>>;

/// How a frame has come.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub(crate) link: Link,
    pub(crate) abilities: Abilities,
    /// Its text, if that can be kept and will mean the same later.
    pub(crate) text: Option<(&'a str, Decode)>,
}
