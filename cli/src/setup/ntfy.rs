//! The step of `tapline setup` that sends alerts to a phone by ntfy.

use anyhow::Result;
use serde_json::{Value, json};
use tapline_alerts::{PUBLIC_NTFY, random_topic};
use tapline_host::{Endpoint, Preferences};

use super::questions::Questions;
use crate::installation::Choices;

const ALERTS: &str = "\
The ntfy app can alert your phone, with no open port. What agents ask, such as commands, then passes
through ntfy.sh, or the server that --ntfy names, under a random topic.
Send alerts by ntfy?";
const BUTTONS: &str = "\
Alerts can have Allow and Reject buttons. Whoever can read the topic, or runs the server, can press them.
Add the buttons?";
const KEYS: [&str; 3] = ["alerts.ntfy.answer", "alerts.ntfy.topic", "alerts.ntfy.url"];

#[derive(clap::Args)]
#[group(id = "ntfy_flags", conflicts_with = "undo")]
pub(super) struct Flags {
    /// Send alerts to the ntfy app, under a random topic [default: https://ntfy.sh]
    #[arg(long, value_name = "SERVER", overrides_with = "no_ntfy")]
    ntfy: Option<Option<String>>,
    /// Do not
    #[arg(long, conflicts_with = "ntfy_answer")]
    no_ntfy: bool,
    /// Give those alerts Allow and Reject buttons, which whoever can read the topic can press
    #[arg(long, overrides_with = "no_ntfy_answer")]
    ntfy_answer: bool,
    /// Do not
    #[arg(long)]
    no_ntfy_answer: bool,
}

impl Flags {
    /// Adds the keys that are to change, and what is then left for the person to do.
    pub(super) fn choose(
        &self,
        now: &Preferences,
        questions: &Questions,
        choices: &mut Choices,
    ) -> Result<()> {
        let (old, is_named) = (&now.alerts.ntfy, self.ntfy.is_some() || self.ntfy_answer);
        let is_on = old.topic.is_some();
        if !questions.settle((is_named, self.no_ntfy), ALERTS, is_on)? {
            if is_on {
                choices.keys.extend(KEYS.map(|key| (key, Value::Null)));
            }
            return Ok(());
        }
        let topic = old.topic.clone().map_or_else(random_topic, Ok)?;
        let old_url = old.url.as_deref().filter(|_| is_on).unwrap_or(PUBLIC_NTFY);
        let url = self.ntfy.as_ref().and_then(Option::as_deref).unwrap_or(old_url);
        let flags = (self.ntfy_answer, self.no_ntfy_answer);
        let has_buttons = questions.settle(flags, BUTTONS, is_on && old.answer)?;
        if !is_on || (url, has_buttons) != (old_url, old.answer) {
            Endpoint::new(url)?;
            if has_buttons {
                Endpoint::guarded("--ntfy", url, now.insecure)?;
            }
            let values = [json!(has_buttons), json!(topic), json!(url)];
            choices.keys.extend(KEYS.into_iter().zip(values));
        }

        let step = format!("subscribe to {topic} at {url} in the ntfy app");
        choices.alert_steps.push(format!("{step}, then run `tapline alerts test`"));
        if url.trim_end_matches('/') != PUBLIC_NTFY {
            let need = r#"upstream-base-url: "https://ntfy.sh" in that server's server.yml"#;
            choices.alert_steps.push(format!("an iPhone hears of them at once only with {need}"));
        }
        Ok(())
    }
}
