//! Runs one case on a broker, beside the judge.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indexmap::IndexSet;
use oxigraph::model;
use triplewire::Error;
use triplewire::broker::{Broker, Caller, Config, Event, Inbox, Query, Request, Target, Write};
use triplewire::rdf::{Quad, Term};

use crate::algebra::slices_unordered_rows;
use crate::campaign::{Failure, Verdict, ensure};
use crate::case::{Action, Case, Step};
use crate::judge::Model;
use crate::rows::{KnownBlanks, Row, difference, quad_row};
use crate::subscriber::{Subscriber, row_of};

/// Far beyond what a case needs, so that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Tally {
    pub cases: usize,
    pub cases_with_folds: usize,
    /// One for each subscription at each commit.
    pub answers: usize,
    pub answers_with_rows: usize,
    pub notified_changes: usize,
    pub notified_from_triple_terms: usize,
    pub notified_from_searches: usize,
    pub subscriptions: usize,
    pub too_large: usize,
    pub sharing_a_plan: usize,
    pub answers_hiding_quads: usize,
    pub beside_other_rights: usize,
    pub restricted_writes: usize,
    pub restricted_changes: usize,
    pub forbidden: usize,
    pub cases_reusing_ids: usize,
}

pub fn check(case: &Case, tally: &mut Tally) -> Verdict {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let verdict = runtime.block_on(async { tokio::time::timeout(PATIENCE, run(case, tally)).await });
    runtime.shutdown_background();
    verdict.map_err(Failure::of("nothing hangs"))?
}

async fn run(case: &Case, tally: &mut Tally) -> Verdict {
    let mut config = Config { union_default_graph: case.union_default_graph, ..Config::default() };
    // Half of the cases with folds read their base from Oxigraph before they index it.
    if case.compact_after.is_some_and(|changes| changes % 2 == 0) {
        config.limits.oxigraph_memory = 4000;
    }
    config.compact_after = case.compact_after.unwrap_or(config.compact_after);
    config.inline_steps = case.inline_steps.unwrap_or(config.inline_steps);
    let broker = Broker::start(config).await.unwrap();
    let mut trial = Trial {
        inbox: broker.inbox(),
        broker: broker.clone(),
        model: Model::new(case.union_default_graph),
        known: KnownBlanks::default(),
        subscribers: Vec::new(),
        decoys: Decoys::default(),
        tally,
    };
    let verdict = trial.steps(&case.steps).await;
    trial.tally.cases_reusing_ids += usize::from(trial.decoys.have_reused_an_id);
    tally.cases += 1;
    tally.cases_with_folds += usize::from(broker.compactions() > 0);
    verdict.and(broker.stop().await.map_err(Failure::of("the broker stops cleanly")))
}

/// Terms that take over ids as soon as those are freed, so that whatever still uses one shows a term that is in no answer.
#[derive(Default)]
struct Decoys {
    held: Vec<Term>,
    /// The ids that terms have had while they were in the store.
    stored: HashSet<u64>,
    have_reused_an_id: bool,
}

impl Decoys {
    fn renew(&mut self, model: &Model) {
        let quads = model.quads.iter().map(|quad| Quad::from(quad.as_ref()));
        self.stored.extend(quads.flat_map(|quad| quad.terms().map(Term::id)));
        self.held.clear();
        for number in 0..64 {
            let decoy = [Term::string, Term::blank][number % 2](model::BlankNode::default().as_str());
            self.have_reused_an_id |= self.stored.contains(&decoy.id());
            self.held.push(decoy);
        }
    }
}

struct Trial<'a> {
    broker: Broker,
    inbox: Inbox,
    model: Model,
    known: KnownBlanks,
    subscribers: Vec<Subscriber>,
    decoys: Decoys,
    tally: &'a mut Tally,
}

