//! Word search in one text: what its words are, what a search asks of them, and an inverted index of many texts.
//!
//! [`Search::matches`] is the meaning. An [`Index`] gives the same answers for many texts, and a [`Watchlist`] for many searches.

mod index;
mod language;
mod parse;
mod search;
#[cfg(test)]
mod tests;
mod watchlist;
mod word;

pub(crate) use self::index::{Index, Indexer};
pub(crate) use self::language::Language;
pub(crate) use self::search::Search;
pub(crate) use self::watchlist::Watchlist;
