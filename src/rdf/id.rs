//! How a term lies in 64 bits.
//!
//! The top four bits are its class. In an inline class the rest is the value and then how it is spelled. In the others the
//! low half names an entry of the dictionary. Within a class other than `Constant` and `Entry`, a greater value never has a
//! lower rank, which is the bits between the class and the spelling or the entry. So ids in order are values in order.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::{Kind, Xsd};

/// A number that no other live term has, and that is never 0 or `u64::MAX`.
pub type Id = u64;

/// Consecutive ids.
pub(crate) type Span = RangeInclusive<Id>;

const CLASS_SHIFT: u32 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// False or true.
    Constant = 1,
    Integer,
    /// A decimal or a double.
    Numeral,
    /// Apart from the other numerals, because rounding to a float can overtake one of them.
    Float,
    /// An `xsd:dateTime` with a zone.
    Instant,
    /// An `xsd:dateTime` or an `xsd:date` without one.
    Local,
    /// The default graph, then IRIs and blank nodes, then strings, triple terms and the other literals by their kind.
    Entry = 8,
    /// A number that cannot be inline.
    NumberEntry,
    /// An `xsd:dateTime` with a zone that cannot be inline.
    InstantEntry,
}

/// It is the one id from here up that is not in the dictionary.
pub(super) const DEFAULT_GRAPH: Id = Class::Entry.first();
/// No id of the dictionary has this bit, so a term can use it to say that it is not a holder.
pub(super) const LENT: u64 = 1 << 62;
/// The kinds of an [`Class::Entry`] from here up are the [`Xsd`] value spaces.
const FIRST_TYPED: u64 = 8;
const TRIPLE: u64 = 3;
/// The low bits of a [`Class::NumberEntry`]'s upper half are a place in this list.
pub(super) const NUMBER_TYPES: [Xsd; 4] = [Xsd::Integer, Xsd::Decimal, Xsd::Float, Xsd::Double];

impl Class {
    pub(crate) const ALL: [Self; 9] = {
        use Class::*;
        [Constant, Integer, Numeral, Float, Instant, Local, Entry, NumberEntry, InstantEntry]
    };

    /// Its place in [`Self::ALL`].
    pub(crate) fn place(self) -> usize {
        self as usize - if (self as usize) < Self::Entry as usize { 1 } else { 2 }
    }

    /// Whether its ids are in the order of their values.
    pub(crate) fn is_ordered(self) -> bool {
        !matches!(self, Self::Constant | Self::Entry)
    }

    #[inline]
    pub(crate) fn of(id: Id) -> Self {
        match id >> CLASS_SHIFT {
            ..=1 => Self::Constant,
            2 => Self::Integer,
            3 => Self::Numeral,
            4 => Self::Float,
            5 => Self::Instant,
            6 => Self::Local,
            7 | 8 => Self::Entry,
            9 => Self::NumberEntry,
            _ => Self::InstantEntry,
        }
    }

    const fn first(self) -> Id {
        (self as u64) << CLASS_SHIFT
    }

    pub(crate) const fn span(self) -> Span {
        self.first()..=self.first() | ((1 << CLASS_SHIFT) - 1)
    }

    /// How many bits lie below the rank.
    #[inline]
    const fn low_bits(self) -> u32 {
        match self {
            Self::Constant => 1,
            Self::Integer => 4,
            Self::Numeral | Self::Float => 6,
            Self::Instant | Self::Local => 7,
            Self::Entry | Self::InstantEntry => 32,
            Self::NumberEntry => 34,
        }
    }

    /// Ranks run from minus this to just below it.
    #[inline]
    const fn half(self) -> i64 {
        1 << (CLASS_SHIFT - self.low_bits() - 1)
    }

    /// The id with this rank and these low bits, if the rank fits.
    #[inline]
    pub(super) fn pack(self, rank: i64, low: u64) -> Option<Id> {
        (-self.half()..self.half()).contains(&rank).then(|| self.pack_nearest(rank, low))
    }

