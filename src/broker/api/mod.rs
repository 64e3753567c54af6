//! The methods of [`Broker`](super::Broker) that protocols call.

mod changes;
mod definitions;
mod reading;
