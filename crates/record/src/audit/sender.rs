//! Who sent a command, by what route, and whether that is more than their own word.

use tapline_core::aep::Event;
use tapline_journal::Device;

use super::Row;

/// No device can have this name, which the buttons of an alert send under.
const NTFY: &str = "ntfy";

/// A hub keeps a command with all that its sender wrote. A machine keeps `taplinerule` only on its own.
pub(super) fn name(row: &mut Row, command: &Event, is_hubs_copy: bool) {
    let (source, agent) = (command.source(), command.agent());
    let text = |name| command.text(name).map(str::to_owned);
    (row.by, row.claimed_by) = (Some(agent.to_owned()), text("taplineclaim"));
    if let Some(rule) = text("taplinerule").filter(|_| !is_hubs_copy) {
        return name_rule(row, Some(rule), text("taplinedigest"));
    }
    // A relay takes a device's source only with its token, and then only under its name.
    row.verified = Device::name_in(source) == Some(agent);
    let is_button = route(source) == "command" && agent == NTFY && !row.verified;
    row.route = Some(if is_button { NTFY } else { route(source) }.to_owned());
}

pub(super) fn name_rule(row: &mut Row, rule: Option<String>, digest: Option<String>) {
    (row.by, row.verified, row.route) = (Some("policy".into()), true, Some("rule".into()));
    (row.rule, row.policy) = (rule, digest);
}

/// The route of a command of which the log has only the ack. A rule's never passes through a hub.
pub(super) fn route_by_ack(source: &str) -> &'static str {
    if path(source)[..] == ["policy"] { "rule" } else { route(source) }
}

fn route(source: &str) -> &'static str {
    match path(source)[..] {
        ["agent", "tapline-inbox", ..] | ["device", "inbox", ..] => "page",
        ["agent", "tapline", "cli"] | ["device", "cli"] => "command",
        ["agent", "tapline", NTFY] => NTFY,
        _ => "client",
    }
}

fn path(source: &str) -> Vec<&str> {
    source.split('/').skip(3).collect()
}
