//! `tapline join`.

use std::io::{self, Write};

use tapline_journal::{Home, Membership, Role};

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
    /// Forget the relay that was joined
    #[arg(long, conflicts_with_all = ["link", "insecure"])]
    leave: bool,
}

impl Arguments {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let home = Home::from_env()?;
        let words = match self.link {
            Some(link) => {
                let Membership { url, name, role, .. } =
                    tapline_client::join(&home, &link, self.insecure)?;
                let next = match role {
                    Role::Agent => "Start or restart `tapline up`, and it reports there".to_owned(),
                    _ => format!("The commands {} there, while no relay runs here", role.powers()),
                };
                format!("Joined {url} as {name}. {next}.")
            }
            None if home.leave()? => {
                "Left. Restart `tapline up`, and run `tapline devices revoke` on the hub.".into()
            }
            None => "This machine has joined no relay.".into(),
        };
        Ok(writeln!(io::stdout(), "{}", escaped(&words))?)
    }
}
