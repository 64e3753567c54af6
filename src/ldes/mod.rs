//! Linked Data Event Streams: <https://w3id.org/ldes/specification>, and the draft of its version 2.0.

mod address;
mod batch;
mod blocks;
mod catalog;
mod document;
mod excerpts;
mod layout;
mod member;
pub mod messages;
pub mod mirror;
mod policy;
mod stream;
mod terms;
pub mod vocabulary;
mod writer;

pub(crate) use self::address::View;
pub(crate) use self::catalog::{catalog, terms};
pub(crate) use self::document::Document;
pub(crate) use self::excerpts::Excerpts;
pub(crate) use self::stream::Stream;
pub(crate) use self::writer::Syntax;
