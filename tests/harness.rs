//! Running `arbora` in a scratch folder: once, or as a cluster.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Only ends a test that would hang.
const PATIENCE: Duration = Duration::from_secs(180);

/// What all of a test's coordinators and workers have logged.
const LOG: &str = ".log";

pub struct Scratch(TempDir);

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path(LOG)).unwrap_or_default()
    }

    fn command(&self, line: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_arbora"), line)
    }

    /// A word such as `NAME=value`, anywhere in the line, sets a variable.
    fn command_of(&self, program: &str, line: &str) -> Command {
        // `scripts/cuda test` may name an emulator here, which only the tests in `cuda` need.
        let runner = std::env::var_os("ARBORA_CUDA_RUNNER")
            .filter(|runner| cfg!(feature = "cuda") && !runner.is_empty());
        let mut command = Command::new(runner.as_deref().unwrap_or(program.as_ref()));
        command.args(runner.map(|_| program));
        // No test may reach the developer's own cloud.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
            command.env_remove(name);
        }
        for word in shlex::split(line).unwrap() {
            let is_variable =
                |name: &str| name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
            match word.split_once('=').filter(|(name, _)| is_variable(name)) {
                Some((name, value)) => command.env(name, value),
                None => command.arg(&word),
            };
        }
        command.current_dir(self.path(""));
        command.env_remove("ARBORA_ACCESS").env("ARBORA_HOME", self.path(".home"));
        command
    }

    /// Starts a command that should succeed.
    pub fn start(&self, line: &str) -> Process {
        let mut command = self.command(line);
        Process(Some(command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Starts a command that runs until it is dropped.
    pub fn serve(&self, line: &str) -> Process {
        self.serve_program(env!("CARGO_BIN_EXE_arbora"), line)
    }

    pub fn serve_program(&self, program: &str, line: &str) -> Process {
        let log = fs::File::options().create(true).append(true).open(self.path(LOG)).unwrap();
        let is_ours = program == env!("CARGO_BIN_EXE_arbora");
        let log = if is_ours { log.into() } else { Stdio::null() };
        let child = self.command_of(program, line).stdout(Stdio::null()).stderr(log).spawn();
        Process(Some(child.unwrap_or_else(|error| panic!("{program}: {error}; `scripts/test` installs it"))))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.start(line).json()
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The stdout and stderr of a command that succeeds.
    #[track_caller]
    pub fn text(&self, line: &str) -> (String, String) {
        texts(self.output(line), 0)
    }

    /// The command must end with this status, print nothing, and name each of the `words` in its error.
    #[track_caller]
    pub fn assert_fails(&self, line: &str, status: i32, words: &[&str]) {
        let (stdout, stderr) = texts(self.output(line), status);
        assert_eq!(stdout, "");
        assert!(
            words.iter().all(|word| stderr.contains(word)) && !stderr.contains("panicked"),
            "{line}: {stderr}"
        );
    }
}

#[track_caller]
fn texts(output: Output, status: i32) -> (String, String) {
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stderr}");
    (stdout, stderr)
}

/// Dropping it kills it.
pub struct Process(Option<Child>);

impl Process {
    #[track_caller]
    pub fn json(mut self) -> Value {
        serde_json::from_str(&texts(self.0.take().unwrap().wait_with_output().unwrap(), 0).0).unwrap()
    }

    /// Waits for a line on stderr.
    pub fn next_complaint(&mut self) -> String {
        BufReader::new(self.0.as_mut().unwrap().stderr.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_none()
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn signal(&self, name: &str) {
        let id = self.id();
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().ok();
            child.wait().ok();
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        // Most questions start a process, so a long wait asks seldom.
        std::thread::sleep(Duration::from_millis(5) + (began.elapsed() / 8).min(Duration::from_millis(200)));
    }
}

pub fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// What a job's command needs in order to run on the [`Cluster`].
pub const REMOTE: &str = "--access access/client.toml";

pub struct Cluster<'a> {
    scratch: &'a Scratch,
    pub address: String,
    /// In the order of their ids.
    pub workers: Vec<Process>,
    coordinator: Option<Process>,
}

impl<'a> Cluster<'a> {
    pub fn start(scratch: &'a Scratch, workers: usize) -> Self {
        let address = free_address();
        scratch.json(&format!("access --address {address} --out access"));
        let mut cluster = Self { scratch, address, workers: Vec::new(), coordinator: None };
        cluster.restart_coordinator();
        (0..workers).for_each(|_| cluster.add_worker());
        cluster
    }

    /// Kills the one that is running, if any.
    pub fn restart_coordinator(&mut self) {
        self.coordinator = None;
        self.coordinator =
            Some(self.scratch.serve("coordinator --access access/coordinator.toml --store store"));
        wait_until("the coordinator answers", || {
            self.scratch.output(&format!("status {REMOTE}")).status.success()
        });
    }

    pub fn add_worker(&mut self) {
        self.workers.push(self.scratch.serve("worker --access access/worker.toml --slots 1"));
        wait_until("the worker joins", || self.tasks_done().len() == self.workers.len());
    }

    pub fn status(&self) -> Value {
        self.scratch.json(&format!("status {REMOTE}"))
    }

    /// By each worker.
    pub fn tasks_done(&self) -> Vec<u64> {
        self.status()["workers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|worker| worker["tasks_done"].as_u64().unwrap())
            .collect()
    }
}
