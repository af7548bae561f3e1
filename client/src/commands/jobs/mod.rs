//! Jobs that outlive their command: all of a cluster's, and the interrupted ones of this machine.

mod summary;

use std::path::PathBuf;

use arbora_formats::write_whole;
use arbora_proto::{Change, Connection, JobId, Role, wire};
use arbora_tasks::{Error, Result, codec};
use clap::{Args, Subcommand};
use serde_json::json;

use self::summary::{Summary, list, seconds};
use super::AnyDelivery;
use crate::delivery::{Destination, make_folder};
use crate::journal::LocalJob;
use crate::output::{Output, note};
use crate::session::{ClusterOptions, follow, suggest_resuming};

#[derive(Args)]
pub struct Jobs {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Subcommand)]
enum Action {
    /// List the cluster's jobs or, with no cluster named, this machine's unfinished ones
    List,
    /// Show a job's state, its progress, and why it failed
    Show { id: JobId },
    /// Wait for a job to end and print its result
    Wait { id: JobId },
    /// Wait for a job to end and write its result and its files into a folder
    Fetch {
        id: JobId,
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Stop a job, keeping its stored steps
    Cancel { id: JobId },
    /// Go on with a cancelled or failed job from its stored steps
    Resume { id: JobId },
    /// Forget a job that is not running, and free what it stored
    Remove { id: JobId },
}

impl Jobs {
    pub async fn run(self) -> Result<Output> {
        if !self.cluster.is_named() {
            return run_locally(self.action);
        }
        let cluster = Connection::dial(&self.cluster.read(Role::Client)?).await?;
        match self.action {
            Action::List => Ok(list(cluster.list().await?.into_iter().map(Summary::from).collect())),
            Action::Show { id } => Ok(Summary::from(cluster.show(id).await?).show()),
            Action::Wait { id } => wait(&cluster, id).await,
            Action::Fetch { id, out } => fetch(&cluster, id, out).await,
            Action::Cancel { id } => alter(&cluster, id, Change::Cancel).await,
            Action::Resume { id } => alter(&cluster, id, Change::Resume).await,
            Action::Remove { id } => {
                // To the coordinator, removing an unknown job is a repeated call. Here it is a mistake.
                cluster.show(id).await?;
                Ok(cluster.alter(id, Change::Remove).await.map(|()| removed(id))?)
            }
        }
    }
}

fn run_locally(action: Action) -> Result<Output> {
    let find = |id: JobId| {
        LocalJob::list().into_iter().find(|job| job.id == id).ok_or_else(|| {
            Error::input(format!("this machine has no unfinished job {id}"))
                .with_hint("for a cluster's job, pass --access client.toml")
        })
    };
    match action {
        Action::List => Ok(list(LocalJob::list().into_iter().rev().map(Summary::from).collect())),
        Action::Show { id } => Ok(Summary::from(find(id)?).show()),
        Action::Remove { id } => match find(id)? {
            job if job.take() => job.remove().map(|()| removed(id)).map_err(Error::failed),
            _ => Err(Error::input(format!("job {id} is running")).with_hint("interrupt its command first")),
        },
        Action::Wait { id } | Action::Fetch { id, .. } | Action::Cancel { id } | Action::Resume { id } => {
            Err(Error::input(format!(
                "`{}` is a local job, which runs only inside its command",
                find(id)?.note.title
            ))
            .with_hint("interrupt that command to stop it, and run the same command again to resume it"))
        }
    }
}

async fn alter(cluster: &Connection, id: JobId, change: Change) -> Result<Output> {
    cluster.alter(id, change).await?;
    Ok(Summary::from(cluster.show(id).await?).show())
}

fn removed(id: JobId) -> Output {
    Output { text: format!("removed {id}"), json: json!({"job": id, "state": "removed"}) }
}

/// Leaves no file, since the paths in a job are those of whoever submitted it.
async fn wait(cluster: &Connection, id: JobId) -> Result<Output> {
    let scratch = tempfile::tempdir().map_err(Error::failed)?;
    let mut output = deliver(cluster, id, scratch.path().to_owned()).await?;
    if scratch.path().read_dir().is_ok_and(|mut files| files.next().is_some()) {
        let scratch = scratch.path().display().to_string();
        output.text =
            output.text.lines().filter(|line| !line.contains(&scratch)).collect::<Vec<_>>().join("\n");
        if let Some(fields) = output.json.as_object_mut() {
            fields.retain(|_, value| !value.as_str().is_some_and(|text| text.contains(&scratch)));
        }
        note(format!("the job has finished; `arbora jobs fetch {id} --out DIR` writes its files"));
    }
    Ok(output)
}

async fn fetch(cluster: &Connection, id: JobId, folder: PathBuf) -> Result<Output> {
    cluster.show(id).await?;
    make_folder(&folder)?;
    let result = folder.join(format!("{id}.json"));
    let output = deliver(cluster, id, folder).await?;
    write_whole(&result, output.json.to_string().as_bytes())?;
    Ok(output)
}

async fn deliver(cluster: &Connection, id: JobId, folder: PathBuf) -> Result<Output> {
    let report = follow(cluster, id).await.map_err(|Error(failure)| suggest_resuming(id, failure))?;
    let (record, blobs) = (cluster.show(id).await?, cluster.blobs(id));
    wire::check_version(&record.version).map_err(|_| {
        Error::input(format!("job {id} is from Arbora {}", record.version))
            .with_hint("fetch it with that version")
    })?;
    let delivery: AnyDelivery = codec::decode(&blobs.get(wire::digest(&record.delivery)?).await?)?;
    let output = delivery.deliver(&report, &Destination::new(blobs, Some(folder))).await?;
    Ok(output.of_job(id, seconds(&record)))
}
