//! Asking the machine that has a session, through the relay.

use serde_json::Value;
use tapline_common::Address;

use crate::{Error, http};

const MAX_ANSWER_BYTES: u64 = 2 << 20;

/// The answer to the query `name` about a session: its `data`, its `capture`, and why it is `incomplete`.
pub fn query(
    relay: &Address,
    name: &str,
    session: &str,
    arguments: &[(&str, &str)],
) -> Result<Value, Error> {
    let arguments = http::parameters(arguments.iter().map(|(name, value)| (*name, Some(*value))));
    let path = format!("/query/{name}?session={}{arguments}", http::encoded(session));
    let (status, answer) = http::call(&relay.resolve()?, "GET", &path, None, MAX_ANSWER_BYTES)?;
    let answer: Value = answer.unwrap_or_default();
    if status.is_success() && answer.is_object() {
        return Ok(answer);
    }
    Err(Error::Refused(match (answer["error"].as_str(), answer["detail"].as_str()) {
        (Some("unknown-session"), _) => {
            format!("no session goes by {session}; `tapline sessions` lists them")
        }
        (_, Some(detail)) => detail.to_owned(),
        _ => format!("this relay cannot ask a machine for a {name} (HTTP {status})"),
    }))
}
