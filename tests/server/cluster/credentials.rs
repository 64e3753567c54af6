//! Clients and keys across nodes, and a node's own credentials for NATS.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::{Nats, node, node_in};
use crate::harness::{Broker, Expect, eventually, refusal, serve};
use crate::named::{define, insert};
use crate::security::{client, secret_in, text};

fn status_with(node: &Broker, token: &str) -> u16 {
    node.query_request("ASK {}").bearer_auth(token).send().unwrap().status().as_u16()
}

#[test]
fn clients_and_their_tokens_hold_on_every_node() {
    let Some(nats) = Nats::start(1, "") else { return };
    let folders = [(); 3].map(|()| TempDir::new().unwrap());
    let run = |place: usize, words: &str| client("--data", folders[place].path(), words).unwrap();
    let start = |place: usize| node_in(folders[place].path(), &nats, &["--auth"]);
    run(0, "add admin --scope admin");
    let admin = run(0, "token admin");
    let (first, second, absent, bare) = (start(0), start(1), start(2), node(&nats, &["--auth"]));
    assert_eq!([&second, &bare].map(|node| status_with(node, &admin)), [200; 2]);

    let secret = secret_in(&run(1, "add lamp --scope read,write --write-graph urn:lamps"));
    let lasting = run(1, "token lamp");
    let issued = second.request(Method::POST, "/oauth/token").basic_auth("lamp", Some(&secret)).expect(201);
    let token = text(&issued.json()["access_token"]);
    eventually(|| {
        [&first, &absent, &bare].iter().all(|node| [&token, &lasting].iter().all(|it| status_with(node, it) == 200))
    });
    let write =
        |graph: &str| bare.update_request(&format!("INSERT DATA {{ GRAPH <{graph}> {{ <urn:s> <urn:p> 1 }} }}"));
    write("urn:lamps").bearer_auth(&token).expect(200);
    write("urn:doors").bearer_auth(&token).expect_error(403, "urn:doors");
    define(&bare, "v", &json!({})).bearer_auth(&token).expect(201);

    // Of those who race for one approval, on any nodes, one wins.
    run(0, "approve meter --scope read");
    eventually(|| (1..3).all(|place| run(place, "list").contains("meter")));
    let body = json!({ "register": { "client_identity": "meter", "grant_types": ["client_credentials"] } }).to_string();
    let register = |node: &Broker| node.post("/oauth/register", "application/json", &body).send().unwrap().status();
    let statuses = std::thread::scope(|scope| {
        [&first, &second, &absent, &bare].map(|node| scope.spawn(move || register(node))).map(|it| it.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| status.is_success()).count(), 1, "{statuses:?}");

    // The absent node's file still has the client, and must not bring it back.
    drop(absent);
    run(1, "remove lamp");
    let state = |node: &Broker| node.get("/subscriptions/v").bearer_auth(&admin).expect(200).json()["state"].take();
    eventually(|| {
        [&first, &second, &bare].iter().all(|node| status_with(node, &token) == 401 && state(node) == "paused")
    });
    assert!(run(2, "list").contains("lamp"));
    let back = start(2);
    assert!(status_with(&back, &token) == 401 && !run(2, "list").contains("lamp") && state(&back) == "paused");

    drop(back);
    std::fs::remove_file(folders[2].path().join("auth/signing-key.pem")).unwrap();
    let rekeyed = start(2);
    drop(second);
    let (second, fresh) = (start(1), run(2, "token admin"));
    eventually(|| status_with(&second, &fresh) == 200);
    assert_eq!([&rekeyed, &second].map(|node| status_with(node, &admin)), [401; 2]);
}

#[test]
fn nats_may_ask_for_a_password_and_for_tls() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str, content: String| {
        std::fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    let [(authority, key), (stranger, _)] = ["a", "b"].map(|name| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        (file(&format!("{name}.pem"), made.cert.pem()), file(&format!("{name}.key"), made.signing_key.serialize_pem()))
    });
    let tls = format!("tls {{ cert_file: {authority:?}, key_file: {key:?}, ca_file: {authority:?}, verify: true }}");
    let pair = nkeys::KeyPair::new_user();
    let seed = file("seed", format!("\u{feff}{}\r\n", pair.seed().unwrap()));
    let users = format!("[{{ user: node, password: \"p@ss:word\" }}, {{ nkey: {} }}]", pair.public_key());
    let Some(nats) = Nats::start(1, &format!("{tls}\nauthorization {{ users: {users} }}")) else { return };

    let url = |user: &str| format!("tls://{user}{}", nats.address(0));
    let (right, wrong, nobody) = (url("node:p%40ss%3Aword@"), url("node:hunter2@"), url(""));
    let shown = ["--nats-cert", &authority, "--nats-key", &key];
    let one = Broker::in_memory(&[&["--nats", &right, "--nats-ca", &authority], &shown[..]].concat());
    insert(&one, "a");
    let with_seed = ["--nats", &nobody, "--nats-ca", &authority, "--nats-credentials", &seed];
    assert!(Broker::in_memory(&[&with_seed[..], &shown[..]].concat()).ask("ASK { ?s ?p 'a' }"));
    let saved = |name, path| {
        file(name, format!("\u{feff}{}", std::fs::read_to_string(path).unwrap().trim().replace('\n', "\r\n")))
    };
    let (saved_authority, saved_key) = (saved("saved.pem", &authority), saved("saved.key", &key));
    let files = ["--nats-ca", &saved_authority, "--nats-cert", &saved_authority, "--nats-key", &saved_key];
    assert!(Broker::in_memory(&[&["--nats", &right], &files[..]].concat()).ask("ASK { ?s ?p 'a' }"));
    let (empty, cut_short) = (file("empty", String::new()), format!("tls://{0}/hunter2@{0}", nats.address(0)));
    for (arguments, cause) in [
        (&["--nats", &wrong, "--nats-ca", &authority][..], "authorization"),
        (&["--nats", &right, "--nats-ca", &stranger], "certificate"),
        (&["--nats", &right, "--nats-ca", &authority, "--nats-replicas", "3"], "replicas"),
        (&["--nats", &right, "--nats-ca", &authority, "--nats-name", "a.b"], "--nats-name"),
        (&["--nats", &right, "--nats-credentials", &authority], "--nats-credentials"),
        (&["--nats", "http://node:hunter2@127.0.0.1"], "nats://"),
        (&["--nats", &right, "--nats-credentials", &empty], "empty: it holds neither"),
        (&["--nats", &right, "--nats-ca", &empty], "empty holds no certificate"),
        (&["--nats", &right, "--nats-ca", "absent.pem"], "absent.pem does not exist"),
        (&["--nats", &cut_short, "--nats-ca", &authority], "percent-encode"),
        (&[], "need --nats URL"),
    ] {
        let said = refusal(serve(&["--memory", "--listen", "127.0.0.1:0"]).args(arguments).args(shown));
        assert!(said.contains(cause) && !said.contains("hunter2") && !said.contains("ss%3Aword"), "{said}");
    }
}

