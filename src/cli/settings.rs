//! Every setting of `serve`, defined once. Its variable and its key in the config file follow from its flag.

use std::net::SocketAddr;
use std::path::PathBuf;

use bytesize::ByteSize;
use humantime::Duration;
use url::Url;

use super::cluster::ClusterSettings;
use super::logs::LogFormat;
use super::rdf_file::context_copy;
use super::security::SecuritySettings;
use super::values::{address, bytes, count, prefix, shown, size, time};
use crate::Result;
use crate::app::Options;
use crate::auth::ClientLimits;
use crate::broker::Config;
use crate::engine::scalar::Zone;
use crate::limits::Limits;
use crate::remote::Outbound;

#[derive(clap::Parser)]
#[command(no_binary_name = true)]
pub(super) struct Settings {
    /// A TOML file of settings
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// How log lines are written; RUST_LOG sets their level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,

    /// Where data is kept
    #[arg(long, value_name = "DIR", default_value = "./triplewire-data", help_heading = "Data")]
    data: PathBuf,
    /// Keep nothing on disk
    #[arg(long, conflicts_with = "data", help_heading = "Data")]
    memory: bool,
    /// RDF to start a new store with; a restart does not load it again (repeatable)
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub(super) load: Vec<PathBuf>,
    /// An application profile to serve, under the stem of its name (repeatable)
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub(super) jsap: Vec<PathBuf>,

    /// Make the default graph the merge of all graphs
    #[arg(long, help_heading = "SPARQL")]
    union_default_graph: bool,
    /// A prefix that requests need not declare (repeatable)
    #[arg(long, value_name = "NAME=IRI", value_parser = prefix, help_heading = "SPARQL")]
    prefix: Vec<(String, String)>,
    /// The zone of timestamps that have none, such as Europe/Rome or +01:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", allow_hyphen_values = true, help_heading = "SPARQL")]
    timezone: Zone,
    /// How often a subscription that has to be polled is evaluated
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "SPARQL")]
    #[arg(default_value_t = Config::default().poll_interval.into())]
    poll_interval: Duration,

    /// An address and port that serves every route (repeatable)
    /// [default: 127.0.0.1:8000 and :9000; with TLS, :8443 and :9443]
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "Network")]
    listen: Vec<SocketAddr>,
    /// The base of the IRIs that the broker mints [default: the first listener]
    #[arg(long, value_name = "URL", help_heading = "Network")]
    public_url: Option<Url>,
    /// An origin whose pages may use the broker, or * (repeatable)
    #[arg(long, value_name = "ORIGIN", help_heading = "Network")]
    allow_origin: Vec<String>,
    /// A name by which clients may address the broker, or * (repeatable)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Network")]
    allow_host: Vec<String>,
    /// A host that LOAD, SERVICE, mirrors, sources, pushes and JSON-LD contexts may reach (repeatable)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Network")]
    allow_outbound: Vec<String>,
    /// A local copy of a JSON-LD context (repeatable)
    #[arg(long, value_name = "URL=FILE", value_parser = context_copy, help_heading = "Network")]
    jsonld_context: Vec<(Url, PathBuf)>,
    /// An address and port on which RDF-Connect orchestrators reach the broker as a runner
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "Network")]
    rdfc_listen: Option<SocketAddr>,
    /// That address as /rdfc.ttl gives it, such as a container's name [default: --rdfc-listen]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Network")]
    rdfc_address: Option<String>,
    /// With TLS, let --rdfc-listen go beyond loopback, although that port has none
    #[arg(long, help_heading = "Network")]
    rdfc_cleartext: bool,

    #[command(flatten, next_help_heading = "Security")]
    security: SecuritySettings,

    #[command(flatten, next_help_heading = "Cluster")]
    cluster: ClusterSettings,

    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitSettings,
}

