//! Writing a seal's file of checkpoints.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::PathBuf;

use jiff::Timestamp;
use tapline_common::files::{self, At};

use super::checkpoint::{Body, Checkpoint, digest};
use super::key::SigningKey;
use super::{Opening, head};
use crate::lines::{LONGEST_LINE, last_line};
use crate::log::Log;
use crate::{Error, Home};

#[derive(Debug)]
pub(super) struct Book {
    path: PathBuf,
    seal: String,
    key: SigningKey,
    /// The head of the last line.
    previous: String,
    number: u64,
    pub(super) round: u64,
    pub(super) is_closed: bool,
    /// The last that this process wrote.
    pub(super) latest: Option<Checkpoint>,
}

impl Home {
    /// `None` if a seal has none that can be read.
    pub(crate) fn last_checkpoint(&self, seal: &str) -> Option<(Checkpoint, Body)> {
        read(&last_line(&self.book_path(seal)).ok()??)
    }
}

impl Book {
    /// Also gives the body of the last checkpoint.
    pub(super) fn open(home: &Home, seal: &str) -> Result<(Self, Body), Error> {
        // The folder comes before the key, so that a key without it tells of a deletion.
        files::create_folder(&home.seals_folder())?;
        let (path, key) = (home.book_path(seal), SigningKey::of(home)?);
        let line = Log::open(&path, None).and_then(|_| last_line(&path)).at(&path)?;
        let (number, body) =
            line.as_deref().and_then(read).map(|(it, body)| (it.number, body)).unwrap_or_default();
        let book = Self {
            path,
            seal: seal.to_owned(),
            key,
            previous: line.as_deref().map(head).unwrap_or_default(),
            number,
            round: body.round,
            is_closed: body.closed,
            latest: None,
        };
        Ok((book, body))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.previous.is_empty()
    }

    pub(super) fn shorten(&mut self, opening: &Opening, bytes: u64) -> Result<(), Error> {
        let line = serde_json::to_string(opening).map_err(Into::into).at(&self.path)?;
        // No reader would take it, and the seal would read as altered.
        if line.len() as u64 >= LONGEST_LINE {
            return Ok(());
        }
        let opening = Some(head(line.as_bytes()));
        self.write(Body { closed: self.is_closed, opening, ..Body::default() })?;
        let (path, mut file) = (&self.path, files::staged(&self.path, line + "\n")?);
        let mut rest = File::open(path).at(path)?;
        rest.seek(SeekFrom::Start(bytes)).and_then(|_| io::copy(&mut rest, &mut file)).at(path)?;
        files::put_in_place(file, path).map(drop)
    }

    /// Signs and appends a checkpoint. It is not synced.
    pub(super) fn write(&mut self, mut body: Body) -> Result<(), Error> {
        (body.start, body.round) = (self.latest.is_none(), body.round.max(self.round));
        let text = serde_json::to_string(&body).map_err(Into::into).at(&self.path)?;
        let mut checkpoint = Checkpoint {
            seal: self.seal.clone(),
            number: self.number.saturating_add(1),
            time: format!("{:.3}", Timestamp::now()),
            digest: digest(&self.previous, &text),
            signature: String::new(),
            key: None,
        };
        checkpoint.signature = self.key.sign(&checkpoint.signed_text());
        let statement = serde_json::to_string(&checkpoint).map_err(Into::into).at(&self.path)?;
        let line = format!("{},\"body\":{text}}}\n", statement.trim_end_matches('}'));
        files::create_folder(self.path.parent().unwrap_or(&self.path))?;
        Log::open(&self.path, None).and_then(|mut it| it.append(line.as_bytes())).at(&self.path)?;
        (self.previous, self.number) = (head(line.trim_end().as_bytes()), checkpoint.number);
        (self.round, self.is_closed) = (body.round, body.closed);
        self.latest = Some(Checkpoint { key: Some(self.key.public()), ..checkpoint });
        Ok(())
    }
}

/// A body that cannot be read says nothing.
fn read(line: &[u8]) -> Option<(Checkpoint, Body)> {
    let (checkpoint, body) = Checkpoint::parse(line)?;
    Some((checkpoint, serde_json::from_str(body).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_too_long_to_read_is_not_put_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let (mut book, _) = Book::open(&Home::new(folder.path()), "a").unwrap();
        book.write(Body::default()).unwrap();
        let before = std::fs::read(&book.path).unwrap();
        let opening = Opening { previous: "0".repeat(LONGEST_LINE as usize), ..Opening::default() };
        book.shorten(&opening, before.len() as u64).unwrap();
        assert!(std::fs::read(&book.path).unwrap() == before);
    }
}
