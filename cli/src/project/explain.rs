//! What `tapline hook --explain` shows a person.

use tapline_client::text::{escaped, keeping_tabs};
use tapline_hooks::{Event, Outcome, Report};

pub(super) fn explain(report: &Report, event: Event) -> String {
    let agent = report.agent.name();
    let native = report.agent.native_event(event).unwrap_or("none");
    let mut lines = vec![
        format!("Project: {}", report.root.display()),
        format!("Event: {event} ({agent}: {native})"),
    ];
    match &report.skipped {
        Some(why) => lines.push(format!("Nothing runs: {why}.")),
        None if report.steps.is_empty() => lines.push("No handler has this event.".to_owned()),
        None => lines.push(format!("Handlers read: {}", report.input.trim_end())),
    }
    for step in &report.steps {
        let outcome = match &step.outcome {
            Outcome::Succeeded => "ran".to_owned(),
            Outcome::Refused => "refused".to_owned(),
            Outcome::Failed(why) => format!("failed: {why}"),
            Outcome::OtherTool => "not run: it is for other tools (see --tool)".to_owned(),
            Outcome::NotReached => "not run: an earlier handler refused".to_owned(),
        };
        lines.extend([String::new(), format!("{} {outcome}", step.origin)]);
        lines.extend(labelled("  run    | ", &step.run));
        lines.extend(labelled("  stdout | ", &step.context));
        lines.extend(labelled("  stderr | ", &step.stderr));
    }
    lines.push(String::new());
    lines.extend(report.warnings.iter().map(|warning| format!("Warning: {warning}")));
    if !report.reply.is_empty() {
        lines.push(format!("{agent} would receive:"));
        lines.extend(labelled("  ", &report.reply));
    } else if report.steps.iter().any(|step| !step.context.is_empty()) {
        lines.push(format!("{agent} would receive nothing: it takes no context at {event}."));
    } else {
        lines.push(format!("{agent} would receive nothing."));
    }
    lines.iter().map(|line| keeping_tabs(line, escaped)).collect::<Vec<_>>().join("\n")
}

fn labelled(label: &str, text: &str) -> Vec<String> {
    text.lines().map(|line| format!("{label}{line}")).collect()
}
