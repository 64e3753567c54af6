//! The SPARQL 1.1 Secure Event protocol, as SEPA's clients speak it: its JSON messages, and its WebSocket sessions.

mod commands;
mod failure;
mod follower;
mod frames;
mod joins;
pub(crate) mod metered;
mod notification;
mod profiles;
mod request;
mod results;
mod roster;
mod session;

pub(crate) use failure::Failure;
pub(crate) use follower::{Follower, News, Position};
pub(crate) use notification::{Heading, spuid, tail};
pub(crate) use request::{graph_name, graph_names, graphs};
pub(crate) use results::JsonRows;
pub(crate) use roster::Roster;
pub(crate) use session::Session;
