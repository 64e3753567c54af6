//! Owners by name, for what lasts longer than any credentials.
//!
//! A client's name may pass to another client, so it is not enough. What a client makes belongs to `client:NAME:ID`, with
//! the id of its entry. A grant may be written before there is an entry, so it is for `client:NAME:REMOVALS`. Without an
//! id, or without a removal, the last part is left out.

use super::identity::Proof;
use super::{Auth, Client, Identity, Registry, Rule, grant};
use crate::broker::Caller;
use crate::{Error, Result};

// These prefixes keep an outside user from ever passing for a client.
const CLIENT: &str = "client:";
pub(super) const OUTSIDE: &str = "oidc:";

/// The first holder of the name `user`: a client's id, which has no colon, or an outside user's `ISSUER#SUBJECT`.
pub(crate) fn owner_name(user: &str) -> Result<String> {
    match user.split_once(':') {
        None if !user.is_empty() => Ok([CLIENT, user].concat()),
        Some(("http" | "https", rest)) if rest.contains('#') => Ok([OUTSIDE, user].concat()),
        _ => Err(Error::Invalid(format!("\"{user}\" is neither a client's id nor an outside user's ISSUER#SUBJECT"))),
    }
}

/// The name by which people know an owner or a grantee.
pub(crate) fn user_name(owner: &str) -> &str {
    client_name(owner).or_else(|| owner.strip_prefix(OUTSIDE)).unwrap_or(owner)
}

fn client_name(owner: &str) -> Option<&str> {
    owner.strip_prefix(CLIENT)?.split(':').next()
}

fn qualified(name: &str, part: Option<impl std::fmt::Display>) -> String {
    part.map_or_else(|| [CLIENT, name].concat(), |part| format!("{CLIENT}{name}:{part}"))
}

impl Client {
    pub(super) fn owner(&self, name: &str) -> String {
        qualified(name, self.id.as_ref())
    }
}

impl Registry {
    /// What grants call the client that has this name, or else the next one to get it.
    pub(super) fn grantee(&self, name: &str) -> String {
        qualified(name, self.removals.get(name))
    }
}

impl Auth {
    /// Makes each grant one for whoever has its name now.
    pub(crate) fn address_grants(&self, grants: &mut [String]) {
        let edition = self.clients.fresh();
        for grant in grants {
            if let Some(name) = client_name(grant) {
                *grant = edition.registry.grantee(name);
            }
        }
    }

    /// Whether the grant is for a client that has since been removed.
    pub(crate) fn has_lapsed(&self, grant: &str) -> bool {
        client_name(grant).is_some_and(|name| self.clients.current().registry.grantee(name) != grant)
    }

    /// For the user of an outside issuer, the rules that give it its rights.
    pub(crate) fn rules_met_by(&self, identity: &Identity) -> Option<Vec<Rule>> {
        let Proof::Outside { claims, .. } = &*identity.proof else { return None };
        let edition = self.clients.current();
        let rules = edition.registry.clients.values().filter_map(|client| client.rule.as_ref());
        Some(rules.filter(|rule| rule.matches(claims)).cloned().collect())
    }

    /// An owner with its rights of now, unless it has been removed. An outside user has those of the rules that it `met`.
    pub(crate) fn owner(&self, name: &str, met: impl FnOnce() -> Vec<Rule>) -> Option<Caller> {
        let edition = self.clients.current();
        let clients = &edition.registry.clients;
        let grants = match client_name(name) {
            Some(client) => vec![&clients.get(client).filter(|entry| entry.owner(client) == name)?.grant],
            None => {
                user_name(name).strip_prefix(&self.issuer.as_ref()?.settings.issuer)?.strip_prefix('#')?;
                let met = met();
                let entries = clients.values().filter(|it| it.rule.as_ref().is_some_and(|rule| met.contains(rule)));
                entries.map(|entry| &entry.grant).collect()
            }
        };
        let (rights, is_admin) = grant::rights(&grants, None, &self.config.public_read);
        Some(Caller::new(name, rights, is_admin).granted_as(client_name(name).map(|it| edition.registry.grantee(it))))
    }
}