#[test]
fn an_old_copy_of_the_list_does_not_bring_a_removed_client_back() {
    let Some(nats) = Nats::start(1, "") else { return };
    let folders = [(); 2].map(|()| TempDir::new().unwrap());
    let run = |place: usize, words: &str| client("--data", folders[place].path(), words).unwrap();
    run(0, "add lamp --scope read");
    let token = run(0, "token lamp");
    std::fs::create_dir(folders[1].path().join("auth")).unwrap();
    let [list, copy] = folders.each_ref().map(|folder| folder.path().join("auth/clients.json"));
    std::fs::copy(list, copy).unwrap();

    let first = node_in(folders[0].path(), &nats, &["--auth"]);
    assert_eq!(status_with(&first, &token), 200);
    run(0, "remove lamp");
    eventually(|| {
        !std::fs::read_to_string(folders[0].path().join("auth/clients.json")).unwrap().contains("clients/lamp")
    });
    let second = node_in(folders[1].path(), &nats, &["--auth"]);
    super::catch_up(&first, &second);
    assert_eq!([&first, &second].map(|node| status_with(node, &token)), [401; 2]);

    // The name can still be given out again.
    run(1, "add lamp --scope read");
    let fresh = run(1, "token lamp");
    eventually(|| status_with(&first, &fresh) == 200);
    assert_eq!(status_with(&first, &token), 401);
}

#[test]
fn a_node_without_credentials_joins_a_guarded_cluster_only_when_told_to() {
    let Some(nats) = Nats::start(1, "") else { return };
    let _guarded = node(&nats, &["--auth"]);
    let said = refusal(&mut serve(&["--memory", "--listen", "127.0.0.1:0", "--nats", &nats.address(0)]));
    assert!(said.contains("--no-auth"), "{said}");
    assert!(node(&nats, &["--no-auth"]).ask("ASK {}"));
}
