//! Runs a program to its end, and reads what it printed.
//!
//! Its streams are files without names. A daemon that it leaves would hold pipes open, and break on
//! them once tapline had gone.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

const MOST_OUTPUT_BYTES: u64 = 64 << 20;
/// Of standard error, the end tells why a program failed.
pub(crate) const KEPT_ERROR_BYTES: usize = 2048;

/// What the program printed, without the white space at its end, unless it failed.
pub fn printed(command: &mut Command, patience: Duration) -> io::Result<String> {
    let Output { status, stdout, stderr } = run(command, b"", patience)?;
    check(status, &stderr).map(|()| String::from_utf8_lossy(&stdout).trim_end().to_owned())
}

/// Gives the first 64 MiB of the output, and the end of the errors. A program that outlasts
/// `patience` is killed.
pub fn run(command: &mut Command, input: &[u8], patience: Duration) -> io::Result<Output> {
    let name = command.get_program().display().to_string();
    let (mut child, mut output, errors) = start(command, input)
        .map_err(|error| io::Error::other(format!("cannot run {name}: {error}")))?;
    let (process, (exited, exit)) = (Pid::from_child(&child), mpsc::channel());
    let watcher = crate::spawn("tapline-wait", move || {
        await_exit(process);
        exited.send(())
    });
    let too_long = |_| io::Error::other(format!("{name} took too long"));
    if let Err(error) = watcher.and_then(|_| exit.recv_timeout(patience).map_err(too_long)) {
        return child.kill().and_then(|()| child.wait()).and(Err(error));
    }
    let (status, mut stdout) = (child.wait()?, Vec::new());
    output.rewind()?;
    output.take(MOST_OUTPUT_BYTES).read_to_end(&mut stdout)?;
    Ok(Output { status, stdout, stderr: end_of(errors, KEPT_ERROR_BYTES) })
}

/// The error of a program that failed, in its own words if it had any.
pub fn check(status: ExitStatus, complaint: &[u8]) -> io::Result<()> {
    match String::from_utf8_lossy(complaint).trim() {
        _ if status.success() => Ok(()),
        "" => Err(io::Error::other(status.to_string())),
        words => Err(io::Error::other(format!("{words} ({status})"))),
    }
}

/// Gives the child, and the files of its output and its errors.
pub(crate) fn start(command: &mut Command, input: &[u8]) -> io::Result<(Child, File, File)> {
    let no_file = |cause| io::Error::other(format!("no temporary file can be made: {cause}"));
    let file = || tempfile::tempfile().map_err(no_file);
    let (mut given, output, errors) = (file()?, file()?, file()?);
    given.write_all(input).and_then(|()| given.rewind())?;
    command.stdin(given).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    Ok((command.spawn()?, output, errors))
}

/// Leaves the child to be waited for, so that its number cannot be another's yet.
pub(crate) fn await_exit(child: Pid) {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    rustix::io::retry_on_intr(|| waitid(WaitId::Pid(child), options)).ok();
}

pub(crate) fn end_of(mut file: File, most: usize) -> Vec<u8> {
    let (length, mut bytes) = (file.metadata().map_or(0, |it| it.len()), Vec::new());
    let sought = file.seek(SeekFrom::Start(length.saturating_sub(most as u64)));
    drop(sought.and_then(|_| file.take(most as u64).read_to_end(&mut bytes)));
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_outlasts_its_time_is_ended() {
        let error = printed(Command::new("sleep").arg("600"), Duration::from_millis(10));
        assert_eq!(error.unwrap_err().to_string(), "sleep took too long");
    }

    #[test]
    fn a_job_that_a_program_leaves_is_not_waited_for() {
        let job = printed(Command::new("sh").args(["-c", "sleep 600 & echo $!"]), Duration::MAX);
        crate::errands::process::terminate(job.unwrap().parse().unwrap(), false).unwrap();
    }
}
