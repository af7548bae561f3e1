//! Several coordinators, with a real etcd.

use std::sync::atomic::Ordering::Relaxed;

use super::servers::{Cable, EtcdMember, http, s3};
use super::*;
use crate::harness::free_address;

struct Coordinators<'a> {
    scratch: &'a Scratch,
    addresses: [String; 2],
    processes: [Option<Process>; 2],
}

impl<'a> Coordinators<'a> {
    fn new(scratch: &'a Scratch) -> Self {
        let addresses = [free_address(), free_address()];
        scratch.json(&format!("access --address {} --out access", addresses.join(",")));
        Self { scratch, addresses, processes: [None, None] }
    }

    /// The first leads, and the second stands by.
    fn on(scratch: &'a Scratch, etcd: [&String; 2]) -> Self {
        let mut coordinators = Self::new(scratch);
        for (which, urls) in etcd.into_iter().enumerate() {
            coordinators.start(which, &format!("--store store --etcd {urls}"));
        }
        coordinators
    }

    fn line(&self, which: usize, options: &str) -> String {
        format!("coordinator --access access/coordinator.toml --listen {} {options}", self.addresses[which])
    }

    fn start(&mut self, which: usize, options: &str) {
        self.processes[which] = Some(self.scratch.serve(&self.line(which, options)));
        wait_until("it answers", || self.leader_behind(which).is_some());
    }

    /// Who answers at that coordinator's address.
    fn leader_behind(&self, which: usize) -> Option<usize> {
        let output =
            self.scratch.output(&format!("status {REMOTE} --json --address {}", self.addresses[which]));
        let status: Value = serde_json::from_slice(&output.stdout).ok()?;
        self.addresses.iter().position(|address| status["leader"] == *address)
    }
}

#[test]
fn the_leader_is_killed() {
    let scratch = scratch();
    let etcd = EtcdMember::cluster(&scratch, 1);
    let (mut coordinators, worker) =
        (Coordinators::on(&scratch, [&etcd[0].address; 2]), scratch.serve(WORKER));
    for work in Work::BOTH {
        let trial = Trial::halfway(&scratch, work, &worker);
        let (stored, leader) = (trial.stored_steps(), coordinators.leader_behind(1).unwrap());
        coordinators.processes[leader] = None;
        worker.signal("CONT");
        trial.assert_resumed(stored);
        coordinators.start(leader, &format!("--store store --etcd {}", etcd[0].address));
    }
    // "/arbora/workers/" to "/arbora/workers0", in Base64.
    let members = r#"{"key": "L2FyYm9yYS93b3JrZXJzLw==", "range_end": "L2FyYm9yYS93b3JrZXJzMA=="}"#;
    wait_until("etcd lists the worker", || {
        http(&etcd[0].address, "POST /v3/kv/range", members).contains("lease")
    });
    drop(worker);
    wait_until("etcd forgets it", || !http(&etcd[0].address, "POST /v3/kv/range", members).contains("lease"));
}

#[test]
fn a_leader_paused_past_its_lease_changes_nothing() {
    let scratch = scratch();
    let etcd = EtcdMember::cluster(&scratch, 1);
    let (mut coordinators, worker) =
        (Coordinators::on(&scratch, [&etcd[0].address; 2]), scratch.serve(WORKER));
    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    let (show, old) = (format!("jobs show {} {REMOTE}", trial.job), coordinators.leader_behind(1).unwrap());
    coordinators.processes[old].as_ref().unwrap().signal("STOP");
    // The paused leader is sent a finished fold, which it will want to store.
    worker.signal("CONT");
    let before = (trial.assert_undisturbed(), files(&scratch.path("store")));

    coordinators.processes[old].as_ref().unwrap().signal("CONT");
    wait_until("it stands by", || coordinators.leader_behind(old) == Some(1 - old));
    coordinators.processes[1 - old] = None;
    wait_until("it leads again, from what etcd holds", || coordinators.leader_behind(old) == Some(old));
    assert_eq!((scratch.json(&show), files(&scratch.path("store"))), before);
}

#[test]
fn the_leader_is_cut_off_from_etcd_and_the_partition_heals() {
    let scratch = scratch();
    let etcd = EtcdMember::cluster(&scratch, 1);
    let cable = Cable::to(&etcd[0].address);
    let (coordinators, worker) =
        (Coordinators::on(&scratch, [&cable.address, &etcd[0].address]), scratch.serve(WORKER));
    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    let stored = trial.stored_steps();
    cable.is_cut.store(true, Relaxed);
    worker.signal("CONT");
    trial.assert_resumed(stored);
    cable.is_cut.store(false, Relaxed);
    wait_until("the old leader stands by", || coordinators.leader_behind(0) == Some(1));
}

