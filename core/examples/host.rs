//! A whole host on one thread: prints the events of a local OpenCode that has no password.
//!
//! `cargo run --example host -- 127.0.0.1:4096`
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "IO is a host's job")]

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant, SystemTime};

use tapline_core::{Config, Effect, Failure, Input, Machine, Mode, Profile, Request, Start};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:4096".into());
    let mut config = Config::new(Profile::OPENCODE);
    config.bridge = Some(Mode::Primary);
    let (started, unix) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed()?);
    let start = Start::new(unix.as_secs(), unix.subsec_nanos().into(), SystemTime::now());
    let mut machine = Machine::new(config, start);
    // The responses being read. The newest goes first, so the endless stream is always last.
    let (mut responses, mut buffer) = (Vec::new(), [0; 16 * 1024]);

    loop {
        while let Some(effect) = machine.poll_effect() {
            let mut tell = |input: Input<'_>| machine.handle(started.elapsed(), input);
            match effect {
                Effect::Emit(record) => writeln!(io::stdout(), "{}", record.json())?,
                Effect::Notice(notice) => writeln!(io::stderr(), "{}", notice.message)?,
                Effect::Close { id } => responses.retain(|(open, _)| *open != id),
                Effect::Http { id, request } => match send(&address, &request) {
                    Ok((status, content_type, body)) => {
                        tell(Input::Opened { id, status, content_type: &content_type });
                        responses.push((id, body));
                    }
                    Err(_) => tell(Input::Done { id, result: Err(Failure::Broken("no answer")) }),
                },
                _ => {}
            }
        }
        let wait =
            machine.poll_timeout().unwrap_or(Duration::MAX).saturating_sub(started.elapsed());
        let input = match responses.last_mut() {
            Some((id, body)) if !wait.is_zero() => {
                body.get_ref().set_read_timeout(Some(wait))?;
                match body.read(&mut buffer).map_err(|error| error.kind()) {
                    Ok(length @ 1..) => Input::Data { id: *id, bytes: &buffer[..length] },
                    Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => Input::Tick,
                    _ => {
                        Input::Done { id: responses.pop().ok_or("no response")?.0, result: Ok(()) }
                    }
                }
            }
            _ => {
                std::thread::sleep(wait);
                Input::Tick
            }
        };
        machine.handle(started.elapsed(), input);
    }
}

/// Returns the status, content type and body. HTTP/1.0 keeps the body free of chunks.
fn send(address: &str, request: &Request) -> io::Result<(u16, String, BufReader<TcpStream>)> {
    let mut socket = TcpStream::connect(address)?;
    socket.write_all(
        format!("GET {} HTTP/1.0\r\nhost: {address}\r\n\r\n", request.path).as_bytes(),
    )?;
    let mut response = BufReader::new(socket);
    let lines = (&mut response).lines().map_while(Result::ok).map(|line| line.to_lowercase());
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let status = head.first().and_then(|line| line.split(' ').nth(1)?.parse().ok());
    let content_type = head.iter().find_map(|line| line.strip_prefix("content-type:"));
    Ok((status.ok_or(ErrorKind::InvalidData)?, content_type.unwrap_or("").into(), response))
}
