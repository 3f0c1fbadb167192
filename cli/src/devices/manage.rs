//! `tapline devices`: works on the state folder, which a running relay follows, or on a fleet.

use std::io::{self, Write};

use anyhow::Result;
use tabwriter::TabWriter;
use tapline_client::text::{duration, since};
use tapline_host::RelayOptions;
use tapline_journal::{Device, Role};

use super::limits::{Limits, describe};
use super::store::DeviceStore;
use crate::client::output::note;

const EXAMPLES: &str = "\
Run it where the relay runs, or name a fleet with --relay. Changes take effect at once. A token goes
in AEP_TOKEN, or in the page's link after #token=; `tapline pair` hands one over without showing it.

Examples:
  tapline devices                          Who has a token, and when it was last used
  tapline devices add ada --role approver
  tapline devices add ci --role viewer --json | jq -r .token
  tapline devices add sam --role approver --project shop --expires 30d
  tapline devices revoke ada";

/// List, add or revoke the named tokens of other devices and people
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("relay", |it| super::fleet_flag(it).global(true)))]
#[command(mut_arg("insecure", |it| it.global(true)))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print each device as JSON, one a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the devices; the default
    List,
    /// Make a token, which is printed only now
    Add {
        /// The name that the record gives whatever it does
        name: String,
        /// What it may do
        #[arg(long, value_parser = super::role_parser())]
        role: Role,
        #[command(flatten)]
        limits: Limits,
    },
    /// End a device's token and its connections
    Revoke {
        /// The device's name
        name: String,
    },
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let store = DeviceStore::find(&self.relay)?;
        let line = match self.action.unwrap_or(Action::List) {
            Action::List => return list(&store.devices()?, self.json),
            Action::Add { name, role, limits } => {
                let (device, token) = store.add(&name, role, limits.grant())?;
                let mut entry = device.entry();
                entry["token"] = token.as_str().into();
                if self.json {
                    entry.to_string()
                } else {
                    note(format_args!("{name} may {}; its token is shown only now", role.powers()));
                    token
                }
            }
            Action::Revoke { name } => match store.revoke(&name)? {
                device if self.json => device.entry().to_string(),
                device => format!("Revoked {}.", device.name),
            },
        };
        Ok(writeln!(io::stdout(), "{line}")?)
    }
}

fn list(devices: &[Device], as_json: bool) -> Result<()> {
    let mut out = io::stdout().lock();
    if as_json {
        return Ok(devices.iter().try_for_each(|device| writeln!(out, "{}", device.entry()))?);
    }
    if devices.is_empty() {
        return Ok(writeln!(out, "No devices yet; `tapline pair` signs one in.")?);
    }
    let mut table = TabWriter::new(out);
    writeln!(table, "NAME\tROLE\tLAST USED\tLIMITS")?;
    for device in devices {
        let used = device.last_used.map_or("never".into(), |time| duration(since(time)) + " ago");
        writeln!(table, "{}\t{}\t{used}\t{}", device.name, device.role, describe(&device.grant))?;
    }
    Ok(table.flush()?)
}
