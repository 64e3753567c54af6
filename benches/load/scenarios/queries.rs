//! Queries over HTTP on the marketplace, beside Oxigraph's server.

use std::cell::RefCell;

use fastrand::Rng;
use foldhash::HashSet;
use oxigraph::io::RdfFormat;

use crate::answer::{N_TRIPLES, TSV, XML};
use crate::client::Http;
use crate::contest::{Contender, Contest};
use crate::market::Market;
use crate::options::Options;
use crate::readers::{Query, query};
use crate::report::{Report, Target};
use crate::server::Server;
use crate::writers::{PACED_WRITERS, paced_during};
use crate::{Result, ensure};

static SELECTIVE: &[Query] = &[
    query("subject", "SELECT ?p ?o { :product% ?p ?o }"),
    query("predicate-object", "SELECT ?product { ?product :maker :maker% }"),
    query("star", "SELECT * { ?offer :product :product% ; :vendor ?vendor ; :price ?price ; :demand ?demand }"),
    query("object", "SELECT ?s ?p { ?s ?p :person% }"),
    query("ask", "ASK { :offer% :price ?price ; :demand ?demand FILTER(?price > 250) }"),
    query(
        "chain",
        "SELECT ?name ?city { :offer% :product ?product . ?other :product ?product ; :vendor ?vendor ; :price ?price . \
         ?vendor :name ?name ; :city ?city } ORDER BY ?price ?other LIMIT 5",
    ),
    query("any-graph", "SELECT * { GRAPH ?site { ?review :about :product% ; :rating ?rating ; :text ?text } }"),
    query("describe", "DESCRIBE :person%").accepting(N_TRIPLES),
];

static SCANS: &[Query] = &[
    query("count", "SELECT (COUNT(*) AS ?n) { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"),
    query("by-predicate", "SELECT ?p (COUNT(*) AS ?n) (COUNT(DISTINCT ?s) AS ?subjects) { ?s ?p ?o } GROUP BY ?p"),
    query("search", "SELECT ?s ?p { ?s ?p ?o FILTER(isLiteral(?o) && CONTAINS(STR(?o), 'quiet kettle')) }"),
    query(
        "regex",
        "SELECT ?review { GRAPH ?g { ?review :text ?text } FILTER REGEX(?text, 'RUGGED (steel|zinc)', 'i') }",
    ),
    query("all-json", "SELECT ?s ?p ?o { ?s ?p ?o }"),
    query("construct", "CONSTRUCT { ?s ?p ?o } { GRAPH ?g { ?s ?p ?o } }").accepting(N_TRIPLES),
    query(
        "join-tsv",
        "SELECT ?offer ?label ?name ?price ?demand \
         { ?offer :product ?product ; :vendor ?vendor ; :price ?price ; :demand ?demand . \
         ?product :label ?label . ?vendor :name ?name }",
    )
    .accepting(TSV),
    query("join-cycle", "SELECT (COUNT(*) AS ?n) { ?a :knows ?b . ?b :knows ?c . ?a :city ?city . ?c :city ?city }"),
    query(
        "group",
        "SELECT ?category (COUNT(*) AS ?n) (SUM(?days) AS ?sum) (MIN(?price) AS ?low) (MAX(?price) AS ?high) \
         { ?offer :product ?product ; :price ?price ; :deliveryDays ?days ; :demand ?demand . \
         ?product :category ?category FILTER(?demand >= 0) } GROUP BY ?category",
    ),
    query(
        "optional",
        "SELECT ?product ?german { ?product a :Product \
         OPTIONAL { ?product :label ?german FILTER(LANG(?german) = 'de') } \
         FILTER NOT EXISTS { ?offer :product ?product } }",
    ),
    query("path", "SELECT ?top (COUNT(*) AS ?n) { ?product :category/:broader+ ?top } GROUP BY ?top"),
    query("sort-xml", "SELECT ?offer ?price { ?offer :price ?price } ORDER BY DESC(?price) ?offer").accepting(XML),
    query("top", "SELECT ?review ?t { GRAPH ?g { ?review :written ?t } } ORDER BY DESC(?t) ?review LIMIT 10"),
];

