//! Hands each connection to whoever leads.
//!
//! A standby copies bytes below TLS. All coordinators share one name, so the leader still sees the caller's own
//! certificate, and the standby needs to know nothing of the services.

use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};

/// After this, the caller will have given up.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(200);
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub enum Leader {
    Unknown,
    At(String),
    Here(mpsc::Sender<TcpStream>),
}

pub async fn admit(listener: TcpListener, leader: watch::Receiver<Leader>) -> std::convert::Infallible {
    loop {
        match listener.accept().await {
            Ok((caller, _)) => drop(tokio::spawn(hand_over(caller, leader.clone()))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}

/// A caller waits while there is no leader to be reached, and is cut off when the leader changes.
async fn hand_over(mut caller: TcpStream, mut leader: watch::Receiver<Leader>) -> Option<()> {
    caller.set_nodelay(true).ok()?;
    let deadline = tokio::time::Instant::now() + LONGEST_WAIT;
    loop {
        let present = leader.borrow_and_update().clone();
        let reach = async {
            match &present {
                Leader::At(address) => reach(address).await,
                _ => std::future::pending().await,
            }
        };
        if let Leader::Here(callers) = &present {
            return callers.send(caller).await.ok();
        }
        let mut onward = tokio::select! {
            onward = tokio::time::timeout_at(deadline, reach) => onward.ok()?,
            Ok(()) = leader.changed() => continue,
        };
        let relay =
            tokio::io::copy_bidirectional_with_sizes(&mut caller, &mut onward, BUFFER_BYTES, BUFFER_BYTES);
        return tokio::select! {
            _ = relay => None,
            _ = leader.changed() => None,
        };
    }
}

async fn reach(address: &str) -> TcpStream {
    loop {
        match TcpStream::connect(address).await {
            Ok(stream) if stream.set_nodelay(true).is_ok() => return stream,
            _ => tokio::time::sleep(RETRY_DELAY).await,
        }
    }
}
