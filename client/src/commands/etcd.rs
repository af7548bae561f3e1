//! The coordinator's options for etcd.

use std::path::PathBuf;
use std::sync::Arc;

use arbora_coordinator::Vitals;
use arbora_proto::Access;
use arbora_store::Store;
use arbora_tasks::{Error, Result};
use clap::Args;
use tokio::net::TcpListener;

#[derive(Args)]
#[command(next_help_heading = "Several coordinators")]
#[cfg_attr(not(feature = "etcd"), allow(dead_code, reason = "parsed only to be refused"))]
pub struct EtcdOptions {
    /// Elect a leader and keep the jobs' records in this etcd cluster
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    etcd: Vec<String>,
    /// What this cluster's keys begin with
    #[arg(long, value_name = "PREFIX", default_value = "/arbora")]
    etcd_prefix: String,
    /// The authority that signed etcd's certificate
    #[arg(long, value_name = "FILE.pem", requires = "etcd")]
    etcd_ca: Option<PathBuf>,
    /// The certificate to show etcd
    #[arg(long, value_name = "FILE.pem", requires_all = ["etcd_ca", "etcd_key"])]
    etcd_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE.pem", requires = "etcd_cert")]
    etcd_key: Option<PathBuf>,
    /// Log in as this user, with the password in ARBORA_ETCD_PASSWORD
    #[arg(long, value_name = "NAME", requires = "etcd")]
    etcd_user: Option<String>,
}

impl EtcdOptions {
    pub fn is_named(&self) -> bool {
        !self.etcd.is_empty()
    }

    #[cfg(feature = "etcd")]
    pub async fn serve(
        self,
        listener: TcpListener,
        store: Store,
        vitals: Arc<Vitals>,
        access: Access,
        address: String,
    ) -> Result<()> {
        use arbora_coordinator::etcd::{Candidate, Etcd, Settings};

        let read = |path: Option<PathBuf>| path.as_deref().map(arbora_formats::read_file).transpose();
        let with_password = |name| match std::env::var("ARBORA_ETCD_PASSWORD") {
            Ok(password) => Ok((name, password)),
            Err(_) => Err(Error::input("--etcd-user needs a password in ARBORA_ETCD_PASSWORD")),
        };
        let etcd = Etcd::new(Settings {
            urls: self.etcd,
            prefix: self.etcd_prefix,
            authority: read(self.etcd_ca)?,
            identity: read(self.etcd_cert)?.zip(read(self.etcd_key)?),
            user: self.etcd_user.map(with_password).transpose()?,
        })?;
        let candidate =
            Candidate { etcd, store, planner: Arc::new(arbora_plans::Plans), vitals, access, address };
        Ok(candidate.serve(listener, super::cluster::termination()).await?)
    }

    #[cfg(not(feature = "etcd"))]
    pub async fn serve(self, _: TcpListener, _: Store, _: Arc<Vitals>, _: Access, _: String) -> Result<()> {
        Err(Error::input("this build has no etcd support").with_hint("build with `--features etcd`"))
    }
}
