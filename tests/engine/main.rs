//! The engine without a broker around it, so that a test sets the clock and counts the steps.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod bench;
mod chains;
mod clock;
mod comparisons;
mod concat;
mod failures;
mod flat;
mod layout;
mod limits;
mod search;
mod seeks;
mod statistics;
mod triple_terms;
mod update;
