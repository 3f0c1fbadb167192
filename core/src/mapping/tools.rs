//! Tool calls. Arguments and results ride as digests, and as content only above `metadata`.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Draft, Mapper, runs};
use crate::aep::{Capture, Severity};
use crate::capture::{self, Gate};
use crate::json::Object;
use crate::moment::{Exit, Fault};

const ARGUMENTS: Content = Content {
    keys: ["args_digest", "args_redacted", "args"],
    shape: |value| if value.is_object() { value } else { json!({ "text": value }) },
};
const RESULT: Content = Content {
    keys: ["result_digest", "result_redacted", "result"],
    shape: |it| if it.is_object() || it.is_string() { it } else { json!({ "content": it }) },
};

struct Content {
    /// For its digest, for its redacted value, and for its full one.
    keys: [&'static str; 3],
    /// Gives the value the JSON type that its schema asks for.
    shape: fn(Value) -> Value,
}

/// What every event of one call says of it.
#[derive(Debug, Default)]
pub(crate) struct Label {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) subagent: Option<String>,
}

impl Label {
    fn data(&self) -> Object {
        let tool = Object::new().text("name", capture::name(&self.name)).text("call_id", &self.id);
        Object::new().object("tool", &tool).maybe_text("subagent", self.subagent.as_ref())
    }
}

impl Mapper {
    pub(crate) fn tool_requested<'a>(
        &self,
        call: &'a Label,
        input: Option<&RawValue>,
    ) -> Draft<'a> {
        let gate = self.gate();
        let data = ARGUMENTS.add_to(call.data(), input, &gate);
        Draft::new("tool.requested", Severity::Info, data, &gate).about(capture::name(&call.name))
    }

    pub(crate) fn tool_completed<'a>(
        &self,
        call: &'a Label,
        output: Option<&RawValue>,
        exit: Exit,
    ) -> Draft<'a> {
        let gate = self.gate();
        let data = match exit {
            Exit::Clean => call.data(),
            Exit::Code(code) => call.data().text("status", &format!("exit {code}")),
            Exit::Killed => call.data().text("status", "killed"),
        };
        let data = RESULT.add_to(data, output, &gate);
        Draft::new("tool.completed", Severity::Info, data, &gate).about(capture::name(&call.name))
    }

    pub(crate) fn tool_failed<'a>(&self, call: &'a Label, fault: &Fault) -> Draft<'a> {
        let gate = self.gate();
        let data = call.data().object("error", &runs::error(fault, &gate));
        Draft::new("tool.failed", Severity::Warning, data, &gate).about(capture::name(&call.name))
    }
}

impl Content {
    fn add_to(&self, data: Object, content: Option<&RawValue>, gate: &Gate<'_>) -> Object {
        let Some(content) = content else { return data };
        let [digest_key, redacted_key, full_key] = self.keys;
        let data = data.maybe_text(digest_key, gate.digest(content.get()));
        let key = match gate.ceiling() {
            Capture::None | Capture::Metadata => return data,
            Capture::Redacted => redacted_key,
            Capture::Full => full_key,
        };
        let value = serde_json::from_str(content.get())
            .unwrap_or_else(|_| "[CUT: nested past the limit of 128 levels]".into());
        data.maybe_value(key, gate.value(value).map(self.shape))
    }
}
