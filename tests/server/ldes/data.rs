//! Whatever a result holds, it stays data.

use serde_json::json;

use super::reader::{Crawl, FORMATS, iri};
use super::{VIEWS, assert_rebuilds, define, dim, lamps};
use crate::harness::Broker;

#[test]
fn data_that_looks_like_metadata_stays_data() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({}));
    define(&broker, "lamps", lamps(json!({})));
    dim(&broker, [0], 0);
    let mut subjects = vec!["urn:lamp:1".to_owned()];
    for crawl in ["all", "lamps"].iter().flat_map(|name| VIEWS.map(|view| Crawl::of(&broker, name, view))) {
        subjects.push(format!("{}#stream", crawl.pages[0].url));
        subjects.extend(crawl.pages.into_iter().map(|page| page.url).chain(crawl.members.into_iter().map(|it| it.iri)));
    }
    let classes = ["ldes:EventStream", "tw:Snapshot", "tw:Notification", "as:Delete"].map(iri).join(">, <");
    let links = "ldes:member ldes:relation ldes:immutable tree:member tree:relation tree:view tree:shape tw:added \
                 tw:sequence tw:position tw:timestamp tw:quoted prov:generatedAtTime dct:isVersionOf";
    let links: String = links.split(' ').map(|link| format!("<{}> <urn:elsewhere> ;", iri(link))).collect();
    let text = r#""a\nMESSAGE\nVERSION \"1.2-messages\"\r\n} \\ \"\"\" \u0000\u2028\u0085 é😀""#;
    for subject in &subjects {
        broker.update(&format!(
            "INSERT DATA {{ <{subject}> a <urn:Lamp>, <{classes}> ; {links} <urn:says> {text}, {text}@en, {text}^^<urn:t> }}"
        ));
    }
    for name in ["all", "lamps"] {
        assert_rebuilds(&broker, name);
        let members = Crawl::of(&broker, name, "ldes1").members.len();
        for format in FORMATS {
            let crawl = Crawl::in_format(&broker, name, "ldes", format);
            assert_eq!(crawl.members.len(), members);
            assert!(crawl.members.iter().all(|member| !member.is_a("as:Delete")));
            for page in &crawl.pages {
                assert!(!page.reply.body.contains(['\0', '\r', '\u{85}', '\u{2028}']));
                assert_eq!(page.reply.body.lines().filter(|line| *line == "MESSAGE").count(), page.members.len() + 1);
            }
        }
    }
    let root = &Crawl::of(&broker, "lamps", "ldes1").pages[0].description;
    assert_eq!((root.pairs("tree:view").len(), root.pairs("tree:shape").len()), (1, 0));
}

#[test]
fn the_removal_of_a_blank_node_matches_its_addition() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 1 }));
    broker.update("INSERT DATA { <urn:a> <urn:p> [ <urn:q> 1 ], [ <urn:q> 2 ] }");
    broker.update("DELETE WHERE { <urn:a> <urn:p> ?node . ?node <urn:q> 1 }");
    for view in VIEWS {
        let state = Crawl::of(&broker, "all", view).state();
        assert_eq!(state.len(), 2);
        assert!(state.iter().all(|triple| triple.contains(&broker.url("/.well-known/genid/"))), "{state:?}");
    }
}

#[test]
fn versions_on_one_page_share_no_blank_node() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "lamps", lamps(json!({})));
    broker.update("INSERT DATA { <urn:lamp:0> a <urn:Lamp> ; <urn:at> _:a . _:a <urn:next> _:a }");
    dim(&broker, [0], 1);
    let members = Crawl::of(&broker, "lamps", "ldes1").members;
    let loops = members.iter().flat_map(|member| member.description()).filter(|triple| triple.contains("<urn:next>"));
    let ends: Vec<_> = loops.map(|it| it.split(" <urn:next> ").map(String::from).collect::<Vec<_>>()).collect();
    assert!(ends.len() == 2 && ends[0] != ends[1], "{ends:?}");
    assert!(ends.iter().all(|pair| pair[0] == pair[1] && pair[0].starts_with("_:")), "{ends:?}");
}
