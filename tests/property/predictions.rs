//! The random queries again, with a prediction in place of their operands, and with new versions and kills between steps.
//!
//! The model is a tree that has learned a small table by heart, so the judge can spell it out with IF and shares nothing
//! with the broker. A kill is a copy of the data folder that is taken while the broker runs.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fastrand::Rng;
use oxigraph::model;
use regex::{Captures, Regex};
use serde_json::json;
use tempfile::TempDir;
use triplewire::broker::{Broker, Caller, Config, Event, Inbox, Precondition, SubscriptionDefinition, Target, Write};
use triplewire::http::{Options, Server};
use triplewire::rdf::{Quad, Term};

use crate::campaign::{Failure, Verdict, ensure};
use crate::case::{Action, Case, Step};
use crate::judge::Model;
use crate::rows::{KnownBlanks, MINTED_VARIABLE, hash_of, quad_row};
use crate::subscriber::{Subscriber, row_of};
use crate::trial::{collect, request};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Tally {
    pub cases: usize,
    pub cases_with_kills: usize,
    pub answers: usize,
    pub answers_with_rows: usize,
    pub after_versions: usize,
    pub changed_by_versions: usize,
}

/// The label of each number from 0.
type Table = [u8; 4];

/// The step with `call` in place of each value that is compared, calculated with, bound, aggregated or sorted by.
fn with_calls(step: &Step, call: impl Fn(&str) -> String) -> Step {
    static OPERAND: LazyLock<Regex> = LazyLock::new(|| {
        let after = r"((?:SUM|AVG|MIN|MAX|STR|DESC|isNumeric|COALESCE) ?\( |(?:<|>|=) )(\?[vw])\b";
        Regex::new(&format!(r"{after}|(\?[vw])( (?:[<>!]=|[<>=+*/-]|AS|IN) )")).unwrap()
    });
    let replace = |found: &Captures<'_>| match found.get(2) {
        Some(variable) => format!("{}{}", &found[1], call(variable.as_str())),
        None => format!("{}{}", call(&found[3]), &found[4]),
    };
    Step { text: OPERAND.replace_all(&step.text, replace).into_owned(), ..step.clone() }
}

/// The addition leaves only numbers.
fn for_the_broker(step: &Step) -> Step {
    with_calls(step, |variable| format!("tw:predict ( 'm' , {variable} + 0 )"))
}

fn for_the_judge(step: &Step, [a, b, c, d]: Table) -> spargebra::Query {
    let spelled = |x: &str| {
        let tree = format!("IF ( {x} <= 0.5 , {a} , IF ( {x} <= 1.5 , {b} , IF ( {x} <= 2.5 , {c} , {d} ) ) )");
        format!("IF ( ABS ( {x} + 0 ) < 'INF'^^xsd:double , {tree} , ?unbound )")
    };
    with_calls(step, spelled).query().unwrap()
}

fn predicts(step: &Step) -> bool {
    let is_subscription = matches!(step.action, Action::Subscribe(_)) && !step.text.contains(MINTED_VARIABLE);
    is_subscription && for_the_broker(step).text != step.text && for_the_broker(step).query().is_ok()
}

