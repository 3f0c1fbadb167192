//! Both links behind TLS, with a certificate that the bridge first does not trust and then does.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use tapline_scenarios::*;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::rig::Rig;

on_both_runtimes!(
    #[ignore = "needs the binaries, check-stream and openssl"]
    only_a_trusted_certificate_is_accepted,
);

/// Ends TLS in front of a plain server, until it is dropped.
struct Front {
    url: String,
    _alive: oneshot::Sender<()>,
}

impl Front {
    fn start(acceptor: TlsAcceptor, server: SocketAddr) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let (_alive, dropped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut client = handshake.await?;
                    let mut server = TcpStream::connect(server).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        std::thread::spawn(move || runtime.block_on(dropped));
        Self { url, _alive }
    }
}

/// Makes a self-signed certificate for loopback, and saves it with its key at `pem`.
#[allow(deprecated, reason = "the other provider needs a large C build")]
fn acceptor(pem: &Path) -> TlsAcceptor {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl").args(arguments.split(' ')).output().unwrap().stdout;
    std::fs::write(pem, &made).unwrap();
    let certificate = CertificateDer::from_pem_slice(&made).unwrap();
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_slice(&made).unwrap());
    Arc::new(config.unwrap()).into()
}

fn only_a_trusted_certificate_is_accepted(runtime: Runtime) {
    let mut rig = Rig::start(runtime);
    let roots = rig.site.home.path().join("roots.pem");
    let acceptor = acceptor(&roots);
    let agent = Front::start(acceptor.clone(), rig.site.agent_port.address());
    let relay = Front::start(acceptor, rig.site.relay_port.address());
    let urls = [("AEP_OPENCODE_URL", &*agent.url), ("AEP_RELAY", &*relay.url)];

    rig.restart_with(&urls);
    for (_, url) in urls {
        let line = rig.bridge.log.line_with(url);
        assert!(line.contains("cannot be reached (invalid peer certificate"), "{line}");
    }

    rig.restart_with(&[urls[0], urls[1], ("SSL_CERT_FILE", roots.to_str().unwrap())]);
    await_links(&rig.site.health_port, true, true);
    // Longer than a TLS record.
    rig.agent.turn("ses_b", &"x ".repeat(10_000));
    let request = rig.ask("ses_a");
    rig.answer(&request);
    rig.assert_nothing_lost();
}
