//! Several coordinators, of which etcd elects one to lead. The others pass their callers on to it.
//!
//! | key under the prefix | holds |
//! | --- | --- |
//! | `leader` | the leader's address, on its lease |
//! | `workers/ID` | a worker's description, on the same lease |
//! | `jobs/ID` | a job's record |

mod client;
mod door;
mod term;

use std::sync::Arc;

use arbora_proto::{Access, Failure, transport};
use arbora_store::Store;
use futures::StreamExt;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

pub use self::client::{Etcd, Settings};
use self::door::Leader;
pub use self::term::Term;
use crate::{Coordinator, Planner, Vitals};

const WAITING_CALLERS: usize = 1024;

/// A coordinator that leads when it is elected.
pub struct Candidate {
    pub etcd: Etcd,
    pub store: Store,
    pub planner: Arc<dyn Planner>,
    pub vitals: Arc<Vitals>,
    pub access: Access,
    /// Where the other coordinators reach this one.
    pub address: String,
}

impl Candidate {
    /// Stands by and leads in turn until `stop`, and then lets another take over at once.
    pub async fn serve(&self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        // An unusable key should show now, and not when the leader dies.
        transport::tls_server(&self.access)?;
        let (leader, mut term) = (watch::Sender::new(Leader::Unknown), None);
        let outcome = tokio::select! {
            never = door::admit(listener, leader.subscribe()) => match never {},
            failure = self.take_turns(&leader, &mut term) => failure,
            () = stop => Ok(()),
        };
        if let Some(term) = term {
            term.resign().await;
        }
        outcome
    }

    async fn take_turns(
        &self,
        leader: &watch::Sender<Leader>,
        held: &mut Option<Arc<Term>>,
    ) -> Result<(), Failure> {
        loop {
            let on_leader = |other: Option<&str>| {
                // Our own address is left from an earlier life, and passing callers to it would loop.
                let other = other.filter(|&address| address != self.address);
                if let Some(address) = other {
                    tracing::info!(leader = address, "standing by");
                }
                self.vitals.stand_by(other.is_some());
                leader.send_replace(other.map_or(Leader::Unknown, |address| Leader::At(address.into())));
            };
            let term = held.insert(Arc::new(Term::win(&self.etcd, &self.address, on_leader).await?));
            let failure = tokio::select! {
                failure = term.keep_alive() => failure,
                Err(failure) = self.lead(term.clone(), leader) => failure,
            };
            if !failure.is_transient() {
                return Err(failure);
            }
            tracing::warn!("no longer leading: {failure}");
            leader.send_replace(Leader::Unknown);
            term.resign().await;
        }
    }

    async fn lead(&self, term: Arc<Term>, leader: &watch::Sender<Leader>) -> Result<(), Failure> {
        let coordinator =
            Coordinator::start(self.store.clone(), term, self.planner.clone(), self.vitals.clone()).await?;
        let (callers, mut waiting) = mpsc::channel(WAITING_CALLERS);
        let incoming = futures::stream::poll_fn(move |context| waiting.poll_recv(context)).map(Ok);
        // On a task of its own, it outlives the term for long enough to send its callers away.
        let server = tokio::spawn(coordinator.server(incoming, &self.access, self.address.clone())?);
        leader.send_replace(Leader::Here(callers));
        server.await.map_err(Failure::failed)??;
        Err(Failure::transient("the server stopped"))
    }
}
