mod errors;
mod lexer;
mod limits;
mod meaning;
mod mutation;
mod triple_terms;

use super::*;

fn options() -> ParseOptions {
    let prefixes = [("", "x:"), ("graph", "g:"), ("distinct", "d:"), ("filter", "f:")];
    ParseOptions { base: None, prefixes: prefixes.map(|(name, iri)| (name.into(), iri.into())).into() }
}

fn query(text: &str) -> Result<Parsed<Query>> {
    parse_query(text, &options(), &Limits::default())
}

fn update(text: &str) -> Result<Parsed<Update>> {
    parse_update(text, &options(), &Limits::default())
}

/// Runs `test` on a stack as small as a runtime thread's.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

/// `core` inside `depth` copies of `shape`, each at the `@` of the one around it.
fn nest(shape: &str, depth: usize, core: &str) -> String {
    let (before, after) = shape.split_once('@').unwrap();
    before.repeat(depth) + core + &after.repeat(depth)
}

/// Ways for an expression to hold another.
const EXPRESSION_SHAPES: &[&str] = &[
    "(@)",
    "!(@)",
    "-(@)",
    "!BOUND(?x) && (@)",
    "STR(@)",
    "!STR(@)",
    "SUBSTR(@, 1)",
    "SUBSTR(?x, 1, @)",
    "REGEX(@, 'a')",
    "!REGEX(?x, @) || ?y",
    "REPLACE(@, 'a', 'b')",
    "IF(@, 1, 2)",
    "COALESCE(@)",
    "?x NOT IN (1, @)",
    ":f(@)",
    "!:f(@) = !'a'^^:t",
    "EXISTS { FILTER :f(@) }",
    "!EXISTS { ?s ?p ?o FILTER REGEX(@, 'a') ?s ?p 1 }",
    "!NOT EXISTS { BIND(@ AS ?y) }",
    "EXISTS { SELECT (1 AS ?y) {} GROUP BY :f(@) }",
    "EXISTS { SELECT ?y {} ORDER BY :f(@) SUBSTR(?y, 1) }",
    "EXISTS { SELECT (COUNT(DISTINCT @) AS ?y) {} }",
    "EXISTS { SELECT (GROUP_CONCAT(@) AS ?y) {} }",
    "EXISTS { SELECT (GROUP_CONCAT(DISTINCT !(@); SEPARATOR = '|') AS ?y) {} }",
];
