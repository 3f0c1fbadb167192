//! A session's mode and model, which every agent names and offers in its own way.

use agent_client_protocol_schema::{
    AGENT_METHOD_NAMES as METHODS, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionConfigSelectOptions as Options,
    SessionConfigValueId, SessionModeState, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use serde_json::{Value, json};

use super::read;
use super::requests::Request;
use crate::dialect::values::{list, word};
use crate::tasks::TaskMode;

/// Parts of the names of modes in which an agent does not ask.
const UNASKING: [&str; 6] = ["yolo", "bypass", "auto", "full", "all", "dontask"];

/// One setting, as the answer that opened a session offers it.
#[derive(Debug)]
struct Setting {
    /// Its id among the options, unless it has a method of its own.
    option: Option<String>,
    current: String,
    /// The id and the name of each value.
    values: Vec<(String, String)>,
}

/// The request that puts a session in `mode`, if it needs one. The error says which modes it has.
pub(crate) fn mode(
    session: &str,
    opened: &Value,
    mode: TaskMode,
) -> Result<Option<Request>, String> {
    let names: &[&str] = match mode {
        // Some agents mean by "ask" that they only answer questions, so that comes last.
        TaskMode::Ask => {
            &["default", "agent", "act", "build", "normal", "approve", "readonly", "ask"]
        }
        TaskMode::Edits => &["acceptedits", "autoedit"],
        TaskMode::Plan => &["plan"],
    };
    let Some(setting) = modes(opened).or_else(|| options(opened, Category::Mode).next()) else {
        return if mode == TaskMode::Ask { Ok(None) } else { Err("it has no modes".to_owned()) };
    };
    let named = |name: &&str| setting.values.iter().find(|(id, _)| plain(id) == *name);
    let asks = !UNASKING.iter().any(|part| plain(&setting.current).contains(part));
    match names.iter().find_map(named) {
        Some((id, _)) => {
            let own = SetSessionModeRequest::new(session.to_owned(), id.clone());
            Ok(setting.change(session, id, Request(METHODS.session_set_mode, json!(own))))
        }
        None if mode == TaskMode::Ask && asks => Ok(None),
        None => Err(setting.offers()),
    }
}

/// The same for a model, by its id or its name.
pub(crate) fn model(session: &str, opened: &Value, model: &str) -> Result<Option<Request>, String> {
    // Cline files its choice of provider under the same category.
    let settings = Vec::from_iter(options(opened, Category::Model).chain(models(opened)));
    let mut values = settings.iter().flat_map(|it| it.values.iter().map(move |value| (it, value)));
    let found = values.find(|(_, (id, name))| id == model || name == model);
    let offered = || settings.last().map_or("it offers no choice".to_owned(), Setting::offers);
    let (setting, (id, _)) = found.ok_or_else(offered)?;
    let own = Request("session/set_model", json!({ "sessionId": session, "modelId": id }));
    Ok(setting.change(session, id, own))
}

impl Setting {
    /// `None` if it has this value already. `own` is the request for one that is no option.
    fn change(&self, session: &str, value: &str, own: Request) -> Option<Request> {
        if self.current == value {
            return None;
        }
        let Some(option) = self.option.clone() else { return Some(own) };
        let value = SessionConfigValueId::new(value);
        let request = SetSessionConfigOptionRequest::new(session.to_owned(), option, value);
        Some(Request(METHODS.session_set_config_option, json!(request)))
    }

    fn offers(&self) -> String {
        format!("it has {}", Vec::from_iter(self.values.iter().map(|(_, name)| &**name)).join(", "))
    }
}

fn modes(opened: &Value) -> Option<Setting> {
    let SessionModeState { current_mode_id, available_modes, .. } = read(&opened["modes"])?;
    let values = available_modes.into_iter().map(|mode| (mode.id.to_string(), mode.name)).collect();
    Some(Setting { option: None, current: current_mode_id.to_string(), values })
}

/// The protocol has dropped this list, which agents still send.
fn models(opened: &Value) -> Option<Setting> {
    let named = |model: &Value| (word(&model["modelId"]).into(), word(&model["name"]).into());
    let current = opened["models"]["currentModelId"].as_str()?.to_owned();
    let values = list(&opened["models"]["availableModels"]).map(named).collect();
    Some(Setting { option: None, current, values })
}

fn options(opened: &Value, category: Category) -> impl Iterator<Item = Setting> {
    let all = list(&opened["configOptions"]).filter_map(read::<SessionConfigOption>);
    all.filter(move |option| option.category.as_ref() == Some(&category)).filter_map(selection)
}

fn selection(option: SessionConfigOption) -> Option<Setting> {
    let SessionConfigKind::Select(select) = option.kind else { return None };
    let values = match select.options {
        Options::Ungrouped(values) => values,
        Options::Grouped(groups) => groups.into_iter().flat_map(|group| group.options).collect(),
        _ => return None,
    };
    Some(Setting {
        option: Some(option.id.to_string()),
        current: select.current_value.to_string(),
        values: values.into_iter().map(|it| (it.value.to_string(), it.name)).collect(),
    })
}

/// Copilot's ids are URLs, which end in the name.
fn plain(id: &str) -> String {
    id.rsplit('#').next().unwrap_or_default().replace(['-', '_'], "").to_ascii_lowercase()
}
