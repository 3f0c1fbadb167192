//! Trading a pairing link for this machine's own token.

use serde_json::{Value, json};
use tapline_common::Endpoint;
use tapline_journal::{Home, Membership};

use crate::{Error, Socket, http};

const MAX_REPLY_BYTES: u64 = 64 * 1024;

/// Joins the relay that made `link`, and records that in `home`. The link is in no error.
///
/// `insecure` allows plain http to another host. Neither that nor `follow_rules` is the hub's to say.
pub fn join(
    home: &Home,
    link: &str,
    insecure: bool,
    follow_rules: bool,
) -> Result<Membership, Error> {
    let usage = "expected the whole link that `tapline pair` printed, ending in #pair=CODE";
    let (url, code) = link.trim().split_once("#pair=").ok_or(Error::Usage(usage.to_owned()))?;
    let relay = Endpoint::guarded("the link", url, insecure)?.with_proxy_from_env()?;
    // A socket says best why a relay cannot be reached or trusted.
    match Socket::open(relay.clone()) {
        Ok(_) | Err(Error::Unauthorized(_)) => {}
        Err(error) => return Err(error),
    }

    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let request = json!({ "code": code, "name": host.split('.').next(), "machine": true });
    let (_, reply) = http::call(&relay, "POST", "/pair", Some(request), MAX_REPLY_BYTES)?;
    let reply: Value = reply.unwrap_or_default();
    let why = reply["detail"].as_str().unwrap_or("it does not pair devices");
    let refused = Error::Refused(format!("cannot join {relay}: {why}"));
    let mut membership: Membership = serde_json::from_value(reply).map_err(|_| refused)?;

    if let Some(device) = home.device_with_token(&membership.token)? {
        home.revoke_device(&device.name)?;
        let fault =
            "that is this machine's own relay; run `tapline pair` again, and join on the other";
        return Err(Error::Usage(fault.to_owned()));
    }
    (membership.url, membership.insecure) = (relay.to_string(), insecure);
    membership.follows_rules = follow_rules && membership.is_reporting();
    home.join(&membership)?;
    Ok(membership)
}
