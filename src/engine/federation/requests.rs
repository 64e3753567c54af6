//! The requests of one SERVICE: bindings go out in batches, and each is answered by the table of its batch.

use std::rc::Rc;

use foldhash::HashMap;

use super::{Answer, Remote, Reply, Solutions};
use crate::Error;
use crate::budget::Budget;
use crate::engine::operators::Service;
use crate::engine::row::{IndexMap, IndexSet, Row, compatible};
use crate::engine::slots::Slots;
use crate::engine::table::Table;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

/// The most rows of bindings in one request, and the most bytes of their values. Many servers refuse a form of 200 KB.
pub(super) const BATCH: usize = 200;
const BATCH_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Requests {
    answers: HashMap<(Term, Tuple), Answer>,
    /// By endpoint.
    blank_nodes: HashMap<Term, BlankNodes>,
}

/// The bindings whose rows have blank nodes, and the number of replies that those rows came in.
#[derive(Default)]
struct BlankNodes {
    bindings: IndexSet<Tuple>,
    replies: usize,
}

/// What it takes to make a request.
pub(super) struct Asking<'a> {
    pub service: &'a Service,
    pub remote: &'a dyn Remote,
    pub budget: &'a Budget,
}

impl Asking<'_> {
    fn request(&self, endpoint: &Term, batch: &[Tuple]) -> Result<crate::Result<Reply>, Halt> {
        // This many steps make the budget look at the clock.
        self.budget.steps(1024)?;
        match self.remote.select(&endpoint.text(), &self.service.query_for(batch)) {
            Err(Halt::Failed(error)) => Ok(Err(*error)),
            reply => reply.map(Ok),
        }
    }

    /// A reply that is as long as the pattern's own LIMIT is whole, even if that is the endpoint's limit too.
    fn is_whole(&self, reply: &Solutions, batch: &[Tuple]) -> bool {
        !reply.is_capped || batch.len() == 1 && self.service.limit == Some(reply.rows.len())
    }
}

impl Requests {
    pub(super) fn len(&self) -> usize {
        self.answers.len()
    }

    pub(super) fn answer(&self, question: &(Term, Tuple)) -> Option<Answer> {
        self.answers.get(question).cloned()
    }

    /// Gets an answer for each endpoint and its bindings. A failure is an answer too, and counts only if it is needed.
    pub(super) fn send(&mut self, questions: impl IntoIterator<Item = (Term, Tuple)>, asking: &Asking<'_>) -> Flow {
        // Bindings can share a request if they go to one endpoint and bind the same variables.
        let mut alike = IndexMap::<(Term, Vec<bool>), Vec<Tuple>>::default();
        for (endpoint, bindings) in questions {
            asking.budget.hold(&bindings)?;
            alike.entry((endpoint, bindings.iter().map(Option::is_some).collect())).or_default().push(bindings);
        }
        for ((endpoint, _), all) in &alike {
            let (mut rest, mut size) = (&all[..], BATCH);
            let mut row_limit = usize::MAX;
            while !rest.is_empty() {
                let batch = first_batch(rest, size);
                let answer = match asking.request(endpoint, batch)? {
                    Ok(reply) if asking.is_whole(&reply, batch) => {
                        if reply.rows.len() < row_limit / 2 {
                            size = BATCH.min(size * 2);
                        }
                        Ok(self.table(endpoint, batch, &reply, asking)?)
                    }
                    Ok(reply) if batch.len() > 1 => {
                        (size, row_limit) = (batch.len() / 2, reply.rows.len());
                        continue;
                    }
                    Ok(reply) => Err(cut_off(endpoint, &reply)),
                    Err(error) => Err(error),
                };
                // An endpoint that has failed is not asked for the rest.
                let answered = if answer.is_ok() { batch } else { rest };
                self.note(endpoint, answered, &answer);
                rest = &rest[answered.len()..];
            }
        }
        let endpoints: IndexSet<_> = alike.keys().map(|(endpoint, _)| endpoint).collect();
        endpoints.into_iter().try_for_each(|endpoint| self.unite_blank_nodes(endpoint, asking))
    }

