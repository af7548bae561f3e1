//! Channel set-up for both ends: TLS, flow control and keep-alive.

use std::error::Error;
use std::io;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper_util::rt::TokioIo;
use tokio::io::DuplexStream;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Server, ServerTlsConfig};

use crate::certificates::COORDINATOR_NAME;
use crate::{Access, Failure};

/// A frozen peer is noticed within the sum of these two.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(6);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Addresses are dialled side by side, since a frozen coordinator takes long to fail.
const HEAD_START: Duration = Duration::from_millis(100);
/// A standby hangs up when the leader changes, and should then be asked again.
const TRIES_PER_ADDRESS: usize = 4;

/// HTTP/2's default of 64 KiB would stall on every other result.
const STREAM_WINDOW_BYTES: u32 = 8 << 20;
/// Several streams' worth, so that a blob in transit leaves room for tasks.
const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;
const FRAME_BYTES: u32 = 256 << 10;
const PIPE_BYTES: usize = 1 << 20;

/// A server for in-memory pipes. It sends no pings: its peer cannot freeze without it.
pub fn plain_server() -> Server {
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
}

/// A server that demands a certificate from the cluster's authority.
pub fn tls_server(access: &Access) -> Result<Server, Failure> {
    let tls = ServerTlsConfig::new()
        .identity(access.identity())
        .client_ca_root(access.authority())
        .timeout(HANDSHAKE_TIMEOUT);
    plain_server()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .tls_config(tls)
        .map_err(unusable_access)
}

/// A channel over an in-memory pipe, and the end of the pipe that a [`plain_server`] must serve.
pub fn pipe() -> (Channel, DuplexStream) {
    let (near, far) = tokio::io::duplex(PIPE_BYTES);
    let mut unused = Some(TokioIo::new(near));
    let connector = tower::service_fn(move |_| {
        std::future::ready(unused.take().ok_or_else(|| io::Error::from(io::ErrorKind::BrokenPipe)))
    });
    (widen(Endpoint::from_static("http://in-process")).connect_with_connector_lazy(connector), far)
}

/// A channel to the first of the addresses that answers as this cluster's coordinator.
pub(crate) async fn dial(access: &Access) -> Result<Channel, Failure> {
    let tls = ClientTlsConfig::new()
        .domain_name(COORDINATOR_NAME)
        .ca_certificate(access.authority())
        .identity(access.identity())
        .timeout(HANDSHAKE_TIMEOUT + HEAD_START);
    let mut attempts = FuturesUnordered::new();
    for ((address, endpoint), place) in access.addresses.iter().zip(endpoints(&access.addresses)?).zip(0..) {
        let endpoint = endpoint.tls_config(tls.clone()).map_err(unusable_access)?;
        attempts.push(dial_one(address, endpoint, HEAD_START * place));
    }
    let mut failures = Vec::new();
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(channel) => return Ok(channel),
            Err(failure) => failures.push(failure),
        }
    }
    // It is a refusal only if no address is worth another try.
    Err(failures.into_iter().max_by_key(Failure::is_transient).unwrap_or_else(no_address))
}

async fn dial_one(address: &str, endpoint: Endpoint, delay: Duration) -> Result<Channel, Failure> {
    tokio::time::sleep(delay).await;
    let mut tries = 1;
    loop {
        let failure = match tokio::time::timeout(HANDSHAKE_TIMEOUT, endpoint.connect()).await {
            Ok(Ok(channel)) => return Ok(channel),
            Ok(Err(error)) => explain(address, &error),
            Err(_) => return Err(explain(address, &io::Error::from(io::ErrorKind::TimedOut))),
        };
        if tries == TRIES_PER_ADDRESS || !failure.is_transient() {
            return Err(failure);
        }
        tries += 1;
        tokio::time::sleep(2 * HEAD_START).await;
    }
}

pub(crate) fn endpoints(addresses: &[String]) -> Result<Vec<Endpoint>, Failure> {
    if addresses.is_empty() {
        return Err(no_address());
    }
    addresses.iter().map(|address| endpoint(address)).collect()
}

fn endpoint(address: &str) -> Result<Endpoint, Failure> {
    let endpoint = Endpoint::from_shared(format!("https://{address}"))
        .ok()
        .filter(|endpoint| endpoint.uri().port().is_some() && endpoint.uri().host() != Some(""))
        .ok_or_else(|| Failure::input(format!("the address `{address}` is not of the form HOST:PORT")))?;
    Ok(widen(endpoint)
        .tcp_nodelay(true)
        .connect_timeout(HANDSHAKE_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT))
}

fn widen(endpoint: Endpoint) -> Endpoint {
    endpoint
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
}

fn explain(address: &str, error: &(dyn Error + 'static)) -> Failure {
    let cause = root_cause(error);
    // This is how the TLS layer, and nothing below it, reports a failed handshake.
    if cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData) {
        Failure::input(format!("{address} is not the cluster that this access file was issued for ({cause})"))
            .with_hint("use a file from the same run of `arbora access` as the coordinator's")
    } else {
        Failure::transient(format!("cannot reach a coordinator at {address}: {cause}"))
            .with_hint("check that `arbora coordinator` runs there, or give its address with --address")
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

fn unusable_access(error: tonic::transport::Error) -> Failure {
    Failure::input(format!("the access file's key or certificates are unusable: {}", root_cause(&error)))
}

fn no_address() -> Failure {
    Failure::input("no coordinator address was given").with_hint("give one with --address HOST:PORT")
}
