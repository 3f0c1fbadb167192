//! When a session's terminal last had input. As for `w`, that is the time at which its device was
//! last read. Linux keeps that to 8 seconds, so the first key after a pause always shows.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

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
    let flag = if cfg!(target_os = "linux") { "-F" } else { "-f" };
    is_terminal && printed(Command::new("stty").arg(flag).arg(device).arg("-a")).contains("-icanon")
}

fn by_proc(process: Option<u32>, program: &str) -> Vec<Process> {
    let is_agent = |process: &u32| {
        fs::read_to_string(format!("/proc/{process}/comm")).is_ok_and(|it| it.contains(program))
    };
    let processes = match process {
        Some(process) => vec![process],
        None => super::process::all().into_iter().flatten().filter(is_agent).collect(),
    };
    let link = |process: &u32, name| fs::read_link(format!("/proc/{process}/{name}")).ok();
    processes.iter().filter_map(|process| link(process, "fd/0").zip(link(process, "cwd"))).collect()
}

fn by_lsof(process: Option<u32>, program: &str) -> Vec<Process> {
    let chosen = process.map_or(format!("-c/{program}/"), |process| format!("-p{process}"));
    let listing = printed(Command::new("lsof").args(["-a", "-d0,cwd", "-Ffn", &chosen]));
    let name = |fields: &str, file: &str| {
        Some(PathBuf::from(fields.split_once(&format!("\nf{file}\nn"))?.1.lines().next()?))
    };
    listing.split("\np").filter_map(|fields| name(fields, "0").zip(name(fields, "cwd"))).collect()
}

fn printed(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output();
    output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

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
