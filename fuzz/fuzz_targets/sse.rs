//! An SSE body gives the same events whole and in chunks, whose sizes its own bytes choose.

#![no_main]

use tapline_fuzz::{Host, bridge};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let (mut whole, mut chunked) = (Host::new(bridge()), Host::new(bridge()));
    whole.stream(body);
    let mut rest = body;
    for size in body.iter().rev().map(|byte| usize::from(byte % 32) + 1) {
        let Some((chunk, later)) = rest.split_at_checked(size) else { break };
        chunked.stream(chunk);
        rest = later;
    }
    chunked.stream(rest);
    assert_eq!(whole.events, chunked.events);
});
