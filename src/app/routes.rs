//! The one way in: every request passes the guard, gets its caller, and goes to the handler of its route.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;

use super::definitions::{self, mirrors, models, rules, shapes, sources};
use super::{App, backup, channels, guard, home, metrics, oauth, openapi, profiles, status, streams, upgrade};
use crate::Error;
use crate::auth::{Identity, Principal, Scope, require, require_credentials};
use crate::broker::{NamedSubscriptions, Rules};
use crate::formats::Failure;
use crate::http::body::RequestBody;
use crate::http::peer::Peer;
use crate::http::reply::Outcome;
use crate::http::sparql::Endpoint;
use crate::http::{Call, events, graph_store, media, sparql};
use crate::jsap::Kind;
use crate::sources::mirror::Mirrors;

/// What a request must show before its handler runs.
#[derive(Clone, Copy)]
enum Access {
    /// Nothing: the route holds no private data. Its credentials are not looked at, and its caller has no rights.
    Open,
    /// Each of the socket's messages is checked. Credentials in the handshake must be valid.
    PerMessage,
    /// Reading or writing. The handler asks for the one that the operation needs.
    PerOperation,
    Scope(Scope),
    /// Nothing, but credentials must be valid. The reply has only what the caller may see.
    Filtered,
    /// A name. The broker shows a subscription only to its owner, to admins, and to those it is granted to.
    Owner,
}

impl Access {
    fn check(self, identity: &Identity) -> Result<(), Failure> {
        let caller = identity.caller();
        Ok(match self {
            Self::Open | Self::PerMessage | Self::Filtered => Ok(()),
            Self::PerOperation => require(caller, Scope::Write).or_else(|_| require(caller, Scope::Read)),
            Self::Scope(scope) => require(caller, scope),
            // A named subscription runs with all of its client's rights, which a narrowed token must not borrow.
            Self::Owner => require_credentials(caller)
                .and_then(|()| require(caller, Scope::Read))
                .and_then(|()| identity.require_in_token(Scope::Read)),
        }?)
    }
}

