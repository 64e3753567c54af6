//! What credentials have proved, and the rights that follow from it while the list of clients stays as it is.

use std::sync::Arc;

use serde_json::Value;

use super::clients::Edition;
use super::grant::{self, Graphs};
use super::owner::OUTSIDE;
use super::token::{self, Claims};
use super::{Denial, Scope};
use crate::broker::Caller;

/// A fact that a signature or a secret has established, so that it need not be checked again.
pub(super) enum Proof {
    /// Nothing was shown.
    None,
    /// The client knows the secret that has this salt.
    Secret {
        name: String,
        salt: String,
    },
    Token(Claims),
    Outside {
        owner: String,
        claims: Value,
        expires: u64,
        ends_subscriptions: bool,
    },
}

/// Someone whose credentials were accepted, or who needed none.
#[derive(Clone)]
pub struct Identity {
    pub(super) caller: Caller,
    pub(super) proof: Arc<Proof>,
    /// That of the list from which the rights came.
    pub(super) revision: u64,
}

impl Identity {
    /// Whoever reaches a broker that asks for no credentials.
    pub fn trusted() -> Self {
        Self { caller: Caller::trusted(), proof: Arc::new(Proof::None), revision: 0 }
    }

    /// Someone with no name and no rights.
    pub(crate) fn nobody() -> Self {
        Self::anonymous(&[])
    }

    pub(super) fn anonymous(public: &[Graphs]) -> Self {
        Self { caller: Caller::anonymous(grant::rights(&[], None, public).0), ..Self::trusted() }
    }

    pub(super) fn new(proof: Arc<Proof>, edition: &Edition, public: &[Graphs]) -> Result<Self, Denial> {
        let (list, revision) = (&edition.registry, edition.revision);
        let client = |name: &str| list.clients.get(name).ok_or(Denial::REVOKED);
        let (owner, grantee, grants, wanted) = match &*proof {
            Proof::None => return Ok(Self::anonymous(public)),
            Proof::Secret { name, salt } => {
                let client = client(name)?;
                client.secret.as_ref().filter(|secret| secret.salt == *salt).ok_or(Denial::REVOKED)?;
                (client.owner(name), Some(list.grantee(name)), vec![&client.grant], None)
            }
            Proof::Token(Claims { sub, generation, jti, scopes, .. }) => {
                let client = client(sub)?;
                if client.generation != *generation || jti.as_ref().is_some_and(|id| !client.tokens.contains_key(id)) {
                    return Err(Denial::REVOKED);
                }
                (client.owner(sub), Some(list.grantee(sub)), vec![&client.grant], scopes.as_ref())
            }
            Proof::Outside { owner, claims, .. } => {
                let matching = list.clients.values().filter(|it| it.rule.as_ref().is_some_and(|it| it.matches(claims)));
                (format!("{OUTSIDE}{owner}"), None, matching.map(|rule| &rule.grant).collect(), None)
            }
        };
        let (rights, is_admin) = grant::rights(&grants, wanted, public);
        Ok(Self { caller: Caller::new(&owner, rights, is_admin).granted_as(grantee), proof, revision })
    }

    /// Its name and rights, as the broker takes them.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// When its subscriptions must end unless they are renewed, in seconds since 1970.
    pub fn subscriptions_end(&self) -> Option<u64> {
        match *self.proof {
            Proof::Outside { expires, ends_subscriptions: true, .. } => Some(expires),
            _ => None,
        }
    }

    /// Fails for a token that was asked for without `scope`, whatever is public and whatever its client may do.
    pub(crate) fn require_in_token(&self, scope: Scope) -> Result<(), Denial> {
        match &*self.proof {
            Proof::Token(Claims { scopes: Some(scopes), .. }) if !scope.is_within(scopes) => Err(Denial::Lacks(scope)),
            _ => Ok(()),
        }
    }

    /// Whether both came from one showing of credentials, and so stand or fall together.
    pub fn has_proof_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.proof, &other.proof)
    }

    pub(super) fn has_expired(&self) -> bool {
        match *self.proof {
            Proof::Token(Claims { exp: expires, .. }) | Proof::Outside { expires, .. } => expires <= token::now(),
            Proof::None | Proof::Secret { .. } => false,
        }
    }
}
