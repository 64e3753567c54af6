//! Owners by name, for what lasts longer than any credentials.

use super::identity::Proof;
use super::{Auth, Identity, Rule, grant};
use crate::broker::Caller;
use crate::{Error, Result};

// These prefixes keep an outside user from ever passing for a client.
pub(super) const CLIENT: &str = "client:";
pub(super) const OUTSIDE: &str = "oidc:";

/// The owner whom people know as `user`: a client's id, which has no colon, or an outside user's `ISSUER#SUBJECT`.
pub(crate) fn owner_name(user: &str) -> Result<String> {
    match user.split_once(':') {
        None if !user.is_empty() => Ok([CLIENT, user].concat()),
        Some(("http" | "https", rest)) if rest.contains('#') => Ok([OUTSIDE, user].concat()),
        _ => Err(Error::Invalid(format!("\"{user}\" is neither a client's id nor an outside user's ISSUER#SUBJECT"))),
    }
}

/// The inverse of [`owner_name`].
pub(crate) fn user_name(owner: &str) -> &str {
    owner.split_once(':').map_or(owner, |(_, user)| user)
}

impl Auth {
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
        let grants = match name.strip_prefix(CLIENT) {
            Some(client) => vec![&clients.get(client)?.grant],
            None => {
                user_name(name).strip_prefix(&self.issuer.as_ref()?.settings.issuer)?.strip_prefix('#')?;
                let met = met();
                let entries = clients.values().filter(|it| it.rule.as_ref().is_some_and(|rule| met.contains(rule)));
                entries.map(|entry| &entry.grant).collect()
            }
        };
        let (rights, is_admin) = grant::rights(&grants, None, &self.config.public_read);
        Some(Caller::new(name, rights, is_admin))
    }
}
