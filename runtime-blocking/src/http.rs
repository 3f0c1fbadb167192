//! One HTTP exchange. It has a connection of its own: with a pool, a failed write could not tell
//! "never sent" from "perhaps carried out". ureq is handed that connection ready made.

use std::io::{Read, Write};
use std::sync::Mutex;

use http::{Method, Request, Uri};
use tapline_common::lock;
use tapline_core::Id;
use tapline_host::Report;
use ureq::config::Config;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};
use ureq::{Agent, Error};

use crate::connect::Connection;
use crate::mailbox::Reports;

/// Also the most that a response's head can be.
const INPUT_BYTES: usize = 32 * 1024;
/// On top of the request's own head, which must fit.
const OUTPUT_BYTES: usize = 4 * 1024;
const REPORT_BYTES: usize = 8 * 1024;

pub(crate) fn exchange(
    id: Id,
    request: Request<String>,
    connection: Box<dyn Connection>,
    reports: &Reports,
) -> Result<(), Error> {
    let config = Config::builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .max_response_header_size(INPUT_BYTES - 1)
        .proxy(None)
        .user_agent("")
        .accept("");
    let values = request.headers().values().map(|value| value.len()).sum::<usize>();
    let output_bytes = OUTPUT_BYTES + request.uri().to_string().len() + values;
    let buffers = LazyBuffers::new(INPUT_BYTES, output_bytes);
    let is_tls = request.uri().scheme_str() == Some("https");
    let once = Once(Mutex::new(Some(Buffered { connection, buffers, is_tls })));
    let agent = Agent::with_parts(config.build(), once, NoLookup);
    let response = match *request.method() {
        Method::GET => agent.run(request.map(drop))?,
        _ => agent.run(request)?,
    };
    reports.send(Report::opened(id, &response))?;

    let (mut body, mut buffer) = (response.into_body().into_reader(), [0; REPORT_BYTES]);
    loop {
        match body.read(&mut buffer)? {
            0 => return Ok(()),
            length => reports.send(Report::Data(id, buffer[..length].to_vec()))?,
        }
    }
}

/// Gives its connection out once, so no request can be sent twice.
#[derive(Debug)]
struct Once(Mutex<Option<Buffered>>);

impl Connector for Once {
    type Out = Buffered;

    fn connect(&self, _: &ConnectionDetails, _: Option<()>) -> Result<Option<Buffered>, Error> {
        Ok(lock(&self.0).take())
    }
}

#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        Ok(self.empty())
    }
}

/// It has no timeouts: the machine keeps time, and cuts the line.
#[derive(Debug)]
struct Buffered {
    connection: Box<dyn Connection>,
    buffers: LazyBuffers,
    is_tls: bool,
}

impl Transport for Buffered {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), Error> {
        self.connection.write_all(&self.buffers.output()[..amount])?;
        Ok(self.connection.flush()?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, Error> {
        let amount = self.connection.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        self.is_tls
    }
}
