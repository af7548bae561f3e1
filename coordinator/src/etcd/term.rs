//! One coordinator's time as the leader.

use std::time::{Duration, Instant};

use arbora_proto::{Failure, JobId};
use bytes::Bytes;
use etcd_client::{Compare, CompareOp, Error, GetOptions, PutOptions, Txn, TxnOp};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Etcd;
use crate::Ledger;

/// Most of the time that a dead leader takes to be replaced.
const LEASE_SECONDS: i64 = 3;
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
/// A leader that has not reached etcd for this long frees its workers for a successor. Safety rests on the
/// fence, not on this, so it can be long enough to sit out an election among etcd's own members.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// For calls that do not wait for a disk, and for those that do.
const READ_LIMIT: Duration = Duration::from_secs(1);
const WRITE_LIMIT: Duration = Duration::from_secs(3);
const WRITE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Term {
    etcd: Etcd,
    lease: i64,
    /// The revision that created the leader's key. A lease is no lock, so every write checks this.
    fence: i64,
    deposed: CancellationToken,
}

impl Term {
    /// Waits to be elected. `on_leader` hears of each change in who else leads.
    pub async fn win(etcd: &Etcd, address: &str, on_leader: impl Fn(Option<&str>)) -> Result<Self, Failure> {
        let (mut known, mut last_complaint) = (None, None::<Instant>);
        loop {
            let attempt = async {
                let found = etcd
                    .call(READ_LIMIT, |mut client| async move { client.get(etcd.key("leader"), None).await });
                let leader =
                    found.await?.kvs().first().map(|key| String::from_utf8_lossy(key.value()).into_owned());
                if known != leader {
                    on_leader(leader.as_deref());
                    known = leader;
                }
                if known.is_some() { Ok(None) } else { Self::claim(etcd, address).await }
            };
            match attempt.await {
                Ok(Some(term)) => return Ok(term),
                Ok(None) => {}
                Err(refusal) if !refusal.is_transient() => return Err(refusal),
                Err(_) if last_complaint.is_some_and(|at| at.elapsed() < LONGEST_SILENCE) => {}
                Err(failure) => {
                    tracing::warn!("{failure}; trying again");
                    last_complaint = Some(Instant::now());
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// If the reply is lost, so is the lease, and the key frees itself.
    async fn claim(etcd: &Etcd, address: &str) -> Result<Option<Self>, Failure> {
        etcd.call(WRITE_LIMIT, |mut client| async move {
            let lease = client.lease_grant(LEASE_SECONDS, None).await?.id();
            let put = TxnOp::put(etcd.key("leader"), address, Some(PutOptions::new().with_lease(lease)));
            let reply = client.txn(if_created_at(etcd, 0).and_then([put])).await?;
            let fence = reply.header().filter(|_| reply.succeeded()).map(|header| header.revision());
            Ok(fence.map(|fence| Self {
                etcd: etcd.clone(),
                lease,
                fence,
                deposed: CancellationToken::new(),
            }))
        })
        .await
    }

    /// Renews the lease until the term is over, and says why it is.
    pub async fn keep_alive(&self) -> Failure {
        let mut renewed = Instant::now();
        while !self.deposed.is_cancelled() {
            let renewal = self.etcd.call(READ_LIMIT, |mut client| async move {
                match client.lease_keep_alive(self.lease).await {
                    Err(Error::LeaseKeepAliveError(_)) => Ok(false),
                    renewal => renewal.map(|_| true),
                }
            });
            match renewal.await {
                Ok(true) => {
                    renewed = Instant::now();
                    self.deposed.run_until_cancelled(sleep(RENEWAL_INTERVAL)).await;
                }
                Ok(false) => break,
                Err(failure) if renewed.elapsed() > LONGEST_SILENCE => return failure,
                Err(_) => sleep(POLL_INTERVAL).await,
            }
        }
        Failure::transient("the lease has run out")
    }

    /// Saves the next leader from waiting for the lease to run out, if etcd can be reached.
    pub async fn resign(&self) {
        self.etcd
            .call(READ_LIMIT, |mut client| async move { client.lease_revoke(self.lease).await })
            .await
            .ok();
    }

    /// Makes the change only if the term lasts. If it does not, this never returns: the term's work is about to
    /// be dropped, and must not take that for a failure of its own.
    async fn commit(&self, change: Option<TxnOp>) -> Result<(), Failure> {
        let (began, fenced) =
            (Instant::now(), if_created_at(&self.etcd, self.fence).and_then(Vec::from_iter(change)));
        loop {
            let transaction = fenced.clone();
            match self.etcd.call(WRITE_LIMIT, |mut client| async move { client.txn(transaction).await }).await
            {
                Ok(reply) if reply.succeeded() => return Ok(()),
                Ok(_) => {
                    self.deposed.cancel();
                    return std::future::pending().await;
                }
                Err(failure) if began.elapsed() > WRITE_PATIENCE => return Err(failure),
                Err(_) => sleep(POLL_INTERVAL).await,
            }
        }
    }
}

/// A key that does not exist was created at revision 0.
fn if_created_at(etcd: &Etcd, revision: i64) -> Txn {
    Txn::new().when([Compare::create_revision(etcd.key("leader"), CompareOp::Equal, revision)])
}

#[tonic::async_trait]
impl Ledger for Term {
    async fn load(&self) -> Result<Vec<Bytes>, Failure> {
        let records = self.etcd.call(WRITE_PATIENCE, |client| async move {
            let mut keys = client.kv_client().max_decoding_message_size(usize::MAX);
            keys.get(self.etcd.key("jobs/"), Some(GetOptions::new().with_prefix())).await
        });
        Ok(records.await?.kvs().iter().map(|key| Bytes::copy_from_slice(key.value())).collect())
    }

    async fn save(&self, job: JobId, record: Bytes) -> Result<(), Failure> {
        self.commit(Some(TxnOp::put(self.etcd.key(format!("jobs/{job}")), record, None))).await
    }

    async fn delete(&self, job: JobId) -> Result<(), Failure> {
        self.commit(Some(TxnOp::delete(self.etcd.key(format!("jobs/{job}")), None))).await
    }

    async fn confirm(&self) -> Result<(), Failure> {
        self.commit(None).await
    }

    async fn set_member(&self, worker: u64, description: Option<String>) -> Result<(), Failure> {
        let key = self.etcd.key(format!("workers/{worker}"));
        let change = match description {
            Some(description) => TxnOp::put(key, description, Some(PutOptions::new().with_lease(self.lease))),
            None => TxnOp::delete(key, None),
        };
        self.commit(Some(change)).await
    }
}
