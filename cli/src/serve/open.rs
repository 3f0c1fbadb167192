//! `tapline open`: the inbox page's link, again.

use std::io::{self, Write};

use tapline_client::Socket;
use tapline_host::RelayOptions;

const EXAMPLES: &str = "\
The link holds the token, and is printed only once the relay has accepted that.

Examples:
  tapline open                        The link that `tapline up` printed
  xdg-open \"$(tapline open)\"          Open it in a browser";

/// Print the link to the running relay's inbox page
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let relay = self.relay.resolve()?;
        // A machine's token has no page to open.
        Socket::open(relay.clone())?.roster()?;
        Ok(writeln!(io::stdout(), "{}", relay.page_link())?)
    }
}
