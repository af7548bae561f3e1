//! Access files: where a cluster is, and the identity to show it.

use std::fmt::{self, Display};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tonic::transport::{Certificate, Identity};

use crate::certificates::Authority;
use crate::{Failure, transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Coordinator,
    Worker,
    Client,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Coordinator, Self::Worker, Self::Client];

    pub fn name(self) -> &'static str {
        match self {
            Self::Coordinator => "coordinator",
            Self::Worker => "worker",
            Self::Client => "client",
        }
    }

    pub fn file_name(self) -> String {
        format!("{self}.toml")
    }
}

impl Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The content of one access file. All but the addresses is PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    /// Each coordinator's `HOST:PORT`, tried in order.
    pub addresses: Vec<String>,
    authority: String,
    certificate: String,
    key: String,
}

impl Access {
    /// Founds a cluster: writes one file per role into `folder`, which must hold none of them yet.
    pub fn issue(addresses: &[String], folder: &Path) -> Result<(), Failure> {
        transport::endpoints(addresses)?;
        let paths = Role::ALL.map(|role| folder.join(role.file_name()));
        if let Some(path) = paths.iter().find(|path| path.exists()) {
            return Err(at(path, "already exists")
                .with_hint("new files would not work with the old ones: choose another folder"));
        }
        fs::create_dir_all(folder).map_err(|error| at(folder, error))?;
        let authority = Authority::generate().map_err(Failure::failed)?;
        for (role, path) in Role::ALL.into_iter().zip(&paths) {
            let (certificate, key) = authority.certify(role).map_err(Failure::failed)?;
            let access = Self { addresses: addresses.to_vec(), authority: authority.pem(), certificate, key };
            let text = toml::to_string_pretty(&access).map_err(Failure::failed)?;
            write_secret(path, &text).map_err(|error| at(path, error))?;
        }
        Ok(())
    }

    pub fn read(path: impl AsRef<Path>, expected: Role) -> Result<Self, Failure> {
        let path = path.as_ref();
        let hint = format!("use the {} that `arbora access` wrote", expected.file_name());
        let refuse = |cause: String| at(path, cause).with_hint(&hint);
        let text = fs::read_to_string(path).map_err(|error| refuse(error.to_string()))?;
        // The full TOML error quotes the faulty line, which may be part of the key.
        let access: Self = toml::from_str(&text)
            .map_err(|error| refuse(format!("not an access file: {}", error.message())))?;
        match Role::of_pem(&access.certificate) {
            Some(role) if role == expected => Ok(access),
            Some(role) => Err(refuse(format!("this is a {role}'s access file, not a {expected}'s"))),
            None => Err(refuse("its certificate is unreadable or names no role".into())),
        }
    }

    pub(crate) fn authority(&self) -> Certificate {
        Certificate::from_pem(&self.authority)
    }

    pub(crate) fn identity(&self) -> Identity {
        Identity::from_pem(&self.certificate, &self.key)
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Access").field("addresses", &self.addresses).finish_non_exhaustive()
    }
}

fn at(path: &Path, cause: impl Display) -> Failure {
    Failure::input(format!("{}: {cause}", path.display()))
}

fn write_secret(path: &Path, text: &str) -> io::Result<()> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)?.write_all(text.as_bytes())
}
