//! `{"keep":true}` in place of a secret.

use serde_json::{Value, json};

use crate::harness::{Broker, Expect};
use crate::mirrors::LOOPBACK;
use crate::outbound::{Mock, response};
use crate::security::Site;

/// For each kind with secrets: its path, the secret's name, and a definition that sends it to `url`.
fn definitions(url: &str, headers: &Value) -> [(&'static str, &'static str, Value); 3] {
    [
        ("/subscriptions/a", "push.headers", json!({ "sparql": "ASK {}", "push": { "url": url, "headers": headers } })),
        ("/mirrors/a", "headers", json!({ "stream": url, "graph": "urn:g", "headers": headers })),
        ("/sources/a", "headers", json!({ "url": url, "headers": headers })),
    ]
}

#[test]
fn a_secret_is_kept_for_the_same_destination() {
    let (mock, broker) = (Mock::reading(|_, _| response(503, "Server: mock", "")), Broker::in_memory(&LOOPBACK));
    let [url, elsewhere] = ["here", "elsewhere"].map(|path| format!("http://{}/{path}", mock.address));
    let (given, keep) = (json!({ "x-key": "hush" }), json!({ "keep": true }));
    for kind in 0..3 {
        let (path, secret, _) = definitions(&url, &given)[kind];
        let put = |url, headers| broker.put(path, "application/json", definitions(url, headers)[kind].2.to_string());
        put(&url, &keep).expect_error(400, "the name is new");
        let first = put(&url, &given).expect(201);
        assert_eq!(first.json()["withheld"], json!([secret]));

        // The tag covers the secrets.
        let second = put(&url, &keep).header("if-match", first.header("etag")).expect(200);
        assert!(second.header("etag") == first.header("etag") && !second.body.contains("hush"), "{}", second.body);
        put(&url, &keep).header("if-match", "\"old\"").expect(412);
        put(&elsewhere, &keep).expect_error(400, "has changed; give its value");

        let none = json!({});
        assert_eq!(put(&url, &none).expect(200).json()["withheld"], json!([]));
        put(&url, &keep).expect_error(400, "none is stored");
    }
    assert!(mock.requests().iter().all(|request| !request.contains("elsewhere")));
}

#[test]
fn only_its_owner_and_an_admin_of_every_graph_can_keep_a_secret() {
    let (mock, site) = (Mock::reading(|_, _| response(503, "Server: mock", "")), Site::new(&LOOPBACK));
    let [owner, other] = ["owner", "other"].map(|name| site.log_in(&format!("{name} --scope read,write")));
    let narrow = site.log_in("narrow --scope admin --write-graph urn:g");
    let (admin, url) = (site.log_in("admin --scope admin"), format!("http://{}/", mock.address));
    let keeping = definitions(&url, &json!({ "keep": true }));
    for ((path, _, given), (.., kept)) in definitions(&url, &json!({ "x-key": "hush" })).into_iter().zip(keeping) {
        let put = |body: &Value, token| site.broker.put(path, "application/json", body.to_string()).bearer_auth(token);
        put(&given, &owner).expect(201);
        put(&kept, &other).expect(403);
        put(&kept, &narrow).expect_error(403, "it is another client's");
        put(&kept, &owner).expect(200);
        put(&kept, &admin).expect(200);
    }
}
