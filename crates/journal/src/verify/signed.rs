//! What a seal's checkpoints say, and whether they are genuine.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use tapline_common::files::{At, if_present, read_value};

use super::{Finding, Tampering};
use crate::lines::Forwards;
use crate::seal::{Body, Checkpoint, Head, LogName, Opening, PublicKey, digest, head};
use crate::{Error, Home};

#[derive(Debug, Default)]
pub(super) struct Signed {
    /// What they all add up to, with every head that was signed of each log.
    pub(super) sum: Opening,
    /// How many of them retention has dropped.
    pub(super) dropped: u64,
    /// Each kept checkpoint's, in order.
    pub(super) digests: Vec<String>,
    /// For each log that retention took, the number of the checkpoint that last said so, and its size.
    pub(super) removed: BTreeMap<LogName, (u64, u64)>,
    pub(super) references: Vec<Reference>,
    pub(super) is_closed: bool,
    pub(super) finding: Option<Finding>,
}

/// A line of a file, which says that a seal has a checkpoint of this number and digest.
#[derive(Debug)]
pub(super) struct Reference {
    pub(super) path: PathBuf,
    pub(super) line: u64,
    pub(super) seal: String,
    pub(super) number: u64,
    pub(super) digest: String,
}

impl Home {
    /// What must be kept of the checkpoints in a seal's first `bytes`. There is none if the seal's
    /// file fails its check, since dropping them would hide that.
    pub(crate) fn opening(&self, seal: &str, bytes: u64) -> Result<Option<Opening>, Error> {
        let key = read_value(&self.public_key_path())?.and_then(|text| text.parse().ok());
        let whole = Signed::read(self, seal, key.as_ref())?;
        if key.is_none() || whole.finding.is_some() {
            return Ok(None);
        }
        let mut opening = Signed::read_start(self, seal, None, bytes)?.sum;
        opening.heads.retain(|name, _| !whole.is_removed_after(name, opening.count));
        opening.heads.values_mut().for_each(merge);
        Ok(Some(opening))
    }
}

/// Leaves one head for each stretch of links that were all sealed in time, or all late.
fn merge(heads: &mut Vec<Head>) {
    heads.dedup_by(|next, head| {
        let is_alike = head.links.is_some() == next.links.is_some();
        if is_alike {
            let links = head.links.zip(next.links).map(|(some, more)| some.saturating_add(more));
            *head = Head { hash: take(&mut next.hash), links };
        }
        is_alike
    });
}

impl Signed {
    /// A signature vouches for all before it that its writer had seen, so only the last one of each
    /// writer is checked. With no `key`, none is.
    pub(super) fn read(home: &Home, seal: &str, key: Option<&PublicKey>) -> Result<Self, Error> {
        Self::read_start(home, seal, key, u64::MAX)
    }

    fn read_start(
        home: &Home,
        seal: &str,
        key: Option<&PublicKey>,
        bytes: u64,
    ) -> Result<Self, Error> {
        let (path, mut signed) = (home.book_path(seal), Self::default());
        let Some(mut lines) = if_present(Forwards::open(&path, 0, bytes)).at(&path)? else {
            return Ok(signed);
        };
        let (mut line, mut last, mut fault, mut unsigned_opening) = (0, None, None, None);
        let check = |last: Option<(u64, Checkpoint)>| {
            let (line, last) = last?;
            key.is_some_and(|key| !last.is_signed_by(key)).then_some((line, Tampering::Signature))
        };
        while let Some(text) = lines.next_line().at(&path)? {
            // One without its end is being written, or was torn.
            let Some(text) = text.bytes.strip_suffix(b"\n") else { continue };
            line += 1;
            if line == 1
                && let Ok(opening) = serde_json::from_slice::<Opening>(text)
            {
                signed.refer(opening.others.clone(), &path, line);
                (signed.dropped, signed.sum) = (opening.count, opening);
                unsigned_opening = Some(head(text));
                continue;
            }
            signed.sum.count = signed.sum.count.saturating_add(1);
            let read = Checkpoint::parse(text);
            let follows = read.as_ref().is_some_and(|(it, body)| {
                it.seal == seal
                    && it.number == signed.sum.count
                    && it.digest == digest(&signed.sum.previous, body)
            });
            let (checkpoint, body) = read.unzip();
            let body: Option<Body> = body.and_then(|body| serde_json::from_str(body).ok());
            if !follows || body.is_none() {
                fault.get_or_insert((line, Tampering::Checkpoint));
            }
            let body = body.unwrap_or_default();
            if body.start {
                fault = fault.or_else(|| check(last.take()));
            }
            unsigned_opening.take_if(|hash| body.opening.as_ref() == Some(hash));
            signed
                .digests
                .push(checkpoint.as_ref().map(|it| it.digest.clone()).unwrap_or_default());
            signed.take(body, &path, line);
            (signed.sum.previous, last) = (head(text), checkpoint.map(|it| (line, it)));
        }
        let fault = fault.or(unsigned_opening.map(|_| (1, Tampering::Checkpoint)));
        signed.finding =
            fault.or_else(|| check(last)).map(|(line, kind)| Finding { path, line, kind });
        Ok(signed)
    }

    pub(super) fn is_removed_after(&self, name: &LogName, number: u64) -> bool {
        self.removed.get(name).is_some_and(|(at, _)| *at > number)
    }

    pub(super) fn bears_out(&self, reference: &Reference) -> bool {
        let index = reference.number.checked_sub(self.dropped).and_then(|it| it.checked_sub(1));
        index.and_then(|it| self.digests.get(usize::try_from(it).ok()?)) == Some(&reference.digest)
    }

    fn take(&mut self, body: Body, path: &Path, line: u64) {
        let sum = &mut self.sum;
        for (name, head) in body.heads {
            sum.heads.entry(name).or_default().push(head);
        }
        sum.removed_logs = sum.removed_logs.saturating_add(body.removed.len() as u64);
        for (name, bytes) in body.removed {
            sum.heads.remove(&name);
            self.removed.insert(name, (sum.count, bytes));
        }
        sum.torn_lines = sum.torn_lines.saturating_add(body.torn.len() as u64);
        sum.lost_lines = sum.lost_lines.saturating_add(body.lost);
        sum.others.extend(body.others.clone());
        self.refer(body.others, path, line);
        self.is_closed = body.closed;
    }

    fn refer(&mut self, others: BTreeMap<String, (u64, String)>, path: &Path, line: u64) {
        for (seal, (number, digest)) in others {
            self.references.push(Reference { path: path.to_owned(), line, seal, number, digest });
        }
    }
}
