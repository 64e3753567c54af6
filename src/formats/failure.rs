//! SEPA's error object, which is the same over HTTP and WebSocket.

use std::time::Duration;

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::Error;
use crate::auth::Denial;

/// A refusal or a fault as a client sees it.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    /// A stable name for programs to branch on.
    code: &'static str,
    description: String,
    /// For data that shapes refuse.
    report: Option<Box<Value>>,
    /// When a request that is refused for now should come again, at the earliest.
    pub(crate) retry_after: Duration,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, code: &'static str, description: impl Into<String>) -> Self {
        crate::metrics::METRICS.refused(code, status.as_u16());
        Self { status, code, description: description.into(), report: None, retry_after: Duration::from_secs(1) }
    }

    pub(crate) fn invalid(description: impl Into<String>) -> Self {
        Error::Invalid(description.into()).into()
    }

    /// The JavaScript client hears of an error on a socket only if it carries the alias of its request.
    pub(crate) fn to_value(&self, alias: Option<&str>) -> Value {
        let mut object =
            json!({ "error": self.code, "error_description": self.description, "status_code": self.status.as_u16() });
        if let Some(report) = &self.report {
            object["report"] = Value::clone(report);
        }
        if let Some(alias) = alias {
            object["alias"] = alias.into();
        }
        object
    }

    /// Says in which file the fault is, if that has a name.
    pub(crate) fn in_file(self, name: &str) -> Self {
        if name.is_empty() { self } else { Self { description: format!("{name:.200}: {}", self.description), ..self } }
    }
}

/// Nothing maps to 408, which makes the Java client send its request again.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, code) = match error {
            Error::Syntax(_) => (StatusCode::BAD_REQUEST, "syntax_error"),
            Error::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Error::InvalidData(refusal) => {
                let failure = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_data", refusal.description);
                return Self { report: Some(refusal.report.into()), ..failure };
            }
            Error::Unauthorized(_) => (StatusCode::UNAUTHORIZED, "invalid_grant"),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Error::Gone(_) => (StatusCode::GONE, "gone"),
            Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Error::Stale(_) => (StatusCode::PRECONDITION_FAILED, "precondition_failed"),
            Error::KeyReused(_) => (StatusCode::UNPROCESSABLE_ENTITY, "key_reused"),
            Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Error::OverBudget(_) => (StatusCode::UNPROCESSABLE_ENTITY, "over_budget"),
            Error::Busy(_) => (StatusCode::TOO_MANY_REQUESTS, "too_many_requests"),
            Error::Full(_) => (StatusCode::INSUFFICIENT_STORAGE, "store_full"),
            Error::Remote(_) => (StatusCode::BAD_GATEWAY, "remote_failure"),
            Error::Storage(_) => (StatusCode::INTERNAL_SERVER_ERROR, "storage_failure"),
            Error::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "internal_error"),
            Error::OutcomeUnknown(_) => (StatusCode::SERVICE_UNAVAILABLE, "outcome_unknown"),
            Error::Unavailable(_) | Error::Cancelled | Error::Stopping => {
                (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
            }
        };
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(%error, "a request failed");
        }
        Self::new(status, code, error.to_string())
    }
}

/// The codes are SEPA's. Its Java client asks for a new token only after `invalid_grant`.
impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        let (status, code) = match denial {
            Denial::Missing | Denial::Malformed(_) => (StatusCode::UNAUTHORIZED, "invalid_request"),
            Denial::Scheme => (StatusCode::UNAUTHORIZED, "unsupported_grant_type"),
            Denial::NoColon | Denial::Secret => (StatusCode::UNAUTHORIZED, "invalid_client"),
            Denial::NotApproved => (StatusCode::UNAUTHORIZED, "not_authorized_identity"),
            Denial::Token(_) => (StatusCode::UNAUTHORIZED, "invalid_grant"),
            Denial::Unsuitable(_) => (StatusCode::UNAUTHORIZED, "invalid_token"),
            Denial::Scope => (StatusCode::BAD_REQUEST, "invalid_scope"),
            Denial::Lacks(_) => (StatusCode::FORBIDDEN, "insufficient_scope"),
            Denial::Throttled(retry_after) => return Self { retry_after, ..Error::Busy(denial.to_string()).into() },
            Denial::Failed(error) => return error.into(),
        };
        Self::new(status, code, denial.to_string())
    }
}
