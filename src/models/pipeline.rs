//! A fitted model, as it is stored and called. `docs/storage.md` has the format.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::estimator::{Estimator, Meaning, highest};
use super::input::{Input, Terms};
use super::tree::Tree;
use crate::engine::Predictor;
use crate::engine::scalar::Value;
use crate::memory::{Class, Reservation};
use crate::rdf::Term;
use crate::{Error, Result, json};

#[derive(Serialize, Deserialize)]
pub(crate) struct Pipeline {
    pub(super) features: Vec<String>,
    /// One for each feature.
    pub(super) inputs: Vec<Input>,
    pub(super) estimator: Estimator,
    /// One for each score, if it is a classifier.
    pub(super) classes: Terms,
    #[serde(skip)]
    pub(super) _room: Reservation,
}

impl Pipeline {
    /// The most bytes in a stored one.
    pub(super) const LARGEST: usize = 32 << 20;

    pub(super) fn too_large() -> Error {
        let limit = Self::LARGEST >> 20;
        Error::TooLarge(format!("the fitted model would be larger than {limit} MiB; lower \"trees\" or \"maxLeaves\""))
    }

    /// Fails if it is past the limit, or there is no room for it.
    pub(crate) fn encode(&self) -> Result<String> {
        // Base64 makes four bytes of three, and each tree is copied once on its way there.
        let (sizes, mut room) = (self.estimator.trees().iter().map(Tree::bytes), Reservation::default());
        let least = sizes.clone().sum::<usize>() / 3 * 4;
        if least > Self::LARGEST {
            return Err(Self::too_large());
        }
        room.cover(least + sizes.max().unwrap_or(0))?;
        // What is never written of this takes no memory, whereas a list that grows is copied.
        let mut stored = Vec::with_capacity(2 * least);
        serde_json::to_writer(&mut stored, self).map_err(|error| Error::Internal(error.to_string()))?;
        let stored = String::from_utf8(stored).map_err(|error| Error::Internal(error.to_string()))?;
        if stored.len() <= Self::LARGEST { Ok(stored) } else { Err(Self::too_large()) }
    }

    /// Reads a stored one. That stays in the metadata store, so the pool is charged for both.
    pub(crate) fn decode(key: &str, stored: &[u8]) -> Result<Self> {
        let mut room = Reservation::of(Class::Views);
        room.force(2 * stored.len());
        Ok(Self { _room: room, ..json::decode(key, stored)? })
    }

    /// Fails unless the pool could be charged for a stored one of this size.
    pub(crate) fn check_room(bytes: usize) -> Result<()> {
        Reservation::of(Class::Views).cover(2 * bytes)
    }

    #[inline]
    fn row(&self, features: &[Option<Value<'_>>]) -> Option<SmallVec<[f64; 32]>> {
        let mut row = SmallVec::new();
        self.inputs.iter().zip(features).try_for_each(|(input, value)| input.encode(value.as_ref(), &mut row))?;
        Some(row)
    }
}

impl Predictor for Pipeline {
    fn features(&self) -> &[String] {
        &self.features
    }

    fn steps(&self) -> usize {
        self.estimator.steps() + self.inputs.len() / 4
    }

