//! The text and the pictures of `send` and `start`.

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tapline_client::{Command, Error};
use tapline_common::files::read_start;
use tapline_core::aep::MAX_EVENT_BYTES;
use tapline_core::{MAX_IMAGE_BYTES, MAX_IMAGES};

/// What each kind of picture has at the start of its file, or after a container's header.
const SIGNATURES: [(&str, usize, &[u8]); 4] = [
    ("image/png", 0, b"\x89PNG"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF8"),
    ("image/webp", 8, b"WEBP"),
];

#[derive(clap::Args)]
pub(super) struct Prompt {
    /// The prompt, or - to read it from standard input. Put -- before one that starts with a dash
    #[arg(value_name = "PROMPT", required = true)]
    text: Option<String>,
    /// Attach a PNG, JPEG, GIF or WebP picture. Up to 4, of 600 KiB together
    #[arg(long = "image", value_name = "FILE")]
    images: Vec<PathBuf>,
}

/// A prompt that has been read, and is within the limits.
pub(super) struct Loaded {
    pub(super) text: String,
    images: Vec<(&'static str, Vec<u8>)>,
}

impl Prompt {
    pub(super) fn load(&self) -> Result<Loaded> {
        let text = match self.text.as_deref() {
            Some("-") => piped()?,
            // Only a prompt for later may be left out.
            text => text.unwrap_or("Continue.").to_owned(),
        };
        if text.trim().is_empty() {
            return Err(not_sent("the prompt is empty"));
        }
        let mut images = Vec::new();
        for path in &self.images {
            let name = path.display();
            let bytes = read_start(path, MAX_IMAGE_BYTES as u64 + 1)
                .map_err(|error| not_sent(&format!("{name}: {error}")))?;
            let is_its =
                |(_, at, mark): &(_, usize, &[u8])| bytes.get(*at..at + mark.len()) == Some(mark);
            let unknown = || not_sent(&format!("{name} is not a PNG, JPEG, GIF or WebP picture"));
            images.push((SIGNATURES.into_iter().find(is_its).ok_or_else(unknown)?.0, bytes));
        }
        if images.len() > MAX_IMAGES
            || images.iter().map(|it| it.1.len()).sum::<usize>() > MAX_IMAGE_BYTES
        {
            return Err(not_sent(
                "a prompt takes up to 4 pictures, of 600 KiB together; scale them down",
            ));
        }
        Ok(Loaded { text, images })
    }
}

impl Loaded {
    pub(super) fn attach_to(&self, command: Command) -> Command {
        self.images.iter().fold(command, |command, (kind, bytes)| command.with_image(kind, bytes))
    }
}

fn piped() -> Result<String> {
    let mut bytes = Vec::new();
    if io::stdin().take(MAX_EVENT_BYTES as u64).read_to_end(&mut bytes)? == MAX_EVENT_BYTES {
        return Err(not_sent("the prompt is 1 MiB or more"));
    }
    let text = String::from_utf8(bytes).context("not sent: the prompt is not UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().into())
}

fn not_sent(why: &str) -> anyhow::Error {
    Error::Usage(format!("not sent: {why}")).into()
}
