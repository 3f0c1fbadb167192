//! Gives `tapline-policy` this machine's folders and links.

use std::fs::{DirEntry, FileType};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tapline_common::files;
use tapline_journal::Home;
use tapline_policy::{Entry, Policy, RuleSet, Surroundings};

use crate::saved_rules::{self, Standing, Texts, policy_path};
use crate::{Error, variables};

/// The variables that move an agent's settings or a start-up file, and the way from each.
const SETTINGS: [(&str, &str); 16] = [
    ("CLAUDE_CONFIG_DIR", ""),
    ("CODEX_HOME", ""),
    ("COPILOT_HOME", ""),
    ("QWEN_HOME", ""),
    ("OPENCODE_CONFIG", ""),
    ("OPENCODE_CONFIG_DIR", ""),
    ("KILO_CONFIG", ""),
    ("KILO_CONFIG_DIR", ""),
    ("XDG_CONFIG_HOME", "opencode"),
    ("XDG_CONFIG_HOME", "kilo"),
    ("XDG_CONFIG_HOME", "git"),
    ("XDG_CONFIG_HOME", "fish"),
    ("XDG_CONFIG_HOME", "systemd"),
    ("GIT_CONFIG_GLOBAL", ""),
    ("BASH_ENV", ""),
    ("RIPGREP_CONFIG_PATH", ""),
];

/// The rules in `path`, as they would be applied with this state folder. `None` if there is no file.
pub fn read_rules(path: &Path, home: &Home) -> Result<Option<RuleSet>, Error> {
    let name = path.display().to_string();
    let bytes = saved_rules::read(path).map_err(|error| Error::setting(&name, error))?;
    let bytes = bytes
        .or_else(|| (path == policy_path(home) && home.hub_rules_path().exists()).then(Vec::new));
    let rules = bytes.map(|bytes| rule_set(&bytes, home)).transpose();
    rules.map_err(|error| Error::setting(&format!("{name}, line {}", error.line), error.fault))
}

/// What rules know of this machine.
pub fn surroundings(home: &Home) -> Surroundings {
    let text = |path: PathBuf| std::path::absolute(path).ok()?.into_os_string().into_string().ok();
    let moved = |(variable, below)| text(variables::path(variable)?.join(below));
    let mut around = Surroundings::default();
    (around.home, around.state) = (env::home_dir().and_then(text), text(home.path().to_owned()));
    around.settings.extend(SETTINGS.into_iter().filter_map(moved));
    // The file may be a link into a project.
    around.settings.extend(text(policy_path(home)));
    (around.look, around.list, around.read) = (look, list, read);
    around
}

pub(crate) fn parse(bytes: &[u8], home: &Home) -> Result<Policy, String> {
    rule_set(bytes, home).map(RuleSet::into_policy).map_err(|error| error.to_string())
}

/// The rules in `bytes`, beside the hub's if this machine follows those.
pub(crate) fn rule_set(bytes: &[u8], home: &Home) -> Result<RuleSet, tapline_policy::Error> {
    let own = RuleSet::parse(bytes, surroundings(home))?;
    let hubs = saved_rules::read(&home.hub_rules_path()).ok().flatten();
    Ok(match hubs.map(|bytes| RuleSet::parse(&bytes, surroundings(home))) {
        Some(Ok(hubs)) => own.beside(hubs),
        // The copy was good when it was kept, and a fault in it must not cost this machine its own.
        Some(Err(error)) => {
            tracing::warn!("the copy of the hub's rules is not applied: {error}");
            own
        }
        None => own,
    })
}

/// Stores the hub's rules, or that it has none. Rules that cannot be read leave the last copy.
pub fn keep_hub_rules(home: &Home, text: Option<&str>) -> Result<(), String> {
    let (path, bytes) = (home.hub_rules_path(), text.map(str::as_bytes));
    match bytes {
        _ if saved_rules::read(&path).is_ok_and(|kept| kept.as_deref() == bytes) => Ok(()),
        None => files::remove(&path).map(drop).map_err(|error| error.to_string()),
        Some(bytes) => {
            RuleSet::parse(bytes, surroundings(home)).map_err(|error| error.to_string())?;
            files::replace(&path, bytes).map_err(|error| error.to_string())
        }
    }
}

/// The text of the state folder's last good rules, for the machines that follow them.
pub fn rules_to_share() -> Result<Option<String>, String> {
    let home = Home::from_env().map_err(|error| error.to_string())?;
    let text_of = |bytes: &[u8]| match RuleSet::parse(bytes, surroundings(&home)) {
        Ok(_) => Ok(String::from_utf8_lossy(bytes).into_owned()),
        Err(error) => Err(error.to_string()),
    };
    let Standing { rules, earlier, fault } = Texts::read(&home).resolve(&home, text_of);
    match (earlier.or(rules), fault) {
        (None, Some(fault)) => Err(fault),
        (text, _) => Ok(text),
    }
}

fn look(path: &str) -> Entry {
    match fs::symlink_metadata(path).map_err(|error| error.kind()) {
        Ok(metadata) => entry(metadata.file_type(), || path.into()),
        Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => Entry::Missing,
        Err(_) => Entry::Unknown,
    }
}

fn list(folder: &str, most: usize) -> Vec<(String, Entry)> {
    let named = |child: DirEntry| match (child.file_name().into_string(), child.file_type()) {
        (Ok(name), Ok(kind)) => (name, entry(kind, || child.path())),
        _ => (child.file_name().to_string_lossy().into_owned(), Entry::Unknown),
    };
    fs::read_dir(folder).into_iter().flatten().map_while(Result::ok).take(most).map(named).collect()
}

fn entry(kind: FileType, path: impl Fn() -> PathBuf) -> Entry {
    let target = || fs::read_link(path()).ok()?.into_os_string().into_string().ok();
    match kind {
        _ if kind.is_symlink() => target().map_or(Entry::Unknown, Entry::Link),
        _ if kind.is_dir() => Entry::Folder,
        _ => Entry::File,
    }
}

fn read(path: &str) -> Option<String> {
    let bytes = saved_rules::read(Path::new(path)).ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
