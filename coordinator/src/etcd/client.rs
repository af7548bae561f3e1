//! Calls to etcd, which move on to its next member when one does not answer.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arbora_proto::Failure;
use etcd_client::{Certificate, Client, ConnectOptions, Error, Identity, TlsOptions};
use tonic::Code;

/// Connecting includes checking a password, which is slow by design.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Settings {
    pub urls: Vec<String>,
    /// What all of this cluster's keys begin with.
    pub prefix: String,
    /// PEM.
    pub authority: Option<Vec<u8>>,
    /// A certificate and its key, both PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// A name and a password.
    pub user: Option<(String, String)>,
}

#[derive(Clone)]
pub struct Etcd(Arc<Members>);

struct Members {
    urls: Vec<String>,
    prefix: String,
    options: ConnectOptions,
    in_use: Mutex<InUse>,
}

#[derive(Clone, Default)]
struct InUse {
    /// How many members have been given up.
    turn: usize,
    client: Option<Client>,
}

impl Etcd {
    pub fn new(Settings { urls, prefix, authority, identity, user }: Settings) -> Result<Self, Failure> {
        if urls.is_empty() {
            return Err(Failure::input("no URL of etcd was given"));
        }
        let mut options = ConnectOptions::new().with_require_leader(true);
        if authority.is_some() || identity.is_some() {
            let tls = TlsOptions::new().ca_certificates(authority.map(Certificate::from_pem));
            let identity = identity.map(|(certificate, key)| Identity::from_pem(certificate, key));
            options = options.with_tls(identity.into_iter().fold(tls, TlsOptions::identity));
        }
        if let Some((name, password)) = user {
            options = options.with_user(name, password);
        }
        Ok(Self(Arc::new(Members { urls, prefix, options, in_use: Mutex::default() })))
    }

    pub(super) fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}/{name}", self.0.prefix.trim_end_matches('/'))
    }

    /// One try. After a transient failure, the call may or may not have had its effect.
    pub(super) async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        limit: Duration,
        call: impl FnOnce(Client) -> F,
    ) -> Result<T, Failure> {
        let InUse { turn, client } = self.in_use().clone();
        let url = &self.0.urls[turn % self.0.urls.len()];
        let attempt = async {
            let client = match client {
                Some(client) => client,
                None => within(CONNECT_TIMEOUT, Client::connect([url], Some(self.0.options.clone()))).await?,
            };
            within(limit, call(client.clone())).await.map(|reply| (client, reply))
        };
        let outcome = attempt.await;
        let mut in_use = self.in_use();
        if in_use.turn == turn {
            *in_use = match &outcome {
                Ok((client, _)) => InUse { turn, client: Some(client.clone()) },
                // Connecting anew also replaces an expired token.
                Err(_) => InUse { turn: turn + 1, client: None },
            };
        }
        outcome.map(|(_, reply)| reply).map_err(|error| explain(url, &error))
    }

    fn in_use(&self) -> MutexGuard<'_, InUse> {
        self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, call).await.map_err(|elapsed| Error::IoError(elapsed.into()))?
}

fn explain(url: &str, error: &Error) -> Failure {
    let (is_refusal, cause) = match error {
        Error::GRpcStatus(status) => {
            // etcd calls a stale token an invalid argument too, but connecting anew mends that.
            let is_stale = status.message().contains("revision of auth store is old");
            let is_refusal = matches!(status.code(), Code::InvalidArgument | Code::PermissionDenied);
            (is_refusal && !is_stale, status.message().to_owned())
        }
        _ => (matches!(error, Error::InvalidArgs(_) | Error::InvalidUri(_)), error.to_string()),
    };
    let message = format!("etcd at {}: {cause}", arbora_store::without_secrets(url));
    if is_refusal {
        Failure::input(message).with_hint("check the --etcd options")
    } else {
        Failure::transient(message)
    }
}