    /// A label holds only within one reply, so a blank node that two replies share would pass for two. All rows with blank
    /// nodes are therefore asked for again in one request. If the endpoint cannot answer that, the SERVICE fails.
    fn unite_blank_nodes(&mut self, endpoint: &Term, asking: &Asking<'_>) -> Flow {
        let Some(found) = self.blank_nodes.get(endpoint).filter(|found| found.replies > 1) else { return Ok(()) };
        let all: Vec<_> = found.bindings.iter().cloned().collect();
        let batch = on_shared_variables(&all);
        let answer = match asking.request(endpoint, &batch)? {
            Ok(reply) if asking.is_whole(&reply, &batch) => Ok(self.table(endpoint, &batch, &reply, asking)?),
            failed => Err(Error::Remote(format!(
                "blank nodes can be compared only within one reply, so filter them out in SERVICE, or send fewer values: {}",
                failed.map_or_else(|error| error, |reply| cut_off(endpoint, &reply))
            ))),
        };
        self.note(endpoint, &all, &answer);
        self.blank_nodes.insert(endpoint.clone(), BlankNodes { bindings: all.into_iter().collect(), replies: 1 });
        Ok(())
    }

    fn table(
        &mut self,
        endpoint: &Term,
        batch: &[Tuple],
        reply: &Solutions,
        asking: &Asking<'_>,
    ) -> Result<Rc<Table>, Halt> {
        let variables = &asking.service.variables;
        let column = |name: &String| reply.variables.iter().position(|other| other == name);
        let columns: Vec<_> = variables.iter().map(|(name, _)| column(name)).collect();
        let place_column = column(&asking.service.spare_variable());
        let mut table = Table::new(variables.iter().map(|&(_, slot)| slot).collect(), Slots::default(), false);
        let mut with_blank_nodes = IndexSet::default();
        for sent in &reply.rows {
            let value = |column: Option<usize>| sent.get(column?)?.clone();
            let row: Tuple = columns.iter().copied().map(value).collect();
            let place = value(place_column).and_then(|place| place.text().parse::<usize>().ok());
            let asked = place.and_then(|place| batch.get(place));
            // Some stores match 1 with 01 and 1.0, so a batch with several of those would get the same row for each.
            if asked.is_some_and(|asked| !compatible(asked, &row)) {
                continue;
            }
            if row.iter().flatten().any(Term::has_blank_node) {
                with_blank_nodes
                    .extend(asked.map_or(batch, std::slice::from_ref).iter().filter(|it| compatible(it, &row)));
            }
            asking.budget.hold(&row)?;
            table.add(row, 1);
        }
        table.settle();
        if !with_blank_nodes.is_empty() {
            let found = self.blank_nodes.entry(endpoint.clone()).or_default();
            found.bindings.extend(with_blank_nodes.into_iter().cloned());
            found.replies += 1;
        }
        Ok(Rc::new(table))
    }

    fn note(&mut self, endpoint: &Term, batch: &[Tuple], answer: &Answer) {
        self.answers.extend(batch.iter().map(|bindings| ((endpoint.clone(), bindings.clone()), answer.clone())));
    }
}

/// The first bindings, up to `size` of them and at least one.
fn first_batch(all: &[Tuple], size: usize) -> &[Tuple] {
    let length = |bindings: &Row| bindings.iter().flatten().map(|term| term.text().len()).sum::<usize>();
    let mut bytes = 0;
    let fitting = all.iter().take(size).take_while(|bindings| {
        bytes += length(bindings);
        bytes <= BATCH_BYTES
    });
    &all[..fitting.count().max(1)]
}

/// The distinct bindings that remain if each keeps only the variables that all of them bind.
fn on_shared_variables(all: &[Tuple]) -> Vec<Tuple> {
    let is_shared: Vec<_> = (0..all[0].len()).map(|column| all.iter().all(|it| it[column].is_some())).collect();
    let keep = |it: &Tuple| it.iter().zip(&is_shared).map(|(value, &keeps)| value.clone().filter(|_| keeps)).collect();
    all.iter().map(keep).collect::<IndexSet<Tuple>>().into_iter().collect()
}

fn cut_off(endpoint: &Term, reply: &Solutions) -> Error {
    Error::Remote(format!(
        "{endpoint} cut its reply off at {} rows (X-SPARQL-MaxRows); narrow the pattern in SERVICE, or raise that limit",
        reply.rows.len()
    ))
}
