//! What the system tells of an agent's process.

use std::process::Command;
use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use serde_json::{Value, json};

use crate::{spawn, subprocess};

/// The unit of the times in `/proc`, on every processor that Linux still runs on.
const TICKS_PER_SECOND: u64 = 100;
/// For a command to end by itself.
const GRACE: Duration = Duration::from_secs(1);
/// For `ps` and `lsof`, behind which other errands wait.
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) fn terminate(process: u32, with_group: bool) -> io::Result<()> {
    let id = process.try_into().ok().filter(|id| *id > 1).and_then(Pid::from_raw);
    let id = id.ok_or(io::ErrorKind::InvalidInput)?;
    if !with_group {
        return Ok(kill_process(id, Signal::TERM)?);
    }
    kill_process_group(id, Signal::TERM)?;
    let insist = move || {
        thread::sleep(GRACE);
        kill_process_group(id, Signal::KILL)
    };
    spawn("tapline-terminate", insist).map(drop)
}

/// Every process. Only Linux lists them so.
pub(crate) fn all() -> io::Result<impl Iterator<Item = u32>> {
    let entries = fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

/// Those that lead a process group.
pub(super) fn children(parent: u32) -> io::Result<Value> {
    if cfg!(target_os = "linux") { children_by_proc(parent) } else { children_by_ps(parent) }
}

fn children_by_proc(parent: u32) -> io::Result<Value> {
    let has = |process, field, id: u32| status_field(process, field) == Some(id.to_string());
    let child = |process| {
        let line = fs::read(format!("/proc/{process}/cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line).replace('\0', " ");
        Some(json!({ "process": process, "seconds": age_by_proc(process)?, "line": line }))
    };
    Ok(all()?.filter(|id| has(*id, 4, parent) && has(*id, 5, *id)).filter_map(child).collect())
}

fn children_by_ps(parent: u32) -> io::Result<Value> {
    let columns = ["ppid=", "pid=", "pgid=", "etime=", "args="].map(|column| ["-o", column]);
    let rows = listed_by(Command::new("ps").args(["-A", "-ww"]).args(columns.concat()))?;
    // It always lists itself, unless the disk had no room for its output.
    if rows.is_empty() {
        return Err(io::Error::other("ps listed nothing"));
    }
    let child = |row: &str| {
        let words = Vec::from_iter(row.split_whitespace());
        let [of, process, group, age, line @ ..] = &words[..] else { return None };
        let id =
            process.parse::<u32>().ok().filter(|_| process == group && of.parse() == Ok(parent))?;
        Some(json!({ "process": id, "seconds": seconds(age)?, "line": line.join(" ") }))
    };
    Ok(rows.lines().filter_map(child).collect())
}

pub(super) fn find(process: u32) -> io::Result<()> {
    let id = process.try_into().ok().and_then(Pid::from_raw);
    test_kill_process(id.ok_or(io::ErrorKind::InvalidInput)?)?;
    // A process that has died takes signals until its parent has noticed.
    match status_field(process, 3).as_deref() {
        Some("Z") => Err(io::ErrorKind::NotFound.into()),
        _ => Ok(()),
    }
}

/// In seconds.
pub(super) fn age(process: u32) -> Option<u64> {
    if cfg!(target_os = "linux") { age_by_proc(process) } else { age_by_ps(process) }
}

fn age_by_proc(process: u32) -> Option<u64> {
    let since_boot: u64 =
        fs::read_to_string("/proc/uptime").ok()?.split('.').next()?.parse().ok()?;
    let began: u64 = status_field(process, 22)?.parse().ok()?;
    Some(since_boot.saturating_sub(began / TICKS_PER_SECOND))
}

fn age_by_ps(process: u32) -> Option<u64> {
    seconds(&listed_by(Command::new("ps").args(["-o", "etime=", "-p", &process.to_string()])).ok()?)
}

/// What it has listed counts, even if it could not look at every process.
pub(super) fn listed_by(command: &mut Command) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&subprocess::run(command, b"", PATIENCE)?.stdout).into_owned())
}

/// Of `[[DAYS-]HOURS:]MINUTES:SECONDS`.
fn seconds(elapsed: &str) -> Option<u64> {
    let parts = elapsed.trim().rsplit([':', '-']).zip([1, 60, 60 * 60, 24 * 60 * 60]);
    parts.map(|(part, unit)| Some(part.parse::<u64>().ok()? * unit)).sum()
}

/// By its number in proc(5). The second, the program's name, can hold spaces.
fn status_field(process: u32, number: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    stat.rsplit_once(") ")?.1.split(' ').nth(number - 3).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use super::*;

    #[test]
    fn a_childs_group_is_found_and_is_ended_even_if_it_ignores_the_first_signal() {
        let mut shell = Command::new("sh");
        shell.args(["-c", "trap '' TERM; echo; sleep 601; :"]).process_group(0);
        let mut child = shell.stdout(std::process::Stdio::piped()).spawn().unwrap();
        io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let found = children(std::process::id()).unwrap();
        let found = found.as_array().unwrap().iter().find(|it| it["process"] == child.id());
        assert!(found.unwrap()["line"].as_str().unwrap().contains("sleep 601"));
        terminate(child.id(), true).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9));
    }

    #[test]
    #[cfg(target_os = "linux")]
    #[ignore = "needs ps"]
    fn real_ps_tells_what_proc_does() {
        let mut child = Command::new("sleep").arg("602").process_group(0).spawn().unwrap();
        for children in [children_by_proc, children_by_ps] {
            let found = children(std::process::id()).unwrap();
            let found = found.as_array().unwrap().iter().find(|it| it["process"] == child.id());
            assert_eq!(found.unwrap()["line"].as_str().unwrap().trim(), "sleep 602");
        }
        assert!(age_by_ps(child.id()).unwrap() <= age_by_proc(std::process::id()).unwrap() + 1);
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    #[test]
    fn a_child_is_no_older_than_its_parent_and_is_not_found_once_it_has_ended() {
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let ages = [child.id(), std::process::id()].map(|id| age(id).unwrap());
        assert!(find(child.id()).is_ok() && ages[0] <= ages[1]);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(find(child.id()).is_err());
        assert_eq!(["  01:02\n", "2-03:00:05", ""].map(seconds), [Some(62), Some(183_605), None]);
    }
}
