//! Each line is a message from the relay, to a bridge that has a run and a request open.

#![no_main]

use std::time::Duration;

use tapline_fuzz::{Host, bridge, lines};

const BUSY: &[u8] = br#"{"id":"evt_1","type":"session.status","properties":{"sessionID":"ses_1","status":{"type":"busy"}}}"#;
const ASKS: [&[u8]; 2] = [
    br#"{"type":"permission.asked","properties":{"id":"per_1","sessionID":"ses_1","permission":"bash"}}"#,
    br#"{"type":"question.asked","properties":{"id":"que_1","sessionID":"ses_1","questions":[{"options":[{"label":"Blue"}]}]}}"#,
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for ask in ASKS {
        let mut config = bridge();
        (config.relay, config.journal) = (true, true);
        let mut host = Host::new(config);
        host.frame(BUSY);
        host.frame(ask);
        lines(input).for_each(|line| host.relay_message(line));
        host.wait(Duration::from_secs(10));
        host.restart();
    }
});
