//! The other programs of a cluster, on loopback, and a link that can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::harness::{Process, Scratch, free_address, wait_until};

pub struct EtcdMember {
    pub address: String,
    line: String,
    pub process: Option<Process>,
}

impl EtcdMember {
    pub fn cluster(scratch: &Scratch, size: usize) -> Vec<Self> {
        let members = Self::cluster_with(scratch, size, "http", "");
        for member in &members {
            wait_until("etcd is healthy", || http(&member.address, "GET /health", "").contains("true"));
        }
        members
    }

    pub fn cluster_with(scratch: &Scratch, size: usize, scheme: &str, options: &str) -> Vec<Self> {
        let peers: Vec<_> = (0..size).map(|_| format!("http://{}", free_address())).collect();
        let all: Vec<_> = peers.iter().enumerate().map(|(name, peer)| format!("{name}={peer}")).collect();
        let start = |(name, peer)| {
            let (address, all) = (free_address(), all.join(","));
            let line = format!(
                "--name {name} --data-dir etcd-{name} --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} \
                 --listen-client-urls {scheme}://{address} --advertise-client-urls {scheme}://{address} \
                 --initial-cluster {all} --bcrypt-cost 4 {options}"
            );
            Self { address, process: Some(scratch.serve_program("etcd", &line)), line }
        };
        peers.iter().enumerate().map(start).collect()
    }

    pub fn restart(&mut self, scratch: &Scratch) {
        self.process = None;
        self.process = Some(scratch.serve_program("etcd", &self.line));
    }
}

/// Starts an S3 server with the bucket `arbora`. Returns it with the variables that lead there.
pub fn s3(scratch: &Scratch, address: &str) -> (Process, String) {
    std::fs::create_dir_all(scratch.path("s3/arbora")).unwrap();
    let line = format!(
        "MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=test-secret MINIO_UPDATE=off MINIO_BROWSER=off \
         server s3 --quiet --certs-dir s3-certs --address {address}"
    );
    let server = scratch.serve_program("minio", &line);
    wait_until("S3 is ready", || http(address, "GET /minio/health/cluster", "").contains("200 OK"));
    (
        server,
        format!("AWS_ENDPOINT=http://{address} AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=test-secret"),
    )
}

/// The whole reply, or nothing.
pub fn http(address: &str, request: &str, body: &str) -> String {
    let mut reply = String::new();
    if let Ok(mut server) = TcpStream::connect(address) {
        write!(
            server,
            "{request} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .ok();
        server.read_to_string(&mut reply).ok();
    }
    reply
}

/// While it is cut, connections stay open and nothing passes.
pub struct Cable {
    pub address: String,
    pub is_cut: Arc<AtomicBool>,
}

impl Cable {
    pub fn to(far_address: &str) -> Self {
        let (listener, far_address) = (TcpListener::bind("127.0.0.1:0").unwrap(), far_address.to_owned());
        let cable = Self { address: listener.local_addr().unwrap().to_string(), is_cut: Arc::default() };
        let is_cut = cable.is_cut.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&far_address) else { continue };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let is_cut = is_cut.clone();
                    std::thread::spawn(move || carry(from, to, &is_cut));
                }
            }
        });
        cable
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, is_cut: &AtomicBool) {
    let mut buffer = [0; 4096];
    to.set_nodelay(true).ok();
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        wait_until("the cable is mended", || !is_cut.load(Relaxed));
        to.write_all(&buffer[..length]).ok();
    }
    to.shutdown(Shutdown::Both).ok();
}
