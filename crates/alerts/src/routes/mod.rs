//! The ways by which an alert reaches a person.

mod desktop;
pub(crate) mod ntfy;
pub(crate) mod push;
pub(crate) mod script;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use tapline_host::Preferences;
use tapline_journal::Home;

use self::desktop::Desktop;
use self::ntfy::Ntfy;
use self::webhook::Webhook;
use crate::alert::{Alert, Kind, id_of};
use crate::{Error, Push, Trouble, troubles};

/// How many alerts may wait for a route that a program reads.
const ROOM_OF_PROGRAM: usize = 256;
/// For how long `doctor` tells of a push subscription that has ended.
const UNSUBSCRIBED_NEWS: Duration = Duration::from_hours(7 * 24);

pub(crate) trait Route: Send + Sync {
    /// For people. It holds no secret.
    fn name(&self) -> String;

    /// What its deliveries and troubles are stored under.
    fn id(&self) -> String {
        self.name()
    }

    fn wants(&self, alert: &Alert) -> bool {
        !alert.is_minor
    }

    /// How many alerts may wait for it. One summary stands for the rest.
    fn room(&self) -> usize {
        20
    }

    /// Whether its deliveries and troubles are stored.
    fn is_remembered(&self) -> bool {
        true
    }

    fn deliver(&self, alert: &Alert) -> Result<(), Fault>;

    /// Takes a delivered alert off the screen, where the route can.
    fn withdraw(&self, _id: &str) -> Result<(), Fault> {
        Ok(())
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) enum Fault {
    /// The service takes nothing for now, and may have asked for a pause.
    Passing(String, Duration),
    /// The service knows no such address.
    Gone(String),
    /// This alert was not taken, though another may be.
    Refused(String),
    /// The route is over.
    Unsubscribed(String),
}

/// Every route there is.
#[derive(Default)]
pub(crate) struct Routes {
    /// Those that the settings name.
    pub(crate) fixed: Vec<Arc<dyn Route>>,
    /// The one of them that has buttons.
    pub(crate) with_buttons: Option<Arc<Ntfy>>,
    /// Each of its subscriptions is one more.
    push: Option<Push>,
}

/// How a route took a test alert.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Such as `ntfy`, or `push to phone`.
    pub route: String,
    /// Why the route did not take it, if it did not.
    pub fault: Option<String>,
}

impl Routes {
    pub(crate) fn read(
        preferences: &Preferences,
        push: &Push,
        public_url: Option<String>,
    ) -> Result<Self, Error> {
        let mut fixed = Vec::<Arc<dyn Route>>::new();
        if preferences.alerts.desktop {
            fixed.push(Arc::new(Desktop));
        }
        if let Some(url) = preferences.alerts.webhook.url.clone() {
            let token = preferences.alerts.webhook.token.clone();
            fixed.push(Arc::new(Webhook { url, token, public_url: public_url.clone() }));
        }
        let ntfy = Ntfy::read(preferences, &push.store, public_url)?.map(Arc::new);
        fixed.extend(ntfy.clone().map(|ntfy| ntfy as _));
        let with_buttons = ntfy.filter(|ntfy| ntfy.buttons.is_some());
        Ok(Self { fixed, with_buttons, push: Some(push.clone()) })
    }

    /// As of now: devices subscribe, and other processes revoke them.
    pub(crate) fn all(&self) -> impl Iterator<Item = Arc<dyn Route>> {
        self.fixed.iter().cloned().chain(self.push.iter().flat_map(Push::routes))
    }
}

/// Sends a test alert by each route, once. It needs no relay. `token` is the owner's.
pub fn try_routes(preferences: &Preferences, token: &str) -> Result<Vec<Trial>, Error> {
    let push = Push::new(preferences, token)?;
    let routes = Routes::read(preferences, &push, Home::from_env()?.public_url())?;
    let body = "Alerts reach you this way when an agent waits, fails or finishes.";
    let alert = Alert::new(Kind::Test, id_of(&["test"]), "A test of tapline".into(), body.into());
    let trial = |route, outcome: Result<(), Fault>| Trial {
        route,
        fault: outcome.err().map(|fault| fault.to_string()),
    };
    let try_route = |route: Arc<dyn Route>| {
        let outcome = route.deliver(&alert);
        troubles::note(&push.store, &*route, &outcome);
        trial(route.name(), outcome)
    };
    let mut trials: Vec<_> = routes.all().map(try_route).collect();
    if let Some(ntfy) = routes.with_buttons {
        trials.push(trial("ntfy's reply topic".to_owned(), ntfy.try_replies()));
    }
    Ok(trials)
}

/// The routes whose last delivery failed. `token` is the owner's.
pub fn route_troubles(preferences: &Preferences, token: &str) -> Result<Vec<Trouble>, Error> {
    let push = Push::new(preferences, token)?;
    let mut troubles = troubles::all(&push.store);
    if !troubles.is_empty() {
        let in_use =
            Vec::from_iter(Routes::read(preferences, &push, None)?.all().map(|it| it.id()));
        let is_news = |it: &Trouble| it.since > jiff::Timestamp::now() - UNSUBSCRIBED_NEWS;
        troubles.retain(|it| in_use.contains(&it.route_id) || (it.is_unsubscribed && is_news(it)));
    }
    Ok(troubles)
}
