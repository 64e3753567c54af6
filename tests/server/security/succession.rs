//! A name that passes from one client to another.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::Site;
use crate::harness::{Expect, eventually};

impl Site {
    fn results(&self, token: &str) -> RequestBuilder {
        self.broker.get("/subscriptions/v/results").bearer_auth(token)
    }

    fn edit_clients(&self, change: impl FnOnce(&mut Value)) {
        let path = self.folder.path().join("auth/clients.json");
        let mut list = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        change(&mut list);
        std::fs::write(path, list.to_string()).unwrap();
    }
}

#[test]
fn a_new_holder_of_a_name_owns_nothing_of_the_old_one() {
    let removals: [fn(&Site); 2] = [
        |site| drop(site.client("remove ada")),
        |site| site.edit_clients(|list| drop(list["clients"].as_object_mut().unwrap().remove("ada"))),
    ];
    for remove in removals {
        let site = Site::new(&[]);
        let (admin, old) = (site.log_in("admin --scope admin"), site.log_in("ada"));
        site.define(&old, &json!({})).expect(201);
        remove(&site);
        let new = site.log_in("ada");
        let assert_apart = |site: &Site| {
            site.ask(&old).expect(401);
            site.results(&new).expect_error(403, "another client");
            site.define(&new, &json!({})).expect(403);
            site.broker.request(Method::DELETE, "/subscriptions/v").bearer_auth(&new).expect(403);
            assert_eq!(site.broker.get("/subscriptions").bearer_auth(&new).expect(200).json(), json!([]));
            eventually(|| site.status(&admin)["state"] == "paused");
        };
        assert_apart(&site);
        let site = site.restarted(&[]);
        assert_apart(&site);
        site.broker.request(Method::DELETE, "/subscriptions/v").bearer_auth(&admin).expect(204);
        site.define(&new, &json!({})).expect(201);
    }
}

#[test]
fn a_grant_is_for_one_holder_of_a_name() {
    let site = Site::new(&[]);
    let owner = site.log_in("owner");
    for status in [201, 200] {
        site.define(&owner, &json!({ "grant": ["ada"] })).expect(status);
        assert_eq!(site.status(&owner)["settings"]["grant"], json!(["ada"]));
        site.results(&site.log_in("ada")).expect(200);
        site.client("remove ada");
    }
    let third = site.log_in("ada");
    site.results(&third).expect(403);
    assert_eq!(site.status(&owner)["settings"]["grant"], json!([]));
    site.define(&owner, &json!({ "grant": ["ada"] })).expect(200);
    site.restarted(&[]).results(&third).expect(200);
}

#[test]
fn clients_without_ids_keep_what_they_have_until_they_are_removed() {
    let site = Site::new(&[]);
    let [ada, bob] = ["ada", "bob"].map(|name| site.log_in(name));
    site.edit_clients(|list| {
        for name in ["ada", "bob"] {
            list["clients"][name].as_object_mut().unwrap().remove("id");
        }
    });
    let site = site.restarted(&[]);
    site.define(&ada, &json!({ "grant": ["bob"] })).expect(201);
    let ada = site.token("ada", &super::secret_in(&site.client("set ada --new-secret")));
    let site = site.restarted(&[]);
    assert_eq!(site.status(&ada)["state"], "running");
    site.results(&bob).expect(200);
    for name in ["bob", "ada"] {
        site.client(&format!("remove {name}"));
        site.results(&site.log_in(name)).expect(403);
    }
}
