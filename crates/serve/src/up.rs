//! The relay, its inbox page, a machine for each agent and the alerts, in one process.

use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{try_join, try_join_all};
use tapline_core::aep::Severity;
use tapline_core::{Config, Mode, Profile};
use tapline_host::{Address, Endpoint, Preferences, Settings};
use tapline_relay::Inlet;
use tapline_tokio::{Adapter, stop_signal};

use crate::local_relay::{self, LocalRelay};
use crate::playback::Playback;
use crate::{Error, block_on, export, joined};

const LOOK_FOR_INSTALLS: Duration = Duration::from_secs(1);

/// What [`up`] shows.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Watched<'a> {
    /// Every agent's plugins, and the chosen agent's server if the preferences say `attach`.
    Agents,
    /// A recorded event stream, read-only. Nothing is journalled.
    Recording(&'a Path),
}

/// Runs it all. `on_ready` gets the page's link. A machine that has joined a hub reports to that,
/// and serves only its own sessions, on loopback.
pub fn up(
    preferences: &Preferences,
    watched: Watched<'_>,
    on_ready: impl FnOnce(&str),
) -> Result<(), Error> {
    let (playback, machines) = match watched {
        Watched::Agents => (None, machines(preferences)?),
        Watched::Recording(file) => {
            let mut config = base_config(preferences.profile());
            config.bridge = Some(Mode::Primary);
            let config = Settings::capture_from_preferences(config, preferences)?;
            (Some(Playback::load(file, config)?), Vec::new())
        }
    };
    // It stops after the machines, so that it can send their last events.
    let _export = playback.is_none().then(|| export::start(preferences)).transpose()?;
    if let Some(hub) = joined::hub()?.filter(|_| playback.is_none()) {
        return joined::report(&hub, machines, preferences, on_ready);
    }
    let token = local_relay::token()?;

    block_on(async {
        let stop = stop_signal()?.shared();
        let local = LocalRelay::bind(preferences, Some(&token), playback.is_none()).await?;
        let machines = open(machines, &local.endpoint, None, stop.clone())?;
        on_ready(&local.relay.sign_in_link().await);

        if let Some(playback) = playback {
            tokio::spawn(playback.play(local.relay.inlet()));
            local.serve(stop).await;
            return Ok(());
        }
        // The relay outlives the machines, so that their last events reach its subscribers.
        let mut outcome = Ok(());
        local.serve(async { outcome = machines.await }).await;
        Ok(outcome?)
    })
}

/// The chosen profile's settings, then a daemon's for each other profile.
fn machines(preferences: &Preferences) -> Result<Vec<Settings>, Error> {
    let (profile, attach) = (preferences.profile(), &preferences.attach);
    let mut config = base_config(profile);
    config.bridge = attach.as_ref().is_some_and(|it| it.is_on).then_some(Mode::Primary);
    let mut chosen = Settings::from_preferences(config, preferences)?;
    if chosen.config.bridge.is_some() {
        chosen.agent = Some(Address::of_chosen_agent(preferences)?);
    }
    // The setting names one port, and that is the chosen profile's.
    let has_usual_port = chosen.daemon_port == profile.server.map(|server| server.daemon_port);
    let mut all = vec![chosen];
    let unknown = preferences.agents.keys().filter(|name| Profile::known_as(name).is_none());
    let configured = unknown.map(|name| Profile::by_acp(name.clone().leak()));
    let others = Profile::ALL.iter().filter(|other| *other != profile).chain(Profile::HOOKED);
    for other in others.copied().chain(configured) {
        let mut settings = Settings::from_preferences(base_config(&other), preferences)?;
        settings.daemon_port = other.server.filter(|_| has_usual_port).map(|it| it.daemon_port);
        all.push(settings);
    }
    all.iter_mut().for_each(crate::changes::enable);
    Ok(all)
}

fn base_config(profile: &Profile) -> Config {
    let mut config = Config::new(*profile);
    (config.plugins, config.min_severity) = (true, Severity::Info);
    config
}

/// Opens the machines, and gives what runs them. Only the first is needed: another profile may have
/// a daemon of its own running.
pub(crate) fn open<Stop: Future<Output = ()> + Clone>(
    machines: Vec<Settings>,
    relay: &Endpoint,
    standby: Option<Inlet>,
    stop: Stop,
) -> Result<impl Future<Output = Result<(), tapline_host::Error>> + use<Stop>, Error> {
    seal_idle_channels(&machines);
    let (mut adapters, mut hooked) = (Vec::new(), Vec::new());
    for mut settings in machines {
        (settings.relay, settings.listeners_optional) = (Some(relay.clone().into()), true);
        if Profile::HOOKED.contains(&settings.config.profile) {
            hooked.push(serve_once_installed(settings, standby.clone(), stop.clone()));
            continue;
        }
        match open_adapter(&settings, standby.as_ref()) {
            Ok(adapter) => adapters.push(adapter),
            Err(error) if adapters.is_empty() => return Err(error.into()),
            Err(error) => {
                tracing::warn!("not serving {}'s plugins: {error}", settings.config.profile.title)
            }
        }
    }
    let served = try_join_all(adapters.into_iter().map(|adapter| adapter.run(stop.clone())));
    Ok(try_join(served, try_join_all(hooked)).map(|ran| ran.map(drop)))
}

/// An agent that has no hooks installed, and cannot be started, costs no journal, socket or thread.
async fn serve_once_installed(
    settings: Settings,
    standby: Option<Inlet>,
    stop: impl Future<Output = ()> + Clone,
) -> Result<(), tapline_host::Error> {
    let title = settings.config.profile.title;
    while !is_needed(&settings) {
        if tokio::time::timeout(LOOK_FOR_INSTALLS, stop.clone()).await.is_ok() {
            return Ok(());
        }
    }
    match open_adapter(&settings, standby.as_ref()) {
        Ok(adapter) => adapter.run(stop).await?,
        Err(error) => tracing::warn!("not serving {title}'s hooks: {error}"),
    }
    Ok(())
}

fn open_adapter(
    settings: &Settings,
    standby: Option<&Inlet>,
) -> Result<Adapter, tapline_host::Error> {
    let mut adapter = Adapter::open(settings)?;
    standby.into_iter().for_each(|inlet| crate::standby::mirror(&mut adapter, settings, inlet));
    Ok(adapter)
}

/// Whether an agent's hooks are installed, or it could be started.
fn is_needed(Settings { home, config, .. }: &Settings) -> bool {
    let Profile { name, program, .. } = config.profile;
    let has_command = config.starting.as_ref().is_some_and(|it| it.command.is_some());
    home.as_ref().is_some_and(|home| home.path().join("agents").join(name).exists())
        || (config.accept_prompts && (has_command || which::which(program).is_ok()))
}

/// Such as those of a bridge that is no longer run, which would else stay unsealed for good.
fn seal_idle_channels(machines: &[Settings]) {
    let will_run = |it: &&Settings| !Profile::HOOKED.contains(&it.config.profile) || is_needed(it);
    let channels = |Settings { config, .. }: &Settings| {
        Vec::from_iter(config.channels().iter().map(|channel| channel.name(&config.profile)))
    };
    let opened: Vec<_> = machines.iter().filter(will_run).flat_map(channels).collect();
    let home = machines.first().and_then(|settings| settings.home.as_ref());
    if let Some(Err(error)) =
        home.map(|it| it.seal_idle_channels(|name| opened.iter().any(|it| it == name)))
    {
        tracing::warn!("some older logs stay unsealed: {error}");
    }
}
