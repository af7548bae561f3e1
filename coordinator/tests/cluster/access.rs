//! Who is let in, and what the others are told.

use std::fs;

use arbora_proto::wire::{self, Hello, Reports, Submission};
use arbora_proto::{Access, Connection, Failure, FailureKind, JobId, Role};

use crate::toy::*;

#[track_caller]
fn assert_refused<T>(result: Result<T, impl Into<Failure>>, reason: &str) {
    let failure = result.err().unwrap().into();
    assert!(failure.kind == FailureKind::Input && failure.message.contains(reason), "{failure:?}");
}

#[tokio::test]
async fn each_role_can_do_only_its_own_work() {
    for link in LINKS {
        let cluster = Cluster::start(link, one_task).await;
        let as_worker = cluster.connect(Role::Worker).await;
        let reason = "a worker's access file cannot submit or read jobs";
        assert_refused(as_worker.submit(Submission::new(JobId(0), "", "".into())).await, reason);
        assert_refused(as_worker.wait(JobId(0), |_| {}).await, reason);
        assert_refused(as_worker.status().await, reason);
        assert_refused(as_worker.list().await, reason);
        let as_client = cluster.connect(Role::Client).await;
        assert_refused(worker(1, echo).serve(as_client).await, "a client's access file cannot take tasks");
    }
}

#[tokio::test]
async fn another_clusters_file_is_refused_and_not_tried_again() {
    let (ours, theirs) =
        tokio::join!(Cluster::start(Link::Tls, one_task), Cluster::start(Link::Tls, one_task));
    let mut access = theirs.access(Role::Worker);
    access.addresses = ours.access(Role::Worker).addresses;
    assert_refused(
        worker(1, echo).serve_cluster(&access, None).await,
        "is not the cluster that this access file",
    );
}

#[tokio::test]
async fn trusting_the_coordinator_does_not_make_it_trust_a_foreign_certificate() {
    let (ours, theirs) =
        tokio::join!(Cluster::start(Link::Tls, one_task), Cluster::start(Link::Tls, one_task));
    let path = |cluster: &Cluster| cluster.folder.path().join("client.toml");
    let [our_file, their_file] = [&ours, &theirs].map(|cluster| fs::read_to_string(path(cluster)).unwrap());
    let identity_at = |file: &str| file.find("certificate =").unwrap();
    let mixed = [&our_file[..identity_at(&our_file)], &their_file[identity_at(&their_file)..]].concat();
    fs::write(path(&ours), mixed).unwrap();
    let access = ours.access(Role::Client);
    if let Ok(connection) = Connection::dial(&access).await {
        assert!(connection.jobs().get_status(wire::Empty {}).await.is_err());
    }
}

#[tokio::test]
async fn another_version_or_an_impossible_worker_is_refused() {
    let cluster = Cluster::start(Link::InProcess, one_task).await;
    let submission = Submission { version: "0.0.0".into(), ..Submission::default() };
    assert_refused(cluster.connect(Role::Client).await.jobs().submit(submission).await, "is Arbora 0.0.0");

    let hello = |version, slots| Some(Hello { version, slots, ..Hello::default() });
    for (hello, reason) in [
        (hello("0.0.0".into(), 1), "is Arbora 0.0.0"),
        (hello(wire::version(), 0), "slots, not 0"),
        (hello(wire::version(), u32::MAX), "slots, not 4294967295"),
        (None, "must begin by saying"),
    ] {
        let reports = futures::stream::iter([Reports { hello, ..Reports::default() }]);
        assert_refused(cluster.connect(Role::Worker).await.tasks().join(reports).await, reason);
    }
}

#[test]
fn access_files_are_private_checked_and_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let issue = |address: &str| Access::issue(&[address.into()], folder.path());
    assert_refused(issue("localhost"), "HOST:PORT");
    issue("localhost:7070").unwrap();
    assert_refused(issue("localhost:7071"), "already exists");

    let path = folder.path().join("worker.toml");
    let access = Access::read(&path, Role::Worker).unwrap();
    assert_eq!(format!("{access:?}"), r#"Access { addresses: ["localhost:7070"], .. }"#);
    assert_refused(Access::read(&path, Role::Client), "this is a worker's access file, not a client's");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);

    fs::write(&path, "key = ").unwrap();
    assert_refused(Access::read(&path, Role::Worker), "worker.toml: not an access file");
}
