//! Named tokens: pairing, revocation, whose a session is, and machines that come and go.

use serde_json::{Value, json};
use tapline_journal::{Home, Journal, Role};
use tempfile::TempDir;

use crate::support::{
    BEARER, NDJSON, Running, Socket, TOKEN, VERSION, cancel, event, eventually, is_fleet, loopback,
    text,
};

/// A relay with a state folder, or a fleet, in which the owner has had the session `local`.
pub(crate) struct Hub {
    pub(crate) relay: Running,
    pub(crate) home: Home,
    _folder: TempDir,
}

pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) source: String,
    pub(crate) token: Option<String>,
}

impl Member {
    pub(crate) fn owner() -> Self {
        Self { name: "me".into(), source: "aep://host/a".into(), token: Some(TOKEN.into()) }
    }

    pub(crate) fn own(&self, mut event: Value) -> Value {
        (event["source"], event["agent"]) = (json!(self.source), json!(self.name));
        event
    }

    pub(crate) fn credential(&self) -> String {
        self.token.as_ref().map_or("None".into(), |token| format!("Bearer {token}"))
    }
}

impl Hub {
    pub(crate) fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let home = Home::new(folder.path());
        let line = event("local", 0).to_string();
        Journal::open(&home, "opencode").unwrap().append("local", &line).unwrap();
        let relay = Self::serve(&home, None);
        if is_fleet() {
            relay.post(&line);
        }
        Self { relay, home, _folder: folder }
    }

    pub(crate) fn serve(home: &Home, earlier: Option<&Running>) -> Running {
        let config = loopback().with_public_url("https://hub.example/inbox/");
        let config = config.with_rules(|| Ok(None));
        Running::after(earlier, config.with_history(home.clone()).with_devices(home.clone()))
    }

    pub(crate) fn add(&self, name: &str, role: Role) -> Member {
        let source = format!("aep://{name}/device/agent/opencode/opencode");
        Member { name: name.to_owned(), source, token: Some(self.try_add(name, role).unwrap()) }
    }

    /// `terms` has a role, and what else the token is to have.
    pub(crate) fn add_on(&self, name: &str, mut terms: Value) -> Member {
        terms["name"] = name.into();
        let token = self.relay.call("POST", "/devices", terms)["token"].as_str().map(str::to_owned);
        assert!(token.is_some(), "{name}");
        Member { name: name.to_owned(), source: format!("aep://{name}/device/agent/a/a"), token }
    }

    fn try_add(&self, name: &str, role: Role) -> Option<String> {
        if !is_fleet() {
            return self
                .home
                .add_device(name, role, Default::default())
                .ok()
                .map(|(_, token)| token);
        }
        let added = self.relay.call("POST", "/devices", json!({ "name": name, "role": role }));
        added["token"].as_str().map(str::to_owned)
    }

    pub(crate) fn revoke(&self, name: &str) {
        let revoked = match is_fleet() {
            true => self.relay.call("DELETE", &format!("/devices/{name}"), Value::Null),
            false => json!(self.home.revoke_device(name).unwrap()),
        };
        assert_eq!(revoked["name"], name);
    }

    pub(crate) fn offer(&self, name: Option<&str>, role: Option<Role>) -> String {
        if !is_fleet() {
            return self.home.offer_pairing(name, role, Default::default()).unwrap();
        }
        let offer = self.relay.call("POST", "/codes", json!({ "name": name, "role": role }));
        offer["code"].as_str().unwrap().to_owned()
    }

    fn is_first_device_used(&self) -> bool {
        match is_fleet() {
            true => self.relay.call("GET", "/devices", Value::Null)["devices"][0]["last_used"]
                .is_string(),
            false => self.home.devices().unwrap()[0].last_used.is_some(),
        }
    }

    pub(crate) fn connect(&self, member: &Member, role: &str, accepts: &[&str]) -> Option<Socket> {
        let mut socket = self.relay.dial(&[("authorization", &member.credential())]).ok()?;
        let hello = socket.ask(json!({
            "type": "hello", "versions": ["0.1"], "role": role, "identity": { "agent": "a" },
            "capabilities": { "control": { "accepts": accepts } },
        }));
        (hello["type"] == "hello").then_some(socket)
    }

    pub(crate) fn post(&self, member: &Member, event: Value) -> u16 {
        let headers = [("authorization", &*member.credential()), VERSION, NDJSON];
        let body = member.own(event).to_string();
        self.relay.request("POST", "/events", &headers, &body).status().as_u16()
    }

    pub(crate) fn pair(&self, request: Value) -> (u16, Value) {
        let response = self.relay.request("POST", "/pair", &[], &request.to_string());
        (response.status().as_u16(), serde_json::from_str(&text(response)).unwrap())
    }

    /// The ids in a session's history, once the last is `last`.
    pub(crate) fn history(&self, session: &str, last: &str) -> Vec<String> {
        eventually(|| {
            let page =
                self.relay.call("GET", &format!("/history/events?session={session}"), Value::Null);
            let events = page["events"].as_array().unwrap().iter();
            let ids: Vec<_> =
                events.map(|event| event["id"].as_str().unwrap().to_owned()).collect();
            ids.last().is_some_and(|id| id == last).then_some(ids)
        })
    }
}

