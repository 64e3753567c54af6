//! The SPARQL 1.1 Secure Event protocol, as SEPA's clients speak it: its JSON messages, and its WebSocket sessions.

mod commands;
mod frames;
mod profiles;
mod replies;
mod request;
mod session;

pub(crate) use self::session::Session;
