//! A task's own working tree. It lies in its project, so that an agent which trusts that trusts it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use serde_json::{Value, json};

use crate::subprocess::printed;

const FOLDER: &str = ".tapline/worktrees";
/// Far past the machine's own, since a checkout that is killed leaves half a tree.
const PATIENCE: Duration = Duration::from_secs(60 * 60);

/// Gives the folder to work in, which is below the tree's top if the project is below its own.
pub(super) fn add(project: &Path, name: &str) -> io::Result<Value> {
    let below_top = git(project, &["rev-parse", "--show-prefix"])?;
    git(project, &["rev-parse", "--verify", "--quiet", "HEAD"])
        .map_err(|_| io::Error::other("the repository has no commit to branch from"))?;
    let (trees, tree) = (project.join(FOLDER), place(project, name));
    if trees.ancestors().take(2).any(Path::is_symlink) {
        return Err(io::Error::other(format!("{FOLDER} is a link")));
    }
    fs::create_dir_all(&trees)?;
    // What is there already may be a link, and stays as it is.
    if let Ok(mut ignored) = fs::File::create_new(trees.join(".gitignore")) {
        io::Write::write_all(&mut ignored, b"*\n")?;
    }
    git(project, &["worktree", "add", "--quiet", "-b", &branch(name), &tree.to_string_lossy()])?;
    let folder: PathBuf = tree.join(below_top).components().collect();
    fs::create_dir_all(&folder)?;
    // A new tree has only what was committed.
    let has_handlers = |folder: &Path| folder.join("tapline.toml").exists();
    let calls_them = || git(&folder, &["grep", "-qF", "tapline", "--", ".[a-z]*"]).is_ok();
    let lacks_handlers = has_handlers(project) && !(has_handlers(&folder) && calls_them());
    let (folder, branch) = (folder.to_str(), branch(name));
    Ok(json!({ "folder": folder, "branch": branch, "lacks_handlers": lacks_handlers }))
}

/// git refuses if either has any work in it.
pub(super) fn remove(project: &Path, name: &str) -> io::Result<()> {
    git(project, &["worktree", "remove", &place(project, name).to_string_lossy()])?;
    git(project, &["branch", "-d", &branch(name)]).map(drop)
}

/// Editors and shells show a folder's name, so that has the project's in it.
fn place(project: &Path, name: &str) -> PathBuf {
    let own = project.file_name().unwrap_or_default().to_string_lossy();
    project.join(FOLDER).join(format!("{own}-{name}"))
}

fn branch(name: &str) -> String {
    format!("tapline/{name}")
}

fn git(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    let mut git = Command::new("git");
    printed(git.arg("-C").arg(folder).args(arguments).env("GIT_TERMINAL_PROMPT", "0"), PATIENCE)
}
