//! The samples were signed by Node's crypto module, with keys of which only the public halves were kept.

use serde_json::Value;

use super::{Check, signature_key};

#[test]
fn each_key_accepts_its_own_algorithm_and_no_other() {
    let samples: Vec<Value> = serde_json::from_str(include_str!("samples.json")).unwrap();
    assert_eq!(samples.len(), 5);
    for sample in &samples {
        let (key, algorithm) = signature_key(&sample["jwk"]).unwrap();
        let check = Check::new(key, algorithm, "https://issuer.example", "broker");
        let accepts = |token: &str| check.claims::<Value>(token).is_ok();
        for other in &samples {
            assert_eq!(accepts(other["token"].as_str().unwrap()), other == sample, "{algorithm:?}");
        }
        let (signed, signature) = sample["token"].as_str().unwrap().rsplit_once('.').unwrap();
        let changed = if signature.starts_with('A') { 'B' } else { 'A' };
        assert!(!accepts(&format!("{signed}.{changed}{}", &signature[1..])), "{algorithm:?}");
    }
}
