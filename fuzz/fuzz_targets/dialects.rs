//! Each line is read as a frame of the stream, as a plugin's message, and as a bus event in one.

#![no_main]

use std::time::Duration;

use tapline_core::aep::Capture;
use tapline_fuzz::{DIRECTORY, Host, bridge, lines};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut config = bridge();
    (config.bridge, config.plugins, config.capture) = (None, true, Capture::Full);
    let (mut streamed, mut plugged) = (Host::new(bridge()), Host::new(config));
    plugged.connect_plugin();
    let bus = format!(r#"{{"kind":"bus","directory":"{DIRECTORY}","event":"#);
    for line in lines(input) {
        streamed.frame(line);
        plugged.plugin_line(line);
        plugged.plugin_line(&[bus.as_bytes(), line, b"}"].concat());
    }
    plugged.wait(Duration::from_secs(60));
});
