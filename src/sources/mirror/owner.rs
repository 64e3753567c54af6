//! A mirror acts for the client that last defined it, and only while that client may write its graph.

use std::sync::Arc;

use crate::broker::{Caller, Registry};
use crate::rdf::Term;
use crate::store::Rights;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Owner {
    /// `None` if the broker asked for no credentials when the mirror was defined.
    pub name: Option<String>,
    pub graph: Term,
    pub registry: Arc<Registry>,
}

impl Owner {
    /// A mirror commits with all rights, so a refusal by shapes may tell of any graph.
    pub(super) fn may_read_all(&self) -> bool {
        let current = |name: &String| self.registry.current(&Caller::new(name, Rights::all(), false));
        self.name.as_ref().is_none_or(|name| current(name).is_some_and(|owner| owner.reads_all_of(&Caller::trusted())))
    }

    pub(super) fn check_rights(&self) -> Result<()> {
        let Some(name) = &self.name else { return Ok(()) };
        match self.registry.current(&Caller::new(name, Rights::all(), false)) {
            Some(owner) if owner.rights().write.contains(&self.graph) => Ok(()),
            _ => Err(Error::Forbidden("the mirror's owner has been removed or may no longer write its graph".into())),
        }
    }
}
