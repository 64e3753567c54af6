//! Sizes, times and the like, as people write them on a command line.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;

use bytesize::ByteSize;
use humantime::Duration;

/// Far enough that no deadline matters, and near enough that every clock can count to it.
const LONGEST_TIME: std::time::Duration = std::time::Duration::from_secs(10 * 365 * 24 * 3600);

pub(super) fn shown(bytes: usize) -> ByteSize {
    ByteSize(bytes as u64)
}

pub(super) fn bytes(size: ByteSize) -> usize {
    usize::try_from(size.as_u64()).unwrap_or(usize::MAX)
}

pub(super) fn size(text: &str) -> Result<ByteSize, &'static str> {
    text.parse().ok().filter(|size| *size > ByteSize(0)).ok_or("expected a size above zero, such as 512KiB or 2GB")
}

pub(super) fn time(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    time.map(|time| time.min(LONGEST_TIME).into())
        .ok_or("expected a time above zero, with a unit, such as 500ms, 30s or 2m")
}

pub(super) fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().map(NonZeroUsize::get).map_err(|_| "expected a whole number above zero")
}

/// A name such as `localhost` stands for its IPv4 address, if it has one.
pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    first.ok_or("expected an address and a port, such as 127.0.0.1:8000")
}

pub(super) fn prefix(text: &str) -> Result<(String, String), String> {
    let (name, iri) = text.split_once('=').ok_or("expected NAME=IRI, such as schema=https://schema.org/")?;
    if !name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character)) {
        return Err(format!("\"{name}\" is not a prefix name; give it without a colon"));
    }
    oxiri::Iri::parse(iri).map_err(|error| format!("\"{iri}\" is not an absolute IRI: {error}"))?;
    Ok((name.into(), iri.into()))
}
