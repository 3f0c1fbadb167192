//! One HTTP exchange. It has a connection of its own: with a pool, a failed write could not tell
//! "never sent" from "perhaps carried out".

use std::error::Error;
use std::pin::pin;

use http::header::HOST;
use http::{Request, Uri};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tapline_core::Id;
use tapline_host::Report;

use crate::Reports;
use crate::connect::Connection;

pub(crate) async fn exchange(
    id: Id,
    mut request: Request<String>,
    connection: Box<dyn Connection>,
    reports: &Reports,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let uri = std::mem::take(request.uri_mut()).into_parts();
    request.headers_mut().insert(HOST, uri.authority.ok_or("no host")?.as_str().parse()?);
    *request.uri_mut() = uri.path_and_query.map(Uri::from).unwrap_or_default();

    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(connection)).await?;
    let mut reading = pin!(async {
        let mut response = sender.send_request(request).await?;
        reports.send(Report::opened(id, &response)).await?;
        while let Some(frame) = response.frame().await {
            if let Ok(bytes) = frame?.into_data() {
                reports.send(Report::Data(id, bytes.into())).await?;
            }
        }
        Ok(())
    });
    tokio::select! {
        result = &mut reading => result,
        // What the connection read before it ended is still to be taken, its error too.
        _ = connection => reading.await,
    }
}
