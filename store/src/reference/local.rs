//! `file://` URLs.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use reqwest::Url;
use walkdir::WalkDir;

use super::{Allowed, MAX_LISTED_FILES, Reference};
use crate::{Error, Result};

impl Reference {
    /// The present version of a file on this machine.
    pub fn to_file(path: &Path) -> Result<Self> {
        let describe = || {
            let (path, metadata) = (std::path::absolute(path)?, path.metadata()?);
            let url = Url::from_file_path(path).map_err(|()| io::Error::other("it has no URL"))?;
            io::Result::Ok(Self { url: url.into(), bytes: metadata.len(), version: version(&metadata)? })
        };
        describe().map_err(|error| Error::unreadable(&path.display().to_string(), error))
    }
}

fn version(metadata: &Metadata) -> io::Result<String> {
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string())
}

pub fn path_of(url: &Url) -> Result<PathBuf> {
    url.to_file_path().map_err(|()| Error::unreadable(url.as_str(), "a file's URL is file:///ABSOLUTE/PATH"))
}

pub fn list(allowed: &Allowed, url: &Url) -> Result<Vec<Reference>> {
    let (top, mut files) = (path_of(url)?, Vec::new());
    allowed.resolve(&top)?;
    let walk = WalkDir::new(top).follow_links(true).into_iter();
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        let entry = entry.map_err(|error| Error::unreadable(url.as_str(), error))?;
        if entry.path_is_symlink() {
            allowed.resolve(entry.path())?;
        }
        if entry.file_type().is_file() {
            files.push(Reference::to_file(entry.path())?);
        }
        if files.len() > MAX_LISTED_FILES {
            break;
        }
    }
    Ok(files)
}

pub struct LocalFile(Mutex<File>);

impl LocalFile {
    pub fn open(allowed: &Allowed, url: &Url) -> Result<Self> {
        let path = allowed.resolve(&path_of(url)?)?;
        // Asking for a version first refuses a pipe, which would never open.
        let file = path.metadata().and_then(|metadata| version(&metadata)).and_then(|_| File::open(path));
        Ok(Self(Mutex::new(file.map_err(|error| Error::unreadable(url.as_str(), error))?)))
    }

    pub fn read(&self, range: Range<u64>, expected: &Reference) -> Result<Bytes> {
        let read = || {
            let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let (mut content, length) = (Vec::new(), range.end.saturating_sub(range.start));
            content.try_reserve_exact(length as usize)?;
            file.seek(SeekFrom::Start(range.start))?;
            Read::take(&*file, length).read_to_end(&mut content)?;
            let now = file.metadata()?;
            io::Result::Ok(
                (now.len() == expected.bytes && version(&now)? == expected.version).then_some(content),
            )
        };
        let content = read().map_err(|error| Error::unreadable(&expected.url, error))?;
        content.map(Bytes::from).ok_or_else(|| Error::Changed(expected.url.clone()))
    }
}
