//! A script for a machine with every link. The first byte of a line says what the rest of it is.

#![no_main]

use std::time::Duration;

use tapline_core::{Failure, Input};
use tapline_fuzz::{DIRECTORY, Host, bridge, lines};

/// Bounds the cost of a script, since each restart reads the whole journal.
const STEPS: usize = 100;

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let mut config = bridge();
    (config.plugins, config.relay, config.journal) = (true, true, true);
    let mut host = Host::new(config);
    let bus = format!(r#"{{"kind":"bus","directory":"{DIRECTORY}","event":"#);
    for line in lines(script).take(STEPS) {
        let rest = &line[1..];
        match line[0] {
            b'f' => host.frame(rest),
            b'b' => host.plugin_line(&[bus.as_bytes(), rest, b"}"].concat()),
            b'p' => host.plugin_line(rest),
            b'r' => host.relay_message(rest),
            b'2' => host.answer(200, rest),
            b'4' => host.answer(404, rest),
            b'5' => host.answer(500, rest),
            b'u' => host.fail(Failure::Unreachable("refused")),
            b'x' => host.fail(Failure::Broken("reset")),
            b'w' => host.wait(Duration::from_secs(rest.len().min(60) as u64)),
            b'c' => host.connect_plugin(),
            b'd' => host.drop_links(),
            b'k' => host.restart(),
            b's' => host.input(Input::Stop),
            _ => {}
        }
    }
    host.wait(Duration::from_secs(20));
});
