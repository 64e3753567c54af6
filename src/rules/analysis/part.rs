//! The atoms and uses of a part of a pattern, and how those of several parts combine.

use foldhash::HashSet;

use crate::rules::atom::{Argument, Atom, Pattern};
use crate::rules::rule::{Polarity, Use};

/// What is known of a part of the pattern.
#[derive(Default)]
pub(super) struct Part {
    /// Each of its solutions matches all of these.
    pub atoms: Vec<Atom>,
    pub uses: Vec<Open>,
}

/// A use whose surroundings are not all known yet.
pub(super) struct Open {
    pub done: Use,
    /// The atoms around it, since the last place that hid variables.
    pub around: Vec<Atom>,
    /// For a path of length zero, which asks whether its ends are in the graph at all. Any triple of theirs answers that.
    pub ends: Option<[Argument; 2]>,
}

impl Open {
    pub(super) fn new(pattern: Pattern) -> Self {
        let done =
            Use { pattern, polarity: Polarity::Adds, only_stated: false, context: Vec::new(), tests: Vec::new() };
        Self { done, around: Vec::new(), ends: None }
    }

    pub(super) fn is_needed(&self) -> bool {
        let has = |atom: &Atom, ends: &[Argument; 2]| matches!(atom, Atom::Triple([subject, _, object]) if ends.contains(subject) || ends.contains(object));
        self.ends.as_ref().is_none_or(|ends| !self.around.iter().chain(&self.done.context).any(|atom| has(atom, ends)))
    }

    /// Its context gets as much as it takes to reach a key. The rest, as far as it is connected, is only tested.
    pub(super) fn close(self, is_key: &[bool]) -> Use {
        let Self { mut done, mut around, .. } = self;
        let mut known: HashSet<_> = done.pattern.iter().filter_map(Argument::variable).collect();
        let mut inner = std::mem::take(&mut done.context);
        while take_connected(&mut inner, &mut known, &mut done.context) {}
        around.append(&mut inner);
        while !known.iter().any(|&variable| is_key.get(variable) == Some(&true))
            && take_connected(&mut around, &mut known, &mut done.context)
        {}
        around.append(&mut done.tests);
        while take_connected(&mut around, &mut known, &mut done.tests) {}
        done
    }

    pub(super) fn close_exactly(self) -> Use {
        let Self { mut done, around, .. } = self;
        done.context.extend(around.into_iter().chain(std::mem::take(&mut done.tests)));
        done
    }
}

/// Moves the atoms that share a variable with those known, and says whether there were any.
fn take_connected(atoms: &mut Vec<Atom>, known: &mut HashSet<usize>, taken: &mut Vec<Atom>) -> bool {
    let first = taken.len();
    taken.extend(atoms.extract_if(.., |atom| atom.variables().any(|variable| known.contains(&variable))));
    known.extend(taken[first..].iter().flat_map(Atom::variables));
    taken.len() > first
}

impl Part {
    pub(super) fn of_triple(pattern: Pattern) -> Self {
        Self { atoms: vec![Atom::Triple(pattern.clone())], uses: vec![Open::new(pattern)] }
    }

    pub(super) fn of_atom(atom: Atom) -> Self {
        Self { atoms: vec![atom], uses: Vec::new() }
    }

    pub(super) fn join(mut self, mut other: Self) -> Self {
        self.uses.iter_mut().for_each(|open| open.around.extend_from_slice(&other.atoms));
        other.uses.iter_mut().for_each(|open| open.around.extend_from_slice(&self.atoms));
        self.atoms.append(&mut other.atoms);
        self.uses.append(&mut other.uses);
        self
    }

    pub(super) fn or(mut self, mut other: Self) -> Self {
        self.uses.append(&mut other.uses);
        Self { atoms: Vec::new(), ..self }
    }

    /// As a part that the solutions around it need not match, and whose triples have this effect on them.
    pub(super) fn nested(mut self, polarity: Polarity) -> Self {
        for Open { done, around, .. } in &mut self.uses {
            done.context.append(around);
            done.polarity = match (polarity, done.polarity) {
                (Polarity::Adds, other) | (other, Polarity::Adds) => other,
                _ => Polarity::Either,
            };
        }
        Self { atoms: Vec::new(), ..self }
    }
}