impl Trial<'_> {
    async fn steps(&mut self, steps: &[Step]) -> Verdict {
        for (index, step) in steps.iter().enumerate() {
            let settle = !step.hurried || index + 1 == steps.len();
            self.step(step, settle).await.map_err(|failure| failure.at(format!("At step {}:", index + 1)))?;
        }
        let statuses = self.subscribers.iter().map(|subscriber| subscriber.subscription.status());
        self.tally.sharing_a_plan += statuses.filter(|status| status.views_sharing_plan > 1).count();
        Ok(())
    }

    async fn step(&mut self, step: &Step, settle: bool) -> Verdict {
        match step.action {
            Action::Subscribe(_) => self.subscribe(step).await?,
            Action::Unsubscribe(number) => {
                let named = |subscriber: &Subscriber| matches!(subscriber.step.action, Action::Subscribe(other) if other == number);
                if let Some(index) = self.subscribers.iter().position(named) {
                    self.unsubscribe(index)?;
                }
            }
            _ => self.change(step).await?,
        }
        self.decoys.renew(&self.model);
        if settle { self.settle().await } else { Ok(()) }
    }

    async fn subscribe(&mut self, step: &Step) -> Verdict {
        let subscription = self.broker.subscribe(&step.access.caller(), request(step), None, &self.inbox).await;
        let subscription = subscription.map_err(Failure::of("a valid subscription is accepted"))?;
        self.tally.subscriptions += 1;
        let differs_in_rights =
            |other: &Subscriber| other.step.text == step.text && other.step.access.read != step.access.read;
        self.tally.beside_other_rights += usize::from(self.subscribers.iter().any(differs_in_rights));
        self.subscribers.push(Subscriber::new(step.clone(), step.query().unwrap(), subscription));
        self.judge(self.subscribers.len() - 1).await
    }

    fn unsubscribe(&mut self, index: usize) -> Verdict {
        let subscription = self.subscribers.remove(index).subscription;
        self.broker.unsubscribe(&self.inbox, subscription.id()).map_err(Failure::of("a subscription can be ended"))
    }

    async fn change(&mut self, step: &Step) -> Verdict {
        let Ok(mut expected) = self.model.after(step) else { return Ok(()) };
        let quads = || step.quads().unwrap().iter().map(|quad| Quad::from(quad.as_ref())).collect();
        let caller = &step.access.caller();
        let written = match &step.action {
            Action::Insert => self.broker.write(caller, Write::Insert(quads())).await,
            Action::Replace(graph) => {
                let target = graph.as_ref().map_or(Target::Dataset, |graph| Target::Graph(graph.as_ref().into()));
                let document = with_fresh_blank_nodes(step.quads().unwrap());
                let quads = document.iter().map(|quad| Quad::from(quad.as_ref())).collect();
                let written = self.broker.write(caller, Write::Replace(target, quads)).await;
                if !expected.forbidden {
                    expected.quads = self.replaced(&expected, step, document)?;
                }
                written
            }
            _ => self.broker.update(caller, request(step)).await,
        };
        let [before, after] =
            [&self.model, &expected].map(|model| model.quads.iter().map(quad_row).collect::<Vec<_>>());
        if matches!(step.action, Action::Refused) {
            ensure(written.is_err(), "a failing request is refused", || "")?;
        } else if expected.forbidden {
            let is_forbidden = matches!(written, Err(Error::Forbidden(_)));
            ensure(is_forbidden, "a write beyond the caller's rights is forbidden", || format!("{written:?}"))?;
        } else {
            let written = written.map_err(Failure::of("a valid update succeeds"))?;
            let counts = [written.added, written.removed];
            let net = [difference(&after, &before).len(), difference(&before, &after).len()];
            ensure(counts == net, "an update counts its net change", || format!("got {counts:?}, expected {net:?}"))?;
        }

        if !step.access.is_full() {
            self.tally.restricted_writes += 1;
            self.tally.restricted_changes += usize::from(self.model.quads != expected.quads);
            self.tally.forbidden += usize::from(expected.forbidden);
        }

        let stored = self.export(&Caller::trusted())?;
        let stored_rows: Vec<_> = stored.iter().map(quad_row).collect();
        self.known.compare(&stored_rows, &after).map_err(Failure::of("the store holds what was written"))?;
        // From here on the judge uses the labels that the broker gave to new blank nodes.
        self.known.learn(&stored_rows);
        self.model = expected;
        self.model.quads = stored.into_iter().collect();
        let exported: IndexSet<_> = self.export(caller)?.into_iter().collect();
        let readable = self.model.seen_by(&step.access).quads;
        ensure(exported == readable, "an export has just the readable graphs", || format!("{exported:?}"))?;
        for index in (0..self.subscribers.len()).rev() {
            self.judge(index).await?;
        }
        Ok(())
    }

    /// The store after a replacement, in which the broker may give the document's blank nodes the labels of those it replaces.
    fn replaced(
        &mut self,
        expected: &Model,
        step: &Step,
        document: Vec<model::Quad>,
    ) -> Verdict<IndexSet<model::Quad>> {
        let (stored, as_written) = (self.export(&Caller::trusted())?, step.quads().unwrap());
        let others: Vec<_> = expected.quads.iter().filter(|quad| !as_written.contains(quad)).cloned().collect();
        let [got, wanted] = [stored.clone(), [others.clone(), document].concat()].map(|quads| {
            let mut dataset: model::Dataset = quads.into_iter().collect();
            dataset.canonicalize(model::dataset::CanonicalizationAlgorithm::Unstable);
            dataset
        });
        let is_right = got == wanted && others.iter().all(|quad| stored.contains(quad));
        ensure(is_right, "a replacement stores the document and keeps the rest", || {
            format!("got {got}, expected {wanted}")
        })?;
        self.known.learn(&stored.iter().map(quad_row).collect::<Vec<_>>());
        Ok(stored.into_iter().collect())
    }

    /// Tells a subscriber what to expect of the last commit, and asks the broker the same as a one-off query.
    async fn judge(&mut self, index: usize) -> Verdict {
        let subscriber = &mut self.subscribers[index];
        let access = &subscriber.step.access;
        let Ok(answer) = self.model.seen_by(access).answer(&subscriber.query) else {
            self.tally.too_large += 1;
            return self.unsubscribe(index);
        };
        self.tally.answers += 1;
        self.tally.answers_with_rows += usize::from(!answer.is_empty());
        let differs = |whole: Vec<Row>| !self.known.same(&whole, &answer);
        self.tally.answers_hiding_quads +=
            usize::from(!access.is_full() && self.model.answer(&subscriber.query).is_ok_and(differs));
        let query = self.broker.query(&access.caller(), request(&subscriber.step)).await;
        let rows = query.map_err(Failure::of("a valid query is accepted")).and_then(|query| rows_of(&query));
        // A view settles on the least rows, but a one-off query may stop at the first that it finds.
        let verdict = rows.and_then(|rows| match self.known.compare(&rows, &answer) {
            Err(_) if slices_unordered_rows(&subscriber.query) => Ok(()),
            compared => compared.map_err(Failure::of("a one-off query is right")),
        });
        verdict.map_err(|failure| failure.at(&subscriber.step))?;
        subscriber.await_answer(answer);
        Ok(())
    }

    async fn settle(&mut self) -> Verdict {
        self.broker.settled().await;
        let mut events = Vec::new();
        self.inbox.try_recv(&mut events);
        for event in events {
            let (Event::Notification { subscription, .. }
            | Event::Paused { subscription, .. }
            | Event::Failed { subscription, .. }) = &event;
            let subscriber = self.subscribers.iter_mut().find(|other| Arc::ptr_eq(&other.subscription, subscription));
            let subscriber = subscriber.ok_or(subscription.text()).map_err(Failure::of("nothing follows the end"))?;
            let verdict = match &event {
                Event::Notification { sequence, change, .. } => {
                    self.tally.notified_changes += usize::from(*sequence > 0);
                    self.tally.notified_from_triple_terms +=
                        usize::from(*sequence > 0 && subscription.text().contains(" ~ "));
                    self.tally.notified_from_searches +=
                        usize::from(*sequence > 0 && subscription.text().contains("tw:matches"));
                    subscriber.receive(*sequence, change, &self.known)
                }
                Event::Paused { error, .. } | Event::Failed { error, .. } => Err(Failure::of("no view fails")(error)),
            };
            verdict.map_err(|failure| failure.at(&subscriber.step))?;
        }
        let settle = |subscriber: &mut Subscriber| {
            subscriber.settle(&self.known).map_err(|failure| failure.at(&subscriber.step))
        };
        self.subscribers.iter_mut().try_for_each(settle)
    }

    fn export(&self, caller: &Caller) -> Verdict<Vec<model::Quad>> {
        let export = self.broker.export(caller, Target::Dataset).map_err(Failure::of("the store is exported"))?;
        collect(&export, |terms| {
            let terms = std::array::from_fn(|index| terms[index].as_ref().unwrap_or(Term::default_graph()));
            Quad::to_oxigraph(&terms.map(triplewire::rdf::Term::spelling)).unwrap().into_owned()
        })
    }
}

