//! The responses that several routes give.

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::broker::{Caller, Written};
use crate::formats::Failure;

pub(crate) const JSON: &str = "application/json";
const QUADS_ADDED: HeaderName = HeaderName::from_static("quads-added");
const QUADS_REMOVED: HeaderName = HeaderName::from_static("quads-removed");

/// What a handler returns.
pub(crate) type Outcome = Result<Response, Failure>;

pub(crate) fn with_type(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A commit's reply. SEPA's Python client needs exactly 200, and its Java client needs a body.
pub(crate) fn done(caller: &Caller, written: Written) -> Response {
    (counts(caller, written), with_type(JSON, r#"{"response":{"body":"done","isJson":false}}"#)).into_response()
}

/// What a commit changed, if the caller may know.
pub(crate) fn counts(caller: &Caller, written: Written) -> Option<[(HeaderName, usize); 2]> {
    caller.reads_what_it_writes().then_some([(QUADS_ADDED, written.added), (QUADS_REMOVED, written.removed)])
}

pub(crate) fn unsupported_media_type(description: String) -> Failure {
    Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", description)
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = with_type(JSON, self.to_value(None).to_string());
        *response.status_mut() = self.status;
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            let seconds = self.retry_after.as_secs_f64().ceil() as u64;
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
