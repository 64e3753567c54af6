//! Plans for the requests that come again and again, kept by their fingerprint.

use std::sync::Arc;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::caller::Caller;
use super::config::Config;
use crate::Result;
use crate::engine::scalar::Value;
use crate::engine::{Arguments, Placeholders};
use crate::rdf::Term;
use crate::sparql::Request;
use crate::sparql::fingerprint::{Fingerprint, Namespaces};

/// When this many fingerprints are kept, all are dropped. Those in use come back at once.
const MOST_FINGERPRINTS: usize = 2048;
/// How many callers and datasets one fingerprint is kept for.
const MOST_VARIANTS: usize = 64;

/// What a request is compiled to.
pub(super) trait Preparable: Sized {
    /// Compiles `text`, which is the request's own or else its fingerprint. Notes the placeholders that it fills.
    fn compile(
        text: &str,
        request: &Request,
        placeholders: &Placeholders,
        caller: &Caller,
        config: &Config,
    ) -> Result<Self>;

    /// This fingerprint's result for one request.
    fn with(&self, arguments: Arguments) -> Self;
}

struct Template<T> {
    compiled: T,
    namespaces: Namespaces,
    needs_seed: bool,
    /// Whether it holds for one caller alone, and not for all who have the same rights.
    is_personal: bool,
}

/// All but the text that a plan depends on, and the plan, unless a placeholder is where a plan needs a constant.
type Variant<T> = (Request, Caller, Option<Arc<Template<T>>>);

pub(super) struct PlanCache<T>(DashMap<String, SmallVec<[Variant<T>; 1]>, RandomState>);

impl<T: Preparable> PlanCache<T> {
    pub(super) fn new() -> Self {
        Self(DashMap::default())
    }

    /// Plans a request, off the reactor if it is long, and gives it back.
    pub(super) async fn plan(
        self: &Arc<Self>,
        request: Request,
        caller: &Caller,
        config: &Arc<Config>,
    ) -> Result<(T, Request)>
    where
        T: Send + Sync + 'static,
    {
        let (known, caller, config) = (Arc::clone(self), caller.clone(), Arc::clone(config));
        crate::work::run(request.size(), move || Ok((known.get(&request, &caller, &config)?, request))).await
    }

    pub(super) fn get(&self, request: &Request, caller: &Caller, config: &Config) -> Result<T> {
        let known = request.size().is_brief().then(|| self.by_fingerprint(request, caller, config)).flatten();
        known.map_or_else(|| T::compile(&request.text, request, &Placeholders::default(), caller, config), Ok)
    }

    fn by_fingerprint(&self, request: &Request, caller: &Caller, config: &Config) -> Option<T> {
        let fingerprint = Fingerprint::new(&request.text)?;
        let fits = |(other, owner, template): &&Variant<T>| {
            let is_personal = template.as_ref().is_some_and(|it| it.is_personal);
            other.has_settings_of(request)
                && if is_personal { owner == caller } else { owner.rights() == caller.rights() }
        };
        let known = self.0.get(&fingerprint.outline).and_then(|variants| Some(variants.iter().find(fits)?.2.clone()));
        let template = known.unwrap_or_else(|| self.learn(&fingerprint, request, caller, config))?;
        let mut terms = fingerprint.terms(&template.namespaces)?;
        // The compiler says what is wrong with an operand that has no value.
        if fingerprint.operands(&terms).any(|term| Value::of(term).is_ill_typed()) {
            return None;
        }
        terms.push(if template.needs_seed { Term::fresh_blank() } else { Term::default_graph().clone() });
        Some(template.compiled.with(terms.into()))
    }

    fn learn(
        &self,
        fingerprint: &Fingerprint<'_>,
        request: &Request,
        caller: &Caller,
        config: &Config,
    ) -> Option<Arc<Template<T>>> {
        let placeholders = Placeholders::new(fingerprint.placeholders(), fingerprint.seed());
        let compiled = T::compile(&fingerprint.with_placeholders(), request, &placeholders, caller, config);
        let namespaces = fingerprint.namespaces(&request.parse_options(config), &config.limits);
        let template = compiled.ok().filter(|_| placeholders.all_filled()).zip(namespaces);
        let template = template.map(|(compiled, namespaces)| {
            let (needs_seed, is_personal) = (placeholders.needs_seed(), placeholders.is_personal());
            Arc::new(Template { compiled, namespaces, needs_seed, is_personal })
        });
        if self.0.len() >= MOST_FINGERPRINTS {
            self.0.clear();
        }
        let mut variants = self.0.entry(fingerprint.outline.clone()).or_default();
        if variants.len() == MOST_VARIANTS {
            variants.remove(0);
        }
        variants.push((Request { text: String::new(), ..request.clone() }, caller.clone(), template.clone()));
        template
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Compiled;

    fn plan(cache: &PlanCache<Compiled>, condition: &str) -> Result<Compiled> {
        let prefixes = "PREFIX : <urn:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>";
        let text = format!("{prefixes} SELECT * {{ ?s :p ?v FILTER({condition}) }}");
        cache.get(&Request { text, ..Request::default() }, &Caller::trusted(), &Config::default())
    }

    #[test]
    fn conditions_that_differ_in_constants_share_a_plan_that_suits_their_kind() {
        let cache = PlanCache::new();
        for (conditions, operator) in [
            (["?v > 5 && 7.5 >= ?v", "?v > -1e3 && '9'^^xsd:int >= ?v"], "filter"),
            (["?v < NOW() - 'PT5M'^^xsd:duration", "?v < NOW() - 'P1D'^^xsd:duration"], "filter"),
            (["?v * 2 != 4 && REGEX(?v, 'a')", "?v * 3 != true && REGEX(?v, 'a')"], "filter"),
            (["?v = 1", "?v = '2024'^^xsd:gYear"], "filter"),
            (["?v = 'a'", "?v = 'b'@en"], "alias"),
            (["?s = :a", "?s = <urn:b>"], "alias"),
        ] {
            let [first, second] = conditions.map(|condition| plan(&cache, condition).unwrap());
            assert!(Arc::ptr_eq(&first.plan, &second.plan) && first.arguments != second.arguments, "{conditions:?}");
            assert!(first.plan.explain().contains(operator), "{}", first.plan.explain());
        }
    }

    #[test]
    fn a_constant_without_a_value_is_refused_though_its_fingerprint_has_a_plan() {
        let cache = PlanCache::new();
        assert!(plan(&cache, "?v > '2024-01-01T00:00:00Z'^^xsd:dateTime").is_ok());
        let refusal = plan(&cache, "?v > '2024-01-01'^^xsd:dateTime").err().unwrap();
        assert!(refusal.to_string().contains("is not a valid"), "{refusal}");
    }
}
