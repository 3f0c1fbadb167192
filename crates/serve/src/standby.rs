//! Shows a joined machine's sessions on a relay of its own, so that it works without its hub.
//!
//! The link to the hub stays the machine's only one, and so loses nothing while the hub is away.

use serde_json::{Value, json};
use tapline_core::command::{CommandKind, SET_AWAY};
use tapline_core::{ACK_WINDOW, Profile};
use tapline_host::{HandleError, Settings};
use tapline_relay::Inlet;
use tapline_tokio::Adapter;

/// Of the sessions before this start, the latest take commands here too.
const RECALLED_SESSIONS: usize = 32;

/// From now on, the adapter's events also go to the relay of `inlet`, and its commands come back.
pub(crate) fn mirror(adapter: &mut Adapter, settings: &Settings, inlet: &Inlet) {
    let (profile, host) = (settings.config.profile, &settings.config.host);
    let is_hooked = Profile::HOOKED.contains(&profile);
    let accepts = CommandKind::ALL.iter().map(|kind| kind.name);
    let accepts: Vec<_> = accepts.filter(|name| is_hooked || *name != SET_AWAY.name).collect();
    let control = json!({ "accepts": accepts, "ack_window_ms": ACK_WINDOW.as_millis() });
    let emitter = inlet.connect(profile.name, &format!("{host}/{}", profile.name), control);
    let (Some(emitter), handle) = (emitter, adapter.handle()) else { return };
    let past =
        settings.home.iter().flat_map(|home| home.past_sessions(RECALLED_SESSIONS, None, None));
    let past = past.flat_map(|page| page.items).flat_map(|session| session.events);
    past.filter(|event| event.agent() == profile.name).for_each(|event| emitter.send(event.json()));
    tokio::spawn(async move {
        loop {
            tokio::select! {
                event = handle.next_event() => match event {
                    Ok(event) if !event.is_command() => emitter.send(event.json()),
                    Err(HandleError::Stopped) => return,
                    _ => {}
                },
                commands = emitter.commands() => {
                    let Some(commands) = commands else { return };
                    commands.iter().for_each(|command| handle.pass_on(&without_deadline(command.json())));
                }
            }
        }
    });
}

/// The relay here has just checked it. The machine would judge it again, by the hub's clock.
fn without_deadline(command: &str) -> String {
    let mut command: Value = command.parse().unwrap_or_default();
    command.as_object_mut().map(|members| members.remove(tapline_core::aep::EXPIRES));
    command.to_string()
}
