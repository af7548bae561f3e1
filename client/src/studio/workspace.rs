//! The folder that keeps a studio's work.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arbora_formats::{read_text, write_whole};
use arbora_tasks::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::at;
use super::board::Board;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    subject: String,
}

pub struct Workspace {
    /// The images or the raster.
    pub subject: PathBuf,
    pub folder: PathBuf,
    pub board: Board,
    /// How many edits this process has saved.
    pub edits: watch::Sender<u64>,
    /// Two studios would overwrite each other's edits.
    _lock: File,
}

impl Workspace {
    pub fn open(subject: &Path, named: Option<&Path>) -> Result<Self> {
        // These paths are shown in commands, and on Windows the standard library's would begin with `\\?\`.
        let subject = dunce::canonicalize(subject).map_err(|error| at(error, subject))?;
        let folder = named.map_or_else(|| default_folder(&subject), Path::to_owned);
        let folder = fs::create_dir_all(&folder)
            .and_then(|()| dunce::canonicalize(&folder))
            .map_err(|error| at(error, &folder).with_hint("name a folder for your work with --out"))?;
        let (path, own) = (folder.join("studio.json"), subject.display().to_string());
        if path.exists() {
            let kept: Manifest =
                serde_json::from_str(&read_text(&path)?).map_err(|error| at(error, &path))?;
            if kept.format != FORMAT {
                return Err(at(format!("its format is {}, not {FORMAT}", kept.format), &path));
            } else if kept.subject != own && (named.is_none() || Path::new(&kept.subject).exists()) {
                return Err(at(format!("it holds work on {}", kept.subject), &folder)
                    .with_hint("name another folder with --out, or this one if the data has moved"));
            }
        } else if fs::read_dir(&folder).is_ok_and(|mut entries| entries.any(is_visible)) {
            return Err(at("it holds other files", &folder).with_hint("name a new folder with --out"));
        }
        let lock = File::create(folder.join(".lock")).map_err(|error| at(error, &folder))?;
        lock.try_lock().map_err(|_| {
            at("another studio is using it", &folder).with_hint("open that one's address in another tab")
        })?;
        let manifest = Manifest { format: FORMAT, subject: own };
        write_whole(&path, &serde_json::to_vec_pretty(&manifest).map_err(Error::failed)?)?;
        Ok(Self { subject, folder, board: Board::default(), edits: watch::Sender::new(0), _lock: lock })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Says that the saved files have changed, so that whatever was trained from them is out of date.
    pub fn edited(&self) {
        self.edits.send_modify(|edits| {
            *edits += 1;
            self.board.post("edits", (*edits).into());
        });
    }
}

fn is_visible(entry: std::io::Result<fs::DirEntry>) -> bool {
    entry.is_ok_and(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
}

/// Among the images it is hidden, so that it is no part of their data set.
fn default_folder(subject: &Path) -> PathBuf {
    let is_inside = dunce::canonicalize(".").is_ok_and(|here| here.starts_with(subject));
    let stem = subject.file_stem().unwrap_or_default().to_string_lossy();
    format!("{}{stem}-studio", if is_inside { "." } else { "" }).into()
}
