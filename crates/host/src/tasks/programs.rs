//! Runs a program in a process group of its own, with no shell between.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, iter};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tapline_core::{Id, Lifetime, Program};

use super::{Reporter, in_background};
use crate::errands::process;
use crate::subprocess::{self, KEPT_ERROR_BYTES, await_exit, check, end_of};
use crate::{LinkError, Report, lock};

const MOST_OUTPUT_BYTES: usize = 4 << 20;
/// A program's children can keep its pipes open after it has gone.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// It runs in a tied program's group, and ends that once its input closes, as it does however
/// tapline ends. The program has had its own input closed, and gets a moment to leave by itself.
const WATCHDOG: &str = "trap '' TERM HUP; read -r _; sleep 3; kill -TERM 0; sleep 2; kill -KILL 0";
/// Every process below a tied program inherits this, also one that leaves the group.
const LINEAGE: &str = "AEP_LINEAGE";

/// The relay's token, and what tells an agent that it is a part of the session that started tapline.
const NOT_INHERITED: &str = "AEP_TOKEN AEP_ACP_AGENT CLAUDECODE CLAUDE_JOB_DIR CLAUDE_PID
    CLAUDE_CODE_SESSION_ID CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_ENTRYPOINT
    CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN";

#[derive(Debug)]
pub(super) enum Running {
    /// Its group, for as long as that number cannot be another's.
    Brief(Arc<Mutex<Option<Pid>>>),
    /// Dropping it ends the program. The machine limits what it sends.
    Tied {
        input: Sender<Arc<str>>,
        _lifeline: Option<ChildStdin>,
    },
    Detached,
}

impl Running {
    pub(super) fn write(&self, text: Arc<str>) {
        if let Self::Tied { input, .. } = self {
            drop(input.send(text));
        }
    }

    pub(super) fn end(self) {
        if let Self::Brief(group) = self {
            lock(&group).iter().for_each(|it| kill_process_group(*it, Signal::KILL).unwrap_or(()));
        }
    }
}

pub(super) fn start(id: Id, program: &Program, reporter: Reporter) -> io::Result<Running> {
    let command = command(program)?;
    match &program.lifetime {
        Lifetime::Brief { input } => brief(id, command, input, reporter),
        Lifetime::Tied => tied(id, command, reporter),
        Lifetime::Detached => detached(id, command, reporter),
    }
}

pub(super) fn command(program: &Program) -> io::Result<Command> {
    let (name, arguments) = program.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // Resolved first, so that a relative entry of PATH cannot reach into the project.
    let found = which::which(name).map_err(|_| io::Error::other("it is not on tapline's PATH"))?;
    let mut command = Command::new(found);
    // An agent's hooks call `tapline`, and report nothing if they cannot find it.
    let own = env::current_exe()?.with_file_name("");
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&inherited).chain(iter::once(own)));
    command.args(arguments).process_group(0).env("PATH", path.unwrap_or(inherited));
    for name in NOT_INHERITED.split_whitespace() {
        command.env_remove(name);
    }
    if let Some(folder) = &program.folder {
        fs::metadata(folder).map_err(|_| io::Error::other("its folder is gone"))?;
        command.current_dir(folder).env("PWD", folder);
    }
    for (name, value) in &program.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(command)
}

fn brief(id: Id, mut command: Command, input: &str, reporter: Reporter) -> io::Result<Running> {
    let (mut child, output, errors) = subprocess::start(&mut command, input.as_bytes())?;
    let process = Pid::from_child(&child);
    let group = Arc::new(Mutex::new(Some(process)));
    let running = Running::Brief(group.clone());
    in_background(move || {
        await_exit(process);
        lock(&group).take();
        reporter.report(Report::Data(id, end_of(output, MOST_OUTPUT_BYTES)));
        reporter.report(ending(id, child.wait(), &end_of(errors, KEPT_ERROR_BYTES)));
    })?;
    Ok(running)
}

fn detached(id: Id, mut command: Command, reporter: Reporter) -> io::Result<Running> {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    in_background(move || {
        reporter.report(Report::Ended(id));
        drop(child.wait());
    })?;
    Ok(Running::Detached)
}