#[test]
fn a_request_outlives_the_revocation_of_a_device_that_saw_it() {
    let hub = Hub::start();
    let phone = hub.add("phone", Role::Approver);
    let mut emitter = hub.relay.join("emitter", &["control.attention.respond"]);
    let [mut idle, mut busy] = [(); 2].map(|()| hub.connect(&phone, "consumer", &[]).unwrap());
    busy.ask(json!({ "type": "subscribe", "id": "sub" }));
    let stream = hub.relay.get("/stream", &[("authorization", &phone.credential())]);
    let (mut request, mut answer) = (event("s", 0), cancel("s"));
    request["type"] = "attention.requested".into();
    (answer["type"], answer["subject"]) = ("control.attention.respond".into(), "e0".into());
    emitter.send(&request);
    assert_eq!(busy.next(), request);

    hub.revoke("phone");
    // The relay may have closed it already.
    busy.0.send(phone.own(answer.clone()).to_string().into()).ok();
    emitter.send(event("s", 1));
    while let Ok(message) = busy.0.read() {
        assert!(!message.to_string().contains("e1"), "{message}");
    }
    assert_eq!(idle.next()["reason"], "revoked");
    let stream = text(stream);
    assert!(stream.ends_with(": closing revoked\n\n") && !stream.contains("e1"), "{stream}");
    assert!(hub.connect(&phone, "consumer", &[]).is_none());

    let mut owner = hub.relay.join("consumer", &[]);
    owner.send(&answer);
    assert_eq!(emitter.next(), answer);
}

