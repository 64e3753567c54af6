//! Plans for the requests that come again and again, kept by their fingerprint.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::DashMap;
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::caller::Caller;
use super::config::Config;
use crate::engine::scalar::Value;
use crate::engine::{Arguments, Placeholders};
use crate::rdf::Term;
use crate::sparql::Request;
use crate::sparql::fingerprint::{Fingerprint, Names};
use crate::{Error, Result, memory, work};

/// About what a variant takes besides its plan and its texts.
const VARIANT_BYTES: usize = 2048;
/// Likewise a graph that its request names.
const GRAPH_BYTES: usize = 64;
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

    /// Puts it together from parts that are requests too, if it has such parts and they all have plans.
    fn from_parts(_: &Request, _: &Config, _plan: impl Fn(&Request) -> Option<Self>) -> Option<Self> {
        None
    }

    /// About the memory that it keeps alive.
    fn bytes(&self) -> usize;

    /// This fingerprint's result for one request.
    fn with(&self, arguments: Arguments) -> Self;
}

struct Template<T> {
    compiled: T,
    names: Names,
    needs_seed: bool,
    /// Whether it holds for one caller alone, and not for all who have the same rights.
    is_personal: bool,
}

/// All but the text that a plan depends on, and the plan, unless a placeholder is where a plan needs a constant.
type Variant<T> = (Request, Caller, Option<Arc<Template<T>>>);

/// When it is full, all plans are dropped. Those in use come back at once.
pub(super) struct PlanCache<T> {
    by_outline: DashMap<String, SmallVec<[Variant<T>; 1]>, RandomState>,
    /// Those of all that has been put in since it was empty.
    bytes: AtomicUsize,
}

impl<T: Preparable> PlanCache<T> {
    pub(super) fn new() -> Self {
        Self { by_outline: DashMap::default(), bytes: 0.into() }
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
        work::try_inline(request.size(), request, move |request| known.get(request, &caller, &config)).await
    }

    pub(super) fn get(&self, request: &Request, caller: &Caller, config: &Config) -> Result<T> {
        let compile = |it: &Request| T::compile(&it.text, it, &Placeholders::default(), caller, config);
        let known = |request: &Request| self.by_fingerprint(request, caller, config);
        let in_parts = || T::from_parts(request, config, |part| known(part).or_else(|| compile(part).ok()));
        known(request).or_else(in_parts).map_or_else(|| compile(request), Ok)
    }

    fn by_fingerprint(&self, request: &Request, caller: &Caller, config: &Config) -> Option<T> {
        let fingerprint = request.size().is_brief().then(|| Fingerprint::new(&request.text))??;
        let fits = |(other, owner, template): &&Variant<T>| {
            let is_personal = template.as_ref().is_some_and(|it| it.is_personal);
            other.has_settings_of(request)
                && if is_personal { owner == caller } else { owner.rights() == caller.rights() }
        };
        let known =
            self.by_outline.get(&fingerprint.outline).and_then(|variants| Some(variants.iter().find(fits)?.2.clone()));
        let template = known.unwrap_or_else(|| self.learn(&fingerprint, request, caller, config))?;
        let mut terms = fingerprint.terms(&template.names)?;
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
        // These causes pass, so they say nothing about the fingerprint.
        if matches!(compiled, Err(Error::Cancelled | Error::Full(_))) {
            return None;
        }
        let names = fingerprint.names(&request.parse_options(config), &config.limits)?;
        let graphs = request.default_graphs.iter().chain(&request.named_graphs);
        let texts = fingerprint.text_bytes(&names) + graphs.map(|it| GRAPH_BYTES + it.spelled_len()).sum::<usize>();
        let template = compiled.ok().filter(|_| placeholders.all_filled()).map(|compiled| {
            let (needs_seed, is_personal) = (placeholders.needs_seed(), placeholders.is_personal());
            Arc::new(Template { compiled, names, needs_seed, is_personal })
        });
        let bytes = VARIANT_BYTES + texts + template.as_ref().map_or(0, |it| it.compiled.bytes());
        if bytes > memory::cache_limit() / 4 {
            return template;
        }
        if self.bytes.fetch_add(bytes, Relaxed) + bytes > memory::cache_limit() {
            self.bytes.store(bytes, Relaxed);
            self.by_outline.clear();
        }
        let mut variants = self.by_outline.entry(fingerprint.outline.clone()).or_default();
        if variants.len() == MOST_VARIANTS {
            variants.remove(0);
        }
        variants.push((request.without_text(), caller.clone(), template.clone()));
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
