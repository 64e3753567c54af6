//! Who is asking.

use std::sync::{Arc, LazyLock};

use crate::rdf::Term;
use crate::store::Rights;
use crate::{Error, Result};

/// The identity and rights behind a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    rights: Arc<Rights>,
}

impl Caller {
    /// A caller who may do anything.
    pub fn trusted() -> Self {
        static ALL: LazyLock<Arc<Rights>> = LazyLock::new(|| Arc::new(Rights::all()));
        Self { rights: Arc::clone(&ALL) }
    }

    /// The graphs that the caller may read and write.
    pub fn rights(&self) -> &Rights {
        &self.rights
    }

    pub(super) fn may_write(&self, graph: &Term) -> Result<()> {
        if self.rights.write.contains(graph) {
            return Ok(());
        }
        let name = if graph.is_default_graph() { "the default graph".into() } else { format!("the graph {graph}") };
        Err(Error::Forbidden(format!("this client may not write to {name}")))
    }
}
