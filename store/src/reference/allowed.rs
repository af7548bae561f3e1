//! Whether a path or a URL lies under a root.

use std::path::{Path, PathBuf};

use reqwest::Url;

use super::{is_url, local, parse, without_secrets};
use crate::{Error, Result};

#[derive(Debug)]
pub enum Allowed {
    Anywhere,
    Under { folders: Vec<PathBuf>, urls: Vec<Url> },
}

impl Default for Allowed {
    fn default() -> Self {
        Self::Under { folders: Vec::new(), urls: Vec::new() }
    }
}

impl Allowed {
    pub fn under(roots: &[String]) -> Result<Self> {
        let (mut folders, mut urls) = (Vec::new(), Vec::new());
        for root in roots {
            let folder = match is_url(root).then(|| parse(root)).transpose()? {
                Some(url) if url.scheme() == "file" => local::path_of(&url)?,
                Some(url) => {
                    urls.push(url);
                    continue;
                }
                None => root.into(),
            };
            folders.push(folder.canonicalize().map_err(|error| Error::unreadable(root, error))?);
        }
        Ok(Self::Under { folders, urls })
    }

    /// Where `path` leads, through any links and `..`.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        // A missing file is judged by its nearest folder, so that errors tell nothing of what is outside.
        let nearest = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
        let name = path.display().to_string();
        match self {
            Self::Under { folders, .. } if !folders.iter().any(|folder| nearest.starts_with(folder)) => {
                Err(Error::NotAllowed(name))
            }
            _ => path.canonicalize().map_err(|error| Error::unreadable(&name, error)),
        }
    }

    pub fn check(&self, url: &Url) -> Result<()> {
        match self {
            Self::Under { urls, .. } if !urls.iter().any(|root| is_under(root, url)) => {
                Err(Error::NotAllowed(without_secrets(url.as_str())))
            }
            _ => Ok(()),
        }
    }
}

/// Parsing has resolved every `..` but those that only some servers would see as one.
fn is_under(root: &Url, url: &Url) -> bool {
    let is_same_server = (root.scheme(), root.host(), root.port()) == (url.scheme(), url.host(), url.port());
    let Some(rest) = url.path().strip_prefix(root.path().trim_end_matches('/')) else { return false };
    let rest = rest.to_lowercase().replace("%2e", ".");
    let may_climb = ["%2f", "%5c", "/..;"].iter().any(|trick| rest.contains(trick));
    is_same_server && (rest.is_empty() || rest.starts_with('/')) && !may_climb
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_allowed_only_under_a_root() {
        let allowed = Allowed::under(&["https://maps.test/open/".into(), "s3://tiles".into()]).unwrap();
        let passes = |url: &&str| allowed.check(&parse(url).unwrap()).is_ok();
        let inside =
            ["https://maps.test/open", "https://MAPS.test:443/open/a/../b.tif?key=1", "s3://tiles/a"];
        assert!(inside.iter().all(passes));
        let outside = [
            "https://maps.test/opened",
            "https://maps.test/open/../closed",
            "https://maps.test/open/%2E%2e/closed",
            "https://maps.test/open/..%2Fclosed",
            "https://maps.test@other.test/open/a",
            "https://maps.test:444/open/a",
            "http://maps.test/open/a",
            "s3://tiles-2/a",
        ];
        assert_eq!(outside.into_iter().find(passes), None);
    }

    #[cfg(unix)]
    #[test]
    fn links_and_dots_do_not_lead_out_of_a_folder() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        std::fs::create_dir(path("open")).unwrap();
        ["open/a", "closed"].iter().for_each(|name| std::fs::write(path(name), "").unwrap());
        std::os::unix::fs::symlink(path("closed"), path("open/link")).unwrap();

        let allowed = Allowed::under(&[path("open").display().to_string()]).unwrap();
        assert!(allowed.resolve(&path("open/../open/a")).is_ok());
        assert!(matches!(allowed.resolve(&path("open/absent")), Err(Error::Unreadable { .. })));
        for name in ["closed", "open/link", "open/../closed", "absent"] {
            assert!(matches!(allowed.resolve(&path(name)), Err(Error::NotAllowed(_))), "{name}");
        }
        assert!(Allowed::default().resolve(&path("open/a")).is_err());
    }
}
