//! `tapline join`.

use std::io::{self, Write};

use anyhow::anyhow;
use tapline_journal::{Home, Role};

use crate::client::output::escaped;

const EXAMPLES: &str = "\
It keeps the hub's URL and this machine's own token in hub.json, in the state folder.

Examples:
  tapline join 'https://hub.example.org/#pair=CODE'   Then `tapline up` reports there
  tapline join --leave";

/// Join another machine's relay, with a link from `tapline pair` there
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The link that `tapline pair` printed
    #[arg(required_unless_present = "leave")]
    link: Option<String>,
    /// Allow plain http to another host, now and from now on, which shows the token to the network
    #[arg(long)]
    insecure: bool,
    /// Apply the hub's policy.toml here too, beside this machine's own. A deny from either wins
    #[arg(long)]
    follow_rules: bool,
    /// Forget the relay that was joined
    #[arg(long, conflicts_with_all = ["link", "insecure", "follow_rules"])]
    leave: bool,
}

impl Arguments {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let home = Home::from_env()?;
        let words = match &self.link {
            Some(link) => self.join(&home, link)?,
            None if home.leave()? => {
                "Left. Restart `tapline up`, and run `tapline devices revoke` on the hub.".into()
            }
            None => "This machine has joined no relay.".into(),
        };
        Ok(writeln!(io::stdout(), "{}", escaped(&words))?)
    }

    /// Gives the words that say so.
    fn join(&self, home: &Home, link: &str) -> anyhow::Result<String> {
        let hub = tapline_client::join(home, link, self.insecure, self.follow_rules)?;
        if hub.follows_rules {
            let rules = tapline_client::hub_rules(&hub).map_err(|error| {
                anyhow!("joined, but the hub's rules are not in force: {error}")
            })?;
            tapline_host::keep_hub_rules(home, rules.as_deref()).map_err(anyhow::Error::msg)?;
        }
        let start = "Start or restart `tapline up`, and it reports there";
        let next = match hub.role {
            Role::Agent => start.to_owned(),
            role if hub.is_reporting() => format!("{start}. The commands {} there", role.powers()),
            role if self.follow_rules => {
                format!("As a {role} it reports nothing, and follows no rules")
            }
            role => format!("The commands {} there, while no relay runs here", role.powers()),
        };
        Ok(format!("Joined {} as {}. {next}.", hub.url, hub.name))
    }
}