#[test]
fn a_code_works_once_and_only_its_hash_is_stored() {
    let hub = Hub::start();
    let code = hub.offer(Some("phone"), Some(Role::Viewer));
    let (status, paired) = hub.pair(json!({ "code": code, "name": "other", "machine": true }));
    assert_eq!(
        (status, &paired["name"], &paired["role"]),
        (200, &json!("phone"), &json!("viewer"))
    );
    assert_eq!(hub.pair(json!({ "code": code })).1["error"], "invalid-code");
    assert_eq!(hub.pair(json!({ "code": 7 })).0, 400);

    let token = paired["token"].as_str().unwrap();
    assert!(!hub.is_first_device_used());
    let me = text(hub.relay.get("/me", &[("authorization", &format!("Bearer {token}"))]));
    let you = json!({ "name": "phone", "role": "viewer", "source": "aep://phone/device" });
    let mut me = serde_json::from_str::<serde_json::Map<_, _>>(&me).unwrap();
    assert!(me.remove("paired").unwrap().is_string());
    assert_eq!(Value::from(me), you);
    eventually(|| hub.is_first_device_used().then_some(()));

    if is_fleet() {
        return;
    }
    let unused = hub.offer(None, None);
    for folder in ["devices", "pairing"] {
        let file = hub.home.path().join(folder).read_dir().unwrap().next().unwrap().unwrap().path();
        let stored = format!("{file:?}{}", std::fs::read_to_string(&file).unwrap());
        assert!(!stored.contains(token) && !stored.contains(&unused));
        std::fs::write(file, r#"{"expires": 1700000000}"#).unwrap();
    }
    assert_eq!(hub.pair(json!({ "code": unused })).0, 401, "it has expired");
}

#[test]
fn a_suggested_name_is_made_safe_and_unique() {
    let hub = Hub::start();
    for (suggestion, machine, name, role) in [
        ("Ada's iPhone", false, "Ada-s-iPhone", "approver"),
        ("ada s iphone", true, "ada-s-iphone-2", "agent"),
        ("../é", false, "device", "approver"),
        ("Owner", false, "Owner-2", "approver"),
    ] {
        let code = hub.offer(None, None);
        let (_, paired) = hub.pair(json!({ "code": code, "name": suggestion, "machine": machine }));
        assert_eq!([&paired["name"], &paired["role"]], [name, role]);
    }
    for name in ["DEVICE", "ntfy", "", "a/b", "-a", &"a".repeat(49)] {
        assert!(hub.try_add(name, Role::Viewer).is_none(), "{name}");
    }
}

#[test]
fn failures_are_limited_and_lock_nobody_out() {
    let hub = Hub::start();
    let phone = hub.add("phone", Role::Viewer);
    let status = |credential: &str| hub.relay.get("/me", &[("authorization", credential)]).status();
    assert_eq!(status("Bearer wrong"), 401);
    assert!((0..100).any(|_| status("Bearer wrong") == 429));
    assert!((0..100).any(|_| hub.pair(json!({ "code": "wrong" })).0 == 429));

    assert_eq!([status(BEARER.1), status(&phone.credential())], [200, 200]);
    assert_eq!(hub.pair(json!({ "code": hub.offer(None, None) })).0, 200);
}

#[test]
fn a_machines_session_is_journalled_once_and_stays_its_own_across_a_restart() {
    let mut hub = Hub::start();
    let [first, second] = ["first", "second"].map(|name| hub.add(name, Role::Agent));
    let mut emitter = hub.connect(&first, "emitter", &["control.cancel"]).unwrap();
    [0, 1, 0].into_iter().for_each(|seq| emitter.send(first.own(event("s", seq))));
    emitter.settle();
    let mut command = cancel("s");
    (command["capture"], command["data"]["reason"]) = ("full".into(), "typed words".into());
    let mut sender = hub.relay.join("consumer", &[]);
    sender.send(command);
    assert_eq!(hub.history("s", "c1"), ["e0", "e1", "c1"]);
    assert!(!text(hub.relay.get("/history/events?session=s", &[BEARER])).contains("typed words"));
    if !is_fleet() {
        let log = &hub.home.session_logs("s").unwrap()[0];
        assert_eq!(log.channel, "opencode@first");
        assert!(!std::fs::read_to_string(&log.path).unwrap().contains("typed words"));
    }

    hub.relay = Hub::serve(&hub.home, Some(&hub.relay));
    assert_eq!(hub.post(&second, event("s", 2)), 403);
    assert_eq!(hub.post(&Member::owner(), event("s", 2)), 403);
    assert_eq!(hub.post(&first, event("local", 2)), 403);
    assert_eq!([1, 2].map(|seq| hub.post(&first, event("s", seq))), [202, 202]);
    assert_eq!(hub.history("s", "e2"), ["e0", "e1", "c1", "e2"]);
    let listed = || text(hub.relay.get("/history/sessions", &[BEARER]));
    eventually(|| listed().find(&first.source));

    hub.revoke("first");
    assert_eq!(hub.post(&second, event("s", 3)), 202);
}

#[test]
fn subscribers_hear_of_a_machine_that_comes_goes_and_is_revoked() {
    let hub = Hub::start();
    let (machine, mut watcher) = (hub.add("devbox", Role::Agent), hub.relay.watch());
    let emitter = hub.connect(&machine, "emitter", &[]).unwrap();
    // Between its token and its hello, it may show as away.
    while watcher.next()["machines"][0]["away"] != false {}
    drop(emitter);
    let frame = watcher.next();
    let away = &frame["machines"][0];
    assert_eq!([&away["name"], &away["source"]], ["devbox", "aep://devbox/device"]);
    assert!(away["away"] == true && away["since"].is_string());
    let mut later = hub.relay.watch();
    // In a fleet, each relay notices in its own time.
    let mut again = later.next();
    while is_fleet() && again["machines"][0]["away"] != true {
        again = later.next();
    }
    assert!(again == frame || is_fleet());
    hub.revoke("devbox");
    assert_eq!(watcher.next()["machines"], json!([]));
}

#[test]
fn the_public_urls_page_is_admitted_through_a_proxy_that_hides_the_host() {
    let hub = Hub::start();
    let status = |origin| hub.relay.get("/me", &[BEARER, ("origin", origin)]).status();
    assert_eq!([status("https://hub.example"), status("https://hub.example.org")], [200, 403]);
}
