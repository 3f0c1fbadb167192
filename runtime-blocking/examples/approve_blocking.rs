//! Answers a running OpenCode server with no relay: allows one shell command, rejects all else.
//!
//! `cargo run --example approve_blocking -- 'cargo test'`

use tapline_core::{Config, Mode, Profile};
use tapline_host::{Address, Command, HandleError, Settings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let allowed = std::env::args().nth(1).ok_or("name the command to allow")?;
    let mut config = Config::new(Profile::OPENCODE);
    (config.bridge, config.control) = (Some(Mode::Primary), true);
    let mut settings = Settings::new(config);
    settings.agent = Some(Address::of_agent(&Profile::OPENCODE, None, false)?);

    let mut adapter = tapline_blocking::Adapter::open(&settings)?;
    let handle = adapter.handle();
    adapter.stopper().on_signals()?;
    std::thread::spawn(|| adapter.run());

    // A request's detail comes just before it.
    let mut is_allowed = false;
    loop {
        let event = match handle.next_event() {
            Err(HandleError::Stopped) => return Ok(()),
            event => event?,
        };
        if event.kind() == "attention.requested" {
            let option = if is_allowed { "once" } else { "reject" };
            println!("{option}: {}", handle.send(&Command::choose(&event, option))?.kind());
        }
        is_allowed =
            event.kind() == "x.tapline.attention.detail" && event.data()["command"] == *allowed;
    }
}