pub async fn selective(options: &Options, report: &mut Report) -> Result {
    let (market, mut contest) = (Market::new(options, 1.0), Contest::default());
    let documents = market.documents(RdfFormat::NQuads)?;
    for contender in Contender::all(options) {
        let (server, _) = contender.loaded(options, &documents).await?;
        let measure =
            async |query: &Query| query.throughput(options, &server, |t, random| market.fill(t, random)).await;
        for query in options.cases(SELECTIVE) {
            contest.record(report, query.name, contender, measure(query).await?, Target::TWICE);
        }
        let demand = Demand::new(market, &server);
        for query in options.cases(SELECTIVE) {
            let (mut outcome, updates) = demand.changing_during(options, measure(query)).await?;
            outcome.detail += &updates;
            contest.record(report, &format!("{}, with writers", query.name), contender, outcome, Target::TWICE);
        }
        demand.check().await?;
    }
    contest.judge(report)
}

pub async fn scans(options: &Options, report: &mut Report) -> Result {
    let (market, mut contest) = (Market::new(options, 1.0), Contest::default());
    let documents = market.documents(RdfFormat::NQuads)?;
    for contender in Contender::all(options) {
        let (server, _) = contender.loaded(options, &documents).await?;
        let demand = Demand::new(market, &server);
        for query in options.cases(SCANS) {
            let (mut http, text) = (Http::connect(&server.endpoint).await?, market.fill(query.text, &mut Rng::new()));
            let (timings, updates) = demand.changing_during(options, query.repeat(options, &mut http, &text)).await?;
            let mut outcome = timings.outcome(query.answer(http.last_reply())?);
            outcome.detail += &updates;
            contest.record(report, query.name, contender, outcome, Target::NO_SLOWER);
        }
        demand.check().await?;
    }
    contest.judge(report)
}

/// Overwrites the demand for offers at a fixed rate, so that every server has the same load beside its queries.
struct Demand<'a> {
    market: Market,
    server: &'a Server,
    random: RefCell<Rng>,
    changed: RefCell<HashSet<usize>>,
}

impl<'a> Demand<'a> {
    fn new(market: Market, server: &'a Server) -> Self {
        Self { market, server, random: Rng::with_seed(1).into(), changed: RefCell::default() }
    }

    /// Also returns a remark on the rate that the server kept up.
    async fn changing_during<T>(
        &self,
        options: &Options,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(T, String)> {
        let update = async |http: &mut Http, writer: usize| http.update(self.next(writer).as_bytes()).await;
        let (result, rate) = paced_during(self.server, options.rate, update, work).await?;
        Ok((result, format!("; {rate:.0} updates/s")))
    }

    /// Each writer has offers of its own, because two at once on Oxigraph could leave an offer with two values.
    fn next(&self, writer: usize) -> String {
        let random = &mut *self.random.borrow_mut();
        let offer = random.usize(..self.market.count("offer") / PACED_WRITERS) * PACED_WRITERS + writer;
        self.changed.borrow_mut().insert(offer);
        let (demand, new) = (format!(":offer{offer} :demand"), random.u32(1..));
        let update = format!("DELETE {{ {demand} ?old }} INSERT {{ {demand} {new}e0 }} WHERE {{ {demand} ?old }}");
        self.market.fill(&update, random)
    }

    async fn check(&self) -> Result {
        let query = self.market.fill("SELECT ?offer { ?offer :demand ?d FILTER(?d >= 1) }", &mut Rng::new());
        let found = Http::connect(&self.server.endpoint).await?.count_rows(&query).await?;
        let changed = self.changed.borrow().len();
        ensure!(found == changed, "{changed} offers were updated, and {found} show it");
        Ok(())
    }
}
