//! The step of `tapline setup` that lets a phone reach the inbox.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tapline_client::Socket;
use tapline_host::{Endpoint, Preferences, subprocess};
use tapline_journal::{Grant, Home, Role};

use super::doctor::say;
use super::questions::{Questions, reply_to};
use crate::installation::Findings;

const TAILSCALE: &str = "\
Tailscale runs here. `tailscale serve` can give the inbox an https address that only your tailnet reaches.
Use it for your phone?";
const ADDRESS: &str = "\
A phone needs an address for the inbox. Give a tunnel's https URL, a domain whose port 443 leads here (which
accepts Let's Encrypt's terms), or a hub's link from `tapline pair`. Or give nothing, to do without:";
/// A new certificate takes some seconds, from Tailscale or from Let's Encrypt.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[group(id = "reach_flags", multiple = false, conflicts_with = "undo")]
pub(super) struct Flags {
    /// Let a phone reach the inbox through `tailscale serve`
    #[arg(long)]
    tailscale: bool,
    /// The https address of a tunnel or proxy that leads to this machine's relay
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// A domain whose port 443 leads here. This accepts Let's Encrypt's terms
    #[arg(long, value_name = "DOMAIN")]
    acme: Option<String>,
    /// Report to the hub that made this link, with `tapline pair`
    #[arg(long, value_name = "LINK")]
    hub: Option<String>,
}

pub(super) enum Reach {
    Tailscale(String),
    Tunnel(String),
    Domain(String),
    Hub(String),
}

impl Flags {
    /// `None` leaves things as they are. Nothing is asked where there is a way already.
    pub(super) fn choose(&self, now: &Preferences, questions: &Questions) -> Result<Option<Reach>> {
        if self.tailscale {
            let url =
                tailnet_url().context("Tailscale is not running here, or has no MagicDNS name")?;
            return Ok(Some(Reach::Tailscale(url)));
        }
        let named = (self.public_url.clone().map(Reach::Tunnel))
            .or(self.acme.clone().map(Reach::Domain))
            .or(self.hub.clone().map(Reach::Hub));
        let has_one =
            now.public_url.is_some() || now.has_tls() || Home::from_env()?.membership()?.is_some();
        if named.is_some() || has_one || questions.yes {
            return Ok(named);
        }
        if let Some(url) = tailnet_url()
            && questions.ask(TAILSCALE, true)?
        {
            return Ok(Some(Reach::Tailscale(url)));
        }
        Ok(match reply_to(ADDRESS)?.unwrap_or_default() {
            given if given.is_empty() => None,
            given if given.contains("#pair=") => Some(Reach::Hub(given)),
            given if given.contains("://") => Some(Reach::Tunnel(given)),
            given => Some(Reach::Domain(given)),
        })
    }
}

impl Reach {
    /// Does what must precede the relay's start. Gives the keys of `config.toml` to change.
    pub(super) fn prepare(&self, now: &Preferences) -> Result<Vec<(&'static str, Value)>> {
        let (url, domain) = match self {
            Self::Hub(link) => {
                let hub = tapline_client::join(&Home::from_env()?, link, now.insecure, false)?;
                say(&format!("Joined {} as {}. Pair your phone there.\n", hub.url, hub.name));
                return Ok(Vec::new());
            }
            Self::Tailscale(url) => {
                serve_by_tailscale(now.listen_address().port())?;
                (Some(url), None)
            }
            Self::Tunnel(url) => {
                Endpoint::guarded("--public-url", url, false)?;
                (Some(url), None)
            }
            Self::Domain(domain) => {
                Preferences::with_flags(&json!({ "acme": domain }))?;
                (None, Some(domain))
            }
        };
        Ok(vec![("public_url", json!(url)), ("acme", json!(domain))])
    }

