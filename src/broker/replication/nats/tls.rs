//! TLS to NATS. The client library would read the files itself, but names none in an error, and trips on a byte order mark.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, SignatureScheme};

use super::Settings;
use crate::net::tls_provider;
use crate::{Result, pem};

/// `None` unless a setting turns TLS on.
pub(super) fn config(settings: &Settings) -> Result<Option<ClientConfig>> {
    if settings.authorities.is_none() && settings.certificate.is_none() {
        return Ok(None);
    }
    let builder = pem::client_trusting(settings.authorities.as_deref().map(pem::load_authorities).transpose()?)?;
    let Some(files) = settings.certificate.clone().map(|paths| Files(paths.into())) else {
        return Ok(Some(builder.with_no_client_auth()));
    };
    files.load()?;
    Ok(Some(builder.with_client_cert_resolver(Arc::new(files))))
}

/// A certificate and its key. They are read for each connection, so a renewal needs no restart.
#[derive(Debug)]
struct Files([PathBuf; 2]);

impl Files {
    fn load(&self) -> Result<Arc<CertifiedKey>> {
        pem::load_pair(&self.0, &tls_provider())
    }
}

impl ResolvesClientCert for Files {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.load().inspect_err(|error| tracing::warn!(%error, "no certificate can be shown to NATS")).ok()
    }

    fn has_certs(&self) -> bool {
        true
    }
}
