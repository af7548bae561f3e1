use std::io;
use std::sync::Arc;

use arbora_proto::{Access, Connection, Failure, Role, transport};
use arbora_store::Store;
use futures::Stream;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::server::TcpIncoming;

use crate::dispatcher::Dispatcher;
use crate::registry::Registry;
use crate::services::{self, Callers};
use crate::uploads::Uploads;
use crate::{Ledger, Planner, Vitals};

/// What the services and the jobs' drivers work with.
pub(crate) struct Shared {
    pub store: Store,
    pub ledger: Arc<dyn Ledger>,
    pub planner: Arc<dyn Planner>,
    pub dispatcher: Dispatcher,
    pub registry: Registry,
    pub uploads: Uploads,
    /// The version of the last worker that was refused for it.
    pub refused_version: watch::Sender<Option<String>>,
    /// Cancelled when this coordinator stops leading.
    pub term: CancellationToken,
}

/// One term as the leader. When its last clone is dropped, its jobs stop where they are, for the next to resume.
#[derive(Clone)]
pub struct Coordinator {
    shared: Arc<Shared>,
    _term: Arc<DropGuard>,
}

impl Coordinator {
    /// Resumes the jobs that the ledger says are running.
    pub async fn start(
        store: Store,
        ledger: Arc<dyn Ledger>,
        planner: Arc<dyn Planner>,
        vitals: Arc<Vitals>,
    ) -> Result<Self, Failure> {
        let shared = Arc::new(Shared {
            store,
            ledger,
            planner,
            dispatcher: Dispatcher::start(vitals.clone()),
            registry: Registry::default(),
            uploads: Uploads::default(),
            refused_version: watch::Sender::default(),
            term: CancellationToken::new(),
        });
        let coordinator = Self { _term: Arc::new(shared.term.clone().drop_guard()), shared };
        coordinator.shared.recover_jobs().await?;
        vitals.lead(&coordinator.shared);
        Ok(coordinator)
    }

    /// Connects a caller in this process to the cluster's own services, through an in-memory pipe.
    pub async fn connect_in_process(&self, role: Role) -> Result<Connection, Failure> {
        let (channel, pipe) = transport::pipe();
        let routes = services::routes(&self.shared, "in-process".into(), Callers::InProcess(role));
        // This returns as soon as the one connection has a task of its own.
        transport::plain_server()
            .add_routes(routes)
            .serve_with_incoming(futures::stream::iter([io::Result::Ok(pipe)]))
            .await
            .map_err(cannot_serve)?;
        Ok(Connection::in_process(channel, self.shared.store.clone()))
    }

    /// Accepts other processes, over mutual TLS, as the coordinator at `address`.
    pub async fn serve(
        &self,
        listener: TcpListener,
        access: &Access,
        address: String,
    ) -> Result<(), Failure> {
        self.server(TcpIncoming::from(listener).with_nodelay(Some(true)), access, address)?.await
    }

    /// Serves until the term ends, and then tells its callers to connect anew.
    pub(crate) fn server<Incoming>(
        &self,
        incoming: Incoming,
        access: &Access,
        address: String,
    ) -> Result<impl Future<Output = Result<(), Failure>> + use<Incoming>, Failure>
    where
        Incoming: Stream<Item = io::Result<TcpStream>>,
    {
        tracing::info!(address, "leading");
        let routes = services::routes(&self.shared, address, Callers::Certified);
        let server = transport::tls_server(access)?.add_routes(routes);
        let term_ends = self.shared.term.clone().cancelled_owned();
        Ok(async { server.serve_with_incoming_shutdown(incoming, term_ends).await.map_err(cannot_serve) })
    }
}

fn cannot_serve(error: impl std::fmt::Display) -> Failure {
    Failure::failed(format!("the coordinator cannot serve: {error}"))
}
