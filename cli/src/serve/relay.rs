//! `tapline relay`, and the listener flags that `tapline up` shares with it.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use anyhow::anyhow;
use tapline_journal::Home;
use tapline_relay::{Config, Error, Relay};
use tapline_tokio::stop_signal;

const DEFAULT_PORT: u16 = 8787;
const EXAMPLES: &str = "\
The token is AEP_TOKEN, or else the one in the state folder (AEP_HOME), which is made on first use.

Examples:
  tapline relay                      Serve on 127.0.0.1:8787 and print the inbox page's link
  tapline relay --port 0             Take any free port
  tapline relay --no-token           Let any local program watch, and none command
  tapline relay --buffer 100000      Keep ten times as much for replay";

/// Run the relay and its inbox page alone
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Ask for no token. The relay is then watch-only, and listens on loopback only
    #[arg(long)]
    no_token: bool,
    #[command(flatten)]
    listener: Listener,
}

/// Where the relay listens, and how much it keeps.
#[derive(clap::Args)]
pub(crate) struct Listener {
    /// The IP address that the relay listens on
    #[arg(long, env = "AEP_HOST", value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// The relay's port; 0 takes a free one
    #[arg(long, env = "AEP_PORT", default_value_t = DEFAULT_PORT, value_parser = port)]
    port: u16,
    /// How many events of each session the relay keeps for replay
    #[arg(long, env = "AEP_BUFFER", value_name = "EVENTS", default_value_t = Config::DEFAULT_BUFFER, value_parser = buffer)]
    buffer: usize,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let token = if self.no_token { None } else { Some(token()?) };
        super::adapter::serve(async {
            let stop = stop_signal()?;
            let relay = self.listener.bind(token.as_deref()).await?;
            // A closed stdout is no reason to stop serving.
            writeln!(io::stdout(), "{}", relay.page_link()).ok();
            relay.serve(stop).await;
            Ok(())
        })
    }
}

impl Listener {
    /// Takes the port. A failure names its remedy in terms of these flags.
    pub(crate) async fn bind(&self, token: Option<&str>) -> anyhow::Result<Relay> {
        let mut config =
            Config::new(SocketAddr::new(self.host, self.port)).with_buffer(self.buffer);
        if let Some(token) = token {
            config = config.with_token(token);
        }
        let relay = Relay::bind(config).await.map_err(|error| {
            let remedy = match error {
                Error::InUse(_) => {
                    "stop the tapline or other program there, or choose another --port"
                }
                Error::ExposedWithoutToken(_) => "leave out --no-token, or use --host 127.0.0.1",
                Error::UnusableToken => "change or unset AEP_TOKEN",
                _ => "check --host and --port",
            };
            anyhow!("{error}; {remedy}")
        })?;
        if !self.host.is_loopback() {
            let address = relay.local_addr();
            tracing::warn!(
                "the relay speaks plain HTTP on {address}; reach it only through TLS or a VPN"
            );
        }
        Ok(relay)
    }
}

/// `AEP_TOKEN`, or else the state folder's token, made now if there is none.
pub(crate) fn token() -> anyhow::Result<String> {
    match std::env::var_os("AEP_TOKEN").filter(|token| !token.is_empty()) {
        Some(token) => Ok(token.to_string_lossy().trim().to_owned()),
        None => Ok(Home::from_env()?.ensure_token()?),
    }
}

// In each of these parsers, an empty variable counts as unset.

fn host(text: &str) -> Result<IpAddr, &'static str> {
    match text.trim().trim_matches(['[', ']']) {
        "" | "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        address => address.parse().map_err(|_| "expected an IP address, such as 127.0.0.1 or ::1"),
    }
}

fn port(text: &str) -> Result<u16, &'static str> {
    match text.trim() {
        "" => Ok(DEFAULT_PORT),
        number => number.parse().map_err(|_| "expected a port from 0 to 65535"),
    }
}

fn buffer(text: &str) -> Result<usize, &'static str> {
    match text.trim() {
        "" => Ok(Config::DEFAULT_BUFFER),
        number => number.parse().map_err(|_| "expected a number of events"),
    }
}
