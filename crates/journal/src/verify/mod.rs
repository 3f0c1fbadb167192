//! Checking the journal against its seals. It writes nothing and takes no lock, so it can run beside
//! the writers, or on a copy.

mod log;
mod report;
mod signed;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use report::{Finding, Tampering, Verification};

use crate::home::{file_length, folders_in};
use crate::seal::{Checkpoint, LogName, PublicKey, seal_of};
use crate::{Error, Home};
use signed::{Reference, Signed};
use tapline_common::files::read_value;

impl Home {
    /// Checks every log against its seal, with `key`, or else the one in the state folder.
    /// `held` are files of checkpoints that were kept elsewhere, or of events that carry them.
    pub fn verify(&self, key: Option<PublicKey>, held: &[PathBuf]) -> Result<Verification, Error> {
        let own_key = read_value(&self.public_key_path())?;
        let expects_seals = key.is_some() || own_key.is_some();
        let key = key.or_else(|| own_key?.parse().ok());
        let mut report = Verification { key: key.map(|it| it.to_string()), ..Default::default() };
        let (mut kept_elsewhere, mut witnesses) = (Vec::new(), Vec::new());
        for path in held {
            kept_elsewhere.extend(read_held(path, key.as_ref(), &mut report)?);
        }
        if expects_seals && !self.seals_folder().is_dir() {
            report.note(self.seals_folder(), 1, Tampering::Deleted);
        }

        // A chain is made only after its seal's first checkpoint, so it is looked for first.
        let (chained, channels) = (folders_in(&self.seals_folder())?, self.channels()?);
        let (mut seals, books) = (BTreeMap::new(), self.seals()?);
        let names = chained.iter().chain(&channels).map(|channel| seal_of(channel));
        for name in names.chain(books.iter().map(String::as_str)).collect::<BTreeSet<_>>() {
            let mut signed = self.verify_seal(name, key.as_ref(), &mut report)?;
            if signed.sum.count == 0 && chained.iter().any(|channel| seal_of(channel) == name) {
                report.note(self.book_path(name), 1, Tampering::Deleted);
            }
            witnesses.append(&mut signed.references);
            seals.insert(name, signed);
        }
        if key.is_none() && report.checkpoints > 0 {
            // The first start may have made it meanwhile.
            if !expects_seals && self.public_key_path().exists() {
                return self.verify(None, held);
            }
            report.note(self.public_key_path(), 1, Tampering::Deleted);
        }
        let is_dropped =
            |it: &Reference| seals.get(&*it.seal).is_some_and(|signed| it.number <= signed.dropped);
        let (dropped, kept): (Vec<_>, _) = kept_elsewhere.into_iter().partition(is_dropped);
        // Whoever has the key can feign retention, so a dropped checkpoint confirms nothing.
        let confirmable: BTreeSet<_> = kept.iter().map(|it| &it.seal).collect();
        for reference in dropped.into_iter().filter(|it| !confirmable.contains(&it.seal)) {
            report.note(reference.path, reference.line, Tampering::Expired);
        }
        report.held = kept.len() as u64;
        witnesses.retain(|witness| !is_dropped(witness));
        self.hear(kept.into_iter().chain(witnesses), &seals, &mut report)?;
        Ok(report)
    }

    fn verify_seal(
        &self,
        seal: &str,
        key: Option<&PublicKey>,
        report: &mut Verification,
    ) -> Result<Signed, Error> {
        let mut signed = Signed::read(self, seal, key)?;
        let mut names: BTreeSet<LogName> = self.logs_under(seal)?.into_iter().collect();
        names.extend(signed.sum.heads.keys().cloned());
        let mut doubts = Vec::new();
        for name in names {
            let (path, heads) = (name.path(self), signed.sum.heads.get(&name));
            let checked = log::check(&path, &name.chain_path(self), heads.map_or(&[], |it| it))?;
            report.logs += 1;
            report.lines += checked.lines;
            report.bytes += checked.bytes;
            report.late_lines += checked.late_lines;
            if checked.fault.is_some() || checked.further_lines > 0 {
                doubts.push((name, checked));
            }
        }

        // A writer signs before it appends or deletes, so what it did meanwhile is in its file now.
        let later = (!doubts.is_empty()).then(|| Signed::read(self, seal, key)).transpose()?;
        let later =
            later.filter(|later| later.sum.count > signed.sum.count && later.finding.is_none());
        let is_closed = signed.is_closed && later.is_none();
        for (name, checked) in doubts {
            let path = name.path(self);
            if later.as_ref().is_some_and(|it| it.is_removed_after(&name, signed.sum.count)) {
                continue;
            }
            // A name that has heads is in use again.
            let removed =
                signed.removed.get(&name).filter(|_| !signed.sum.heads.contains_key(&name));
            let is_undeleted = removed.map(|(_, bytes)| *bytes) == file_length(&path)?;
            match checked.fault {
                Some((line, kind)) => report.note(path, line, kind),
                None if is_closed && !is_undeleted => {
                    report.note(path, checked.lines + 1, Tampering::Inserted);
                }
                None => report.unsealed.push((path, checked.further_lines)),
            }
        }
        report.findings.extend(signed.finding.take());
        report.open.extend((signed.sum.count > 0 && !is_closed).then(|| seal.to_owned()));
        report.checkpoints += signed.digests.len() as u64;
        report.removed_logs = report.removed_logs.saturating_add(signed.sum.removed_logs);
        report.torn_lines = report.torn_lines.saturating_add(signed.sum.torn_lines);
        let lost = signed.sum.lost_lines.saturating_add(self.unwritten_lines(seal));
        report.lost_lines = report.lost_lines.saturating_add(lost);
        Ok(signed)
    }

    /// Notes the first checkpoint of each file that the seals do not bear out.
    fn hear(
        &self,
        witnesses: impl Iterator<Item = Reference>,
        seals: &BTreeMap<&str, Signed>,
        report: &mut Verification,
    ) -> Result<(), Error> {
        let (mut reread, books) = (BTreeMap::new(), self.seals()?);
        for reference in witnesses {
            if seals.get(&*reference.seal).is_some_and(|signed| signed.bears_out(&reference)) {
                continue;
            }
            // That seal may have moved on since it was read.
            if books.contains(&reference.seal) && !reread.contains_key(&reference.seal) {
                reread.insert(reference.seal.clone(), Signed::read(self, &reference.seal, None)?);
            }
            if !reread.get(&reference.seal).is_some_and(|signed| signed.bears_out(&reference)) {
                report.note(reference.path, reference.line, Tampering::Rewritten);
                report.held = 0;
            }
        }
        Ok(())
    }
}

impl Verification {
    /// A file's faults come one after another, and only its first is kept.
    fn note(&mut self, path: PathBuf, line: u64, kind: Tampering) {
        if self.findings.last().is_none_or(|last| last.path != path) {
            self.findings.push(Finding { path, line, kind });
        }
    }
}

fn read_held(
    path: &Path,
    key: Option<&PublicKey>,
    report: &mut Verification,
) -> Result<Vec<Reference>, Error> {
    let mut witnesses = Vec::new();
    for (line, checkpoint) in Checkpoint::read_all(path)? {
        if key.is_some_and(|key| !checkpoint.is_signed_by(key)) {
            report.note(path.to_owned(), line, Tampering::Signature);
            continue;
        }
        let Checkpoint { seal, number, digest, .. } = checkpoint;
        witnesses.push(Reference { path: path.to_owned(), line, seal, number, digest });
    }
    Ok(witnesses)
}
