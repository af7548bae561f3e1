//! Reading, listing and writing files, with errors that name the path.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::error::Locate;
use crate::{Problem, Result, limits};

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let size = fs::metadata(path).in_file(path)?.len();
    limits::FILE_BYTES.check(&[usize::try_from(size).unwrap_or(usize::MAX)]).in_file(path)?;
    fs::read(path).in_file(path)
}

/// A file's text without a byte-order mark, with `\n` ending every line.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::from_utf8(read_file(path)?)
        .map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Problem::NotText.at_line(valid.split(|&byte| byte == b'\n').count())
        })
        .in_file(path)?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(text)
}

/// The trimmed lines that are not blank, each with its number.
pub(crate) fn filled_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// Enough of a file's start to tell its format.
pub(crate) fn read_start(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).in_file(path)?;
    Ok(start)
}

/// The files at or under `root`, however deep.
pub fn list_files(root: &Path) -> Result<Vec<PathBuf>> {
    list(root, usize::MAX)
}

/// The files directly in `folder`.
pub(crate) fn list_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    list(folder, 1)
}

/// Lists in natural order, without hidden files and notes for people.
fn list(root: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(root).max_depth(depth).follow_links(true).sort_by(|a, b| {
        let (a, b) = (a.file_name(), b.file_name());
        alphanumeric_sort::compare_os_str(a, b).then_with(|| a.cmp(b))
    });
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            // A link is followed before the filter sees it, and editors leave hidden, dangling ones.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_clutter) => {}
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                let cause = error.into_io_error().unwrap_or_else(|| io::Error::other("the link loops"));
                return Err(cause).in_file(path);
            }
        }
    }
    Ok(files)
}

fn is_clutter(path: &Path) -> bool {
    let name = name(path).to_lowercase();
    let is_note = matches!(stem(path).to_lowercase().as_str(), "readme" | "license" | "licence" | "notes")
        && matches!(extension(path).as_str(), "txt" | "md");
    is_note || name.starts_with('.') || matches!(name.as_str(), "__macosx" | "@eadir")
}

pub(crate) fn name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()
}

pub(crate) fn stem(path: &Path) -> Cow<'_, str> {
    path.file_stem().unwrap_or_default().to_string_lossy()
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().and_then(OsStr::to_str).unwrap_or_default().to_lowercase()
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a file that appears whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = Draft::of(path)?;
    draft.file.as_file().write_all(bytes).map_err(Problem::Unwritable).in_file(path)?;
    draft.publish()
}

/// Fails now if [`write_whole`] would be refused after a long job. Leaves nothing behind.
pub fn check_writable(path: &Path) -> Result<()> {
    Draft::of(path).map(drop)
}

/// A file that is written under a hidden name, and removed unless it is published.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(Self {
            file: draft_for(path).map_err(Problem::Unwritable).in_file(path)?,
            target: path.to_owned(),
        })
    }

    /// Where to write.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn publish(self) -> Result<()> {
        let Self { file, target } = self;
        let published = file.as_file().sync_all().and_then(|()| Ok(file.persist(&target)?));
        published.map(drop).map_err(Problem::Unwritable).in_file(&target)
    }
}

/// A temporary file in the same folder, since only a rename within a file system is atomic.
fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    if path.is_dir()
        || path.file_name().is_none()
        || path.to_string_lossy().ends_with(std::path::is_separator)
    {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // The rename would replace a device or a pipe instead of writing to it.
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // `File::create_new` gives the ordinary permissions, where `tempfile_in` would make it private.
    tempfile::Builder::new().prefix(".arbora-").make_in(folder_of(path), |draft| File::create_new(draft))
}
