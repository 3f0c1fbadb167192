//! `tapline.toml`. A mistake in one `[[hook]]` costs that hook alone.

mod salvage;

use std::path::Path;
use std::time::Duration;

use tapline_common::files::line_at;
use toml_edit::{Document, Item, TableLike};

use crate::agent::Agent;
use crate::error::{Error, Mistake, UnknownWord, start};
use crate::event::Event;
use crate::files;
use crate::handler::{Action, DEFAULT_TIMEOUT, Handler};
use crate::tool::{KIND_NAMES, ToolFilter};

pub(crate) const FILE_NAME: &str = "tapline.toml";

const KEYS: [&str; 5] = ["event", "run", "timeout", "tools", "on_error"];
const MAX_TIMEOUT_SECONDS: f64 = 600.0;
/// Mistakes past this many are not reported.
const MAX_MISTAKES: usize = 20;
const MAX_HOOKS: usize = 1000;

/// A project's `tapline.toml`, as far as it could be read.
#[derive(Debug, Default)]
pub struct Config {
    pub(crate) handlers: Vec<Handler>,
    pub(crate) errors: Vec<Error>,
}

impl Config {
    /// Reads the file in `root`, or returns `None` if there is none.
    pub fn load(root: &Path) -> Option<Self> {
        let path = root.join(FILE_NAME);
        let text = match files::read_clean(&path) {
            Ok(text) => text?,
            Err(error) => {
                let handlers = salvage::handlers(&path, &files::read_roughly(&path), Some(&error));
                return Some(Self { handlers, errors: vec![error] });
            }
        };
        let mut config = Self::parse(&path, &text, 0);
        if !config.errors.is_empty() {
            config.handlers = salvage::handlers(&path, &text, None);
        }
        Some(config)
    }

    /// How many valid handlers it declares.
    pub fn handler_count(&self) -> usize {
        self.handlers.iter().filter(|handler| !handler.is_broken()).count()
    }

    /// Whether a mistake lies in a hook with `on_error = "block"`, which refuses all that it was to
    /// check until the file is mended.
    pub fn refuses(&self) -> bool {
        self.handlers.iter().any(Handler::is_broken)
    }

    /// Its mistakes, each with its line.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// A line for each handler that `agent` will not wait for as long as its `timeout` says.
    pub(crate) fn cut_short_by(&self, agent: &Agent) -> impl Iterator<Item = String> {
        let timed = self.handlers.iter().filter(|handler| handler.timeout != DEFAULT_TIMEOUT);
        timed.filter_map(|handler| {
            let hook = agent.hook(handler.event).filter(|hook| hook.timeout < handler.timeout)?;
            Some(format!("{}: {}", handler.origin, agent.patience(hook)))
        })
    }

    /// `text` is the part of the file that follows `lines_before` lines.
    fn parse(path: &Path, text: &str, lines_before: usize) -> Self {
        let mut handlers = Vec::new();
        let mut mistakes = Vec::new();
        match Document::parse(text) {
            Ok(document) => {
                mistakes.extend(check_keys(document.as_table(), &["hook"]).err());
                let tables = hook_tables(document.get("hook")).unwrap_or_else(|mistake| {
                    mistakes.push(mistake);
                    Vec::new()
                });
                for (offset, table) in tables {
                    let line = lines_before + line_at(text.as_bytes(), offset);
                    match read_handler(table, offset, line) {
                        Ok(handler) => handlers.push(handler),
                        Err(mistake) => mistakes.push(mistake),
                    }
                }
            }
            Err(error) => mistakes.push(error.into()),
        }
        let errors = mistakes.into_iter().take(MAX_MISTAKES);
        Self {
            handlers,
            errors: errors.map(|mistake| mistake.in_file(path, text, lines_before)).collect(),
        }
    }
}

