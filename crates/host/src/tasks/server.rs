//! The server in which OpenCode or Kilo runs tasks: OpenCode 2's own service, or else a `serve` on
//! loopback, behind a password that only the user can read.

use std::fs::{self, File};
use std::io::Seek;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tapline_common::{TaskServer, files, http as client};
use tapline_core::{Lifetime, Profile, Program, Request, Server};

use super::{Result, in_background, programs};
use crate::errands::process::terminate;
use crate::servers::addressed_request;
use crate::{Address, Endpoint, subprocess};

const PATIENCE: Duration = Duration::from_secs(55);
const POLL: Duration = Duration::from_millis(50);

pub(super) struct AgentServer<'a> {
    home: &'a Path,
    profile: &'a Profile,
    names: &'static Server,
}

impl<'a> AgentServer<'a> {
    pub(super) fn new(home: &'a Path, profile: &'a Profile) -> Result<Self> {
        Ok(Self { home, profile, names: profile.server.ok_or("the agent has no server")? })
    }

    /// Gives its generation.
    pub(super) fn start(&self) -> Result<u8> {
        let _turn = self.turn()?;
        if TaskServer::running(self.home, self.profile).is_some() {
            return Ok(1);
        }
        let is_second = |version: String| {
            version.rsplit([' ', 'v']).next().is_some_and(|it| it.starts_with("2."))
        };
        match self.names.service_file.is_some() && is_second(self.run(&["--version"])?) {
            true => self.run(&["service", "start"]).map(|_| 2),
            false => self.serve().map(|()| 1),
        }
    }

    pub(super) fn ask(&self, request: Request) -> Result<Value> {
        let endpoint = match TaskServer::running(self.home, self.profile) {
            Some(own) => {
                Endpoint::new(&own.url)?.with_password(self.names.default_username, &own.password)
            }
            None => Address::of_service(self.names).ok_or("its server has gone")?,
        };
        let agent = client::agent(&endpoint)?.timeout_global(Some(PATIENCE)).build().new_agent();
        let mut response = agent.run(addressed_request(request, &endpoint)?)?;
        let body = response.body_mut().read_to_string()?;
        let body = serde_json::from_str(&body).unwrap_or(Value::String(body));
        Ok(json!({ "status": response.status().as_u16(), "body": body }))
    }

    pub(super) fn stop(&self) -> Result<()> {
        let Some(own) = TaskServer::running(self.home, self.profile) else { return Ok(()) };
        let _turn = self.turn()?;
        let is_shown = File::open(self.file("json"))?.try_lock().is_err();
        if is_shown { Ok(()) } else { Ok(terminate(own.process_group, true)?) }
    }

    fn serve(&self) -> Result<()> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let password = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        let log = self.file("log");
        let mut output = files::lock(&log)?;
        output.set_len(0).and_then(|()| output.rewind())?;
        let mut command =
            self.command(&["serve", "--hostname", "127.0.0.1", "--port", &port.to_string()])?;
        command.env(self.names.password_variable, &password);
        command.env_remove(self.names.username_variable);
        command.stdin(Stdio::null()).stdout(output);
        let mut child = command.stderr(files::appending().open(&log)?).spawn()?;
        // It holds the lock that is to go with the server.
        drop(command);
        let url = format!("http://127.0.0.1:{port}");
        let own = TaskServer { url, password, process_group: child.id() };
        let outcome = self.record_and_await(&own, &mut child);
        if outcome.is_err() && child.try_wait()?.is_none() {
            terminate(own.process_group, true)?;
        }
        in_background(move || drop(child.wait()))?;
        outcome
    }

    /// A server without a record could never be found again.
    fn record_and_await(&self, own: &TaskServer, child: &mut Child) -> Result<()> {
        files::replace(&self.file("json"), serde_json::to_vec(own)?)?;
        let began = Instant::now();
        let said = || fs::read_to_string(self.file("log")).unwrap_or_default();
        while !said().contains(&own.url) {
            if child.try_wait()?.is_some() || began.elapsed() > PATIENCE {
                return Err(format!("its server did not start: {}", said().trim()).into());
            }
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// The cause of a failure may be on either stream.
    fn run(&self, arguments: &[&str]) -> Result<String> {
        let Output { status, stdout, stderr } =
            subprocess::run(&mut self.command(arguments)?, b"", PATIENCE)?;
        subprocess::check(status, &[&*stdout, &stderr].concat())?;
        Ok(String::from_utf8_lossy(&stdout).trim().to_owned())
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut program =
            Program::new(&[&[self.profile.program], arguments].concat(), Lifetime::Detached);
        program.folder = std::env::home_dir().and_then(|it| it.into_os_string().into_string().ok());
        Ok(programs::command(&program)?)
    }

    /// Two tasks at once get one server.
    fn turn(&self) -> Result<File> {
        let path = self.file("lock");
        path.parent().map_or(Ok(()), files::create_folder)?;
        Ok(files::lock(&path)?)
    }

    fn file(&self, extension: &str) -> std::path::PathBuf {
        TaskServer::file(self.home, self.profile, extension)
    }
}
