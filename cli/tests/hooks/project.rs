//! A throw-away project, and the binary run in it with nothing inherited.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tapline_scenarios::{copy_folder, write_script};
use tempfile::TempDir;

const TAPLINE: &str = env!("CARGO_BIN_EXE_tapline");

pub(crate) struct Project {
    _folder: TempDir,
    pub(crate) root: PathBuf,
}

pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("it's a $project");
        fs::create_dir_all(root.join(".git")).unwrap();
        Self { _folder: folder, root }
    }

    /// With a `tapline.toml` of `(event, run, further lines)`.
    pub(crate) fn with_hooks(hooks: &[(&str, &str, &str)]) -> Self {
        let project = Self::new();
        let tables = hooks.iter().map(|(event, run, more)| {
            format!("[[hook]]\nevent = '{event}'\nrun = '''{run} '''\n{more}\n")
        });
        project.write("tapline.toml", &tables.collect::<String>());
        project
    }

    /// With spec-kit's sample extensions.
    pub(crate) fn with_spec_kit() -> Self {
        let project = Self::new();
        copy_folder(fixture("spec-kit/sample-project/.specify"), project.root.join(".specify"));
        project
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.with_file_name("home")
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn write_script(&self, name: &str, body: &str) {
        write_script(&self.root.join(name), body);
    }

    pub(crate) fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.root.join(name)).ok()
    }

    /// `program` in the root. The project's `bin` is on its PATH, and no real agent is.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:/usr/bin:/bin", self.root.join("bin").display());
        command.env_clear().env("PATH", path).env("HOME", self.home());
        command.current_dir(&self.root);
        command
    }

    pub(crate) fn tapline(&self, arguments: &str) -> Command {
        let mut command = self.program(TAPLINE);
        command.args(arguments.split_whitespace());
        command
    }

    pub(crate) fn put_tapline_on_path(&self) {
        fs::create_dir_all(self.root.join("bin")).unwrap();
        std::os::unix::fs::symlink(TAPLINE, self.root.join("bin/tapline")).unwrap();
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        run(&mut self.tapline(arguments), "")
    }

    /// `tapline hook`, which must succeed.
    pub(crate) fn hook(&self, arguments: &str, payload: impl AsRef<[u8]>) -> Ran {
        let ran = run(&mut self.tapline(&format!("hook {arguments}")), payload);
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
        ran
    }
}

impl Ran {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

pub(crate) fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub(crate) fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    Ran {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

pub(crate) fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = start(command);
    // Not every command reads its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    finish(child)
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(name)
}

/// What a real agent sent, such as `claude/stop`.
pub(crate) fn recorded(name: &str) -> String {
    fs::read_to_string(fixture(&format!("hooks/{name}.json"))).unwrap()
}
