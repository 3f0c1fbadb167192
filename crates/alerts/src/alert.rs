//! One thing to tell a person, as every route is given it.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tapline_common::names;

/// Its members are the webhook's. Those that are content are absent below their capture ceiling.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Alert {
    /// Shared by a request's alert and its reminder, so that one replaces the other.
    pub(crate) id: String,
    pub(crate) kind: Kind,
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) host: Option<String>,
    pub(crate) project: Option<String>,
    pub(crate) task: Option<String>,
    pub(crate) agent: Option<String>,
    pub(crate) source: Option<String>,
    pub(crate) session: Option<String>,
    pub(crate) request: Option<String>,
    /// The options that allow once and that refuse, if the body shows the whole request.
    #[serde(skip)]
    pub(crate) options: Option<[String; 2]>,
    /// The source and project by which a narrow token may hear of it.
    #[serde(skip)]
    pub(crate) origin: Option<(String, Option<String>)>,
    /// The line that the `--notify` command reads, if that is to run.
    #[serde(skip)]
    pub(crate) script_input: Option<String>,
    /// A short run's end, or a cancel that the person asked for. Only that command is told.
    #[serde(skip)]
    pub(crate) is_minor: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Waiting,
    Reminder,
    Finished,
    Failed,
    Cancelled,
    Unknown,
    Away,
    /// A device has traded a code for a token.
    Paired,
    /// A run has reached a limit, or shows no sign of life.
    Limit,
    /// A scheduled prompt was not sent, or may not have been.
    Unsent,
    /// It counts those that came too many at once.
    Summary,
    #[default]
    Test,
    /// A button's answer took effect.
    Answered,
    /// A button's answer did not, or may not have.
    Unanswered,
}

impl Kind {
    /// Whether an agent is blocked until a person acts.
    pub(crate) fn is_request(self) -> bool {
        matches!(self, Self::Waiting | Self::Reminder)
    }
}

impl Alert {
    pub(crate) fn new(kind: Kind, id: String, title: String, body: String) -> Self {
        Self { id, kind, title, body, ..Self::default() }
    }

    /// What opens it in the inbox page. It holds no token.
    pub(crate) fn fragment(&self) -> String {
        let Some(session) = &self.session else { return "#".to_owned() };
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let request = self.request.as_deref().map(|id| format!("&request={}", encode(id)));
        let session = encode(&json!([self.source, session]).to_string());
        let fragment = format!("#session={session}{}", request.unwrap_or_default());
        // Ids are the emitter's to choose, and a push has 4 KiB for everything.
        if fragment.len() > 800 { "#".to_owned() } else { fragment }
    }

    pub(crate) fn link(&self, public_url: Option<&str>) -> Option<String> {
        Some(format!("{}/{}", public_url?, self.fragment()))
    }
}

/// 32 hex digits, which suit a file's name, a push's `Topic` and ntfy's sequence id.
pub(crate) fn id_of(parts: &[&str]) -> String {
    names::digest(json!(parts).to_string())
}
