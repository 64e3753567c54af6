//! Names of definitions, and what a request may demand of one.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const LONGEST_NAME: usize = 128;

/// What must hold of a name before it is defined or deleted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precondition {
    /// Nothing.
    #[default]
    None,
    /// It has one of these tags, of which `*` is any.
    IfMatch(Vec<String>),
    /// It is not in use.
    IfAbsent,
}

/// What defining a name did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variants name themselves")]
pub enum Defined {
    Created,
    Changed,
    Unchanged,
}

/// Fails unless a definition may have this name, which is then safe in a URL.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.is_empty() || name.len() > LONGEST_NAME || name.starts_with('.') || !name.bytes().all(is_plain) {
        let rule =
            format!("a name is 1 to {LONGEST_NAME} letters, digits, `-`, `_` and `.`, and does not begin with `.`");
        return Err(Error::Invalid(rule));
    }
    Ok(())
}

impl Precondition {
    pub(crate) fn check(&self, noun: &str, tag: Option<String>) -> Result<()> {
        let fault = match (self, tag) {
            (Self::IfAbsent, Some(_)) => "exists already",
            (Self::IfMatch(_), None) => "does not exist, so If-Match cannot hold",
            (Self::IfMatch(tags), Some(tag)) if !tags.iter().any(|it| *it == tag || it == "*") => {
                "has changed since the ETag in If-Match was read"
            }
            _ => return Ok(()),
        };
        Err(Error::Stale(format!("the {noun} {fault}")))
    }
}
