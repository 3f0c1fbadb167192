//! `policy.toml`: notices when it changes, and keeps the last good rules while it is broken.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use tapline_core::policy::Policy;
use tapline_journal::Home;

/// A saved file counts for every request that comes this much later.
const LOOK_AT_MOST_EVERY: Duration = Duration::from_millis(50);
/// While nothing happens, so that a mistake is told soon after it is saved.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(2);
/// A file's time can be this coarse, and so stay the same over a second change.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// Above what a file may have, so that its reader sees that it has more.
const MOST_BYTES: u64 = 2 << 20;

pub(crate) type Parse = fn(&[u8], &Home) -> Result<Policy, String>;

/// Where the rules of this state folder are.
pub fn policy_path(home: &Home) -> PathBuf {
    home.path().join("policy.toml")
}

#[derive(Debug)]
pub(crate) struct PolicyFile {
    home: Home,
    /// `None` in a program without the parser, which can only say that it applies no rules.
    pub(crate) parse: Option<Parse>,
    looked: Option<Instant>,
    /// The file's time and length, once they can be trusted to show a change.
    stamp: Option<(SystemTime, u64)>,
    content: Option<Result<Option<Vec<u8>>, String>>,
    policy: Policy,
}

impl PolicyFile {
    pub(crate) fn new(home: Home) -> Self {
        Self {
            home,
            parse: None,
            looked: None,
            stamp: None,
            content: None,
            policy: Policy::default(),
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.parse.and(self.looked).map(|looked| looked + LOOK_AT_LEAST_EVERY)
    }

    /// The policy, at first and whenever the file has changed.
    pub(crate) fn news(&mut self) -> Option<&Policy> {
        if self.looked.is_some_and(|looked| looked.elapsed() < LOOK_AT_MOST_EVERY) {
            return None;
        }
        self.looked = Some(Instant::now());
        let path = policy_path(&self.home);
        let stamp = fs::metadata(&path).ok().and_then(|it| Some((it.modified().ok()?, it.len())));
        if stamp.is_some() && stamp == self.stamp {
            return None;
        }
        let content = read(&path).map_err(|error| error.to_string());
        let is_settled =
            |(time, _): &(SystemTime, _)| time.elapsed().is_ok_and(|age| age > TIME_GRAIN);
        self.stamp = stamp.filter(is_settled).filter(|_| content.is_ok());
        if self.content.as_ref() == Some(&content) {
            return None;
        }
        let outcome = match (self.content.insert(content), self.parse) {
            (Ok(None), _) => Ok(Policy::default()),
            (_, None) => Err("this program was built without rules".to_owned()),
            (Ok(Some(bytes)), Some(parse)) => parse(bytes, &self.home),
            (Err(cause), _) => Err(cause.clone()),
        };
        match outcome {
            Ok(policy) => self.policy = policy,
            Err(fault) => {
                let meanwhile = match self.policy.rules {
                    Some(_) => "Its last good rules stay in force",
                    None => "No rule is in force",
                };
                self.policy.problem =
                    Some(format!("policy.toml is not applied ({fault}). {meanwhile}"));
            }
        }
        Some(&self.policy)
    }
}

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
        // Opening anything else could wait for ever.
        Ok(metadata) if !metadata.is_file() => return Err(io::Error::other("it is not a file")),
        _ => File::open(path)?.take(MOST_BYTES).read_to_end(&mut bytes)?,
    };
    Ok(Some(bytes))
}

#[cfg(all(test, feature = "policy"))]
mod tests {
    use super::*;

    #[test]
    fn a_broken_file_leaves_the_last_good_rules_and_a_deleted_one_none() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let mut file =
            PolicyFile { parse: Some(crate::rules::parse), ..PolicyFile::new(home.clone()) };
        let mut after = |content: Option<&str>| {
            let path = policy_path(&home);
            content.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            file.looked = None;
            file.news().map(|policy| (policy.count, policy.problem.clone().unwrap_or_default()))
        };
        let (good, broken) =
            ("[[rule]]\nname='a'\ndecision='deny'", "[[rule]]\nname='a'\ndecision='den!'");
        let fault =
            r#"policy.toml is not applied (line 3: decision: it must be "allow", "ask" or "deny")"#;
        assert_eq!(after(Some(broken)), Some((0, format!("{fault}. No rule is in force"))));
        assert_eq!(after(Some(good)), Some((1, String::new())));
        assert_eq!(after(Some(good)), None);
        assert_eq!(
            after(Some(broken)),
            Some((1, format!("{fault}. Its last good rules stay in force")))
        );
        assert_eq!(after(None), Some((0, String::new())));
    }

    #[test]
    fn without_the_parser_a_file_is_said_not_to_be_applied() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        fs::write(policy_path(&home), "").unwrap();
        let problem = PolicyFile::new(home).news().unwrap().problem.clone().unwrap();
        assert!(problem.contains("built without rules"), "{problem}");
    }
}