/// Each hook's table and where it starts.
fn hook_tables(hooks: Option<&Item>) -> Result<Vec<(usize, &dyn TableLike)>, Mistake> {
    let Some(hooks) = hooks else { return Ok(Vec::new()) };
    let tables: Option<Vec<(usize, &dyn TableLike)>> = match hooks {
        Item::ArrayOfTables(tables) => {
            Some(tables.iter().map(|table| (start(table.span()), table as _)).collect())
        }
        _ => hooks.as_array().and_then(|values| {
            let tables = values.iter().map(|value| value.as_inline_table());
            tables.map(|table| table.map(|table| (start(table.span()), table as _))).collect()
        }),
    };
    match tables {
        Some(tables) if tables.len() <= MAX_HOOKS => Ok(tables),
        Some(_) => Err(wrong(hooks, format!("more than {MAX_HOOKS} hooks"))),
        None => Err(wrong(hooks, "start each hook with [[hook]], in double brackets")),
    }
}

fn read_handler(table: &dyn TableLike, offset: usize, line: usize) -> Result<Handler, Mistake> {
    check_keys(table, &KEYS)?;
    let required = |key: &str| {
        table.get(key).ok_or_else(|| Mistake::at(offset, format!("this hook has no `{key}`")))
    };
    let event_item = required("event")?;
    let event = string(event_item, "event")?.parse().map_err(|error| wrong(event_item, error))?;
    Ok(Handler {
        origin: format!("{FILE_NAME}:{line}"),
        event,
        action: Action::Shell(string(required("run")?, "run")?.to_owned()),
        tools: table.get("tools").map_or(Ok(ToolFilter::Any), |tools| read_tools(tools, event))?,
        timeout: table.get("timeout").map_or(Ok(DEFAULT_TIMEOUT), read_timeout)?,
        blocks_on_error: table.get("on_error").map_or(Ok(false), read_on_error)?,
    })
}

fn check_keys(table: &dyn TableLike, valid: &[&'static str]) -> Result<(), Mistake> {
    let Some((key, _)) = table.iter().find(|(key, _)| !valid.contains(key)) else {
        return Ok(());
    };
    let offset = start(table.key(key).and_then(|key| key.span()));
    Err(Mistake::at(offset, UnknownWord::new("key", key, valid.iter().copied())))
}

fn read_tools(item: &Item, event: Event) -> Result<ToolFilter, Mistake> {
    if !event.has_tool() {
        return Err(wrong(item, "`tools` is only for pre_tool_use and post_tool_use"));
    }
    let not_a_list = || wrong(item, "`tools` must list at least one name, such as [\"shell\"]");
    let mut names = Vec::new();
    for value in item.as_array().filter(|list| !list.is_empty()).ok_or_else(not_a_list)? {
        let name = value.as_str().ok_or_else(not_a_list)?;
        let mistake = |message: String| Mistake::at(start(value.span()), message);
        let stem = name.strip_suffix('*').unwrap_or(name);
        if name.is_empty() || stem.contains(['|', '*', ',']) {
            return Err(mistake(format!("{name:?} is not one name; only a last * is special")));
        }
        // Any word may be some agent's tool, but one slip away from a kind is a slip.
        let is_near = |kind: &&str| strsim::osa_distance(&name.to_lowercase(), kind) == 1;
        if stem == name && KIND_NAMES.iter().any(is_near) {
            return Err(mistake(UnknownWord::new("tool", name, KIND_NAMES).to_string()));
        }
        names.push(name.to_owned());
    }
    Ok(ToolFilter::Names(names))
}

fn read_timeout(item: &Item) -> Result<Duration, Mistake> {
    let seconds = item.as_float().or(item.as_integer().map(|seconds| seconds as f64));
    seconds
        .filter(|seconds| *seconds > 0.0 && *seconds <= MAX_TIMEOUT_SECONDS)
        .map(Duration::from_secs_f64)
        .ok_or_else(|| {
            wrong(item, format!("`timeout` is in seconds, above 0 and up to {MAX_TIMEOUT_SECONDS}"))
        })
}

fn read_on_error(item: &Item) -> Result<bool, Mistake> {
    match string(item, "on_error")? {
        "allow" => Ok(false),
        "block" => Ok(true),
        word => Err(wrong(item, UnknownWord::new("on_error", word, ["allow", "block"]))),
    }
}

fn string<'a>(item: &'a Item, key: &str) -> Result<&'a str, Mistake> {
    let text = item.as_str().filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| wrong(item, format!("`{key}` must be text in quotes, and not empty")))
}

fn wrong(item: &Item, message: impl ToString) -> Mistake {
    Mistake::at(start(item.span()), message)
}
