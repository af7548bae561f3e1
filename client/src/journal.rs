//! Local jobs that have not ended. Each has a folder of stored steps, a note, and a lock that its process holds.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use arbora_proto::{JobId, wire};
use arbora_store::{Digest, Store};
use arbora_tasks::{Result, codec};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const NOTE_FILE: &str = "note.json";
/// Apart from the note, because nobody else can read a locked file on Windows.
const LOCK_FILE: &str = "lock";
/// Interrupted jobs beyond these bounds are deleted, so that they never pile up.
const KEPT_JOBS: usize = 8;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub fn get_home_directory() -> PathBuf {
    let named = std::env::var_os("ARBORA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(dirs::cache_dir()?.join("arbora"))).unwrap_or_else(|| ".arbora".into())
}

/// The store of a job that runs in this process.
pub fn store() -> Store {
    fs::create_dir_all(get_home_directory())
        .map_or_else(|_| Store::in_memory(), |()| Store::with_journal(&get_home_directory()))
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    format: u32,
    /// Of the plan, which names its inputs by content, and of the program.
    fingerprint: Digest,
    pub title: String,
    /// In milliseconds since 1970.
    pub submitted_at: u64,
}

pub struct LocalJob {
    pub id: JobId,
    pub note: Note,
    lock: File,
}

impl LocalJob {
    /// Newest first.
    pub fn list() -> Vec<Self> {
        let read = |folder: fs::DirEntry| {
            let file = File::open(folder.path().join(NOTE_FILE)).ok()?;
            let note: Note = serde_json::from_reader(io::BufReader::new(&file)).ok()?;
            let id = folder.file_name().to_str()?.parse().ok()?;
            // A job with no such file was locked by its note.
            let lock = File::open(folder.path().join(LOCK_FILE)).unwrap_or(file);
            (note.format == FORMAT).then_some(Self { id, note, lock })
        };
        let mut jobs: Vec<_> = fs::read_dir(get_home_directory().join("jobs"))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(read)
            .collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.note.submitted_at));
        jobs
    }

    /// An interrupted job with this very plan, which is now this process's to finish.
    pub fn resume(fingerprint: Digest) -> Option<Self> {
        let mut resumed = None;
        for (place, job) in Self::list().into_iter().enumerate() {
            let is_stale = place >= KEPT_JOBS || job.age() > KEPT_FOR;
            if resumed.is_none() && job.note.fingerprint == fingerprint && job.take() {
                resumed = Some(job);
            } else if is_stale && job.take() {
                job.remove().ok();
            }
        }
        resumed
    }

    pub fn begin(id: JobId, fingerprint: Digest, title: &str) -> io::Result<Self> {
        let note = Note { format: FORMAT, fingerprint, title: title.to_owned(), submitted_at: wire::now() };
        fs::create_dir_all(folder(id))?;
        let lock = File::create_new(folder(id).join(LOCK_FILE))?;
        // Others pass over a job until it has a note, and so never find it unlocked.
        lock.lock()?;
        fs::write(folder(id).join(NOTE_FILE), serde_json::to_vec(&note)?)?;
        Ok(Self { id, note, lock })
    }

    /// Locks the job until this is dropped, unless a process is running it.
    pub fn take(&self) -> bool {
        self.lock.try_lock().is_ok()
    }

    pub fn remove(self) -> io::Result<()> {
        fs::remove_dir_all(folder(self.id))
    }

    fn age(&self) -> Duration {
        (UNIX_EPOCH + Duration::from_millis(self.note.submitted_at)).elapsed().unwrap_or_default()
    }
}

fn folder(id: JobId) -> PathBuf {
    get_home_directory().join("jobs").join(id.to_string())
}

/// Equal for two runs only if the second may use the steps of the first.
pub fn fingerprint(plan: Digest) -> Result<Digest> {
    // Two builds of one version may compute differently.
    let build = std::env::current_exe().and_then(fs::metadata).and_then(|program| program.modified()).ok();
    codec::digest(&(wire::version(), build, plan))
}