pub fn check(case: &Case, tally: &mut Tally) -> Verdict {
    if !case.steps.iter().any(predicts) {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let verdict = runtime.block_on(async { tokio::time::timeout(PATIENCE, run(case, tally)).await });
    runtime.shutdown_background();
    verdict.map_err(Failure::of("nothing hangs"))?
}

struct Node {
    broker: Broker,
    inbox: Inbox,
    url: String,
    folder: TempDir,
}

impl Node {
    async fn start(case: &Case, folder: TempDir) -> Self {
        let mut config = Config {
            union_default_graph: case.union_default_graph,
            data: Some(folder.path().into()),
            ..Config::default()
        };
        config.inline_steps = case.inline_steps.unwrap_or(config.inline_steps);
        let server = Server::bind(Options { listen: vec![([127, 0, 0, 1], 0).into()], ..Options::default() }).unwrap();
        let (url, broker) =
            (format!("http://{}/models/m", server.addresses()[0]), Broker::start(config).await.unwrap());
        tokio::spawn(server.serve(broker.clone(), std::future::pending()));
        Self { inbox: broker.inbox(), broker, url, folder }
    }
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

struct Trial<'a> {
    node: Node,
    client: reqwest::Client,
    table: Table,
    model: Model,
    known: KnownBlanks,
    /// Each also runs under a name, which is its place here. One is `None` once it is too large for the judge.
    subscribers: Vec<Option<Subscriber>>,
    tally: &'a mut Tally,
}

async fn run(case: &Case, tally: &mut Tally) -> Verdict {
    let node = Node::start(case, TempDir::new().unwrap()).await;
    #[expect(deprecated, reason = "ring is the provider that the crate is built with")]
    let _installed_already = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let (model, known) = (Model::new(case.union_default_graph), KnownBlanks::default());
    let mut trial = Trial { node, client, table: [0; 4], model, known, subscribers: Vec::new(), tally };
    trial.train([1, 3, 0, 2]).await?;
    let mut kills = 0;
    for (index, step) in case.steps.iter().enumerate() {
        // What follows a step goes by its text, so it stays when the shrinker drops other steps.
        let mut random = Rng::with_seed(hash_of(&step.text));
        let outcome = async {
            trial.step(step).await?;
            if random.u8(..4) == 0 {
                let mut table = [0, 1, random.u8(..4), random.u8(..4)];
                random.shuffle(&mut table);
                trial.train(table).await?;
            }
            if random.u8(..12) == 0 {
                kills += 1;
                trial.kill(case).await?;
            }
            if step.hurried && index + 1 < case.steps.len() { Ok(()) } else { trial.settle().await }
        };
        outcome.await.map_err(|failure| failure.at(format!("At step {}:", index + 1)))?;
    }
    trial.tally.cases += 1;
    trial.tally.cases_with_kills += usize::from(kills > 0);
    trial.node.broker.stop().await.map_err(Failure::of("the broker stops cleanly"))
}

impl Trial<'_> {
    async fn train(&mut self, table: Table) -> Verdict {
        let rows: String = (0..).zip(table).map(|(number, label)| format!("({number} {label})")).collect();
        let sparql = format!("SELECT ?x ?y {{ VALUES (?x ?y) {{ {rows} }} }}");
        let model = json!({ "sparql": sparql, "label": "y", "holdout": 0, "stages": [{ "type": "decision-tree" }] });
        let reply = self.client.put(&self.node.url).json(&model).send().await.unwrap();
        ensure(reply.status().is_success(), "a model is trained", || reply.status())?;
        for subscriber in self.subscribers.iter().flatten() {
            let [old, new] = [self.table, table].map(|it| self.model.answer(&for_the_judge(&subscriber.step, it)).ok());
            self.tally.after_versions += 1;
            self.tally.changed_by_versions += usize::from(old != new);
        }
        self.table = table;
        (0..self.subscribers.len()).for_each(|place| self.judge(place));
        Ok(())
    }

    /// The other campaign judges updates and rights. Here the judge takes the data from the broker.
    async fn step(&mut self, step: &Step) -> Verdict {
        let (broker, caller) = (&self.node.broker, &Caller::trusted());
        let quads = || step.quads().unwrap().iter().map(|quad| Quad::from(quad.as_ref())).collect();
        _ = match step.action {
            Action::Subscribe(_) if predicts(step) => {
                let definition =
                    SubscriptionDefinition { request: request(&for_the_broker(step)), ..Default::default() };
                let defined =
                    broker.define(caller, &self.subscribers.len().to_string(), definition, Precondition::None).await;
                defined.map_err(Failure::of("a valid subscription is accepted"))?;
                self.subscribers.push(None);
                return self.subscribe(self.subscribers.len() - 1, step.clone()).await;
            }
            Action::Update if self.model.after(step).is_ok() => broker.update(caller, request(step)).await,
            Action::Insert | Action::Replace(_) => broker.write(caller, Write::Insert(quads())).await,
            _ => return Ok(()),
        };
        let stored: Vec<model::Quad> = collect(&broker.export(caller, Target::Dataset).unwrap(), |terms| {
            let terms = std::array::from_fn(|index| terms[index].as_ref().unwrap_or(Term::default_graph()));
            Quad::to_oxigraph(&terms.map(Term::spelling)).unwrap().into_owned()
        })?;
        self.known.learn(&stored.iter().map(quad_row).collect::<Vec<_>>());
        self.model.quads = stored.into_iter().collect();
        (0..self.subscribers.len()).for_each(|place| self.judge(place));
        Ok(())
    }

    async fn subscribe(&mut self, place: usize, step: Step) -> Verdict {
        let Node { broker, inbox, .. } = &self.node;
        let subscription = broker.subscribe(&Caller::trusted(), request(&for_the_broker(&step)), None, inbox).await;
        let (subscription, query) =
            (subscription.map_err(Failure::of("a valid subscription is accepted"))?, step.query());
        self.subscribers[place] = Some(Subscriber::new(step, query.unwrap(), subscription));
        self.judge(place);
        Ok(())
    }

    fn judge(&mut self, place: usize) {
        let Some(subscriber) = &mut self.subscribers[place] else { return };
        subscriber.query = for_the_judge(&subscriber.step, self.table);
        match self.model.answer(&subscriber.query) {
            Ok(answer) => {
                self.tally.answers += 1;
                self.tally.answers_with_rows += usize::from(!answer.is_empty());
                subscriber.await_answer(answer);
            }
            Err(_) => self.subscribers[place] = None,
        }
    }

    /// Views may be behind at that time. The named ones then have to make up for it.
    async fn kill(&mut self, case: &Case) -> Verdict {
        let folder = TempDir::new().unwrap();
        copy(self.node.folder.path(), folder.path());
        let killed = std::mem::replace(&mut self.node, Node::start(case, folder).await);
        _ = killed.broker.stop().await;
        for place in 0..self.subscribers.len() {
            if let Some(subscriber) = self.subscribers[place].take() {
                self.subscribe(place, subscriber.step).await?;
            }
        }
        Ok(())
    }

    async fn settle(&mut self) -> Verdict {
        let (Node { broker, inbox, .. }, mut events) = (&self.node, Vec::new());
        broker.settled().await;
        inbox.try_recv(&mut events);
        for (place, subscriber) in self.subscribers.iter_mut().enumerate() {
            let Some(subscriber) = subscriber else { continue };
            let at = for_the_broker(&subscriber.step).to_string();
            for event in &events {
                match event {
                    Event::Notification { subscription, sequence, change, .. }
                        if Arc::ptr_eq(subscription, &subscriber.subscription) =>
                    {
                        subscriber.receive(*sequence, change, &self.known).map_err(|failure| failure.at(&at))?;
                    }
                    Event::Failed { subscription, error } if Arc::ptr_eq(subscription, &subscriber.subscription) => {
                        return Err(Failure::of("no view fails")(error).at(at));
                    }
                    _ => {}
                }
            }
            subscriber.settle(&self.known).map_err(|failure| failure.at(&at))?;

            let named = broker.subscription(&Caller::trusted(), &place.to_string()).unwrap();
            let whole = broker.feed(&named).await.unwrap().cursor(None, None).next().await.unwrap().remove(0).change;
            let rows: Vec<_> = whole.added.iter().map(|row| row_of(&whole.variables, row)).collect();
            let answer = self.model.answer(&subscriber.query).unwrap_or_default();
            self.known.compare(&rows, &answer).map_err(|it| Failure::of("a feed adds up to the answer")(it).at(&at))?;
        }
        Ok(())
    }
}