    fn predict(&self, features: &[Option<Value<'_>>]) -> Option<Value<'static>> {
        let (row, estimator) = (self.row(features)?, &self.estimator);
        match estimator.meaning {
            Meaning::Number | Meaning::Anomaly => {
                Some(estimator.number(&row)).filter(|it| it.is_finite()).map(Value::Double)
            }
            Meaning::Cluster => Some(Value::Integer(highest(&estimator.scores(&row)) as i128)),
            Meaning::Margins | Meaning::Probabilities | Meaning::Logits => {
                self.classes.get(highest(&estimator.scores(&row))).cloned().map(Value::owned)
            }
        }
    }

    fn has_probabilities(&self) -> bool {
        self.estimator.has_probabilities()
    }

    fn probability(&self, label: &Term, features: &[Option<Value<'_>>]) -> Option<f64> {
        let class = self.classes.place(&Value::of(label))?;
        // The votes of a forest may add up to a hair more than 1.
        Some(self.estimator.probabilities(&self.row(features)?)[class].clamp(0.0, 1.0)).filter(|it| !it.is_nan())
    }
}

/// These are stored forms that every later version must read, and give these answers for.
#[cfg(test)]
mod tests {
    use super::*;

    /// A number that is shifted by 10 and halved, or else is 7, and a category of two terms.
    const INPUTS: &str = r#""features":["x","kind"],"inputs":[{"number":"AAAAAAAAJEAAAAAAAADgPwAAAAAAABxA"},
        {"category":{"terms":[{"iri":"urn:a"},{"text":["b","en"]}],"fill":1}}]"#;
    const CLASSES: &str = r#"[{"blank":"no"},{"literal":["yes","urn:type"]}]"#;

    fn stored(offsets: &str, function: &str, meaning: &str) -> Pipeline {
        let estimator = format!(r#"{{"offsets":"{offsets}","function":{function},"meaning":"{meaning}"}}"#);
        let json = format!(r#"{{{INPUTS},"estimator":{estimator},"classes":{CLASSES}}}"#);
        Pipeline::decode("the model", json.as_bytes()).unwrap()
    }

    /// These come to the columns 2, 1 and 0.
    fn given() -> [Option<Value<'static>>; 2] {
        [Some(Value::Integer(14)), Some(Value::owned(Term::iri("urn:a")))]
    }

    #[test]
    fn a_stored_linear_model_keeps_its_answers() {
        // It has the offset 0.25, and the weights 3, 10 and 100.
        let model = stored("AAAAAAAA0D8=", r#"{"linear":{"weights":"AAAAAAAACEAAAAAAAAAkQAAAAAAAAFlA"}}"#, "number");
        assert_eq!(model.predict(&given()).unwrap().quantity(), Some(16.25));
        assert_eq!(model.predict(&[None, None]).unwrap().quantity(), Some(121.25));
    }

    #[test]
    fn stored_distances_keep_their_answers() {
        // The centres are all 0 and all 1, and each weight is -1.
        let function = r#"{"distance":{
            "centres":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA8D8AAAAAAADwPwAAAAAAAPA/",
            "weights":"AAAAAAAA8L8AAAAAAADwvwAAAAAAAPC/AAAAAAAA8L8AAAAAAADwvwAAAAAAAPC/"}}"#;
        let [clusters, classifier] = ["cluster", "logits"].map(|it| stored("AAAAAAAAAAAAAAAAAAAAAA==", function, it));
        assert_eq!(clusters.predict(&given()).unwrap().quantity(), Some(1.0));
        assert_eq!(classifier.predict(&given()).unwrap().into_term(), Term::typed("yes", "urn:type"));
        let chance = classifier.probability(&Term::blank("no"), &given()).unwrap();
        assert!((chance - 1.0 / (1.0 + 3_f64.exp())).abs() < 1e-15, "{chance}");
    }

    #[test]
    fn a_stored_tree_keeps_its_answers() {
        // It adds -1 where the first column is at most 1.5, and otherwise -2.
        let function = r#"{"trees":[{"first":0,"span":1,"values":"AAAAAAAA8L8AAAAAAAAAwA==",
            "nodes":"AAAAAAAA+D8AAAAAAQAAAAAAAAAAAAAA/////wAAAAAAAAAAAAAAAP////8BAAAA"}]}"#;
        let model = stored("AAAAAAAAAAA=", function, "anomaly");
        assert_eq!(model.predict(&given()).unwrap().quantity(), Some(0.25));
        assert_eq!(model.predict(&[Some(Value::Double(13.0)), None]).unwrap().quantity(), Some(0.5));
    }
}
