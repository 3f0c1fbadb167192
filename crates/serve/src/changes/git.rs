//! Reads a git repository without changing it, and without running anything of its own.
//!
//! A repository's configuration can name programs: filters, diff drivers, a file monitor, a remote to
//! fetch missing objects from. So git is asked there only where things are. All else is asked of an
//! empty stand-in, which borrows the repository's objects, index and files, and has no configuration.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use sha2::Digest;
use tapline_common::names::hex;
use tapline_host::subprocess::{check, printed, run};
use tempfile::TempDir;

/// A larger file is not read. Its size and date stand for its content.
pub(super) const LARGEST_FILE: u64 = 1 << 20;
/// Of the contents that are read at once. It is well within what [`run`] keeps.
const MOST_BYTES: u64 = 32 << 20;
const PATIENCE: Duration = Duration::from_secs(20);
const MOST_COMMITS: &str = "--max-count=50";

/// The id of a file's content. `None` is no file.
pub(super) type Version = Option<String>;

pub(super) struct Repository {
    pub(super) root: PathBuf,
    objects: String,
    index: String,
    /// The files with patterns to ignore, beside those in the tree.
    excludes: Vec<String>,
    is_sha256: bool,
    stand_in: TempDir,
}

impl Repository {
    /// The one that `folder` is in, if any.
    pub(super) fn find(folder: &Path) -> io::Result<Option<Self>> {
        let root = folder.ancestors().find(|folder| folder.join(".git").exists());
        let Some(root) = root.filter(|root| root.is_absolute()) else { return Ok(None) };
        let places = "rev-parse --path-format=absolute --git-dir --git-path objects --git-path index \
            --git-path info/exclude --git-path shallow --show-object-format";
        let places = printed(git(root).args(places.split_whitespace()), PATIENCE)?;
        let [own, objects, index, exclude, shallow, format] = Vec::from_iter(places.lines())[..]
        else {
            return Err(io::Error::other("it takes git 2.31 or later"));
        };
        let users = printed(git(root).args(["config", "--path", "core.excludesFile"]), PATIENCE);
        let mut excludes = Vec::from_iter(users.into_iter().chain([exclude.to_owned()]));
        excludes.retain(|path| Path::new(path).is_file());

        let (stand_in, is_sha256) = (TempDir::new()?, format == "sha256");
        fs::create_dir(stand_in.path().join("refs"))?;
        fs::write(stand_in.path().join("HEAD"), "ref: refs/heads/none\n")?;
        if is_sha256 {
            let config =
                "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n";
            fs::write(stand_in.path().join("config"), config)?;
        }
        // git looks for these only in its own folder.
        let entries = fs::read_dir(own)?.flatten().map(|entry| entry.path());
        let shared = entries.filter(|path| path.file_stem() == Some(OsStr::new("sharedindex")));
        for path in shared.chain([shallow.into()]).filter(|path| path.is_file()) {
            fs::copy(&path, stand_in.path().join(path.file_name().unwrap_or_default()))?;
        }
        let (root, objects, index) = (root.to_owned(), objects.to_owned(), index.to_owned());
        Ok(Some(Self { root, objects, index, excludes, is_sha256, stand_in }))
    }

    /// The commit that is checked out, or the empty tree before the first, and its branch.
    pub(super) fn head(&self) -> (String, Option<String>) {
        let ask = |words: &str| printed(git(&self.root).args(words.split(' ')), PATIENCE).ok();
        let commit = ask("rev-parse --quiet --verify HEAD").unwrap_or_else(|| self.id("tree", b""));
        (commit, ask("symbolic-ref --quiet --short HEAD"))
    }

    /// The files that may differ from `head`, with their versions there. Untracked ones come last,
    /// those nearest the root first.
    pub(super) fn suspects(&self, head: &str) -> io::Result<Vec<(String, Version)>> {
        let tracked = self.compare(&["diff-index", head])?;
        let listed = self.list(&[])?;
        let mut untracked =
            Vec::from_iter(listed.into_iter().filter(|it| !tracked.contains_key(it)));
        untracked.sort_by_key(|path| path.matches('/').count());
        let tracked = tracked.into_iter().map(|(path, [committed, _])| (path, committed));
        Ok(tracked.chain(untracked.into_iter().map(|path| (path, None))).collect())
    }

    /// The files that differ between two commits, with their versions in each.
    pub(super) fn between(
        &self,
        old: &str,
        new: &str,
    ) -> io::Result<BTreeMap<String, [Version; 2]>> {
        if old == new { Ok(BTreeMap::new()) } else { self.compare(&["diff-tree", "-r", old, new]) }
    }

    /// The commits that lead from `old` to `new`, oldest first.
    pub(super) fn commits(&self, old: &str, new: &str) -> io::Result<Vec<String>> {
        let words = ["rev-list", "--first-parent", "--reverse", MOST_COMMITS, new, "--not", old];
        let listed = if old == new { Vec::new() } else { self.ask(&words, b"")? };
        Ok(text(listed).lines().map(str::to_owned).collect())
    }