fn tied(id: Id, mut command: Command, reporter: Reporter) -> io::Result<Running> {
    let lineage = format!("{:016x}", getrandom::u64()?);
    let ((fed, mut stdin), (mut stdout, said), (mut stderr, complained)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let mut child =
        command.env(LINEAGE, &lineage).stdin(fed).stdout(said).stderr(complained).spawn()?;
    // It holds the program's ends of the pipes.
    drop(command);
    let mut watchdog = watch(&child).inspect_err(|_| drop(child.kill().and(child.wait())))?;
    let (input, lines) = mpsc::channel::<Arc<str>>();
    let running = Running::Tied { input, _lifeline: watchdog.stdin.take() };
    in_background(move || drop(lines.iter().try_for_each(|it| stdin.write_all(it.as_bytes()))))?;

    // It is dropped by each reader, when its pipe has closed.
    let (reading, all_read) = mpsc::channel::<()>();
    let (complaint, relay) = (Arc::new(Mutex::new(Vec::new())), reporter.clone());
    let (kept, reading_errors) = (complaint.clone(), reading.clone());
    in_background(move || {
        each_part(&mut stdout, |part| relay.report(Report::Data(id, part.to_vec())));
        drop(reading);
    })?;
    in_background(move || {
        each_part(&mut stderr, |part| {
            let mut kept = lock(&kept);
            kept.extend(part);
            let excess = kept.len().saturating_sub(KEPT_ERROR_BYTES);
            kept.drain(..excess);
        });
        drop(reading_errors);
    })?;
    in_background(move || {
        let status = child.wait();
        // One that leaves in order has ended its commands, but for those that were meant to stay.
        if !status.as_ref().is_ok_and(ExitStatus::success) {
            end_lineage(&lineage);
        }
        all_read.recv_timeout(LAST_WORDS).ok();
        let report = ending(id, status, &lock(&complaint));
        reporter.report(report);
        drop(watchdog.wait());
    })?;
    Ok(running)
}

fn watch(child: &Child) -> io::Result<Child> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG]).process_group(Pid::from_child(child).as_raw_pid());
    watchdog
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

fn each_part(pipe: &mut impl Read, mut take: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(length @ 1..) = pipe.read(&mut buffer) {
        take(&buffer[..length]);
    }
}

/// Agents give each command a group of its own. Only Linux tells another process's variables.
fn end_lineage(lineage: &str) {
    let mark = format!("{LINEAGE}={lineage}");
    let is_marked = |process: &u32| {
        let variables = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        variables.split(|byte| *byte == 0).any(|it| it == mark.as_bytes())
    };
    let marked = process::all().into_iter().flatten().filter(is_marked);
    for process in marked.filter_map(|process| Pid::from_raw(process.try_into().ok()?)) {
        kill_process(process, Signal::KILL).ok();
    }
}

fn ending(id: Id, status: io::Result<ExitStatus>, complaint: &[u8]) -> Report {
    Report::ended(id, status.and_then(|it| check(it, complaint)).map_err(LinkError::broken))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, sync_channel};

    use super::*;
    use crate::waker::DriverWaker;

    fn run(words: &[&str], lifetime: Lifetime) -> (Running, Receiver<Report>) {
        let (sender, reports) = sync_channel(16);
        let (program, reporter) =
            (Program::new(words, lifetime), Reporter(sender, DriverWaker::default()));
        (start(Id::plugin(1), &program, reporter).unwrap(), reports)
    }

    fn said(reports: &Receiver<Report>) -> String {
        match reports.recv().unwrap() {
            Report::Data(_, bytes) => String::from_utf8(bytes).unwrap(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_brief_program_gets_its_words_as_they_are_and_its_failure_has_its_cause() {
        let script = "cat; printf %s \"$1\"; echo untrusted >&2; exit 3";
        let input = Lifetime::Brief { input: "--in ".into() };
        let (_running, reports) = run(&["sh", "-c", script, "sh", "$(id); *"], input);
        assert_eq!(said(&reports), "--in $(id); *");
        let Report::Broken(_, cause) = reports.recv().unwrap() else { panic!() };
        assert_eq!(cause, "untrusted (exit status: 3)");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_tied_program_that_ignores_its_input_closing_is_ended_with_all_below_it() {
        let script = "read -r line; setsid sleep 600 & echo \"$line $!\"; exec sleep 600";
        let (running, reports) = run(&["sh", "-c", script], Lifetime::Tied);
        running.write("hello\n".into());
        let line = said(&reports);
        let stray = line.trim().strip_prefix("hello ").unwrap();
        drop(running);
        assert!(matches!(reports.recv().unwrap(), Report::Broken(..)));
        assert!(fs::read(format!("/proc/{stray}/cmdline")).unwrap_or_default().is_empty());
    }
}