#[derive(Clone, Copy)]
enum Route<'a> {
    Sparql(Endpoint),
    Subscribe {
        secure: bool,
    },
    Ingest,
    Runner,
    Store,
    /// A graph whose name is this very URL.
    Graph,
    Subscriptions,
    Subscription(&'a str),
    Results(&'a str),
    Events(&'a str),
    Stream(streams::Target<'a>),
    Catalog,
    Vocabulary,
    Profiles,
    Profile(&'a str),
    Operation(profiles::Target<'a>),
    OAuth,
    Keys,
    Mirrors,
    Mirror(&'a str),
    Rules,
    Rule(&'a str),
    Why,
    Sources,
    Source(sources::Target<'a>),
    AllShapes,
    Shapes(shapes::Target<'a>),
    Models,
    Model(models::Target<'a>),
    ModelStages,
    Backup,
    Metrics,
    Health,
    OpenApi,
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
            "/ingest" => Self::Ingest,
            "/rdfc.ttl" => Self::Runner,
            "/store" => Self::Store,
            "/subscriptions" => Self::Subscriptions,
            "/oauth/token" | "/oauth/register" => Self::OAuth,
            "/.well-known/jwks.json" => Self::Keys,
            "/catalog" => Self::Catalog,
            "/ns" => Self::Vocabulary,
            "/mirrors" => Self::Mirrors,
            _ if let Some(name) = path.strip_prefix("/mirrors/") => Self::Mirror(name),
            "/rules" => Self::Rules,
            _ if let Some(name) = path.strip_prefix("/rules/") => Self::Rule(name),
            "/why" => Self::Why,
            "/sources" => Self::Sources,
            _ if let Some(rest) = path.strip_prefix("/sources/") => Self::Source(sources::Target::of(rest)?),
            "/shapes" => Self::AllShapes,
            _ if let Some(rest) = path.strip_prefix("/shapes/") => Self::Shapes(shapes::Target::of(rest)?),
            "/models" => Self::Models,
            _ if let Some(rest) = path.strip_prefix("/models/") => Self::Model(models::Target::of(rest)?),
            "/model-stages" => Self::ModelStages,
            "/backup" => Self::Backup,
            "/metrics" => Self::Metrics,
            "/health" => Self::Health,
            "/openapi.json" => Self::OpenApi,
            "/" => Self::Home,
            "/jsap" => Self::Profiles,
            _ if let Some(rest) = path.strip_prefix("/jsap/") => {
                profiles::Target::of(rest).map_or(Self::Profile(rest), Self::Operation)
            }
            _ if path.strip_prefix("/store/").is_some_and(|name| !name.is_empty()) => Self::Graph,
            _ => {
                let rest = path.strip_prefix("/subscriptions/")?;
                match rest.split_once('/') {
                    None => Self::Subscription(rest),
                    Some(_) if rest.ends_with(definitions::DRY_RUN) => Self::Subscription(rest),
                    Some((id, "results")) => Self::Results(id),
                    Some((id, "events")) => Self::Events(id),
                    Some((id, below)) => Self::Stream(streams::Target::of(id, below)?),
                }
            }
        })
    }

    /// The value of the `Allow` header.
    fn methods(self) -> &'static str {
        match self {
            Self::Sparql(_) => "POST, GET, HEAD, OPTIONS",
            Self::Store | Self::Graph => "POST, GET, HEAD, PUT, DELETE, OPTIONS",
            Self::Subscription(name)
            | Self::Mirror(name)
            | Self::Rule(name)
            | Self::Shapes(shapes::Target::Definition(name))
            | Self::Model(models::Target::Definition(name))
            | Self::Source(sources::Target::Definition(name)) => match name.ends_with(definitions::DRY_RUN) {
                true => "PUT, DELETE, OPTIONS",
                false => "GET, HEAD, PUT, DELETE, OPTIONS",
            },
            Self::Operation(profiles::Target { kind: Kind::Query, .. }) => "POST, GET, HEAD, OPTIONS",
            Self::OAuth | Self::Operation(_) | Self::Source(_) | Self::Model(_) => "POST, OPTIONS",
            _ => "GET, HEAD, OPTIONS",
        }
    }

    /// There is no wildcard, so a new route does not compile until it has a decision.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn access(self, method: &Method) -> Access {
        match self {
            Self::Sparql(Endpoint::Update) | Self::Ingest => Access::Scope(Scope::Write),
            Self::Sparql(Endpoint::Query) => Access::Scope(Scope::Read),
            Self::Sparql(Endpoint::Both) => Access::PerOperation,
            Self::Profiles | Self::Profile(_) => Access::PerOperation,
            Self::Operation(target) => Access::Scope(target.kind.scope()),
            Self::Subscribe { .. } => Access::PerMessage,
            Self::Store | Self::Graph => Access::Scope(if method.is_safe() { Scope::Read } else { Scope::Write }),
            Self::Subscriptions | Self::Subscription(_) | Self::Results(_) | Self::Events(_) | Self::Stream(_) => {
                Access::Owner
            }
            Self::Source(sources::Target::Records { .. }) => Access::Scope(Scope::Records),
            Self::Mirrors | Self::Mirror(_) | Self::Sources | Self::Source(_) => Access::Scope(Scope::Write),
            Self::Shapes(shapes::Target::Report(_) | shapes::Target::Feed { .. }) => Access::Scope(Scope::Read),
            Self::AllShapes | Self::Shapes(_) => Access::Scope(Scope::Write),
            Self::Models | Self::Model(_) => Access::Owner,
            Self::ModelStages => Access::Open,
            Self::Rules | Self::Rule(_) => Access::Scope(Scope::Write),
            Self::Why => Access::Scope(Scope::Read),
            Self::Backup | Self::Metrics => Access::Scope(Scope::Admin),
            Self::Catalog => Access::Filtered,
            Self::OAuth | Self::Keys | Self::Vocabulary | Self::Runner | Self::Health | Self::OpenApi | Self::Home => {
                Access::Open
            }
        }
    }

    /// Whether anyone may read it, from any origin.
    fn is_public(self, app: &App) -> bool {
        match self {
            Self::Results(id) | Self::Events(id) | Self::Stream(streams::Target { id, .. }) => {
                app.broker.subscription(app.nobody.caller(), id).is_ok_and(|subscription| subscription.is_public())
            }
            _ => matches!(self, Self::Vocabulary),
        }
    }

    /// Whether a browser's `EventSource` may be asking.
    fn streams_events(self, head: &Parts) -> bool {
        match self {
            Self::Events(_) | Self::Shapes(shapes::Target::Feed { below: "events", .. }) => true,
            Self::Sparql(Endpoint::Query | Endpoint::Both) | Self::Shapes(shapes::Target::Report(_)) => {
                head.method == Method::GET && media::prefers_events(&head.headers)
            }
            _ => false,
        }
    }

    /// Whether it is for the stock writers of RDF-Connect, which cannot send an Authorization header.
    fn takes_token_parameter(self, method: &Method) -> bool {
        let writes = matches!(self, Self::Sparql(Endpoint::Update | Endpoint::Both) | Self::Store | Self::Graph);
        writes && method == Method::POST || matches!(self, Self::Ingest)
    }

    fn allows(self, method: &Method) -> bool {
        self.methods().split(',').any(|allowed| allowed.trim_ascii_start() == method.as_str())
    }
}

pub(super) async fn respond(app: &Arc<App>, peer: &Arc<Peer>, request: Request<Incoming>) -> Response {
    peer.has_asked.store(true, Relaxed);
    let (head, body) = request.into_parts();
    let body = RequestBody::new(body, Arc::clone(peer), app.max_body(), app.options.max_stall_time);
    let route = Route::of(head.uri.path());
    let is_public = route.is_some_and(|route| route.is_public(app));
    let origin = match app.guard.admit(&head.headers, is_public) {
        Ok(origin) => origin,
        Err(refusal) => return Failure::from(refusal).into_response(),
    };
    let mut response = dispatch(app, peer, &head, body, route, is_public).await.into_response();
    if response.status() == StatusCode::UNAUTHORIZED {
        challenge(&head.headers, response.headers_mut());
    }
    match is_public {
        true => guard::share_with_all(response.headers_mut()),
        false => app.guard.share(origin, response.headers_mut()),
    }
    response
}

/// Many tools send a password only when challenged for Basic. A page's script is not, as its browser would open a dialog.
fn challenge(request: &HeaderMap, response: &mut HeaderMap) {
    if request.get(guard::SEC_FETCH_DEST).is_none_or(|destination| destination == "document") {
        response.append(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"triplewire\""));
    }
    response.append(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"triplewire\""));
}

async fn dispatch(
    app: &Arc<App>,
    peer: &Peer,
    head: &Parts,
    mut body: RequestBody,
    route: Option<Route<'_>>,
    is_public: bool,
) -> Outcome {
    let path = head.uri.path();
    let route = route.ok_or_else(|| Error::NotFound(format!("there is nothing at {path}; / lists the routes")))?;
    if head.method == Method::OPTIONS {
        return Ok(guard::preflight(&head.headers, route.methods()));
    }
    if !route.allows(&head.method) {
        let cause = format!("{path} takes {}, not {}", route.methods(), head.method);
        let failure = Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", cause);
        return Ok(([(header::ALLOW, HeaderValue::from_static(route.methods()))], failure).into_response());
    }
    let access = if is_public { Access::Open } else { route.access(&head.method) };
    let from = peer.origin_of(&head.headers, &app.options.trusted_proxies);
    let shown;
    let mut credentials = None;
    let identity = if let Access::Open = access {
        &app.nobody
    } else {
        shown = match route.streams_events(head) {
            true => Box::pin(events::identify(app, head, from)).await?,
            false => {
                credentials =
                    channels::credentials(app, head, &mut body, route.takes_token_parameter(&head.method)).await?;
                app.gate.identify(credentials.as_deref(), from).await?
            }
        };
        if let Err(refusal) = peer.permit.move_to(&app.gate.connections, Principal::of(shown.caller(), from)) {
            return Ok(([(header::CONNECTION, "close")], Failure::from(refusal)).into_response());
        }
        &shown
    };
    let caller = identity.caller();
    access.check(identity)?;
    let is_foreign = is_public && app.guard.admit(&head.headers, false).is_err();
    let call = Call { app, identity, caller, head, peer, from, is_foreign };
    // The rarer handlers are boxed, since this future is moved, whole, for every update.
    match route {
        Route::Sparql(endpoint) => sparql::handle(call, endpoint, body).await,
        Route::Subscribe { secure } => upgrade::subscribe(app, call, secure),
        Route::Ingest => Box::pin(channels::ingest(app, call, credentials.map(Into::into))).await,
        Route::Runner => channels::description(app),
        Route::Store => Box::pin(graph_store::handle(call, None, body)).await,
        Route::Graph => Box::pin(graph_store::handle(call, Some(path), body)).await,
        Route::Subscriptions => Box::pin(status::subscriptions(app, call)).await,
        Route::Subscription(name) => Box::pin(definitions::handle::<NamedSubscriptions>(app, call, name, body)).await,
        Route::Results(id) => Box::pin(status::results(call, id)).await,
        Route::Stream(target) => Box::pin(streams::page(call, target)).await,
        Route::Catalog => Box::pin(streams::catalog(app, call)).await,
        Route::Vocabulary => streams::vocabulary(call),
        Route::Events(id) => Box::pin(events::feed(call, id)).await,
        Route::Profiles => profiles::list(app, call),
        Route::Profile(name) => profiles::profile(app, call, name),
        Route::Operation(target) => Box::pin(profiles::run(app, call, target, body)).await,
        Route::OAuth => Box::pin(oauth::handle(call, body)).await,
        Route::Keys => oauth::keys(app),
        Route::Mirrors => Box::pin(mirrors::list(app, call)).await,
        Route::Mirror(name) => Box::pin(definitions::handle::<Mirrors>(app, call, name, body)).await,
        Route::Rules => Box::pin(rules::list(app, call)).await,
        Route::Rule(name) => Box::pin(definitions::handle::<Rules>(app, call, name, body)).await,
        Route::Why => Box::pin(rules::why(app, call)).await,
        Route::Sources => Box::pin(sources::list(app, call)).await,
        Route::Source(target) => Box::pin(sources::handle(app, call, target, body)).await,
        Route::AllShapes => Box::pin(shapes::list(app, call)).await,
        Route::Shapes(target) => Box::pin(shapes::handle(app, call, target, body)).await,
        Route::Models => Box::pin(models::list(app, call)).await,
        Route::Model(target) => Box::pin(models::handle(app, call, target, body)).await,
        Route::ModelStages => models::stages(),
        Route::Backup => Box::pin(backup::send(app, call)).await,
        Route::Metrics => Box::pin(metrics::scrape(app, call)).await,
        Route::Health => status::health(app),
        Route::OpenApi => Box::pin(openapi::send(app)).await,
        Route::Home => Ok(home::page(&head.headers)),
    }
}