    /// The first line of each commit's message. Those that no longer exist are left out.
    pub(super) fn subjects(&self, commits: &[String]) -> io::Result<Vec<(String, String)>> {
        let objects = self.objects(commits.iter())?;
        let subject = |id: &String| {
            let commit = String::from_utf8_lossy(objects.get(id)?.as_ref()?);
            Some((id.clone(), commit.split_once("\n\n")?.1.lines().next()?.to_owned()))
        };
        Ok(commits.iter().filter_map(subject).collect())
    }

    pub(super) fn is_ignored(&self, path: &str) -> bool {
        self.list(&["--ignored", "--", path]).is_ok_and(|listed| !listed.is_empty())
    }

    /// A file's version in the folder, and its content unless it is too large. A link is not followed.
    pub(super) fn read(&self, path: &str) -> Option<(String, Option<Vec<u8>>)> {
        let path = self.root.join(path);
        let folder = path.parent()?.canonicalize().ok()?;
        folder.starts_with(self.root.canonicalize().ok()?).then_some(())?;
        let found = path.symlink_metadata().ok().filter(|it| it.is_file() || it.is_symlink())?;
        let content = match found.len() {
            _ if found.is_symlink() => {
                fs::read_link(&path).ok().map(|to| to.into_os_string().into_encoded_bytes())
            }
            ..=LARGEST_FILE => File::open(&path).ok().and_then(|file| {
                let mut content = Vec::new();
                file.take(LARGEST_FILE).read_to_end(&mut content).ok().map(|_| content)
            }),
            _ => None,
        };
        let stamp = || format!("{} bytes at {:?}", found.len(), found.modified().ok());
        Some((content.as_ref().map_or_else(stamp, |content| self.id("blob", content)), content))
    }

    /// Those of these objects that git has. One that is too large has no content.
    pub(super) fn objects<'a>(
        &self,
        ids: impl Iterator<Item = &'a String>,
    ) -> io::Result<BTreeMap<String, Option<Vec<u8>>>> {
        let asked: String =
            ids.filter(|id| !id.contains(' ')).map(|id| format!("{id}\n")).collect();
        let sizes = text(
            self.ask(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], asked.as_bytes())?,
        );
        let (mut objects, mut wanted, mut room) = (BTreeMap::new(), Vec::new(), MOST_BYTES);
        for (id, size) in sizes.lines().filter_map(|line| line.split_once(' ')) {
            let Ok(size) = size.parse::<u64>() else { continue };
            if objects.insert(id.to_owned(), None).is_none() && size <= LARGEST_FILE.min(room) {
                room -= size;
                wanted.push((id, size as usize));
            }
        }
        let asked: String = wanted.iter().map(|(id, _)| format!("{id}\n")).collect();
        let contents = self.ask(&["cat-file", "--batch="], asked.as_bytes())?;
        // Each comes after an empty heading, and before a line end.
        let mut start = 1;
        for (id, size) in wanted {
            objects.insert(id.to_owned(), contents.get(start..start + size).map(<[u8]>::to_vec));
            start += size + 2;
        }
        Ok(objects)
    }

    fn list(&self, more: &[&str]) -> io::Result<Vec<String>> {
        let excludes = self.excludes.iter().flat_map(|path| ["--exclude-from", path]);
        let words =
            ["ls-files", "-z", "--others", "--exclude-standard"].into_iter().chain(excludes);
        let listed = self.ask(&Vec::from_iter(words.chain(more.iter().copied())), b"")?;
        Ok(String::from_utf8_lossy(&listed).split_terminator('\0').map(str::to_owned).collect())
    }

    /// Looking into a submodule would run git there, with its configuration.
    fn compare(&self, words: &[&str]) -> io::Result<BTreeMap<String, [Version; 2]>> {
        let raw =
            self.ask(&[words, &["--raw", "-z", "--ignore-submodules=all", "--"]].concat(), b"")?;
        let raw = String::from_utf8_lossy(&raw);
        let fields = Vec::from_iter(raw.split('\0'));
        let version =
            |id: Option<&str>| id.filter(|id| id.bytes().any(|it| it != b'0')).map(str::to_owned);
        let file = |pair: &[&str]| {
            (pair[1].to_owned(), [2, 3].map(|index| version(pair[0].split(' ').nth(index))))
        };
        Ok(fields.chunks_exact(2).map(file).collect())
    }

    fn ask(&self, words: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut git = git(&self.root);
        git.env("GIT_DIR", self.stand_in.path()).env("GIT_WORK_TREE", &self.root);
        git.env("GIT_OBJECT_DIRECTORY", &self.objects).env("GIT_INDEX_FILE", &self.index);
        // The user's own filters would be run for the repository's attributes.
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
        let Output { status, stdout, stderr } =
            run(git.arg("--literal-pathspecs").args(words), input, PATIENCE)?;
        check(status, &stderr).map(|()| stdout)
    }

    fn id(&self, kind: &str, content: &[u8]) -> String {
        let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        match self.is_sha256 {
            true => hex(&sha2::Sha256::digest(object)),
            false => hex(&sha1::Sha1::digest(object)),
        }
    }
}

fn git(root: &Path) -> Command {
    let mut git = Command::new("git");
    // With `-C`, a relative folder on PATH is not looked for in the repository.
    git.arg("-C").arg(root).arg("--no-optional-locks").env_clear();
    let kept =
        ["PATH", "HOME", "XDG_CONFIG_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
    git.envs(kept.into_iter().flatten());
    git
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end().to_owned()
}
