//! The list of clients: one JSON file, which commands and the broker change under a lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{self, Locked};
use super::grant::Grant;
use super::secret::{self, Hashed};
use super::sharing::Base;
use crate::{Error, Result};

pub(super) const LONGEST_NAME: usize = 200;

/// Everyone whom the operator has given rights, by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Registry {
    /// Clients of the broker's own, and rules for the users of an outside issuer.
    pub clients: BTreeMap<String, Client>,
    /// How often each name has been removed. A grant is for the holder between two removals.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) removals: BTreeMap<String, u64>,
    /// In the file of a cluster's node, what it last had from the cluster.
    #[serde(default, rename = "shared", skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<Base>,
}

/// One entry of the list.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    /// What it may do.
    #[serde(flatten)]
    pub grant: Grant,
    /// Absent until an approved identity registers, and in a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<Hashed>,
    /// Whether it may register, and so get a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Makes the entry a rule: outside tokens that match get its rights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
    /// Random, and never changed. It tells what this entry owns from what other holders of its name do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Each token carries this, so a new value revokes them all, as does removing the client and adding it again.
    pub generation: String,
    /// Its long-lived tokens that are not revoked: when each expires, in seconds since 1970, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tokens: BTreeMap<String, u64>,
}

/// How often an identity may register.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    /// As in SEPA.
    Once,
    /// Each time with a new secret, which replaces the last.
    Always,
}

/// Which outside tokens get an entry's rights.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// Those whose `username`, or else `preferred_username`, is this.
    User(String),
    /// Those in which a claim has a value.
    Claim {
        /// The claim's name, or a path of names joined by dots.
        path: String,
        /// The whole value, an item of its array, or a word of `scope` or `scp`.
        value: String,
    },
}

impl Rule {
    pub(super) fn matches(&self, claims: &Value) -> bool {
        match self {
            Self::User(user) => {
                claims.get("username").or(claims.get("preferred_username")).is_some_and(|it| it == user)
            }
            Self::Claim { path, value } => {
                let found = claims.get(path).or_else(|| path.split('.').try_fold(claims, |inner, key| inner.get(key)));
                match found {
                    Some(Value::String(words)) if path == "scope" || path == "scp" => {
                        words.split(' ').any(|word| word == value)
                    }
                    Some(Value::Array(items)) => items.iter().any(|item| is(item, value)),
                    found => found.is_some_and(|found| is(found, value)),
                }
            }
        }
    }
}

fn is(claim: &Value, wanted: &str) -> bool {
    match claim {
        Value::String(text) => text == wanted,
        Value::Bool(_) | Value::Number(_) => serde_json::from_str::<Value>(wanted).is_ok_and(|it| it == *claim),
        _ => false,
    }
}

impl Client {
    /// An entry with these rights, and as yet no way to use them.
    pub fn new(grant: Grant) -> Self {
        let (id, generation) = (Some(secret::random()), secret::random());
        Self { grant, secret: None, approval: None, rule: None, id, generation, tokens: BTreeMap::new() }
    }

    /// Makes every token that it has been given worthless.
    pub fn revoke_tokens(&mut self) {
        self.generation = secret::random();
        self.tokens.clear();
    }
}

impl Registry {
    /// Where a data folder keeps it.
    pub fn path_in(data: &Path) -> PathBuf {
        data.join("auth").join("clients.json")
    }

    /// A missing file is an empty list.
    pub fn read(path: &Path) -> Result<Self> {
        let Some(content) = files::read(path)? else { return Ok(Self::default()) };
        // The parser's own message may quote the file.
        serde_json::from_slice(crate::pem::without_byte_order_mark(&content)).map_err(|error| {
            let (path, line, column) = (path.display(), error.line(), error.column());
            Error::Storage(format!("{path} is not a list of clients: see line {line}, column {column}"))
        })
    }

    /// Changes the file, durably, unless `change` fails. A running broker notices by itself.
    pub fn edit<T>(path: &Path, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let file = Locked::new(path)?;
        let mut registry = Self::read(path)?;
        let outcome = change(&mut registry)?;
        let content = serde_json::to_vec_pretty(&registry).map_err(|error| Error::Internal(error.to_string()))?;
        if files::read(path)?.as_ref() != Some(&content) {
            file.write(&content)?;
        }
        Ok(outcome)
    }

    /// Adds an entry under a name that is free, and that fits in a Basic header.
    pub fn add(&mut self, name: &str, client: Client) -> Result<()> {
        let is_unfit = |character: char| character.is_control() || ":%".contains(character);
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(is_unfit) {
            return Err(Error::Invalid(format!(
                "a client's name has 1 to {LONGEST_NAME} bytes, and no colon, percent sign or control character"
            )));
        }
        if self.clients.contains_key(name) {
            return Err(Error::Invalid(format!("the client \"{name}\" exists already; `client set` changes it")));
        }
        self.clients.insert(name.into(), client);
        Ok(())
    }

    /// Takes an entry away. Whoever gets its name later gets nothing else of it.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.get_mut(name)?;
        self.clients.remove(name);
        let removals = self.removals.entry(name.into()).or_default();
        *removals = removals.wrapping_add(1);
        Ok(())
    }

    /// The entry with this name.
    pub fn get_mut(&mut self, name: &str) -> Result<&mut Client> {
        self.clients.get_mut(name).ok_or_else(|| Error::NotFound(format!("there is no client \"{name}\"")))
    }
}
