//! `policy.toml` for a running machine: notices when it changes, and takes it once it is saved.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use tapline_core::policy::{Limit, Policy};
use tapline_journal::Home;

use crate::saved_rules::{SAVING, Standing, Texts, policy_path};

const LOOK_AT_MOST_EVERY: Duration = Duration::from_millis(50);
/// While nothing happens, so that a mistake is told soon after it is saved.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(2);
/// A file's time can be this coarse, and so stay the same over a second change.
const TIME_GRAIN: Duration = Duration::from_secs(2);

pub(crate) type Parse = fn(&[u8], &Home) -> Result<Policy, String>;

#[derive(Debug)]
pub(crate) struct PolicyFile {
    home: Home,
    /// `None` in a program without the parser, which can only say that it applies no rules.
    pub(crate) parse: Option<Parse>,
    looked: Option<Instant>,
    /// The file's time and length, once they can be trusted to show a change.
    stamp: Option<(SystemTime, u64)>,
    texts: Option<Texts>,
    is_being_saved: bool,
    /// The digest and the problem that the machine has been given.
    told: Option<(String, Option<String>)>,
}

impl PolicyFile {
    pub(crate) fn new(home: Home) -> Self {
        Self {
            home,
            parse: None,
            looked: None,
            stamp: None,
            texts: None,
            is_being_saved: false,
            told: None,
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let wait = if self.is_being_saved { SAVING / 4 } else { LOOK_AT_LEAST_EVERY };
        self.parse.and(self.looked).map(|looked| looked + wait)
    }

    /// The policy, at first and whenever it has changed.
    pub(crate) fn news(&mut self) -> Option<Policy> {
        if self.looked.is_some_and(|looked| looked.elapsed() < LOOK_AT_MOST_EVERY) {
            return None;
        }
        self.looked = Some(Instant::now());
        let files = [policy_path(&self.home), self.home.hub_rules_path()].map(fs::metadata);
        let stamps =
            files.into_iter().flatten().filter_map(|it| Some((it.modified().ok()?, it.len())));
        let stamp = stamps.reduce(|own, hubs| (own.0.max(hubs.0), own.1 + hubs.1));
        if stamp.is_some() && stamp == self.stamp {
            return None;
        }
        let texts = Texts::read(&self.home);
        self.is_being_saved = texts.is_being_saved;
        if self.texts.as_ref() == Some(&texts) || (self.is_being_saved && self.told.is_some()) {
            return None;
        }
        let policy = self.policy_of(&texts);
        let is_old = |(time, _): &(SystemTime, _)| time.elapsed().is_ok_and(|age| age > TIME_GRAIN);
        self.stamp = stamp.filter(is_old).filter(|_| policy.problem.is_none());
        self.texts = Some(texts);
        let told = Some((policy.digest.clone(), policy.problem.clone()));
        (std::mem::replace(&mut self.told, told) != self.told).then_some(policy)
    }

    fn policy_of(&self, texts: &Texts) -> Policy {
        let Standing { rules, fault, .. } = texts.resolve(&self.home, |bytes| {
            self.parse.ok_or("this program was built without rules")?(bytes, &self.home)
        });
        let meanwhile = match rules {
            Some(_) => "Its last good rules stay in force",
            None => "No rule is in force",
        };
        let mut policy = rules.unwrap_or_else(|| {
            let mut policy = Policy::default();
            policy.limits = Limit::USUAL.into();
            policy
        });
        policy.problem =
            fault.map(|fault| format!("policy.toml is not applied ({fault}). {meanwhile}"));
        policy
    }
}

#[cfg(all(test, feature = "policy"))]
mod tests {
    use super::*;

    const GOOD: &str = "[[rule]]\nname='a'\ndecision='deny'";
    const BROKEN: &str = "[[rule]]\nname='a'\ndecision='den!'";
    const FAULT: &str =
        r#"policy.toml is not applied (line 3: decision: it must be "allow", "ask" or "deny")"#;

    fn watching(home: &Home) -> PolicyFile {
        PolicyFile { parse: Some(crate::rules::parse), ..PolicyFile::new(home.clone()) }
    }

    /// How many rules count, and the problem, after a save that was over long ago.
    fn after(file: &mut PolicyFile, content: Option<&str>) -> Option<(usize, String)> {
        let path = policy_path(&file.home);
        content.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        let changed = fs::File::open(if content.is_some() { &path } else { file.home.path() });
        changed.unwrap().set_modified(SystemTime::now() - 10 * SAVING).unwrap();
        file.looked = None;
        file.news().map(|policy| (policy.count, policy.problem.unwrap_or_default()))
    }

    #[test]
    fn a_broken_or_emptied_file_leaves_the_last_good_rules_and_a_deleted_one_none() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let file = &mut watching(&home);
        assert_eq!(after(file, Some(BROKEN)), Some((0, format!("{FAULT}. No rule is in force"))));
        assert_eq!(after(file, Some(GOOD)), Some((1, String::new())));
        assert_eq!(after(file, Some(GOOD)), None);
        let kept = Some((1, format!("{FAULT}. Its last good rules stay in force")));
        assert_eq!(after(file, Some(BROKEN)), kept);
        assert_eq!(after(&mut watching(&home), Some(BROKEN)), kept, "after a restart");
        let (count, problem) = after(file, Some("")).unwrap();
        assert!(count == 1 && problem.contains("it is empty"), "{problem}");
        assert_eq!(after(file, None), Some((0, String::new())));
        assert_eq!(after(&mut watching(&home), Some(BROKEN)).unwrap().0, 0);
    }

    #[test]
    fn a_file_that_is_being_saved_changes_nothing_yet() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let file = &mut watching(&home);
        after(file, Some(GOOD)).unwrap();
        fs::write(policy_path(&home), "# My rules\n").unwrap();
        let half_saved = Texts { is_being_saved: true, ..Texts::read(&home) };
        let standing = half_saved.resolve(&home, |bytes| crate::rules::parse(bytes, &home));
        assert_eq!([standing.rules, standing.earlier].map(|it| it.unwrap().count), [0, 1]);
        assert_eq!(after(file, Some(BROKEN)).unwrap().0, 1, "the half is not the last good file");
    }

    #[test]
    fn without_the_parser_a_file_is_said_not_to_be_applied() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        fs::write(policy_path(&home), "").unwrap();
        let problem = PolicyFile::new(home).news().unwrap().problem.unwrap();
        assert!(problem.contains("built without rules"), "{problem}");
    }
}
