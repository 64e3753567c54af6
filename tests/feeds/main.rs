//! Named subscriptions and their feeds, through the library: restarts, checkpoints, retention and cursors.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use triplewire::broker::{
    Broker, Caller, Change, Config, Cursor, Defined, Feed, Precondition, Retention, SubscriptionDefinition,
};
use triplewire::limits::Limits;
use triplewire::rdf::Term;
use triplewire::{Error, GraphSet, Rights};

const VALUES: &str = "SELECT ?s ?v { ?s <urn:v> ?v }";

/// Each row as its sorted bindings, so that results with other columns compare.
#[derive(Debug, Default, PartialEq)]
struct State(HashMap<Vec<String>, i64>);

impl State {
    fn add(&mut self, variables: &[String], row: &[Option<Term>], weight: i64) {
        let mut row: Vec<_> =
            variables.iter().zip(row).filter_map(|(name, it)| Some(format!("{name}={}", it.as_ref()?))).collect();
        row.sort();
        let copies = self.0.remove(&row).unwrap_or(0) + weight;
        assert!(copies >= 0, "{row:?} was removed but is not there");
        self.0.extend((copies > 0).then_some((row, copies)));
    }

    fn apply(&mut self, change: &Change) {
        change.weighted().for_each(|(row, weight)| self.add(&change.variables, row, weight));
    }

    async fn of_query(broker: &Broker, text: &str) -> Self {
        let (query, mut state) = (broker.query(&Caller::trusted(), text.into()).await.unwrap(), Self::default());
        let read = query.run(Arc::default(), &mut |row| {
            state.add(query.variables(), row, 1);
            Ok(Duration::ZERO)
        });
        read.unwrap();
        state
    }

    /// What a newcomer rebuilds from the snapshot and the pages.
    fn of_feed(feed: &Feed) -> Self {
        let (outline, mut state) = (feed.outline(), Self::default());
        let snapshot = outline.snapshot.map(|it| feed.snapshot(it.key.sequence).unwrap());
        let entries: Vec<_> = snapshot
            .into_iter()
            .chain(outline.pages.iter().flat_map(|it| feed.page(it.number).unwrap().entries))
            .collect();
        assert!(entries[0].whole);
        for pair in entries.windows(2) {
            let [first, next] = [pair[0].key, pair[1].key];
            assert!(next.sequence == first.sequence + 1 && next.time >= first.time && next.stamp > first.stamp);
        }
        entries.iter().for_each(|entry| state.apply(&entry.change));
        state
    }

    /// Follows the cursor to the feed's end. Returns the number of resets.
    async fn follow(&mut self, cursor: &mut Cursor, mut last: Option<u64>) -> usize {
        let mut resets = 0;
        while last != cursor.feed().sequence() {
            for delivery in cursor.next().await.unwrap() {
                if delivery.reset {
                    (*self, resets) = (Self::default(), resets + 1);
                } else {
                    assert_eq!(Some(delivery.sequence), last.map(|last| last + 1));
                }
                self.apply(&delivery.change);
                last = Some(delivery.sequence);
            }
        }
        resets
    }
}

async fn start(folder: &Path) -> Broker {
    Broker::start(Config { data: Some(folder.into()), ..Config::default() }).await.unwrap()
}

fn definition(query: &str) -> SubscriptionDefinition {
    SubscriptionDefinition { request: query.into(), page_size: 5, ..SubscriptionDefinition::default() }
}

async fn define(broker: &Broker, name: &str, definition: SubscriptionDefinition) -> Arc<Feed> {
    let (subscription, _) = broker.define(&Caller::trusted(), name, definition, Precondition::None).await.unwrap();
    broker.feed(&subscription).await.unwrap()
}

async fn feed_of(broker: &Broker, name: &str) -> Arc<Feed> {
    broker.settled().await;
    broker.feed(&broker.subscription(&Caller::trusted(), name).unwrap()).await.unwrap()
}

async fn update(broker: &Broker, text: &str) {
    broker.update(&Caller::trusted(), text.into()).await.unwrap();
}

