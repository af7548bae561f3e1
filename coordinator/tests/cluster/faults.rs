//! Workers that leave, freeze and come back.

use std::sync::Arc;

use arbora_proto::{Connection, Failure, FailureKind, Outcome, Role};
use arbora_worker::{Context, Options, Runner, Worker};
use tokio::net::TcpStream;
use tokio::sync::SetOnce;

use crate::toy::*;

#[tokio::test]
async fn a_departed_workers_task_runs_elsewhere() {
    for link in LINKS {
        let cluster = Cluster::start(link, one_task).await;
        let departing = cluster.add(worker(1, until_cancelled)).await;
        let (result, ()) = tokio::join!(cluster.run("whole"), async {
            cluster.status_when(|status| status.running_tasks == 1).await;
            departing.abort();
            cluster.status_when(|status| status.workers.is_empty()).await;
            cluster.add(worker(1, echo)).await;
        });
        assert_eq!(result.unwrap(), "whole");
    }
}

struct BrokenDevice;

impl Runner for BrokenDevice {
    fn device(&self) -> String {
        "broken".into()
    }

    fn run(&self, _: &[u8], _: &Context) -> Outcome {
        Err(Failure::failed("illegal address"))
    }

    fn check_device(&self) -> Result<(), Failure> {
        Err(Failure::failed("it has stopped working"))
    }
}

#[tokio::test]
async fn a_worker_with_a_broken_device_leaves_and_its_task_runs_elsewhere() {
    let cluster = Cluster::start(Link::Tls, one_task).await;
    let broken = Worker::start(Options { slots: 1, ..Options::default() }, BrokenDevice).unwrap();
    let (result, ()) = tokio::join!(cluster.run("whole"), async {
        let left = broken.serve_cluster(&cluster.access(Role::Worker), None).await;
        assert_eq!(left, Err(Failure::failed("it has stopped working")));
        cluster.status_when(|status| status.workers.is_empty()).await;
        cluster.add(worker(1, echo)).await;
    });
    assert_eq!(result.unwrap(), "whole");
}

#[tokio::test]
async fn both_ends_notice_a_silent_link_and_the_worker_dials_again() {
    let cluster = Cluster::start(Link::Tls, one_task).await;
    let (relay, relay_address) = listen().await;
    let mut access = cluster.access(Role::Worker);
    let coordinator = std::mem::replace(&mut access.addresses[0], relay_address);
    let started = Arc::new(SetOnce::new());
    let first_try = started.clone();
    let worker = worker(1, move |spec, context| match first_try.set(()) {
        Ok(()) => until_cancelled(spec, context),
        Err(_) => echo(spec, context),
    });
    tokio::spawn(async move { worker.serve_cluster(&access, None).await });

    let accept = async || (relay.accept().await.unwrap().0, TcpStream::connect(&coordinator).await.unwrap());
    let freeze_then_heal = async {
        // These stay open, with nothing passing between them, once the task has started.
        let (mut near, mut far) = accept().await;
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut near, &mut far) => panic!("the link closed by itself"),
            _ = started.wait() => {}
        }
        cluster.status_when(|status| status.workers.is_empty()).await;
        loop {
            let (mut near, mut far) = accept().await;
            tokio::io::copy_bidirectional(&mut near, &mut far).await.ok();
        }
    };
    tokio::select! {
        result = cluster.run("whole") => assert_eq!(result.unwrap(), "whole"),
        () = freeze_then_heal => {}
    }
}

#[tokio::test]
async fn a_dead_address_is_transient_and_the_next_one_is_tried() {
    let cluster = Cluster::start(Link::Tls, one_task).await;
    let (hangs_up, dead_address) = listen().await;
    tokio::spawn(async move { while hangs_up.accept().await.is_ok() {} });
    let mut access = cluster.access(Role::Client);
    let live_address = std::mem::replace(&mut access.addresses[0], dead_address);
    assert_eq!(Connection::dial(&access).await.err().unwrap().kind, FailureKind::Transient);

    access.addresses.push(live_address.clone());
    assert_eq!(Connection::dial(&access).await.unwrap().status().await.unwrap().leader, live_address);
}
