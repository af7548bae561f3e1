//! One contract for both keepers of records: what one leader saves, the next loads, and two never hold it at once.

use std::sync::Arc;
use std::time::Duration;

use arbora_coordinator::etcd::{Etcd, Settings, Term};
use arbora_coordinator::{Ledger, StoreLedger};
use arbora_proto::JobId;
use arbora_store::Store;
use tokio::time::timeout;

use super::servers::EtcdMember;
use crate::harness::Scratch;

const MOMENT: Duration = Duration::from_millis(500);

async fn check_contract<L: Ledger>(take: impl AsyncFn() -> Arc<L>, release: impl AsyncFn(Arc<L>)) {
    let first = take().await;
    assert!(first.load().await.unwrap().is_empty());
    for (job, record) in [(2, "old"), (1, "one"), (3, "three"), (2, "two")] {
        first.save(JobId(job), record.into()).await.unwrap();
    }
    for job in [3, 3, 4] {
        first.delete(JobId(job)).await.unwrap();
    }
    assert!(timeout(MOMENT, take()).await.is_err(), "two hold the ledger");
    first.confirm().await.unwrap();
    release(first).await;
    assert_eq!(take().await.load().await.unwrap(), ["one", "two"]);
}

async fn win(member: &EtcdMember) -> Term {
    let etcd = Etcd::new(Settings { urls: vec![member.address.clone()], ..Settings::default() }).unwrap();
    Term::win(&etcd, "an address", |_| {}).await.unwrap()
}

#[tokio::test]
async fn a_folder_keeps_the_contract() {
    let scratch = Scratch::new();
    let folder = scratch.path("store");
    let take = async || {
        Arc::new(StoreLedger::lock(Store::open(folder.to_str().unwrap()).unwrap(), &folder).await.unwrap())
    };
    check_contract(take, async |ledger| drop(ledger)).await;
}

#[tokio::test]
async fn etcd_keeps_the_contract() {
    let scratch = Scratch::new();
    let etcd = EtcdMember::cluster(&scratch, 1);
    let take = async || {
        let term = Arc::new(win(&etcd[0]).await);
        let renewed = term.clone();
        tokio::spawn(async move { renewed.keep_alive().await });
        term
    };
    check_contract(take, async |term| term.resign().await).await;
}

#[tokio::test]
async fn a_deposed_leader_cannot_write() {
    let scratch = Scratch::new();
    let etcd = EtcdMember::cluster(&scratch, 1);
    let old = win(&etcd[0]).await;
    old.save(JobId(1), "kept".into()).await.unwrap();
    // The old lease is not renewed.
    let new = win(&etcd[0]).await;
    assert!(timeout(MOMENT, old.save(JobId(1), "stale".into())).await.is_err());
    assert!(timeout(MOMENT, old.delete(JobId(1))).await.is_err());
    assert!(old.keep_alive().await.is_transient());
    assert_eq!(new.load().await.unwrap(), ["kept"]);
}
