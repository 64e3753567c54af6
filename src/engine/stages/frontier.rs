//! A view of the first rows, a MIN or a MAX keeps only the rows near the wanted end of the order.
//!
//! Changes to the others are passed over. When too few are left, or many have gathered, the stage's rows are chosen anew by
//! a seek. So its first result and its state do not grow with history.

use super::seek::{Band, EMPTY, Seek, whole};
use crate::engine::context::Context;
use crate::engine::plan::NodeId;
use crate::engine::row::{Changes, Row, restrict};
use crate::engine::slots::{Slot, Slots};
use crate::flow::{Flow, Halt};
use crate::rdf::id::Class;

/// So many more rows are sought than are needed, so that seeks are rare.
const SPARE_ROWS: usize = 32;
/// The rows are chosen anew once they have doubled, and gained this many.
const MOST_GATHERED: usize = 256;

/// The rows of an input that decide a stage's own.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) input: NodeId,
    pub(super) slot: Slot,
    /// How many of the lowest, and how many of the highest.
    pub(super) wanted: [usize; 2],
}

/// Invariant: the stage has exactly those rows of the input whose slot is in no class's `hidden`.
pub(super) struct Frontier {
    ends: Ends,
    classes: [Kept; Class::ALL.len()],
}

#[derive(Clone, Copy)]
struct Kept {
    hidden: Band,
    /// The stage's rows of this class below the hidden ones, and above them. Where none are hidden, only their sum,
    /// which wraps around, has a meaning.
    rows: [usize; 2],
    most: usize,
}

impl Frontier {
    /// For a stage that has no rows yet. `None` if the input cannot be read in order.
    pub(super) fn new(ends: Ends, context: &Context<'_>, seed: &mut Row) -> Result<Option<Box<Self>>, Halt> {
        let classes = Class::ALL.map(|class| Kept { hidden: whole(class), rows: [0; 2], most: 0 });
        Ok(Seek::new(context, ends.input, ends.slot, seed)?.map(|_| Box::new(Self { ends, classes })))
    }

    /// Makes a change of the input into one of the stage's rows. `context` is the state after it.
    pub(super) fn sift(&mut self, context: &Context<'_>, reads: &Slots, seed: &mut Row, rows: &mut Changes) -> Flow {
        rows.0.retain(|(row, weight)| {
            let Some(id) = row[self.ends.slot].as_ref().map(|term| term.id()) else { return true };
            let Kept { hidden: [low, high], rows, .. } = &mut self.classes[Class::of(id).place()];
            let (is_kept, rows) = (!(*low..=*high).contains(&id), &mut rows[usize::from(id > *high)]);
            *rows = rows.wrapping_add_signed(if is_kept { *weight as isize } else { 0 });
            is_kept
        });
        for (class, kept) in Class::ALL.into_iter().zip(&mut self.classes) {
            let is_short = kept.hidden != EMPTY && (0..2).any(|end| kept.rows[end] < self.ends.wanted[end]);
            if (is_short || kept.rows[0].wrapping_add(kept.rows[1]) > kept.most)
                && let Some(seek) = Seek::new(context, self.ends.input, self.ends.slot, seed)?
            {
                let before = rows.0.len();
                *kept = self.ends.choose(&seek, class, kept.hidden, context, seed, &mut |row, weight| {
                    rows.add(context.budget, restrict(row, reads), weight)
                })?;
                if rows.0.len() > before {
                    *rows = std::mem::take(rows).net();
                }
            }
        }
        Ok(())
    }
}

impl Ends {
    /// Takes back the rows of a class that are not in `hidden`, and adds those that a seek finds.
    fn choose(
        &self,
        seek: &Seek<'_>,
        class: Class,
        hidden: Band,
        context: &Context<'_>,
        seed: &mut Row,
        add: &mut dyn FnMut(&mut Row, i64) -> Flow,
    ) -> Result<Kept, Halt> {
        let mut kept = Kept { hidden: whole(class), rows: [0; 2], most: usize::MAX };
        let [low, high] = kept.hidden;
        for band in if hidden == EMPTY { [[low, high], EMPTY] } else { [[low, hidden[0] - 1], [hidden[1] + 1, high]] } {
            seek.read(context, band, seed, &mut |row| add(row, -1))?;
        }
        // Where the clocks change, the rows just past an end may come before it.
        let is_ordered = class.is_ordered() && (class != Class::Local || context.zone.is_fixed());
        for end in (0..2).filter(|&end| self.wanted[end] > 0) {
            let wanted = if is_ordered { self.wanted[end].saturating_add(SPARE_ROWS) } else { usize::MAX };
            kept.rows[end] = seek.take(context, &mut kept.hidden, wanted, end == 1, seed, &mut |row| add(row, 1))?;
        }
        if is_ordered {
            kept.most = (kept.rows[0] + kept.rows[1]) * 2 + MOST_GATHERED;
        }
        Ok(kept)
    }
}
