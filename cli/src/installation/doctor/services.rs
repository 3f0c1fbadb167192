//! The checks of what should be running: the relay, the daemons and the bridges.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tapline_client::Socket;
use tapline_core::{Config, Mode, Profile};
use tapline_host::{Endpoint, Error, Preferences, RelayOptions, Settings};

use crate::installation::finding::Findings;

const TIMEOUT: Duration = Duration::from_secs(3);
const ONE_OWNER: &str =
    "use `tapline up --attach` in place of both, or run the bridge without --primary";

/// Who claims each session.
pub(super) type Claims = BTreeMap<String, Vec<String>>;

pub(super) fn check_relay(options: &RelayOptions, findings: &mut Findings) -> Option<Claims> {
    let relay = match options.resolve() {
        Ok(relay) => relay,
        Err(error) => {
            findings.error("token", error, "correct it, or unset it");
            return None;
        }
    };
    match relay.authorization() {
        Some(_) => findings.ok("token", "found"),
        None => {
            let remedy = "`tapline up` makes one; for a relay elsewhere, set AEP_TOKEN";
            findings.warn("token", "there is none, so no command can be sent", remedy);
        }
    }
    let name = relay.to_string();
    match Socket::open(relay).and_then(claims) {
        Err(tapline_client::Error::Forbidden(machine)) => {
            findings
                .ok("relay", format!("{name} takes this machine's reports as {}", machine.name));
        }
        Err(error) => findings.error("relay", error, "start `tapline up`"),
        Ok(claims) => {
            findings
                .ok("relay", format!("{name} answers, with {} sessions connected", claims.len()));
            let contested: Vec<_> =
                claims.iter().filter(|(_, claimants)| claimants.len() > 1).collect();
            if let Some((session, claimants)) = contested.first() {
                let detail = format!(
                    "{} both report {session} ({} such sessions), so events double and commands are refused",
                    claimants.join(" and "),
                    contested.len()
                );
                findings.warn("claims", detail, ONE_OWNER);
            }
            return Some(claims);
        }
    }
    None
}

/// A daemon is missed only for an agent in `with_plugin`, and a bridge never.
pub(super) fn check_adapters(
    preferences: &Preferences,
    with_plugin: &[&str],
    findings: &mut Findings,
) -> Result<(), Error> {
    for profile in Profile::ALL {
        let mut config = Config::new(*profile);
        (config.plugins, config.bridge) = (true, Some(Mode::Primary));
        let settings = Settings::from_preferences(config, preferences)?;
        let is_own = |health: &Value| health["agent"] == profile.name;
        let [daemon, bridge] = [settings.daemon_port, settings.bridge_port]
            .map(|port| port.and_then(health).filter(is_own));

        let check = format!("{} daemon", profile.name);
        match &daemon {
            Some(health) => {
                let detail = format!("running, with {} plugins connected", health["plugins"]);
                report(&check, health, detail, findings);
            }
            None if with_plugin.contains(&profile.name) => {
                let detail = format!(
                    "nothing answers on port {}, so the plugin reports to nobody",
                    settings.daemon_port.unwrap_or_default()
                );
                findings.warn(&check, detail, "start `tapline up`");
            }
            None => {}
        }

        let (check, Some(bridge)) = (format!("{} bridge", profile.name), bridge) else { continue };
        let is_separate =
            bridge["plugins"] == 0 && daemon.is_some_and(|daemon| daemon["plugins"] != 0);
        if bridge["source"] != true {
            let remedy =
                format!("start `{} serve`; the bridge's log says what it finds", profile.program);
            findings.warn(&check, "running, but attached to no server", remedy);
        } else if bridge["primary"] == true && is_separate {
            let detail = "a separate primary bridge runs beside the plugin, and reports its sessions too if they share a server";
            findings.warn(&check, detail, ONE_OWNER);
        } else {
            let gate = if bridge["control"] == true { "takes commands" } else { "is read-only" };
            report(&check, &bridge, format!("attached, and {gate}"), findings);
        }
    }
    Ok(())
}

fn report(check: &str, health: &Value, when_well: String, findings: &mut Findings) {
    if let Some(cause) = health["journal_error"].as_str() {
        findings.fail(check, cause, "free the disk or mend the permissions; it recovers by itself");
    } else if health["relay"] != true {
        let remedy = "start the relay, and give both the same AEP_RELAY and token";
        findings.fail(check, "running, but has no relay", remedy);
    } else {
        findings.ok(check, when_well);
    }
}

/// Who claims each session, if the relay keeps a roster.
fn claims(mut socket: Socket) -> Result<Claims, tapline_client::Error> {
    let mut claims = BTreeMap::<_, Vec<_>>::new();
    for claim in socket.roster()?.into_iter().flatten() {
        claims.entry(claim.session).or_default().push(claim.instance.unwrap_or("?".to_owned()));
    }
    Ok(claims)
}

fn health(port: u16) -> Option<Value> {
    let server = Endpoint::new(&format!("http://127.0.0.1:{port}")).ok()?;
    let agent = tapline_common::http::agent(&server).ok()?.timeout_global(Some(TIMEOUT)).build();
    let mut response = agent.new_agent().get(server.url("/healthz")).call().ok()?;
    response.body_mut().read_to_string().ok()?.parse().ok()
}
