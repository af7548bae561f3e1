//! URLs of objects in S3 and of files on web servers.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future};
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore};
use reqwest::Url;
use reqwest::redirect::{Attempt, Policy};

use super::{MAX_LISTED_FILES, Reference, Roots, without_secrets};
use crate::network::Network;
use crate::{Error, Result};

pub struct RemoteFile {
    url: Url,
    objects: Arc<dyn ObjectStore>,
    path: Path,
}

impl Roots {
    pub(super) fn remote(&self, url: &Url) -> Result<RemoteFile> {
        self.allowed.check(url)?;
        let (objects, path) = self.connect(url).map_err(|error| Error::unreadable(url.as_str(), error))?;
        Ok(RemoteFile { url: url.clone(), objects, path })
    }

    fn connect(&self, url: &Url) -> Result<(Arc<dyn ObjectStore>, Path), Box<dyn std::error::Error>> {
        if url.scheme() != "s3" {
            return Ok((Arc::new(self.web()?.file(url)?), Path::default()));
        }
        let name = url.host_str().ok_or("it names no bucket")?;
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        if !buckets.contains_key(name) {
            buckets.insert(name.to_owned(), Arc::new(Network::new(Policy::none())?.bucket(name)?));
        }
        Ok((buckets[name].clone(), Path::from_url_path(url.path())?))
    }

    fn web(&self) -> reqwest::Result<&Network> {
        if let Some(network) = self.web.get() {
            return Ok(network);
        }
        let allowed = self.allowed.clone();
        let follow = move |redirect: Attempt| match allowed.check(redirect.url()) {
            Ok(()) => Policy::default().redirect(redirect),
            Err(refusal) => redirect.error(refusal),
        };
        let network = Network::new(Policy::custom(follow))?;
        Ok(self.web.get_or_init(|| network))
    }

    pub(super) async fn list_remote(&self, url: &Url) -> Result<Vec<Reference>> {
        let file = self.remote(url)?;
        let is_in_bucket = url.scheme() == "s3";
        if is_in_bucket {
            let files = file.objects_under().await;
            // The credentials may allow reading an object but not listing.
            if file.path.is_root() || files.as_ref().is_ok_and(|files| !files.is_empty()) {
                return files;
            }
        }
        // Unlike HEAD, this works on a signed URL, and shows that the server can send ranges.
        Ok(vec![reference(url, &file.get(0..1).await?.meta)])
    }
}

impl RemoteFile {
    fn explain(&self, error: object_store::Error) -> Error {
        use object_store::Error::{Generic, NotFound, NotSupported, PermissionDenied};
        let name = without_secrets(self.url.as_str());
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&cause| cause.source());
        if let Some(Error::NotAllowed(target)) = causes.last().and_then(|cause| cause.downcast_ref()) {
            return Error::NotAllowed(format!("{name} leads to {target}"));
        }
        let secrets = self.url.query().into_iter().chain(self.url.password()).filter(|text| !text.is_empty());
        let cause = secrets.fold(error.to_string(), |text, secret| text.replace(secret, "…"));
        match error {
            NotFound { .. } => Error::Unreadable { name, cause: "there is no such file".to_owned() },
            NotSupported { .. } => {
                Error::Unreadable { name, cause: "its server does not send byte ranges".to_owned() }
            }
            PermissionDenied { .. } => Error::Unreadable {
                name,
                cause: "its server denies access with these credentials".to_owned(),
            },
            Generic { .. } => Error::Unreachable { name, cause },
            _ => Error::Unreadable { name, cause },
        }
    }

    pub async fn read(&self, range: Range<u64>, expected: &Reference) -> Result<Bytes> {
        let answer = self.get(range).await?;
        if (answer.meta.size, &version(&answer.meta)) != (expected.bytes, &expected.version) {
            return Err(Error::Changed(without_secrets(&expected.url)));
        }
        answer.bytes().await.map_err(|error| self.explain(error))
    }

    async fn get(&self, range: Range<u64>) -> Result<GetResult> {
        let options = GetOptions { range: Some(range.into()), ..GetOptions::default() };
        self.objects.get_opts(&self.path, options).await.map_err(|error| self.explain(error))
    }

    async fn objects_under(&self) -> Result<Vec<Reference>> {
        let describe = |object: ObjectMeta| {
            let is_hidden =
                object.location.prefix_match(&self.path)?.any(|part| part.as_ref().starts_with('.'));
            let mut url = self.url.clone();
            url.path_segments_mut().ok()?.clear().extend(object.location.parts());
            // Consoles make an empty object for each folder.
            (!is_hidden && object.size > 0).then(|| reference(&url, &object))
        };
        let files = self.objects.list(Some(&self.path)).try_filter_map(|object| future::ok(describe(object)));
        files.take(MAX_LISTED_FILES + 1).try_collect().await.map_err(|error| self.explain(error))
    }
}

fn reference(url: &Url, object: &ObjectMeta) -> Reference {
    Reference { url: url.to_string(), bytes: object.size, version: version(object) }
}

/// Some services quote a tag in a header but not in a listing.
fn version(object: &ObjectMeta) -> String {
    object.e_tag.as_ref().map_or_else(|| object.last_modified.to_string(), |tag| tag.replace('"', ""))
}
