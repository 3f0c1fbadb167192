//! The handlers that a spec-kit project declares for an agent, and that spec-kit does not run itself.

use std::path::Path;
use std::time::Duration;

use yaml_rust2::Yaml;

use super::extensions;
use super::formats::{read_json, read_yaml};
use crate::agent::Agent;
use crate::error::Error;
use crate::event::Event;
use crate::files;
use crate::handler::{Action, DEFAULT_TIMEOUT, Handler};
use crate::table::CLAUDE;
use crate::tool::ToolFilter;

const OVERRIDES: &str = ".specify/integration-events.yml";

/// What cannot be read is added to `errors` and left out.
pub(crate) fn handlers(
    root: &Path,
    agent: &Agent,
    event: Event,
    errors: &mut Vec<Error>,
) -> Vec<Handler> {
    if !root.join(".specify").is_dir() || is_switched_off(root, agent) {
        return Vec::new();
    }
    let overriding = overriding(root, agent).unwrap_or_else(|error| {
        errors.push(error);
        None
    });
    let mut handlers = overriding.unwrap_or_else(|| from_extensions(root, errors));
    handlers.retain(|handler| handler.event == event && !is_registered(root, agent, handler));
    handlers
}

/// spec-kit remembers its option `--events false`.
fn is_switched_off(root: &Path, agent: &Agent) -> bool {
    let state = read_json(&root.join(".specify/integration.json")).unwrap_or_default();
    let option = &state["integration_settings"][agent.spec_kit.0]["parsed_options"]["events"];
    matches!(option.to_string().to_lowercase().trim_matches('"'), "false" | "0" | "no" | "off")
}

/// The project's own list for this agent, which replaces what extensions declare.
fn overriding(root: &Path, agent: &Agent) -> Result<Option<Vec<Handler>>, Error> {
    let overrides = read_yaml(&root.join(OVERRIDES))?;
    match &overrides["integrations"][agent.spec_kit.0] {
        Yaml::BadValue => Ok(None),
        entry @ Yaml::Hash(_) => read_events(&entry["events"], OVERRIDES, str::to_owned).map(Some),
        _ => Err(Error::Refused(format!("{OVERRIDES}: {} must be a map", agent.spec_kit.0))),
    }
}

fn from_extensions(root: &Path, errors: &mut Vec<Error>) -> Vec<Handler> {
    let extensions = extensions::enabled(root).map_err(|error| errors.push(error));
    let mut handlers = Vec::new();
    for extension in extensions.unwrap_or_default() {
        let origin = format!(".specify/extensions/{}/extension.yml", extension.id);
        let declared = read_yaml(&extension.manifest_path()).and_then(|manifest| {
            read_events(&manifest["events"], &origin, |command| extension.full_name(command))
        });
        match declared {
            Ok(declared) => handlers.extend(declared),
            Err(error) => errors.push(error),
        }
    }
    handlers
}

/// An `events:` map. One mistake voids all of it, as it does in spec-kit.
fn read_events(
    events: &Yaml,
    origin: &str,
    full_name: impl Fn(&str) -> String,
) -> Result<Vec<Handler>, Error> {
    let mistake = |why: String| Error::Refused(format!("{origin}: {why}"));
    let events = match events {
        Yaml::BadValue => return Ok(Vec::new()),
        Yaml::Hash(events) => events,
        _ => return Err(mistake("`events` must be a map".to_owned())),
    };
    let mut handlers = Vec::new();
    for (name, declared) in events {
        let event = name.as_str().unwrap_or_default().parse::<Event>();
        let event = event.map_err(|error| mistake(error.to_string()))?;
        let list = declared.as_vec().filter(|list| !list.is_empty());
        for declared in list.map_or(std::slice::from_ref(declared), Vec::as_slice) {
            let handler = read_handler(declared, event, origin, &full_name);
            handlers.push(handler.map_err(|why| mistake(format!("{event} {why}")))?);
        }
    }
    Ok(handlers)
}

fn read_handler(
    declared: &Yaml,
    event: Event,
    origin: &str,
    full_name: impl Fn(&str) -> String,
) -> Result<Handler, &'static str> {
    let command = declared["command"].as_str().filter(|command| !command.is_empty());
    let tools = match &declared["matcher"] {
        Yaml::String(matcher) if event.has_tool() => ToolFilter::from_matcher(matcher)
            .map_err(|_| "has a `matcher` that is no regular expression")?,
        Yaml::BadValue | Yaml::Null | Yaml::String(_) => ToolFilter::Any,
        _ => return Err("has a `matcher` that is not text"),
    };
    let timeout = match &declared["timeout"] {
        Yaml::BadValue | Yaml::Null => DEFAULT_TIMEOUT,
        Yaml::Integer(seconds @ 1..) => {
            Duration::from_secs(u32::try_from(*seconds).unwrap_or(u32::MAX).into())
        }
        _ => return Err("has a `timeout` that is not a whole number of seconds above 0"),
    };
    let action = Action::SpecKit(full_name(command.ok_or("needs a `command`")?));
    Ok(Handler { origin: origin.to_owned(), event, action, tools, timeout, blocks_on_error: false })
}

/// Whether a hook that this agent runs already calls a dispatcher with the handler's command and
/// event, which come one after the other in every form that spec-kit writes.
fn is_registered(root: &Path, agent: &Agent, handler: &Handler) -> bool {
    let wanted = (handler.action.text(), handler.event.name());
    let read_by_agent = [agent].into_iter().chain(agent.guest.map(|_| &CLAUDE));
    let mut texts =
        read_by_agent.filter_map(|agent| files::read_exact(&root.join(agent.spec_kit.1)).ok()?);
    texts.any(|text| {
        let is_separator =
            |character: char| !character.is_alphanumeric() && !"._-".contains(character);
        let words = || text.split(is_separator).filter(|word| !word.is_empty());
        words().zip(words().skip(1)).any(|pair| pair == wanted)
    })
}
