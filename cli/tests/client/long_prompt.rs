//! A prompt on standard input that no command could carry.

use std::io::{Seek, Write};

use crate::support::{Process, World};

#[test]
fn it_is_refused_for_its_length_wherever_the_limit_falls_in_it() {
    let (world, mut input) = (World::new(), tempfile::tempfile().unwrap());
    input.write_all("語".repeat(400_000).as_bytes()).and_then(|()| input.rewind()).unwrap();
    let send = Process::start(world.command(&["send", "ses_1", "-"]).stdin(input));
    send.finish().assert_fails(2, &["1 MiB"]);
}
