//! The ports and the socket that a runtime listens on.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::{SocketAddr, UnixListener};

use tapline_core::Health;
use tapline_journal::Home;

use crate::health::HealthServer;
use crate::{Error, Settings};

/// The bridge's `/healthz`, the daemon's, or both.
pub(crate) fn serve_health(
    settings: &Settings,
    health: &Health,
) -> Result<Vec<HealthServer>, Error> {
    let ports = [
        (settings.bridge_port, false, "stop what uses that port, or set AEP_SSE_IN_PORT"),
        (settings.daemon_port, true, "stop what uses that port, or set AEP_ADAPTER_PORT"),
    ];
    let mut servers = Vec::new();
    for (port, is_daemon, remedy) in ports {
        let Some(port) = port else { continue };
        let failed = |cause| Error::Listen { address: format!("127.0.0.1:{port}"), cause, remedy };
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failed);
        if let Some(socket) = warn_if_optional(bound, settings)? {
            servers.push(HealthServer::start(socket, is_daemon, health.clone())?);
        }
    }
    Ok(servers)
}

/// Call it with the journal's lock, which shows that an old socket is nobody's.
pub(crate) fn bind_plugins(settings: &Settings) -> Result<Option<UnixListener>, Error> {
    if !settings.config.plugins {
        return Ok(None);
    }
    let home = settings.home.as_ref().ok_or(Error::setting("home", "plugins need a state folder"));
    warn_if_optional(
        home.and_then(|home| bind_socket(home, settings.config.profile.name)),
        settings,
    )
}

/// Fails if the path of this agent's socket is longer than the system allows. It makes nothing.
pub fn check_plugin_socket(home: &Home, agent: &str) -> Result<(), Error> {
    let path = home.plugin_socket_path(agent);
    SocketAddr::from_pathname(&path).map_err(|_| Error::Listen {
        address: path.display().to_string(),
        cause: std::io::Error::other("the path is too long for a socket"),
        remedy: "set AEP_HOME to a path under about 80 bytes, for tapline and for the agent",
    })?;
    Ok(())
}

fn warn_if_optional<T>(bound: Result<T, Error>, settings: &Settings) -> Result<Option<T>, Error> {
    match bound {
        Err(error) if settings.listeners_optional => {
            tracing::warn!("{error}. Going on without it");
            Ok(None)
        }
        bound => bound.map(Some),
    }
}

fn bind_socket(home: &Home, agent: &str) -> Result<UnixListener, Error> {
    check_plugin_socket(home, agent)?;
    let path = home.plugin_socket(agent)?;
    // If the old socket cannot be removed, binding says why.
    drop(std::fs::remove_file(&path));
    UnixListener::bind(&path).map_err(|cause| Error::Listen {
        address: path.display().to_string(),
        cause,
        remedy: "plugins need AEP_HOME to be writable",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_path_that_is_too_long_is_told_without_making_it() {
        assert!(check_plugin_socket(&Home::new("/nowhere/.aep"), "opencode").is_ok());
        let fault = check_plugin_socket(&Home::new("/nowhere".repeat(12)), "opencode").unwrap_err();
        assert!(fault.to_string().contains("too long for a socket); set AEP_HOME"), "{fault}");
    }
}
