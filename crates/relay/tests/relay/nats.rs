//! A real `nats-server` on loopback, for one test.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tapline_relay::{Config, Nats};
use tempfile::TempDir;

use crate::support::{Running, TOKEN, eventually};

/// It is killed when it is dropped.
pub(crate) struct Server {
    pub(crate) url: String,
    child: Child,
    folder: TempDir,
}

impl Server {
    pub(crate) fn start(settings: &str) -> Self {
        Self::at_port("-1", settings)
    }

    /// The port -1 takes a free one.
    pub(crate) fn at_port(port: &str, settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("nats.conf"), format!("{settings}\nping_max: 9\n"))
            .unwrap();
        let arguments = "-js -a 127.0.0.1 -c nats.conf -sd . --ports_file_dir .".split(' ');
        let mut command = Command::new("nats-server");
        command.args(arguments).args(["-p", port]).current_dir(folder.path()).stderr(Stdio::null());
        let child = command.spawn().expect("nats-server is on PATH");
        let ports = folder.path().join(format!("nats-server_{}.ports", child.id()));
        let mut server = Self { url: String::new(), child, folder };
        server.url = eventually(|| {
            let ports: Value = serde_json::from_slice(&std::fs::read(&ports).ok()?).ok()?;
            ports["nats"][0].as_str().map(str::to_owned)
        });
        server
    }

    pub(crate) fn relay(&self, config: Config) -> Running {
        Running::with(config.with_token(TOKEN).with_nats(Nats::new(&self.url)))
    }

    /// Whether any file of the server's holds this text.
    pub(crate) fn has_stored(&self, text: &str) -> bool {
        fn holds(path: &Path, text: &str) -> bool {
            match path.read_dir() {
                Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
                Err(_) => {
                    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text)
                }
            }
        }
        holds(self.folder.path(), text)
    }

    /// Calls JetStream's API, as an operator's tool would.
    pub(crate) fn ask(&self, subject: &str, request: Value) -> Value {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let client = async_nats::connect(&self.url).await.unwrap();
            let reply = client.request(subject.to_owned(), request.to_string().into()).await;
            serde_json::from_slice(&reply.unwrap().payload).unwrap()
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