    /// Checks that the address leads to this machine's relay, and gives a phone's link there.
    pub(super) fn confirm(&self, findings: &mut Findings) -> Result<Option<String>> {
        let address = match self {
            Self::Hub(_) => return Ok(None),
            Self::Tailscale(url) | Self::Tunnel(url) => Endpoint::new(url)?,
            Self::Domain(domain) => Endpoint::new(&format!("https://{domain}"))?,
        };
        let home = Home::from_env()?;
        if home.running_relays()?.is_empty() {
            let detail = format!("{address} is not checked, since no relay runs");
            findings.warn("phone", detail, "start `tapline up`, and run `tapline pair`");
            return Ok(None);
        }
        if let Err(fault) = leads_here(&home, &address)? {
            let remedy = "mend that, or restart `tapline up`, and run this again";
            findings.fail("phone", format!("{address} does not lead here: {fault}"), remedy);
            return Ok(None);
        }
        findings.ok("phone", format!("{address} leads here"));
        let code = home.offer_pairing(None, None, Grant::default())?;
        Ok(Some(address.url(&format!("/#pair={code}"))))
    }
}

/// Warns if Tailscale goes on serving the relay's port after `setup --undo`.
pub(super) fn check_undone(port: u16, findings: &mut Findings) {
    if tailscale(&["serve", "status", "--json"]).is_some_and(|served| is_served(&served, port)) {
        let detail = format!("it still serves port {port} to your tailnet");
        findings.warn("tailscale", detail, "run `tailscale serve --https=443 off`");
    }
}

/// The address may be anyone's, so it is shown a token that reaches nothing. Only this machine's
/// relay knows that token's name.
fn leads_here(home: &Home, address: &Endpoint) -> Result<Result<(), String>> {
    let name = format!("check-{}", &tapline_common::names::secret()?[..16]);
    let mut grant = Grant::default();
    (grant.hosts, grant.expires) =
        (vec![name.clone()], Some(jiff::Timestamp::now() + 3 * PATIENCE));
    let address = address.clone().with_proxy_from_env()?;
    let (_, token) = home.add_device(&name, Role::Viewer, grant)?;
    let deadline = Instant::now() + PATIENCE;
    let outcome = loop {
        match Socket::open(address.clone().with_token(&token)) {
            Ok(socket) if socket.identity().is_some_and(|it| it.name == name) => break Ok(()),
            Ok(_) | Err(tapline_client::Error::Unauthorized(_)) => {
                break Err("another relay answers there".to_owned());
            }
            Err(error) if Instant::now() > deadline => break Err(error.to_string()),
            Err(_) => std::thread::sleep(Duration::from_secs(1)),
        }
    };
    home.revoke_device(&name)?;
    Ok(outcome)
}

fn serve_by_tailscale(port: u16) -> Result<()> {
    let served = tailscale(&["serve", "status", "--json"]).unwrap_or_default();
    if !served["TCP"]["443"].is_null() && !is_served(&served, port) {
        bail!(
            "Tailscale serves something else on port 443; serve port {port} on another, and give --public-url"
        );
    }
    // It may ask the person to turn HTTPS on for the tailnet, so its output is theirs.
    let status = Command::new("tailscale").args(["serve", "--bg", &port.to_string()]).status()?;
    ensure!(status.success(), "`tailscale serve --bg {port}` failed, and nothing was changed");
    Ok(())
}

fn is_served(config: &Value, port: u16) -> bool {
    let mut sites = config["Web"].as_object().into_iter().flatten();
    sites.any(|(_, site)| site["Handlers"]["/"]["Proxy"] == format!("http://127.0.0.1:{port}"))
}

fn tailnet_url() -> Option<String> {
    let status = tailscale(&["status", "--json"]).filter(|it| it["BackendState"] == "Running")?;
    let name = status["Self"]["DNSName"].as_str()?.trim_end_matches('.');
    (!name.is_empty()).then(|| format!("https://{name}"))
}

fn tailscale(arguments: &[&str]) -> Option<Value> {
    let output = subprocess::run(Command::new("tailscale").args(arguments), b"", PATIENCE).ok()?;
    serde_json::from_slice(&output.stdout).ok()
}
