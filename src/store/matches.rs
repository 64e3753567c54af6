//! Probing one predicate with a whole column of keys.

use std::borrow::Cow;

use super::columns::{BY_OBJECT, BY_SUBJECT};
use super::directory::narrow;
use super::index::Index;
use super::{Edges, Probe};
use crate::flow::Halt;
use crate::rdf::Id;
use crate::rdf::id::{node_id, node_number};

/// One probe for each row.
#[derive(Clone, Copy)]
pub struct Probes<'a> {
    /// Each row's subject, or else its object.
    pub keys: &'a [Id],
    pub keys_are_subjects: bool,
    /// Each row's object, where it has both.
    pub objects: Option<&'a [Id]>,
    /// What holds for all rows. It names a graph.
    pub common: Probe,
}

/// The edges that probes have found, in no order.
#[derive(Default)]
pub struct Matches {
    /// For each edge, the row that found it, and the end that is not the key.
    pub rows: Vec<u32>,
    pub ends: Vec<Id>,
    /// The rows that were left out because they have too many edges.
    pub hubs: Vec<u32>,
}

impl Probes<'_> {
    /// The probe of one row.
    #[inline]
    pub fn of(&self, row: usize) -> Probe {
        let key = self.keys[row];
        match (self.keys_are_subjects, self.objects) {
            (true, None) => Probe { subject: Some(key), ..self.common },
            (true, Some(objects)) => Probe { subject: Some(key), ..self.common }.within(&(objects[row]..=objects[row])),
            (false, _) => self.common.within(&(key..=key)),
        }
    }
}

impl Edges<'_> {
    /// Finds the edges of each probe that has about `most` of them or fewer.
    pub fn matches(&self, probes: &Probes<'_>, most: usize) -> Matches {
        let rows = probes.keys.len();
        let mut found = Matches { rows: Vec::with_capacity(rows), ends: Vec::with_capacity(rows), hubs: Vec::new() };
        let is_regular = probes.keys_are_subjects || probes.common.subject.is_none();
        let stored_most = self.indexes.iter().map(|index| index.most_edges(probes.keys_are_subjects)).sum::<usize>();
        let may_meet_hubs = probes.objects.is_none() && stored_most > most;
        // A row that is dealt with here gets a key that finds nothing in the indexes.
        let mut keys = Cow::Borrowed(probes.keys);
        for row in (0..rows).filter(|_| may_meet_hubs || !is_regular || self.memtable.is_some()) {
            let probe = probes.of(row);
            let is_own = !is_regular || self.memtable_for(&probe).is_some();
            let start = found.rows.len();
            let is_hub = may_meet_hubs && self.stored(&probe) > most
                || is_own
                    && self
                        .each(&probe, &mut |[subject, object, _]| {
                            found.push(row, if probes.keys_are_subjects { object } else { subject });
                            if found.rows.len() - start > most { Err(Halt::Enough) } else { Ok(()) }
                        })
                        .is_err();
            if is_hub {
                found.rows.truncate(start);
                found.ends.truncate(start);
                found.hubs.push(row as u32);
            }
            if is_hub || is_own {
                keys.to_mut()[row] = 0;
            }
        }
        self.indexes.iter().for_each(|index| index.matches(&Probes { keys: &keys, ..*probes }, &mut found));
        found
    }
}

impl Matches {
    #[inline]
    fn push(&mut self, row: usize, end: Id) {
        self.rows.push(row as u32);
        self.ends.push(end);
    }
}

impl Index {
    fn matches(&self, probes: &Probes<'_>, found: &mut Matches) {
        let (columns, [least, greatest]) = (&*self.columns, probes.common.objects);
        let Some(graph) = probes.common.graph.filter(|&graph| columns.sole_graph().is_none_or(|sole| sole == graph))
        else {
            return;
        };
        let which = if probes.keys_are_subjects { BY_SUBJECT } else { BY_OBJECT };
        let (order, directory, removed) =
            (&columns.orders[which], &columns.directories[which], self.removed_bits(which));
        let (subjects, objects, graphs) = (&order.subjects[..], &order.objects[..], &order.graphs[..]);
        let is_plain = graphs.is_empty() && removed.is_empty();
        let is_there = |place: usize| {
            is_plain
                || graphs.get(place).is_none_or(|&other| node_id(other) == graph)
                    && removed.get(place / 64).is_none_or(|word| word >> (place % 64) & 1 == 0)
        };
        if probes.keys_are_subjects {
            let is_open = probes.objects.is_none() && probes.common.objects == Probe::ANY_OBJECT;
            for (row, &key) in probes.keys.iter().enumerate() {
                let mut places = node_number(key).map_or(0..0, |node| directory.find(subjects, node, node));
                if !is_open {
                    let own =
                        probes.objects.map_or([least, greatest], |all| [all[row].max(least), all[row].min(greatest)]);
                    places = narrow(objects, places, own);
                }
                places.filter(|&place| is_there(place)).for_each(|place| found.push(row, objects[place]));
            }
            return;
        }
        for (row, &key) in probes.keys.iter().enumerate().filter(|(_, key)| (least.max(1)..=greatest).contains(key)) {
            let places = match node_number(key) {
                Some(node) => directory.find(objects, node, key),
                None => narrow(objects, 0..objects.len(), [key; 2]),
            };
            places.filter(|&place| is_there(place)).for_each(|place| found.push(row, node_id(subjects[place])));
        }
    }
}
