//! The parts of a rule, as in Datalog.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::rdf::{Id, Term};

/// Subject, predicate and object. In a pattern, [`UNBOUND`] matches any term.
pub(super) type Triple = [Id; 3];

/// A value for each variable of a rule.
pub(super) type Row = SmallVec<[Id; 16]>;

/// No term has this id.
pub(super) const UNBOUND: Id = 0;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Argument {
    Constant(Term),
    Variable(usize),
}

pub(super) type Pattern = [Argument; 3];

/// One way along an edge. Without a predicate, it is along any.
#[derive(Clone)]
pub(super) struct Link {
    pub predicate: Option<Term>,
    pub is_forward: bool,
}

#[derive(Clone)]
pub(super) enum Atom {
    Triple(Pattern),
    /// Any number of the links, or none, lead from the first end to the second.
    Reach([Argument; 2], Arc<[Link]>),
    /// A row of a table, so that thousands of rules which differ only in three constants are one.
    Table(Pattern, Arc<Table>),
    /// The two are not the same term.
    Differ([Argument; 2]),
}

/// Rows of three terms, which can be found by the first or the last.
#[derive(Default)]
pub(super) struct Table {
    rows: Vec<[Term; 3]>,
    by_end: [HashMap<Id, Vec<Triple>>; 2],
    all: Vec<Triple>,
}

impl Argument {
    #[inline]
    pub(super) fn value(&self, row: &[Id]) -> Id {
        match self {
            Self::Constant(term) => term.id(),
            Self::Variable(variable) => row[*variable],
        }
    }

    pub(super) fn variable(&self) -> Option<usize> {
        if let Self::Variable(variable) = self { Some(*variable) } else { None }
    }

    pub(super) fn constant(&self) -> Option<&Term> {
        if let Self::Constant(term) = self { Some(term) } else { None }
    }
}

#[inline]
pub(super) fn values<const N: usize>(arguments: &[Argument; N], row: &[Id]) -> [Id; N] {
    arguments.each_ref().map(|argument| argument.value(row))
}

/// Calls `then` with the arguments bound to these values, unless they have others, and leaves the row as it was.
#[inline]
pub(super) fn unify<const N: usize, E>(
    arguments: &[Argument; N],
    values: [Id; N],
    row: &mut [Id],
    then: impl FnOnce(&mut [Id]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut bound, mut fits) = ([usize::MAX; N], true);
    for ((argument, value), bound) in arguments.iter().zip(values).zip(&mut bound) {
        match argument {
            Argument::Variable(variable) if row[*variable] == UNBOUND => (row[*variable], *bound) = (value, *variable),
            _ => fits &= value == UNBOUND || argument.value(row) == value,
        }
    }
    let outcome = if fits { then(row) } else { Ok(()) };
    bound.into_iter().filter(|&variable| variable != usize::MAX).for_each(|variable| row[variable] = UNBOUND);
    outcome
}

/// Whether some triple might match both.
pub(super) fn overlap(first: &Pattern, second: &Pattern) -> bool {
    first.iter().zip(second).all(|(first, second)| first.constant().zip(second.constant()).is_none_or(|(a, b)| a == b))
}

impl Atom {
    pub(super) fn variables(&self) -> impl Iterator<Item = usize> {
        let arguments: &[Argument] = match self {
            Self::Triple(pattern) | Self::Table(pattern, _) => pattern,
            Self::Reach(ends, _) | Self::Differ(ends) => ends,
        };
        arguments.iter().filter_map(Argument::variable)
    }
}

impl FromIterator<[Term; 3]> for Table {
    fn from_iter<I: IntoIterator<Item = [Term; 3]>>(rows: I) -> Self {
        let mut table = Self { rows: rows.into_iter().collect(), ..Self::default() };
        table.all = table.rows.iter().map(|row| row.each_ref().map(Term::id)).collect();
        for &row in &table.all {
            table.by_end[0].entry(row[0]).or_default().push(row);
            table.by_end[1].entry(row[2]).or_default().push(row);
        }
        table
    }
}

impl Table {
    /// At least the rows that match.
    pub(super) fn candidates(&self, [first, _, last]: Triple) -> &[Triple] {
        let find = |end: usize, id| self.by_end[end].get(&id).map_or(&[][..], Vec::as_slice);
        match (first, last) {
            (UNBOUND, UNBOUND) => &self.all,
            (UNBOUND, _) => find(1, last),
            _ => find(0, first),
        }
    }

    /// Its rows that the other lacks.
    pub(super) fn without(&self, other: &Self) -> Self {
        let is_new = |(_, ids): &(_, &Triple)| !other.candidates(**ids).contains(ids);
        self.rows.iter().zip(&self.all).filter(is_new).map(|(row, _)| row.clone()).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }
}
