//! Certificates and keys in PEM, for either end of TLS. The parser's own messages may quote a key, so none is passed on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};

use crate::net::tls_provider;
use crate::{Error, Result};

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Error::Invalid(format!("the TLS file {} does not exist", path.display())),
        _ => Error::Storage(format!("cannot read {}: {error}", path.display())),
    })
}

/// Some editors put one at the start of every file that they save.
pub(crate) fn without_byte_order_mark(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(without_byte_order_mark(pem)).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty())
}

pub(crate) fn load_authorities(path: &Path) -> Result<RootCertStore> {
    parse_authorities(&read(path)?)
        .ok_or_else(|| Error::Invalid(format!("{} holds no certificate in PEM", path.display())))
}

pub(crate) fn parse_authorities(pem: &[u8]) -> Option<RootCertStore> {
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(certificates(pem)?);
    (!authorities.is_empty()).then_some(authorities)
}

/// A client that trusts these authorities, or else those of the system.
pub(crate) fn client_trusting(
    authorities: Option<RootCertStore>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let authorities = authorities.unwrap_or_else(|| {
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        authorities
    });
    Ok(ClientConfig::builder_with_provider(Arc::new(tls_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Internal(format!("TLS could not start: {error}")))?
        .with_root_certificates(authorities))
}

pub(crate) fn load_pair([certificate, key]: &[PathBuf; 2], provider: &CryptoProvider) -> Result<Arc<CertifiedKey>> {
    parse_pair(&read(certificate)?, &read(key)?, provider).map_err(|cause| {
        Error::Invalid(format!("{} and {} cannot be used for TLS: {cause}", certificate.display(), key.display()))
    })
}

pub(crate) fn parse_pair(
    certificate: &[u8],
    key: &[u8],
    provider: &CryptoProvider,
) -> Result<Arc<CertifiedKey>, String> {
    let chain = certificates(certificate).ok_or("the first holds no certificate in PEM")?;
    let key = PrivateKeyDer::from_pem_slice(without_byte_order_mark(key))
        .map_err(|_| "the second holds no unencrypted private key in PEM")?;
    CertifiedKey::from_der(chain, key, provider).map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => "the key is not that of the certificate".into(),
        error => error.to_string(),
    })
}
