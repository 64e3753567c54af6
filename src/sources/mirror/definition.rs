//! What a mirror follows, and into which graph.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::key::Time;
use super::rounds::{LONGEST_PAUSE, SHORTEST_PAUSE};
use crate::broker::Caller;
use crate::rdf::Term;
use crate::remote::Credentials;
use crate::sources::credentials::credentials;
use crate::{Error, Result};

/// The body of `PUT /mirrors/NAME`. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MirrorDefinition {
    /// The URL of the stream or of its root page.
    pub stream: String,
    /// The IRI of the graph to keep equal to it.
    pub graph: String,
    /// A bearer token for the stream's origin.
    pub token: Option<String>,
    /// Further headers for the stream's origin.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Whether data that is in the graph already may be removed.
    #[serde(default)]
    pub replace: bool,
    /// The pause between two rounds, in place of the stream's own.
    pub poll_seconds: Option<f64>,
    /// The zone of timestamps that have none, in place of the stream's own.
    pub timezone: Option<String>,
}

impl MirrorDefinition {
    /// The members whose values are never shown.
    pub(crate) const SECRETS: &[&str] = &["token", "headers"];

    pub(super) fn check(&self) -> Result<()> {
        let pauses = SHORTEST_PAUSE.as_secs_f64()..=LONGEST_PAUSE.as_secs_f64();
        let fault = if let Err(error) = oxiri::Iri::parse(self.graph.as_str()) {
            format!("graph must be an absolute IRI, and \"{}\" is not: {error}", self.graph)
        } else if self.poll_seconds.is_some_and(|seconds| !pauses.contains(&seconds)) {
            format!("pollSeconds must be from {} to {}", pauses.start(), pauses.end())
        } else if self.timezone.as_deref().is_some_and(|zone| !Time::is_zone(zone)) {
            "timezone must be Z or an offset such as +01:00".into()
        } else {
            return self.credentials().map(drop);
        };
        Err(Error::Invalid(fault))
    }

    pub(super) fn check_writer(&self, caller: &Caller) -> Result<()> {
        if caller.rights().write.contains(&self.target()) {
            return Ok(());
        }
        Err(Error::Forbidden("this client may not write to the mirror's graph".into()))
    }

    pub(super) fn is_read_by(&self, caller: &Caller) -> bool {
        caller.rights().read.contains(&self.target())
    }

    pub(super) fn target(&self) -> Term {
        Term::iri(&self.graph)
    }

    pub(super) fn poll_interval(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.poll_seconds?).ok()
    }

    pub(super) fn root(&self) -> Result<Url> {
        let mut url = Url::parse(&self.stream).map_err(|error| Error::Invalid(format!("stream is no URL: {error}")))?;
        if crate::secret_names::has_secret(&url) {
            return Err(Error::Invalid("the stream's URL is shown to others, so give credentials in headers".into()));
        }
        url.set_fragment(None);
        Ok(url)
    }

    pub(super) fn credentials(&self) -> Result<Credentials> {
        credentials(&self.root()?, self.token.as_deref(), &self.headers)
    }
}