/// As a parser gives them.
fn with_fresh_blank_nodes(mut quads: Vec<model::Quad>) -> Vec<model::Quad> {
    static DOCUMENTS: AtomicUsize = AtomicUsize::new(0);
    let document = DOCUMENTS.fetch_add(1, Ordering::Relaxed);
    let renew = |blank: &mut model::BlankNode| {
        *blank = model::BlankNode::new_unchecked(format!("d{document}{}", blank.as_str()))
    };
    for quad in &mut quads {
        let (mut subject, mut object) = (&mut quad.subject, &mut quad.object);
        loop {
            if let model::NamedOrBlankNode::BlankNode(blank) = subject {
                renew(blank);
            }
            match object {
                model::Term::Triple(triple) => (subject, object) = (&mut triple.subject, &mut triple.object),
                model::Term::BlankNode(blank) => break renew(blank),
                _ => break,
            }
        }
    }
    quads
}

pub fn request(step: &Step) -> Request {
    Request { text: step.full_text(), ..Request::default() }
}

pub fn rows_of(query: &Query) -> Verdict<Vec<Row>> {
    collect(query, |terms| row_of(query.variables(), terms))
}

pub fn collect<T>(query: &Query, convert: impl Fn(&[Option<Term>]) -> T) -> Verdict<Vec<T>> {
    let mut rows = Vec::new();
    let outcome = query.run(Arc::default(), &mut |terms| {
        rows.push(convert(terms));
        Ok(Duration::ZERO)
    });
    outcome.map(|()| rows).map_err(Failure::of("a query runs to its end"))
}
