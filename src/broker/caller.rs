//! Who is asking.

use std::sync::{Arc, LazyLock};

use crate::engine::ModelUser;
use crate::rdf::Term;
use crate::store::Rights;
use crate::{Error, Result};

/// The identity and rights behind a request.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Caller {
    owner: Option<Arc<str>>,
    /// What grants call it, where that is not `owner`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    grantee: Option<Arc<str>>,
    is_admin: bool,
    rights: Arc<Rights>,
}

impl Caller {
    /// A caller who may do anything.
    pub fn trusted() -> Self {
        static ALL: LazyLock<Arc<Rights>> = LazyLock::new(|| Arc::new(Rights::all()));
        Self { owner: None, grantee: None, is_admin: true, rights: Arc::clone(&ALL) }
    }

    /// A caller who owns what is made under the name `owner`. An admin may also look at what others own.
    pub fn new(owner: &str, rights: Rights, is_admin: bool) -> Self {
        Self { owner: Some(owner.into()), grantee: None, is_admin, rights: Arc::new(rights) }
    }

    /// A caller without a name, who owns nothing beyond its own connection.
    pub fn anonymous(rights: Rights) -> Self {
        Self { owner: None, grantee: None, is_admin: false, rights: Arc::new(rights) }
    }

    /// The name that stays the same across tokens and restarts.
    pub fn owner(&self) -> Option<&Arc<str>> {
        self.owner.as_ref()
    }

    pub(crate) fn granted_as(self, grantee: Option<String>) -> Self {
        Self { grantee: grantee.map(Arc::from), ..self }
    }

    /// The name under which a subscription is granted to the caller.
    pub fn grantee(&self) -> Option<&Arc<str>> {
        self.grantee.as_ref().or(self.owner())
    }

    pub(crate) fn model_user(&self) -> ModelUser {
        let calls_all = self.is_admin && self.reads_all_of(&Self::trusted());
        ModelUser { owner: self.owner.clone(), grantee: self.grantee().cloned(), calls_all }
    }

    /// Whether the caller may look at everyone's subscriptions.
    pub fn is_admin(&self) -> bool {
        self.is_admin
    }

    /// Whether the caller may look at what `maker` made.
    pub fn oversees(&self, maker: &Self) -> bool {
        self.is_admin || self.owner.is_some() && self.owner == maker.owner
    }

    /// Whether the caller may read every graph that `other` may, and so any rows computed for `other`.
    pub fn reads_all_of(&self, other: &Self) -> bool {
        self.rights.read.covers(&other.rights.read)
    }

    /// If not, it is not told how many quads its commits change, since that shows what a graph held.
    pub(crate) fn reads_what_it_writes(&self) -> bool {
        self.rights.read.covers(&self.rights.write)
    }

    /// Whether a query has the same result for both, as far as the owner is the same.
    pub(crate) fn reads_as(&self, other: &Self) -> bool {
        self.rights.read == other.rights.read && self.is_admin == other.is_admin
    }

    /// The graphs that the caller may read and write.
    pub fn rights(&self) -> &Rights {
        &self.rights
    }

    pub(crate) fn may_write(&self, graph: &Term) -> Result<()> {
        if self.rights.write.contains(graph) {
            return Ok(());
        }
        let name = if graph.is_default_graph() { "the default graph".into() } else { format!("the graph {graph}") };
        Err(Error::Forbidden(format!("this client may not write to {name}")))
    }
}
