//! Answers a running OpenCode server with no relay: allows one shell command, rejects all else.
//!
//! `cargo run --example approve_tokio -- 'cargo test'`

use tapline_core::{Config, Mode, Profile};
use tapline_host::{Address, Command, HandleError, Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let allowed = std::env::args().nth(1).ok_or("name the command to allow")?;
    let mut config = Config::new(Profile::OPENCODE);
    (config.bridge, config.control) = (Some(Mode::Primary), true);
    let mut settings = Settings::new(config);
    settings.agent = Some(Address::of_agent(&Profile::OPENCODE, None, false)?);

    let mut adapter = tapline_tokio::Adapter::open(&settings)?;
    let handle = adapter.handle();
    tokio::spawn(adapter.run(tapline_tokio::stop_signal()?));

    // A request's detail comes just before it.
    let mut is_allowed = false;
    loop {
        let event = match handle.next_event().await {
            Err(HandleError::Stopped) => return Ok(()),
            event => event?,
        };
        if event.kind() == "attention.requested" {
            let option = if is_allowed { "once" } else { "reject" };
            println!("{option}: {}", handle.send(&Command::choose(&event, option)).await?.kind());
        }
        is_allowed =
            event.kind() == "x.tapline.attention.detail" && event.data()["command"] == *allowed;
    }
}
