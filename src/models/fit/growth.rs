//! The memory of an ensemble's trees, so that one that could not be kept or stored is given up early.

use parking_lot::Mutex;

use crate::flow::Flow;
use crate::memory::Reservation;
use crate::models::Pipeline;
use crate::models::tree::Tree;

/// The bytes of the trees so far, and the room for them.
#[derive(Default)]
pub(super) struct Growth(Mutex<(usize, Reservation)>);

impl Growth {
    pub(super) fn add(&self, tree: &Tree) -> Flow {
        self.0.lock().0 += tree.bytes();
        self.check()
    }

    /// Fails if the trees so far are too many.
    pub(super) fn check(&self) -> Flow {
        let (bytes, room) = &mut *self.0.lock();
        Ok(if *bytes <= Pipeline::LARGEST { room.hold(*bytes) } else { Err(Pipeline::too_large()) }?)
    }
}