    #[inline]
    pub(super) fn pack_nearest(self, rank: i64, low: u64) -> Id {
        let rank = rank.clamp(-self.half(), self.half() - 1) + self.half();
        self.first() | rank.cast_unsigned() << self.low_bits() | low
    }

    #[inline]
    pub(super) fn unpack(self, id: Id) -> (i64, u64) {
        (((id - self.first()) >> self.low_bits()).cast_signed() - self.half(), id & ((1 << self.low_bits()) - 1))
    }

    /// The ids with these ranks. A rank past either end of the class counts as that end.
    pub(super) fn ranks(self, low: i64, high: i64) -> Span {
        self.pack_nearest(low, 0)..=self.pack_nearest(high, (1 << self.low_bits()) - 1)
    }
}

/// The order of two values of one inline class. Local times have one only in a zone whose clocks never change.
#[inline]
pub(crate) fn order_of_values(left: Id, right: Id, is_zone_fixed: bool) -> Option<Ordering> {
    let class = Class::of(left);
    let is_exact = matches!(class, Class::Integer | Class::Numeral | Class::Float | Class::Instant)
        || (class == Class::Local && is_zone_fixed);
    (is_exact && class == Class::of(right)).then(|| (left >> class.low_bits()).cmp(&(right >> class.low_bits())))
}

/// The ids of an ordered class whose rank is at most `slack` from this one's.
pub(crate) fn level_with(id: Id, slack: i64) -> Span {
    let class = Class::of(id);
    let (rank, _) = class.unpack(id);
    class.ranks(rank - slack, rank + slack)
}

/// The least and the greatest id that a string may have, with a language tag or without.
pub(crate) const STRINGS: [Id; 2] = [DEFAULT_GRAPH | 1 << 32, (DEFAULT_GRAPH | TRIPLE << 32) - 1];

/// Typed literals that are in no order, such as durations and ill-typed numbers.
pub(crate) const UNORDERED_LITERALS: Span = DEFAULT_GRAPH | FIRST_TYPED << 32..=*Class::Entry.span().end();

/// The id of the dictionary's entry 0 if it were of this kind and in no order. See [`with_entry`].
pub(super) fn unordered(kind: Kind) -> Id {
    DEFAULT_GRAPH
        | match kind {
            Kind::DefaultGraph | Kind::Blank => 0,
            Kind::Iri => 1,
            Kind::String => 1 << 32,
            Kind::LangString => 2 << 32,
            Kind::Triple => TRIPLE << 32,
            Kind::Typed(space) => (FIRST_TYPED + space as u64) << 32,
        }
}

/// The lowest bit tells an IRI from a blank node, so that both fit a [`node_number`].
pub(super) fn with_entry(id: Id, entry: u32) -> Id {
    id | u64::from(entry) << 1
}

#[inline]
pub(super) fn entry(id: Id) -> Option<u32> {
    (id > DEFAULT_GRAPH).then_some(id as u32 >> 1)
}

#[inline]
pub(super) fn is_triple(id: Id) -> bool {
    id >> 32 == DEFAULT_GRAPH >> 32 | TRIPLE
}

#[inline]
pub(super) fn unordered_kind(id: Id) -> Kind {
    match (id - DEFAULT_GRAPH) >> 32 {
        0 if id & 1 == 1 => Kind::Iri,
        0 if id == DEFAULT_GRAPH => Kind::DefaultGraph,
        0 => Kind::Blank,
        1 => Kind::String,
        2 => Kind::LangString,
        TRIPLE => Kind::Triple,
        code => Kind::Typed(Xsd::ALL.get(code.wrapping_sub(FIRST_TYPED) as usize).copied().unwrap_or(Xsd::Other)),
    }
}

/// The id of a subject or a graph in 32 bits, in the same order. A literal or a triple term has none.
#[inline]
pub(crate) fn node_number(id: Id) -> Option<u32> {
    id.wrapping_sub(DEFAULT_GRAPH).try_into().ok()
}

/// The inverse of [`node_number`].
#[inline]
pub(crate) fn node_id(number: u32) -> Id {
    DEFAULT_GRAPH | u64::from(number)
}
