//! Slots, the numbered variables of a plan, and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use smallvec::SmallVec;

pub(super) type Slot = usize;

/// Invariant: the last word is not zero, so equal sets are equal values.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Slots(SmallVec<[u64; 2]>);

impl Slots {
    pub(super) fn insert(&mut self, slot: Slot) {
        if self.0.len() <= slot / 64 {
            self.0.resize(slot / 64 + 1, 0);
        }
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    #[inline]
    pub(super) fn contains(&self, slot: Slot) -> bool {
        self.0.get(slot / 64).is_some_and(|word| word >> (slot % 64) & 1 == 1)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(left, right)| left & right != 0)
    }

    pub(super) fn is_subset(&self, other: &Self) -> bool {
        (self - other).is_empty()
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Slot> + Clone {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let remainders = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            remainders.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }

    fn combine(&self, other: &Self, word: impl Fn(u64, u64) -> u64) -> Self {
        let at = |set: &Self, index: usize| set.0.get(index).copied().unwrap_or(0);
        let mut words: SmallVec<_> =
            (0..self.0.len().max(other.0.len())).map(|index| word(at(self, index), at(other, index))).collect();
        while words.last() == Some(&0) {
            words.pop();
        }
        Self(words)
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| set.insert(slot));
        set
    }
}

impl BitOr for &Slots {
    type Output = Slots;
    fn bitor(self, other: Self) -> Slots {
        self.combine(other, |left, right| left | right)
    }
}

impl BitAnd for &Slots {
    type Output = Slots;
    fn bitand(self, other: Self) -> Slots {
        self.combine(other, |left, right| left & right)
    }
}

impl Sub for &Slots {
    type Output = Slots;
    fn sub(self, other: Self) -> Slots {
        self.combine(other, |left, right| left & !right)
    }
}

impl BitOrAssign<&Self> for Slots {
    fn bitor_assign(&mut self, other: &Self) {
        *self = &*self | other;
    }
}