#[test]
fn etcd_loses_a_member_and_is_then_restarted() {
    let scratch = scratch();
    let mut etcd = EtcdMember::cluster(&scratch, 3);
    let urls = etcd.iter().map(|member| format!("http://{}", member.address)).collect::<Vec<_>>().join(",");
    let (_coordinators, worker) = (Coordinators::on(&scratch, [&urls, &urls]), scratch.serve(WORKER));

    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    etcd[0].process = None;
    worker.signal("CONT");
    trial.assert_undisturbed();

    let trial = Trial::halfway(&scratch, Work::Flim, &worker);
    etcd.iter_mut().for_each(|member| member.process = None);
    worker.signal("CONT");
    etcd.iter_mut().for_each(|member| member.restart(&scratch));
    trial.assert_undisturbed();
}

#[test]
fn a_store_in_s3_outlives_its_leader_and_is_freed() {
    let scratch = scratch();
    let (etcd, (_server, keys)) = (EtcdMember::cluster(&scratch, 1), s3(&scratch, &free_address()));
    let (mut coordinators, store) = (Coordinators::new(&scratch), "--store s3://arbora/cluster");
    let options = format!("{store} --etcd {} {keys}", etcd[0].address);
    let wrong_key = coordinators.line(0, &options.replace("test-secret", "wrong-secret"));
    scratch.assert_fails(&wrong_key, 1, &["the store failed", "Signature"]);
    (0..2).for_each(|which| coordinators.start(which, &options));

    let worker = scratch.serve(&format!("{WORKER} {store} {keys}"));
    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    let (stored, job) = (trial.stored_steps(), trial.job.clone());
    coordinators.processes[coordinators.leader_behind(1).unwrap()] = None;
    worker.signal("CONT");
    trial.assert_resumed(stored);

    let objects =
        || ["blobs", "jobs"].map(|kind| !files(&scratch.path("s3/arbora/cluster").join(kind)).is_empty());
    assert_eq!(objects(), [true, true]);
    scratch.json(&format!("jobs remove {job} {REMOTE}"));
    assert_eq!(objects(), [false, false]);
    assert!(!scratch.log().contains("test-secret"));
}

#[test]
fn an_outage_of_s3_stops_a_job_that_can_then_be_resumed() {
    let (scratch, address) = (scratch(), free_address());
    let (etcd, (server, keys)) = (EtcdMember::cluster(&scratch, 1), s3(&scratch, &address));
    let mut coordinators = Coordinators::new(&scratch);
    coordinators.start(0, &format!("--store s3://arbora --etcd {} {keys}", etcd[0].address));
    let worker = scratch.serve(WORKER);
    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    drop(server);
    worker.signal("CONT");
    trial.assert_resumable("the store failed", || s3(&scratch, &address));
}

#[test]
fn etcd_may_demand_a_password() {
    let scratch = Scratch::new();
    let etcd = EtcdMember::cluster(&scratch, 1);
    for (call, body) in [
        ("user/add", r#"{"name": "root", "password": "sesame"}"#),
        ("user/grant", r#"{"user": "root", "role": "root"}"#),
        ("enable", "{}"),
    ] {
        assert!(http(&etcd[0].address, &format!("POST /v3/auth/{call}"), body).contains("200 OK"));
    }
    let mut coordinators = Coordinators::new(&scratch);
    let options = format!("--store store --etcd {} --etcd-user root ARBORA_ETCD_PASSWORD=", etcd[0].address);
    scratch.assert_fails(&coordinators.line(0, &format!("{options}barley")), 2, &["authentication failed"]);
    coordinators.start(0, &format!("{options}sesame --log-level debug"));
    assert!(!scratch.log().contains("sesame"));
}

#[test]
fn etcd_may_demand_a_certificate() {
    let scratch = Scratch::new();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let leaf =
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key";
    for (name, options) in [("ca", ""), ("both", leaf)] {
        let line = format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}");
        let mut openssl = scratch.serve_program("openssl", &line);
        wait_until("the certificate is made", || !openssl.is_running());
    }
    let tls = "--cert-file both.pem --key-file both.key --trusted-ca-file ca.pem --client-cert-auth";
    let etcd = EtcdMember::cluster_with(&scratch, 1, "https", tls);
    let tls = "--etcd-ca ca.pem --etcd-cert both.pem --etcd-key both.key";
    Coordinators::new(&scratch).start(0, &format!("--store store --etcd https://{} {tls}", etcd[0].address));
}
