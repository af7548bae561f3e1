//! Long jobs run as the ordinary commands, in processes of their own. So the command shown is the one that ran.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Seek};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use arbora_tasks::{Error, Result};
use serde_json::{Value, json};

use super::lock;
use super::server::trouble;
use super::workspace::Workspace;
use crate::output::command_line;
use crate::progress::FOR_PROGRAMS;

const CLUSTER_OPTIONS: [&str; 2] = ["--access", "--address"];

/// The words after `arbora`.
#[derive(Clone)]
pub struct Line(Vec<OsString>);

impl Line {
    pub fn of(command: &str) -> Self {
        Self(vec![command.into()])
    }

    pub fn word(mut self, word: impl AsRef<OsStr>) -> Self {
        self.0.push(word.as_ref().into());
        self
    }

    pub fn option(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.word(name).word(value)
    }

    pub fn optional(self, name: &str, value: Option<impl AsRef<OsStr>>) -> Self {
        value.into_iter().fold(self, |line, value| line.option(name, value))
    }

    /// Adds these options as the studio itself was given them.
    fn inheriting(mut self, names: &[&str]) -> Self {
        let mut given = std::env::args_os();
        while let Some(word) = given.next() {
            let text = word.to_string_lossy();
            if names.contains(&&*text) {
                self.0.extend([word.clone()].into_iter().chain(given.next()));
            } else if text.split_once('=').is_some_and(|(name, _)| names.contains(&name)) {
                self.0.push(word.clone());
            }
        }
        self
    }

    /// As a user would type it.
    pub fn shown(&self) -> String {
        command_line(self.0.iter().map(|word| dunce::simplified(word.as_ref())))
    }

    fn command(self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe().map_err(Error::failed)?);
        command.args(self.0).arg("--json").env(FOR_PROGRAMS, "json").stdin(Stdio::null());
        Ok(command)
    }

    /// Runs it on this machine, whatever cluster the studio has.
    pub fn run_here(self) -> Result<()> {
        let mut command = self.inheriting(&["--slots", "--device"]).command()?;
        let output = command.env_remove("ARBORA_ACCESS").output().map_err(Error::failed)?;
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.success() { Ok(()) } else { Err(complaint(&said)) }
    }
}

/// The error that a command printed.
fn complaint(said: &str) -> Error {
    let after = |prefix| said.lines().find_map(|line| line.strip_prefix(prefix));
    let error = Error::input(after("error: ").unwrap_or("the command ended without saying why"));
    after("hint: ").into_iter().fold(error, Error::with_hint)
}

/// One kind of job, of which one runs at a time. Its topic on the board says how that one is doing.
pub struct Errand {
    topic: &'static str,
    workspace: Arc<Workspace>,
    running: Mutex<Option<Running>>,
}

struct Running {
    child: Child,
    /// On a cluster, where it would outlive its command.
    job: Option<String>,
    is_stopped: bool,
}

impl Errand {
    pub fn new(topic: &'static str, workspace: &Arc<Workspace>) -> Arc<Self> {
        Arc::new(Self { topic, workspace: workspace.clone(), running: Mutex::default() })
    }

    /// Calls `on_success` before the page hears of it.
    pub fn start(self: &Arc<Self>, line: Line, on_success: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut running = lock(&self.running);
        if running.is_some() {
            return Err(Error::input("it is running already"));
        }
        let (errand, edits) = (self.clone(), *self.workspace.edits.borrow());
        let mut result = tempfile::tempfile().map_err(Error::failed)?;
        let mut command = line.inheriting(&CLUSTER_OPTIONS).inheriting(&["--slots", "--device"]).command()?;
        command.stdout(result.try_clone().map_err(Error::failed)?).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(Error::failed)?;
        let stderr = child.stderr.take().ok_or_else(|| Error::failed("the command has no stderr"))?;
        *running = Some(Running { child, job: None, is_stopped: false });
        self.post(json!({"state": "running", "progress": {"text": "starting", "done": 0, "total": 0}}));

        std::thread::spawn(move || {
            let said = errand.follow(BufReader::new(stderr));
            let mut running = lock(&errand.running);
            let Some(Running { mut child, is_stopped, .. }) = running.take() else { return };
            let has_succeeded = child.wait().is_ok_and(|status| status.success());
            let result = result
                .rewind()
                .ok()
                .and_then(|()| serde_json::from_reader::<_, Value>(BufReader::new(result)).ok());
            errand.post(match result.filter(|_| has_succeeded) {
                Some(result) => {
                    on_success();
                    json!({"state": "done", "result": result, "edits": edits})
                }
                None if is_stopped => json!({"state": "stopped"}),
                None => json!({"state": "failed", "trouble": trouble(&complaint(&said))}),
            });
        });
        Ok(())
    }

    /// Posts the command's progress until it ends, and returns what else it said.
    fn follow(&self, stderr: impl BufRead) -> String {
        let mut said = String::new();
        for line in stderr.lines().map_while(Result::ok) {
            match serde_json::from_str::<Value>(&line) {
                Ok(progress) => self.post(json!({"state": "running", "progress": progress})),
                Err(_) => said.extend([&line, "\n"]),
            }
            if let Some((job, _)) = line.strip_prefix("job ").and_then(|rest| rest.split_once(' ')) {
                lock(&self.running).iter_mut().for_each(|running| running.job = Some(job.to_owned()));
            }
        }
        said
    }

    pub fn stop(&self) -> Result<()> {
        let job = lock(&self.running).as_mut().and_then(|running| {
            running.is_stopped = running.child.kill().is_ok();
            running.job.take()
        });
        if let Some(job) = job {
            let cancel = Line::of("jobs").word("cancel").word(job).inheriting(&CLUSTER_OPTIONS);
            cancel.command()?.output().map_err(Error::failed)?;
        }
        Ok(())
    }

    fn post(&self, status: Value) {
        self.workspace.board.post(self.topic, status);
    }
}
