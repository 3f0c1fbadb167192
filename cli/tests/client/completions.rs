//! `tapline completions`.

use crate::support::{Process, World};

#[test]
fn each_shell_learns_the_commands_and_flags() {
    let world = World::without_relay();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = world.run(&["completions", shell]).stdout;
        assert!(script.contains("pending") && script.contains("severity"), "{shell}");
    }
    let (_, closed) = std::io::pipe().unwrap();
    let ended = Process::start(world.command(&["completions", "bash"]).stdout(closed)).finish();
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
}