async fn write_values(broker: &Broker, values: std::ops::Range<usize>, padding: usize) {
    for value in values {
        let (subject, text) = (format!("<urn:s{}>", value % 7), "x".repeat(padding));
        update(
            broker,
            &format!("DELETE WHERE {{ {subject} <urn:v> ?v }}; INSERT DATA {{ {subject} <urn:v> '{value}{text}' }}"),
        )
        .await;
    }
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    assert!(tokio::time::timeout(Duration::from_secs(40), waiting).await.is_ok(), "{what}");
}

fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn disk_use(folder: &Path) -> u64 {
    files(folder).iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_feed_goes_on_after_a_restart_and_a_copy_gets_another_epoch() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let broker = start(folder.path()).await;
    let feed = define(&broker, "values", definition(VALUES)).await;
    define(&broker, "minted", definition("SELECT ?s (UUID() AS ?id) { ?s <urn:v> ?v }")).await;
    write_values(&broker, 0..12, 0).await;
    let mut state = State::default();
    assert_eq!(state.follow(&mut feed.cursor(None, None), None).await, 1);
    write_values(&broker, 12..20, 0).await;
    broker.stop().await.unwrap();

    let broker = start(folder.path()).await;
    let reopened = feed_of(&broker, "values").await;
    assert_eq!((reopened.epoch(), reopened.sequence()), (feed.epoch(), Some(20)));
    assert_eq!(feed_of(&broker, "minted").await.sequence(), Some(20), "random values stay across a restart");
    write_values(&broker, 20..23, 0).await;
    assert_eq!(state.follow(&mut reopened.cursor(Some(12), Some(feed.epoch())), Some(12)).await, 0);
    assert_eq!(state, State::of_query(&broker, VALUES).await);
    assert_eq!(state, State::of_feed(&reopened));
    assert!(reopened.outline().pages.iter().all(|page| page.members <= 5));
    assert!(reopened.cursor(Some(24), None).next().await.unwrap()[0].reset, "a sequence from the future");
    broker.stop().await.unwrap();

    for path in files(folder.path()) {
        let target = copy.path().join(path.strip_prefix(folder.path()).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(path, target).unwrap();
    }
    let restored = feed_of(&start(copy.path()).await, "values").await;
    assert_ne!(restored.epoch(), feed.epoch());
    assert!(restored.cursor(Some(12), Some(feed.epoch())).next().await.unwrap()[0].reset);
}

#[tokio::test(flavor = "multi_thread")]
async fn another_query_needs_a_tag_and_is_one_notification() {
    const OTHER: &str = "SELECT ?w ?s { ?s <urn:v> ?v OPTIONAL { ?s <urn:w> ?w } }";
    let (folder, caller) = (tempfile::tempdir().unwrap(), Caller::trusted());
    let broker = start(folder.path()).await;
    let feed = define(&broker, "it", definition(VALUES)).await;
    write_values(&broker, 0..3, 0).await;
    let put = async |query, precondition| broker.define(&caller, "it", definition(query), precondition).await;
    let (subscription, defined) = put(VALUES, Precondition::None).await.unwrap();
    assert_eq!((defined, feed.sequence()), (Defined::Unchanged, Some(3)));
    assert!(matches!(put(OTHER, Precondition::None).await, Err(Error::Conflict(_))));
    assert!(matches!(put(OTHER, Precondition::IfMatch(vec!["old".into()])).await, Err(Error::Stale(_))));
    put(OTHER, Precondition::IfMatch(vec![subscription.tag().unwrap()])).await.unwrap();
    assert_eq!(feed.sequence(), Some(4));
    update(&broker, "INSERT DATA { <urn:s1> <urn:w> 1 }").await;
    broker.stop().await.unwrap();

    let broker = start(folder.path()).await;
    let reopened = feed_of(&broker, "it").await;
    assert_eq!((State::of_feed(&reopened), reopened.sequence()), (State::of_query(&broker, OTHER).await, Some(5)));
    let mut cursor = reopened.cursor(Some(5), None);
    broker.undefine(&caller, "it", Precondition::None).await.unwrap();
    assert!(matches!(cursor.next().await, Err(Error::NotFound(_))));
    assert_ne!(define(&broker, "it", definition(OTHER)).await.epoch(), feed.epoch());
}

#[tokio::test(flavor = "multi_thread")]
async fn retention_frees_the_disk_of_an_idle_feed_and_other_feeds_keep_everything() {
    let folder = tempfile::tempdir().unwrap();
    let broker = start(folder.path()).await;
    let kept = define(&broker, "kept", definition("SELECT ?v { <urn:s0> <urn:v> ?v }")).await;
    let by_age = Retention { age: Some(Duration::from_secs(1)), bytes: None };
    let aged = define(&broker, "aged", SubscriptionDefinition { retention: by_age, ..definition(VALUES) }).await;
    let by_size = Retention { age: None, bytes: Some(100_000) };
    let sized = define(&broker, "sized", SubscriptionDefinition { retention: by_size, ..definition(VALUES) }).await;
    let mut slow = aged.cursor(Some(0), None);
    write_values(&broker, 0..280, 7000).await;
    eventually("the disk is freed", || aged.outline().pages.is_empty() && disk_use(folder.path()) < 1_500_000).await;
    assert!(matches!(aged.page(0), Err(Error::Gone(_))));
    assert!(
        !sized.outline().pages.is_empty() && sized.outline().snapshot.is_some() && kept.outline().snapshot.is_none()
    );
    let mut state = State::default();
    assert_eq!(state.follow(&mut slow, Some(0)).await, 1, "a reader behind the trimmed end gets a reset");
    assert_eq!(state, State::of_query(&broker, VALUES).await);
    write_values(&broker, 280..283, 0).await;
    broker.stop().await.unwrap();

    let broker = start(folder.path()).await;
    for name in ["aged", "sized"] {
        let feed = feed_of(&broker, name).await;
        assert_eq!((State::of_feed(&feed), feed.sequence()), (State::of_query(&broker, VALUES).await, Some(283)));
    }
    let kept = feed_of(&broker, "kept").await;
    assert_eq!((State::of_feed(&kept).0.len(), kept.sequence()), (1, Some(41)));
    for name in ["aged", "sized", "kept"] {
        broker.undefine(&Caller::trusted(), name, Precondition::None).await.unwrap();
    }
    eventually("deleted feeds leave no files", || files(&folder.path().join("feeds")).is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_view_over_its_limits_pauses_and_goes_on_when_asked_again() {
    let limits = Limits { view_memory: 20_000, ..Limits::default() };
    let broker = Broker::start(Config { limits, ..Config::default() }).await.unwrap();
    let feed = define(&broker, "pairs", definition("SELECT * { ?a <urn:p> ?x . ?b <urn:p> ?y }")).await;
    let mut cursor = feed.cursor(Some(0), None);
    let objects: Vec<_> = (0..50).map(|n| n.to_string()).collect();
    update(&broker, &format!("INSERT DATA {{ <urn:s> <urn:p> {} }}", objects.join(","))).await;
    assert!(matches!(cursor.next().await, Err(Error::OverBudget(_))));
    let subscription = broker.subscription(&Caller::trusted(), "pairs").unwrap();
    assert!(subscription.paused_because().unwrap().to_string().contains("--max-view-memory"));
    update(&broker, "DELETE { ?s ?p ?o } WHERE { ?s ?p ?o FILTER(?o > 1) }").await;
    define(&broker, "pairs", subscription.definition().unwrap()).await;
    let resumed = cursor.next().await.unwrap();
    assert_eq!((resumed[0].sequence, resumed[0].reset, resumed[0].change.added.len()), (1, false, 4));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_feed_follows_its_owners_rights() {
    let owner = |graphs: &[&str]| {
        Caller::new(
            "ann",
            Rights { read: GraphSet::new(graphs.iter().map(|it| Term::iri(it)), []), ..Rights::default() },
            false,
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let broker = start(folder.path()).await;
    update(&broker, "INSERT DATA { GRAPH <urn:a> { <urn:s> <urn:v> 1 } GRAPH <urn:b> { <urn:s> <urn:v> 2 } }").await;
    let query = definition("SELECT * { GRAPH ?g { ?s ?p ?o } }");
    broker.define(&owner(&["urn:a", "urn:b"]), "it", query.clone(), Precondition::None).await.unwrap();
    let stranger = Caller::new("bob", Rights::all(), false);
    assert!(matches!(broker.subscription(&stranger, "it"), Err(Error::Forbidden(_))));
    assert!(matches!(broker.define(&stranger, "it", query, Precondition::None).await, Err(Error::Forbidden(_))));
    broker.reauthorize(move |_| Some(owner(&["urn:a"]))).await.unwrap();
    assert_eq!(State::of_feed(&*feed_of(&broker, "it").await).0.len(), 1);
    broker.reauthorize(|_| None).await.unwrap();
    update(&broker, "INSERT DATA { GRAPH <urn:a> { <urn:s> <urn:v> 3 } }").await;
    broker.stop().await.unwrap();

    let broker = start(folder.path()).await;
    assert_eq!(feed_of(&broker, "it").await.sequence(), Some(1), "a removed owner's feed stays paused");
    broker.reauthorize(move |_| Some(owner(&["urn:a"]))).await.unwrap();
    assert_eq!(State::of_feed(&*feed_of(&broker, "it").await).0.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_entity_has_a_version_when_anything_in_its_description_changes() {
    let broker = Broker::start(Config::default()).await.unwrap();
    let entities =
        SubscriptionDefinition { entities: Some("urn:Lamp".into()), ..definition("CONSTRUCT WHERE { ?s ?p ?o }") };
    let feed = define(&broker, "lamps", entities).await;
    for (text, expected) in [
        (
            "INSERT DATA { <urn:a> a <urn:Lamp> ; <urn:at> [ <urn:x> 1 ] . <urn:b> a <urn:Lamp> }",
            &[("urn:a", 3), ("urn:b", 1)][..],
        ),
        ("DELETE { ?n <urn:x> 1 } INSERT { ?n <urn:x> 2 } WHERE { ?n <urn:x> 1 }", &[("urn:a", 3)]),
        ("INSERT DATA { <urn:road> <urn:has> <urn:a> }", &[]),
        ("DELETE DATA { <urn:a> a <urn:Lamp> }", &[("urn:a", 0)]),
    ] {
        update(&broker, text).await;
        let entry = feed.page(feed.outline().pages.back().unwrap().number).unwrap().entries.pop().unwrap();
        let versions: Vec<_> = entry.versions.iter().map(|it| (it.entity.text(), it.triples.len())).collect();
        assert_eq!(versions.iter().map(|(entity, triples)| (&**entity, *triples)).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_subscriptions_history_stays_within_its_budget_and_ends_with_it() {
    let limits = Limits { history: 50_000, ..Limits::default() };
    let broker = Broker::start(Config { limits, ..Config::default() }).await.unwrap();
    let inbox = broker.inbox();
    let subscription = broker.subscribe(&Caller::trusted(), VALUES.into(), None, &inbox).await.unwrap();
    write_values(&broker, 0..3, 0).await;
    let feed = broker.feed(&subscription).await.unwrap();
    write_values(&broker, 3..350, 300).await;
    eventually("the history is trimmed", || feed.outline().snapshot.is_some() && feed.outline().pages.len() <= 1).await;
    assert_eq!(State::of_feed(&feed), State::of_query(&broker, VALUES).await);
    drop(inbox);
    assert!(feed.has_ended());
}

#[tokio::test(flavor = "multi_thread")]
async fn new_readers_never_get_the_rows_of_an_earlier_query() {
    const NARROW: &str = "SELECT ?v { <urn:s0> <urn:v> ?v }";
    let (broker, caller) = (Broker::start(Config::default()).await.unwrap(), Caller::trusted());
    write_values(&broker, 0..3, 0).await;
    let (public, any) =
        (SubscriptionDefinition { public: true, ..definition(NARROW) }, Precondition::IfMatch(vec!["*".into()]));
    for (name, in_two_steps) in [("one", false), ("two", true)] {
        let private = define(&broker, name, definition(VALUES)).await;
        if in_two_steps {
            broker.define(&caller, name, definition(NARROW), any.clone()).await.unwrap();
        }
        let unconfirmed = broker.define(&caller, name, public.clone(), Precondition::None).await;
        assert!(matches!(unconfirmed, Err(Error::Conflict(_))));
        broker.define(&caller, name, public.clone(), any.clone()).await.unwrap();
        let opened = feed_of(&broker, name).await;
        assert_ne!(opened.epoch(), private.epoch());
        assert_eq!((opened.sequence(), State::of_feed(&opened)), (Some(0), State::of_query(&broker, NARROW).await));
    }
}
