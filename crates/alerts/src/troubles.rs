//! Why each route's last delivery failed, kept for `tapline doctor` until one succeeds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::routes::{Fault, Route};
use crate::store::Store;

const FOLDER: &str = "troubles";
/// Past this, the oldest is forgotten. Only ended subscriptions can pile up.
const MAX_TROUBLES: usize = 256;

/// A route by which alerts do not arrive.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trouble {
    /// Such as `ntfy`, or `push to phone`.
    pub route: String,
    /// What its service said last. It holds no secret.
    pub fault: String,
    /// When the first of the failures came.
    pub since: Timestamp,
    /// Whether it is a browser whose push service has ended its subscription.
    pub is_unsubscribed: bool,
    pub(crate) route_id: String,
}

/// Records how a delivery went.
pub(crate) fn note(store: &Store, route: &dyn Route, outcome: &Result<(), Fault>) {
    let (known, name) = (of(store, &route.id()), route.name());
    let stored = match (outcome, &known) {
        (Ok(()), None) => return,
        (Ok(()), Some(_)) => store.write(&file(&route.id()), None),
        (Err(fault), Some(it)) if it.is_unsubscribed || it.fault == fault.to_string() => return,
        (Err(fault), _) => {
            let is_unsubscribed = matches!(fault, Fault::Unsubscribed(_));
            let since = known.map_or_else(Timestamp::now, |known| known.since);
            let (route, route_id, fault) = (name.clone(), route.id(), fault.to_string());
            let trouble = Trouble { route, fault, since, is_unsubscribed, route_id };
            all(store).iter().skip(MAX_TROUBLES).for_each(|old| forget(store, old));
            store.save(&file(&trouble.route_id), &trouble)
        }
    };
    if let Err(error) = stored {
        tracing::warn!("{error}; `tapline doctor` may be wrong about {name}");
    }
}

pub(crate) fn of(store: &Store, route_id: &str) -> Option<Trouble> {
    store.load(&file(route_id))
}

/// The latest first.
pub(crate) fn all(store: &Store) -> Vec<Trouble> {
    let mut all = store.load_all::<Trouble>(FOLDER);
    all.sort_by_key(|trouble| std::cmp::Reverse(trouble.since));
    all
}

pub(crate) fn forget(store: &Store, trouble: &Trouble) {
    store.write(&file(&trouble.route_id), None).ok();
}

fn file(route_id: &str) -> String {
    format!("{FOLDER}/{}.json", crate::alert::id_of(&[route_id]))
}
