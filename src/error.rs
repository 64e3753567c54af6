//! Why a request failed, in terms that every protocol can report.

/// The result of a fallible broker operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message for the user that names its cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// SPARQL or RDF that does not parse. The message gives line and column.
    #[error("{0}")]
    Syntax(String),
    /// A request that parses but cannot be carried out as written.
    #[error("{0}")]
    Invalid(String),
    /// The change would add a violation of shapes that refuse those.
    #[error("{}", .0.description)]
    InvalidData(Box<Refusal>),
    /// The credentials behind a subscription no longer hold. New ones might.
    #[error("{0}")]
    Unauthorized(String),
    /// The caller, or the broker as configured, may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// What the request names does not exist.
    #[error("{0}")]
    NotFound(String),
    /// What the request names existed, and never will again.
    #[error("{0}")]
    Gone(String),
    /// The request would replace something, and does not say that it means to.
    #[error("{0}")]
    Conflict(String),
    /// The request's precondition does not hold.
    #[error("{0}")]
    Stale(String),
    /// The request's idempotency key belongs to another request.
    #[error("{0}")]
    KeyReused(String),
    /// The input is past a limit on size or nesting.
    #[error("{0}")]
    TooLarge(String),
    /// The work is past a limit on time or memory.
    #[error("{0}")]
    OverBudget(String),
    /// Too much is waiting. The same request may succeed later.
    #[error("{0}")]
    Busy(String),
    /// The cluster cannot be reached, or cannot store anything now. The request has had no effect.
    #[error("{0}")]
    Unavailable(String),
    /// The request was on its way when the cluster stopped answering. It may have taken effect, or may yet.
    #[error("{0}")]
    OutcomeUnknown(String),
    /// The broker has no room for more data.
    #[error("{0}")]
    Full(String),
    /// A LOAD source or SERVICE endpoint failed.
    #[error("{0}")]
    Remote(String),
    /// The data folder could not be read or written.
    #[error("{0}")]
    Storage(String),
    /// A fault in the broker itself.
    #[error("{0}")]
    Internal(String),
    /// Whoever asked has gone away.
    #[error("the request was cancelled")]
    Cancelled,
    /// The broker is shutting down.
    #[error("the broker is stopping")]
    Stopping,
}

/// Why shapes have refused a change.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Refusal {
    /// A sentence on the first new violation.
    pub description: String,
    /// A `sh:ValidationReport` in JSON-LD, with the first few.
    pub report: serde_json::Value,
    /// The same for someone who may not read the data, unless this is that already.
    pub(crate) without_data: Option<Box<Self>>,
}

impl Error {
    /// Unless whoever is told `may_read` the data, a refusal by shapes says nothing of that.
    #[cfg(feature = "server")]
    pub(crate) fn with_data_if(self, may_read: bool) -> Self {
        match self {
            Self::InvalidData(mut refusal) if !may_read => {
                Self::InvalidData(refusal.without_data.take().unwrap_or(refusal))
            }
            other => other,
        }
    }

    /// The refusal of something that needs a Cargo feature which this build lacks.
    #[cfg(not(all(feature = "geosparql", feature = "grpc", feature = "models", feature = "nats")))]
    pub(crate) fn left_out(what: &str, feature: &str) -> Self {
        Self::Invalid(format!(
            "{what} is not part of this build of Triplewire; build it with the feature \"{feature}\""
        ))
    }
}
