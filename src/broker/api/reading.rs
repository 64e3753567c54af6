//! Reading and listening, which every broker serves itself.

use std::sync::Arc;

use crate::broker::{
    Broker, Caller, Feed, Inbox, NamedShapes, Query, Request, SubscribeOptions, Subscription, Target, definitions,
};
use crate::engine::{Options, Placeholders, Purpose};
use crate::rdf::Term;
use crate::rules::Step;
use crate::store::{Dataset, STATED};
use crate::{Error, Result};

impl Broker {
    /// A queue for the events of one connection's subscriptions.
    pub fn inbox(&self) -> Inbox {
        Inbox::new(Arc::clone(&self.0.local))
    }

    /// Subscribes to a query. Its whole result, as sequence 0, or else its failure, arrives in the inbox.
    pub async fn subscribe(
        &self,
        caller: &Caller,
        request: Request,
        alias: Option<String>,
        inbox: &Inbox,
    ) -> Result<Arc<Subscription>> {
        self.subscribe_with(caller, request, SubscribeOptions { alias, ..SubscribeOptions::default() }, inbox).await
    }

    /// As [`Self::subscribe`], with notifications that may be paced or ordered.
    pub(crate) async fn subscribe_with(
        &self,
        caller: &Caller,
        request: Request,
        options: SubscribeOptions,
        inbox: &Inbox,
    ) -> Result<Arc<Subscription>> {
        self.0.local.subscribe(caller, request, options, inbox).await
    }

    /// Ends one of an inbox's subscriptions. The inbox yields nothing of it afterwards.
    pub fn unsubscribe(&self, inbox: &Inbox, id: &str) -> Result<()> {
        inbox.cancel(id)
    }

    /// The subscriptions that the caller may look at.
    pub fn subscriptions(&self, caller: &Caller) -> Vec<Arc<Subscription>> {
        self.0.local.all().into_iter().filter(|subscription| subscription.is_open_to(caller)).collect()
    }

    /// One of [`Self::subscriptions`].
    pub fn subscription(&self, caller: &Caller, id: &str) -> Result<Arc<Subscription>> {
        self.0.local.find(caller, id)
    }

    /// The result of a subscription's query at the last durable commit. It fails for one that has an [`Alert`](crate::broker::Alert).
    pub fn results(&self, subscription: &Subscription) -> Result<Query> {
        self.0.local.results(subscription)
    }

    /// The alerts that fire, for a subscription that has an [`Alert`](crate::broker::Alert), and otherwise [`Self::results`].
    pub async fn rows(&self, subscription: &Subscription) -> Result<Query> {
        self.0.local.rows(subscription).await
    }

    /// For a subscription that has an [`Alert`](crate::broker::Alert), how many fire, and how many keys wait to fire or to clear.
    pub(crate) fn count_alerts(&self, subscription: &Subscription) -> Option<[usize; 2]> {
        self.0.local.count_alerts(subscription)
    }

    /// A subscription's feed. That of one without a name begins with the first call, and is kept in memory.
    pub async fn feed(&self, subscription: &Arc<Subscription>) -> Result<Arc<Feed>> {
        self.0.local.feed(subscription).await
    }

    /// Plans a query against the last durable commit.
    pub async fn query(&self, caller: &Caller, request: Request) -> Result<Query> {
        let query = self.plan(caller, request).await?;
        query.compiled.plan.check_models(&query.moment.models).map(|()| query)
    }

    /// As [`Self::query`], but a model that it may not call is a fault only once it runs.
    pub(crate) async fn plan(&self, caller: &Caller, request: Request) -> Result<Query> {
        Ok(self.0.local.bind(self.0.queries.plan(request, caller, &self.writer().config).await?.0))
    }

    /// One derivation of a triple of a graph, or of the default graph. It has no steps if the triple does not hold.
    pub(crate) async fn why(&self, caller: &Caller, triple: [Term; 3], graph: Option<Term>) -> Result<Vec<Step>> {
        definitions::why(self.writer(), caller, triple, graph).await
    }

    /// The report of the shapes of this name, at the last durable commit.
    pub(crate) async fn report(&self, caller: &Caller, name: &str) -> Result<Query> {
        NamedShapes::report((self.metadata(), &self.0.registry), caller, name, |it| self.query(caller, it)).await
    }

    /// The triples of one graph as they were stated, or the quads of all that the caller may read.
    pub fn export(&self, caller: &Caller, target: Target) -> Result<Query> {
        let readable = &caller.rights().read;
        let graph = if let Target::Graph(graph) = &target { Some(graph.clone()) } else { None };
        let from: Vec<_> = graph.into_iter().chain([Term::iri(STATED)]).collect();
        let options = Options {
            purpose: Purpose::Once,
            seed: None,
            user: caller.model_user(),
            dataset: Dataset::new(readable, false, Some(&from), None),
            placeholders: &Placeholders::default(),
        };
        let query = self.0.local.bind(crate::engine::export(&options, target == Target::Dataset));
        match &target {
            Target::Graph(graph)
                if !(graph.is_default_graph()
                    || readable.contains(graph) && query.moment.snapshot.has_graph(graph)) =>
            {
                Err(Error::NotFound(format!("there is no graph {graph}")))
            }
            _ => Ok(query),
        }
    }
}
