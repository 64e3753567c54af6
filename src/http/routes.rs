//! The one way in: every request passes the guard, gets its caller, and goes to the handler of its route.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;

use super::body::RequestBody;
use super::reply::Outcome;
use super::sparql::Endpoint;
use super::{App, graph_store, guard, sparql, status, upgrade};
use crate::Error;
use crate::broker::Caller;
use crate::sepa::Failure;

/// A request that has passed the guard, without its body.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) app: &'a Arc<App>,
    pub(super) caller: &'a Caller,
    pub(super) head: &'a Parts,
}

#[derive(Clone, Copy)]
enum Route<'a> {
    Sparql(Endpoint),
    Subscribe {
        secure: bool,
    },
    Store,
    /// A graph whose name is this very URL.
    Graph,
    Subscriptions,
    Subscription(&'a str),
    Results(&'a str),
    Health,
    Home,
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        Some(match path {
            "/update" | "/secure/update" => Self::Sparql(Endpoint::Update),
            "/query" | "/secure/query" => Self::Sparql(Endpoint::Query),
            "/sparql" | "/sparql/" | "/secure/sparql" => Self::Sparql(Endpoint::Both),
            "/subscribe" => Self::Subscribe { secure: false },
            "/secure/subscribe" => Self::Subscribe { secure: true },
            "/store" => Self::Store,
            "/subscriptions" => Self::Subscriptions,
            "/health" => Self::Health,
            "/" => Self::Home,
            _ if path.strip_prefix("/store/").is_some_and(|name| !name.is_empty()) => Self::Graph,
            _ => {
                let rest = path.strip_prefix("/subscriptions/")?;
                match rest.split_once('/') {
                    None => Self::Subscription(rest),
                    Some((id, "results")) => Self::Results(id),
                    Some(_) => return None,
                }
            }
        })
    }

    /// The value of the `Allow` header.
    fn methods(self) -> &'static str {
        match self {
            Self::Sparql(_) => "POST, GET, HEAD, OPTIONS",
            Self::Store | Self::Graph => "POST, GET, HEAD, PUT, DELETE, OPTIONS",
            _ => "GET, HEAD, OPTIONS",
        }
    }

    fn allows(self, method: &Method) -> bool {
        self.methods().split(',').any(|allowed| allowed.trim_ascii_start() == method.as_str())
    }
}

pub(super) async fn respond(app: &Arc<App>, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let body = RequestBody::new(body, app.max_body());
    let origin = match app.guard.admit(&head.headers) {
        Ok(origin) => origin,
        Err(refusal) => return Failure::from(refusal).into_response(),
    };
    let mut response = dispatch(app, &head, body).await.into_response();
    app.guard.share(origin, response.headers_mut());
    response
}

async fn dispatch(app: &Arc<App>, head: &Parts, body: RequestBody) -> Outcome {
    let path = head.uri.path();
    let route =
        Route::of(path).ok_or_else(|| Error::NotFound(format!("there is nothing at {path}; / lists the routes")))?;
    if head.method == Method::OPTIONS {
        return Ok(guard::preflight(&head.headers, route.methods()));
    }
    if !route.allows(&head.method) {
        let cause = format!("{path} takes {}, not {}", route.methods(), head.method);
        let failure = Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", cause);
        return Ok(([(header::ALLOW, HeaderValue::from_static(route.methods()))], failure).into_response());
    }
    let call = Call { app, caller: &Caller::trusted(), head };
    // The rarer handlers are boxed, since this future is moved, whole, for every update.
    match route {
        Route::Sparql(endpoint) => sparql::handle(call, endpoint, body).await,
        Route::Subscribe { secure } => upgrade::subscribe(call, secure),
        Route::Store => Box::pin(graph_store::handle(call, None, body)).await,
        Route::Graph => Box::pin(graph_store::handle(call, Some(path), body)).await,
        Route::Subscriptions => Box::pin(status::subscriptions(call)).await,
        Route::Subscription(id) => status::subscription(call, id),
        Route::Results(id) => Box::pin(status::results(call, id)).await,
        Route::Health => status::health(app),
        Route::Home => Ok(status::home()),
    }
}
