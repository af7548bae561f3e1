//! Identity is a certificate: the cluster's authority signs it, and its common name is the role.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use x509_parser::pem::parse_x509_pem;

use crate::Role;

/// Callers verify this name instead of the address they dialled, so any address or tunnel works.
pub const COORDINATOR_NAME: &str = "coordinator.arbora";

/// A new cluster's signer. Its key is never written down.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Arbora cluster authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(params, KeyPair::generate()?).map(Self)
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for `role` and its private key, both as PEM.
    pub fn certify(&self, role: Role) -> Result<(String, String), rcgen::Error> {
        let (names, usage) = match role {
            Role::Coordinator => (vec![COORDINATOR_NAME.to_owned()], ExtendedKeyUsagePurpose::ServerAuth),
            Role::Worker | Role::Client => (vec![], ExtendedKeyUsagePurpose::ClientAuth),
        };
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, role.name());
        params.extended_key_usages = vec![usage];
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &self.0)?.pem(), key.serialize_pem()))
    }
}

impl Role {
    /// The role that a DER certificate claims. Verifying the claim is left to TLS.
    pub fn of_certificate(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let name = certificate.subject().iter_common_name().next()?.as_str().ok()?;
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    pub(crate) fn of_pem(pem: &str) -> Option<Self> {
        Self::of_certificate(&parse_x509_pem(pem.as_bytes()).ok()?.1.contents)
    }
}