#[derive(clap::Args)]
struct LimitSettings {
    /// Deepest nesting of brackets in SPARQL
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Limits::default().nesting)]
    max_nesting: usize,
    /// Longest evaluation of a query
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Limits::default().query_time.into())]
    max_query_time: Duration,
    /// Longest evaluation of an update
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Limits::default().update_time.into())]
    max_update_time: Duration,
    /// Longest computation of a subscription's first result, or of one change to it
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Limits::default().view_time.into())]
    max_view_time: Duration,
    /// Memory for the rows of one query or update
    /// [default: 1 GiB, or 1/4 of --max-memory if that is less]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_request_memory: Option<ByteSize>,
    /// Memory for the rows of one subscribed query
    /// [default: 1 GiB, or 1/4 of --max-memory if that is less]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_view_memory: Option<ByteSize>,
    /// Memory for the whole process [default: the machine's or the container's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<ByteSize>,
    /// Memory for Oxigraph's copy of the quads; those past it are in the indexes alone
    /// [default: 1/4 of --max-memory or of its default]
    #[arg(long, value_name = "SIZE")]
    oxigraph_memory: Option<ByteSize>,
    /// Memory for the past notifications of all feeds that are not kept on disk
    /// [default: 256 MiB, or 1/8 of --max-memory if that is less]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_history: Option<ByteSize>,
    /// Updates that may wait for the writer
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Limits::default().queue)]
    max_queue: usize,
    /// Idempotency keys that are remembered
    /// [default: 1000000, or one for each 4 KiB of --max-memory if that is fewer]
    #[arg(long, value_name = "N", value_parser = count)]
    max_keys: Option<usize>,
    /// Notifications that may wait for one connection before they are merged
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = shown(Limits::default().backlog))]
    max_backlog: ByteSize,
    /// A request body after decompression, a LOAD source or a SERVICE reply
    /// [default: 1 GiB, or 1/8 of --max-memory if that is less]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_body: Option<ByteSize>,
    /// A WebSocket message from a client
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = shown(Options::default().max_frame))]
    max_frame: ByteSize,
    /// Connections of one client, which is an identity or else an address
    #[arg(long, value_name = "N", value_parser = count, default_value_t = ClientLimits::default().connections)]
    max_connections: usize,
    /// Subscriptions of one client
    #[arg(long, value_name = "N", value_parser = count, default_value_t = ClientLimits::default().subscriptions)]
    max_subscriptions: usize,
    /// Long queries and uploads of one client at once
    #[arg(long, value_name = "N", value_parser = count, default_value_t = ClientLimits::default().long_requests)]
    max_long_requests: usize,
    /// Longest wait for a new connection's TLS handshake and first request head
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Options::default().max_header_time.into())]
    max_header_time: Duration,
    /// Longest wait for the next request head on an HTTP connection; a WebSocket is never idle
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Options::default().max_idle_time.into())]
    max_idle_time: Duration,
    /// Longest wait for a client to send more of a body, or to read more of an HTTP reply
    #[arg(long, value_name = "TIME", value_parser = time, default_value_t = Options::default().max_stall_time.into())]
    max_stall_time: Duration,
}

impl Settings {
    pub(super) fn broker(&self) -> Result<Config> {
        let limits = &self.limits;
        let usual = limits.max_memory.map(bytes).map_or_else(Limits::default, Limits::within);
        Ok(Config {
            data: self.data(),
            cluster: self.cluster.cluster()?,
            union_default_graph: self.union_default_graph,
            zone: self.timezone,
            poll_interval: *self.poll_interval,
            prefixes: self.prefix.as_slice().into(),
            outbound: Outbound::new(&self.allow_outbound)?.with_contexts(&self.jsonld_context)?,
            limits: Limits {
                nesting: limits.max_nesting,
                query_time: *limits.max_query_time,
                update_time: *limits.max_update_time,
                view_time: *limits.max_view_time,
                request_memory: limits.max_request_memory.map_or(usual.request_memory, bytes),
                view_memory: limits.max_view_memory.map_or(usual.view_memory, bytes),
                queue: limits.max_queue,
                keys: limits.max_keys.unwrap_or(usual.keys),
                backlog: bytes(limits.max_backlog),
                body: limits.max_body.map_or(usual.body, bytes),
                history: limits.max_history.map_or(usual.history, bytes),
                oxigraph_memory: limits.oxigraph_memory.map_or(usual.oxigraph_memory, bytes),
                memory: usual.memory,
            },
            ..Config::default()
        })
    }

    pub(super) fn server(&self) -> Result<Options> {
        let (limits, tls) = (&self.limits, self.security.tls(self.data())?);
        Ok(Options {
            listen: if self.listen.is_empty() { Options::usual_listeners(tls.is_some()) } else { self.listen.clone() },
            public_url: self.public_url.clone(),
            rdfc_listen: self.rdfc_listen,
            rdfc_address: self.rdfc_address.clone(),
            rdfc_cleartext: self.rdfc_cleartext,
            allow_origins: self.allow_origin.clone(),
            allow_hosts: self.allow_host.clone(),
            no_auth: self.security.no_auth,
            allow_backup_secrets: self.security.allow_backup_secrets,
            auth: self.security.auth(self.data())?,
            tls,
            trusted_proxies: self.security.trusted_proxy.clone(),
            client_limits: ClientLimits {
                connections: limits.max_connections,
                subscriptions: limits.max_subscriptions,
                long_requests: limits.max_long_requests,
            },
            max_header_time: *limits.max_header_time,
            max_idle_time: *limits.max_idle_time,
            max_stall_time: *limits.max_stall_time,
            max_frame: bytes(limits.max_frame),
            ..Options::default()
        })
    }

    fn data(&self) -> Option<PathBuf> {
        (!self.memory).then(|| self.data.clone())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::Settings;

    #[test]
    fn the_default_ports_follow_tls() {
        for (flags, listeners) in [
            ("--memory", "[127.0.0.1:8000, 127.0.0.1:9000]"),
            ("--auth", "[127.0.0.1:8000, 127.0.0.1:9000]"),
            ("--secure", "[127.0.0.1:8443, 127.0.0.1:9443]"),
            ("--tls-cert cert.pem --tls-key key.pem", "[127.0.0.1:8443, 127.0.0.1:9443]"),
            ("--secure --listen 127.0.0.1:1", "[127.0.0.1:1]"),
        ] {
            let options = Settings::try_parse_from(flags.split(' ')).unwrap().server().unwrap();
            assert_eq!(format!("{:?}", options.listen), listeners, "{flags}");
        }
    }
}
