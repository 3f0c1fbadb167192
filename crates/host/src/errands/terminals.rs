//! When a session's terminal last had input. As for `w`, that is the time at which its device was
//! last read. Linux keeps that to 8 seconds, so the first key after a pause always shows.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{Mode, OFlags, open};
use rustix::termios::{LocalModes, tcgetattr};

use super::process::{all, listed_by};

/// For how long a search for terminals counts.
const KNOWN_FOR: Duration = Duration::from_secs(30);

type Key = (Option<u32>, String);

#[derive(Debug)]
pub(super) struct Terminals {
    program: &'static str,
    known: BTreeMap<Key, (Instant, Vec<PathBuf>)>,
}

/// A process's standard input and its folder.
type Process = (PathBuf, PathBuf);

impl Terminals {
    pub(super) fn new(program: &'static str) -> Self {
        Self { program, known: BTreeMap::new() }
    }

    /// In Unix milliseconds. Without a `process`, any of the agent's that works in `folder` counts.
    pub(super) fn last_input(&mut self, process: Option<u32>, folder: String) -> Option<u64> {
        self.known.retain(|_, (since, _)| since.elapsed() < KNOWN_FOR);
        let (_, devices) = self.known.entry((process, folder)).or_insert_with_key(|(_, folder)| {
            let find = if cfg!(target_os = "linux") { by_proc } else { by_lsof };
            let folder = fs::canonicalize(folder).unwrap_or_default();
            let found = find(process, self.program).into_iter();
            let own = found.filter(|(_, works_in)| process.is_some() || *works_in == folder);
            (Instant::now(), own.map(|(input, _)| input).filter(takes_keys).collect())
        });
        let times = devices.iter().filter_map(|device| fs::metadata(device).ok()?.accessed().ok());
        Some(times.max()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis() as u64)
    }
}

/// A headless run can have a terminal too, but leaves it reading whole lines.
fn takes_keys(device: &PathBuf) -> bool {
    let is_terminal =
        ["/dev/pts/", "/dev/tty"].iter().any(|it| device.to_string_lossy().starts_with(it));
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let settings = || open(device, flags, Mode::empty()).and_then(tcgetattr);
    is_terminal && settings().is_ok_and(|it| !it.local_modes.contains(LocalModes::ICANON))
}

fn by_proc(process: Option<u32>, program: &str) -> Vec<Process> {
    let is_agent = |process: &u32| {
        fs::read_to_string(format!("/proc/{process}/comm")).is_ok_and(|it| it.contains(program))
    };
    let processes = match process {
        Some(process) => vec![process],
        None => all().into_iter().flatten().filter(is_agent).collect(),
    };
    let link = |process: &u32, name| fs::read_link(format!("/proc/{process}/{name}")).ok();
    processes.iter().filter_map(|process| link(process, "fd/0").zip(link(process, "cwd"))).collect()
}

fn by_lsof(process: Option<u32>, program: &str) -> Vec<Process> {
    let chosen = process.map_or(format!("-c/{program}/"), |process| format!("-p{process}"));
    let listing = listed_by(Command::new("lsof").args(["-a", "-d0,cwd", "-Ffn", &chosen]))
        .unwrap_or_default();
    let name = |fields: &str, file: &str| {
        Some(PathBuf::from(fields.split_once(&format!("\nf{file}\nn"))?.1.lines().next()?))
    };
    listing.split("\np").filter_map(|fields| name(fields, "0").zip(name(fields, "cwd"))).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Stdio;

    use rustix::{pty, termios};

    use super::*;

    #[test]
    fn a_terminal_takes_keys_once_it_no_longer_reads_lines() {
        let terminal = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        pty::unlockpt(&terminal).unwrap();
        let device = pty::ptsname(&terminal, []).unwrap().into_string().unwrap().into();
        assert!(!takes_keys(&device));
        let mut settings = tcgetattr(&terminal).unwrap();
        settings.make_raw();
        termios::tcsetattr(&terminal, termios::OptionalActions::Now, &settings).unwrap();
        assert!(takes_keys(&device));
    }

    #[test]
    #[ignore = "needs lsof"]
    fn real_lsof_tells_what_proc_does() {
        let mut child =
            Command::new("sleep").arg("600").stdin(Stdio::null()).current_dir("/").spawn().unwrap();
        let expected = [(PathBuf::from("/dev/null"), PathBuf::from("/"))];
        assert_eq!(
            [by_proc, by_lsof].map(|find| find(Some(child.id()), "")),
            [expected.clone(), expected]
        );
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}
