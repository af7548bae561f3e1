//! `arbora coordinator`: alone on a folder, or one of several with etcd.

use std::path::Path;
use std::sync::Arc;

use arbora_coordinator::{Coordinator, StoreLedger, Vitals};
use arbora_plans::Plans;
use arbora_proto::{Access, Failure, Role};
use arbora_store::{Store, is_url};
use arbora_tasks::{Error, Result};
use clap::Args;
use tokio::net::TcpListener;

use super::cluster::{stopped, termination};
use super::etcd::EtcdOptions;
use crate::monitor::{Monitor, Subject};
use crate::output::Output;
use crate::session::ClusterOptions;

#[derive(Args)]
pub struct RunCoordinator {
    /// Where uploads, steps and results are kept: a folder or, with --etcd, s3://BUCKET/PREFIX
    #[arg(long, value_name = "DIR|URL")]
    store: String,
    /// Where to listen [default: the access file's first address that is free on this machine]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Where other coordinators reach this one [default: this machine's address in the access file, or --listen]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    etcd: EtcdOptions,
    #[command(flatten)]
    monitor: Monitor,
}

impl RunCoordinator {
    pub async fn run(self) -> Result<Output> {
        self.monitor.start_logging();
        let access = self.cluster.read(Role::Coordinator)?;
        if is_url(&self.store) && !self.etcd.is_named() {
            return Err(Error::input("a coordinator that runs alone needs a folder, which it can lock")
                .with_hint("pass --etcd to keep the store in S3"));
        }
        let store = Store::open(&self.store).map_err(Failure::from)?;
        let listener = self.listen(&access).await?;
        let bound = listener.local_addr().map_err(Error::failed)?;
        let known = match &self.advertise {
            Some(address) => Some(address.clone()),
            None if bound.ip().is_unspecified() => own_address(&access, bound.port()).await,
            None => Some(bound.to_string()),
        };
        let vitals = Arc::<Vitals>::default();
        self.monitor.watch(Subject::Coordinator(vitals.clone())).await?;

        if self.etcd.is_named() {
            let address = known.ok_or_else(|| {
                Error::input("other coordinators would not know where to reach this one")
                    .with_hint("pass --advertise HOST:PORT")
            })?;
            store.probe().await.map_err(Failure::from)?;
            self.etcd.serve(listener, store, vitals, access, address).await?;
        } else {
            let address = match &access.addresses[..] {
                [only] if self.advertise.is_none() => only.clone(),
                _ => known.unwrap_or_else(|| bound.to_string()),
            };
            let ledger = StoreLedger::lock(store.clone(), Path::new(&self.store)).await?;
            let coordinator = Coordinator::start(store, Arc::new(ledger), Arc::new(Plans), vitals).await?;
            tokio::select! {
                served = coordinator.serve(listener, &access, address) => served?,
                () = termination() => {}
            }
        }
        Ok(stopped())
    }

    async fn listen(&self, access: &Access) -> Result<TcpListener> {
        let mut refusal = "there is no address to listen on".to_owned();
        for address in self.listen.as_ref().map_or(&access.addresses[..], std::slice::from_ref) {
            match TcpListener::bind(address).await {
                Ok(listener) => return Ok(listener),
                Err(error) => refusal = format!("cannot listen on {address}: {error}"),
            }
        }
        Err(Error::input(refusal).with_hint("pass --listen with a free port on this machine"))
    }
}

/// The address in the access file that has this port and names this machine, which alone can bind to it.
async fn own_address(access: &Access, port: u16) -> Option<String> {
    for address in &access.addresses {
        let mut sockets = tokio::net::lookup_host(address).await.into_iter().flatten();
        if sockets
            .any(|socket| socket.port() == port && std::net::TcpListener::bind((socket.ip(), 0)).is_ok())
        {
            return Some(address.clone());
        }
    }
    None
}
