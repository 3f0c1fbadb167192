//! The relay that this machine has joined, kept in `hub.json`.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Error, Role, StateFolder};
use crate::files::{self, read_value};

/// This machine's place at another's relay. Printing one hides the token.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Membership {
    /// The relay's base URL.
    #[serde(default)]
    pub url: String,
    /// What the relay calls this machine.
    pub name: String,
    /// What it may do there.
    pub role: Role,
    /// Its token.
    pub token: String,
    /// Whether plain http to another host was allowed when it joined.
    #[serde(default)]
    pub insecure: bool,
    /// Whether it reports its sessions as well as answering.
    #[serde(default)]
    reports: bool,
    /// Whether the hub's rules hold here too.
    #[serde(default)]
    pub follows_rules: bool,
}

impl Membership {
    /// Whether this machine's sessions go to the hub.
    pub fn is_reporting(&self) -> bool {
        self.reports || self.role == Role::Agent
    }
}

impl StateFolder {
    /// The relay that this machine has joined, if any.
    pub fn membership(&self) -> Result<Option<Membership>, Error> {
        let path = self.membership_path();
        let read = read_value(&path)?.map(|text| serde_json::from_str(&text));
        read.transpose().map_err(|_| Error::Membership(path))
    }

    /// Records a membership, in place of any other and of that hub's rules.
    pub fn join(&self, membership: &Membership) -> Result<(), Error> {
        files::replace(&self.membership_path(), format!("{:#}\n", json!(membership)))?;
        files::remove(&self.hub_rules_path()).map(drop)
    }

    /// Forgets the membership and the hub's rules, and returns whether there was a membership.
    pub fn leave(&self) -> Result<bool, Error> {
        let was_member = files::remove(&self.membership_path())?;
        files::remove(&self.hub_rules_path()).map(|_| was_member)
    }

    /// The last good copy of the hub's rules, on a machine that follows them.
    pub fn hub_rules_path(&self) -> PathBuf {
        self.path().join("state/policy.hub.toml")
    }

    fn membership_path(&self) -> PathBuf {
        self.path().join("hub.json")
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Membership");
        fields.field("url", &self.url).field("name", &self.name).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hubs_rules_go_with_its_membership() {
        let folder = tempfile::tempdir().unwrap();
        let home = StateFolder::new(folder.path());
        let hub = json!({ "name": "laptop", "role": "agent", "token": "t" });
        let keep_rules = || files::replace(&home.hub_rules_path(), "").unwrap();
        keep_rules();
        home.join(&serde_json::from_value(hub).unwrap()).unwrap();
        assert!(!home.hub_rules_path().exists());
        keep_rules();
        assert!(home.leave().unwrap() && !home.hub_rules_path().exists());
    }
}
