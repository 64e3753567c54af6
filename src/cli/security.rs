//! The settings of `serve` that say who may come in.

use std::net::IpAddr;
use std::path::PathBuf;

use humantime::Duration;
use ipnet::IpNet;

use super::values::{count, time};
use crate::auth::{Config, Graphs, Oidc, Tls};
use crate::{Error, Result};

#[derive(clap::Args)]
pub(super) struct SecuritySettings {
    /// TLS and --auth
    #[arg(long)]
    secure: bool,
    /// Ask for credentials on every request for data
    #[arg(long)]
    auth: bool,
    /// Serve callers without credentials even beyond loopback
    #[arg(long, conflicts_with_all = ["secure", "auth", "clients", "public_read", "oidc_issuer"])]
    pub(super) no_auth: bool,
    /// Without --auth, let anyone's backup have clients, keys, and the credentials of mirrors and pushes
    #[arg(long)]
    pub(super) allow_backup_secrets: bool,
    /// The certificate chain, in PEM; turns TLS on [default: self-signed, in DIR/tls/cert.pem]
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The list of clients, which a broker with --memory has no other place for; implies --auth
    /// [default: DIR/auth/clients.json]
    #[arg(long, value_name = "FILE")]
    clients: Option<PathBuf>,
    /// How long a token from /oauth/token lasts
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Config::default().token_lifetime.into())]
    token_lifetime: Duration,
    /// A graph that needs no credentials to read: an IRI, a prefix followed by *, `default`, or *; implies --auth
    /// (repeatable)
    #[arg(long, value_name = "GRAPH")]
    public_read: Vec<Graphs>,
    /// Accept this issuer's tokens, with the rights that `client map` gives them; implies --auth
    #[arg(long, value_name = "URL")]
    oidc_issuer: Option<String>,
    /// The audience that the issuer's tokens must name
    #[arg(long, value_name = "AUDIENCE")]
    oidc_audience: Option<String>,
    /// How often the issuer's keys are fetched
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "5m")]
    oidc_refresh: Duration,
    /// Let a subscription go on after its token from the issuer has expired
    #[arg(long)]
    oidc_outlive_tokens: bool,
    /// The address or network of a proxy whose X-Forwarded-For is believed (repeatable)
    #[arg(long, value_name = "ADDR[/BITS]", value_parser = network)]
    pub(super) trusted_proxy: Vec<IpNet>,
    /// Failed logins a minute under one name from one address
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Config::default().max_login_failures)]
    max_login_failures: usize,
}

/// Pairs are checked here and not by the parser, since their halves may come from different places.
impl SecuritySettings {
    pub(super) fn tls(&self, data: Option<PathBuf>) -> Result<Option<Tls>> {
        let files = both(&self.tls_cert, &self.tls_key, "--tls-cert and --tls-key")?;
        let files = files.map(|(certificate, key)| Tls::Files { certificate, key });
        Ok(files.or(self.secure.then_some(Tls::SelfSigned(data))))
    }

    /// A setting that only makes sense with credentials turns them on, so it can never leave a broker open by mistake.
    pub(super) fn auth(&self, data: Option<PathBuf>) -> Result<Option<Config>> {
        let oidc = both(&self.oidc_issuer, &self.oidc_audience, "--oidc-issuer and --oidc-audience")?;
        let is_on =
            self.secure || self.auth || oidc.is_some() || self.clients.is_some() || !self.public_read.is_empty();
        Ok(is_on.then(|| Config {
            data,
            clients: self.clients.clone(),
            token_lifetime: *self.token_lifetime,
            public_read: self.public_read.clone(),
            oidc: oidc.map(|(issuer, audience)| Oidc {
                issuer,
                audience,
                refresh: *self.oidc_refresh,
                outlive_tokens: self.oidc_outlive_tokens,
            }),
            max_login_failures: self.max_login_failures,
        }))
    }
}

pub(super) fn both<T: Clone>(first: &Option<T>, second: &Option<T>, flags: &str) -> Result<Option<(T, T)>> {
    if first.is_some() != second.is_some() {
        return Err(Error::Invalid(format!("{flags} must be given together")));
    }
    Ok(first.clone().zip(second.clone()))
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected an IP address or a network, such as 127.0.0.1 or 10.0.0.0/8")
}
