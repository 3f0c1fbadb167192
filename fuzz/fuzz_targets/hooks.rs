//! The first line names an agent with hooks. Each further line's first byte says what the rest is.

#![no_main]

use std::time::Duration;

use tapline_core::aep::Capture;
use tapline_core::{Config, Profile};
use tapline_fuzz::{Host, lines};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = lines(input);
    let is_named = |name: &[u8]| Profile::HOOKED.iter().find(|it| it.name.as_bytes() == name);
    let Some(profile) = lines.next().and_then(is_named) else { return };
    let mut config = Config::new(*profile);
    (config.plugins, config.journal, config.accept_prompts) = (true, true, true);
    (config.app_server, config.capture) = (profile.name == "codex", Capture::Redacted);
    let mut host = Host::new(config);
    for line in lines {
        let rest = &line[1..];
        match line[0] {
            b'h' => {
                host.connect_hook();
                host.plugin_line(rest);
            }
            b'+' => host.plugin_line(rest),
            b'x' => host.end_plugin(),
            b's' => host.app_server_message(rest),
            b'c' => host.command(rest),
            b'f' => host.answer_errand(rest),
            b'd' => host.drop_links(),
            b'r' => host.restart(),
            _ => host.wait(Duration::from_secs(2)),
        }
    }
    host.wait(Duration::from_secs(10));
});
