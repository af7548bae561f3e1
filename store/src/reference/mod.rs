//! Files that are read where they lie, named by `file://`, `s3://`, `https://` or `http://` URLs.
//!
//! Local files are read without yielding, so these futures belong on a thread that may block.

mod allowed;
mod local;
mod remote;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use object_store::ObjectStore;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use self::allowed::Allowed;
use self::local::LocalFile;
use self::remote::RemoteFile;
use crate::network::Network;
use crate::{Error, Result};

const MAX_LISTED_FILES: usize = 200_000;

/// One version of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub url: String,
    pub bytes: u64,
    /// An entity tag, or else the time of the last change.
    pub version: String,
}

/// The places that a worker may read. By default there are none.
#[derive(Debug, Default)]
pub struct Roots {
    allowed: Arc<Allowed>,
    web: OnceLock<Network>,
    buckets: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

impl Roots {
    /// Each root is a folder or a URL.
    pub fn new(roots: &[String]) -> Result<Self> {
        Ok(Self { allowed: Arc::new(Allowed::under(roots)?), ..Self::default() })
    }

    /// For a worker that serves only the user who started it.
    pub fn anywhere() -> Self {
        Self { allowed: Arc::new(Allowed::Anywhere), ..Self::default() }
    }

    /// The file at `url`, or else all files under that folder or prefix, sorted and without hidden ones.
    pub async fn list(&self, url: &str) -> Result<Vec<Reference>> {
        let parsed = parse(url)?;
        let mut files = match parsed.scheme() {
            "file" => local::list(&self.allowed, &parsed)?,
            _ => self.list_remote(&parsed).await?,
        };
        if files.len() > MAX_LISTED_FILES {
            return Err(Error::unreadable(url, format!("it holds more than {MAX_LISTED_FILES} files")));
        }
        files.sort_unstable_by(|a, b| a.url.cmp(&b.url));
        Ok(files)
    }

    pub fn open(&self, file: &Reference) -> Result<OpenFile> {
        let url = parse(&file.url)?;
        let handle = match url.scheme() {
            "file" => Handle::Local(LocalFile::open(&self.allowed, &url)?),
            _ => Handle::Remote(self.remote(&url)?),
        };
        Ok(OpenFile { file: file.clone(), handle })
    }
}

pub struct OpenFile {
    file: Reference,
    handle: Handle,
}

enum Handle {
    Local(LocalFile),
    Remote(RemoteFile),
}

impl OpenFile {
    /// Fails if the file is no longer the version that was asked for.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        match &self.handle {
            Handle::Local(local) => local.read(range, &self.file),
            Handle::Remote(remote) => remote.read(range, &self.file).await,
        }
    }
}

/// Whether a user's argument is a URL rather than a path.
pub fn is_url(argument: &str) -> bool {
    argument.split_once("://").is_some_and(|(scheme, _)| {
        scheme.len() > 1 && scheme.chars().all(|letter| letter.is_ascii_alphanumeric())
    })
}

/// A URL as it may be shown: without a password, or a query that may hold a signature.
pub fn without_secrets(url: &str) -> String {
    let Some(mut url) = Url::parse(url).ok().filter(|_| is_url(url)) else { return url.to_owned() };
    url.set_query(None);
    url.set_password(None).ok();
    url.into()
}

fn parse(url: &str) -> Result<Url> {
    let parsed = Url::parse(url).map_err(|error| Error::unreadable(url, error))?;
    match parsed.scheme() {
        "file" | "s3" | "https" | "http" => Ok(parsed),
        _ => Err(Error::unreadable(url, "only file, s3, https and http URLs can be read")),
    }
}
