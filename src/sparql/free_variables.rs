//! How an update uses its variables. This goes by tokens, since `INSERT DATA { ?s … }` does not parse.

use indexmap::IndexMap;

use super::lexer::{Keyword, Kind, Lexer};

/// What holds of a variable, in at least one of the places where it stands.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Uses {
    /// A pattern of a WHERE, an AS or a VALUES gives it values.
    pub is_bound: bool,
    /// It follows WITH, USING, LOAD or the like.
    pub is_outside_braces: bool,
    /// It follows GRAPH.
    pub names_graph: bool,
}

/// What a variable is where it stands directly in some brackets.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Top,
    /// A template, or a block of data.
    Data,
    Pattern,
    /// Also the list of a SELECT, and the modifiers after its pattern.
    Expression,
    /// Between VALUES and its block.
    Columns,
}

/// By name, in the order of their first appearance.
pub(crate) fn uses(update: &str) -> IndexMap<&str, Uses> {
    let (mut lexer, mut all) = (Lexer::new(update), IndexMap::<_, Uses>::new());
    let (mut context, mut outer, mut before) = (Context::Top, Vec::new(), [Kind::Unknown; 2]);
    while let Some(token) = lexer.next_significant() {
        match (token.kind, context) {
            (Kind::Symbol(b'{'), Context::Columns) => {
                outer.push(Context::Pattern);
                context = Context::Data;
            }
            (Kind::Symbol(bracket @ (b'{' | b'(' | b'[')), _) => {
                let inner = match (bracket, context, before) {
                    (b'{', Context::Top, [_, Kind::Keyword(Keyword::Where)]) | (b'{', Context::Expression, _) => {
                        Context::Pattern
                    }
                    (b'{', Context::Top, _) => Context::Data,
                    (b'(', Context::Pattern, [_, Kind::Keyword(_)]) if !before[1].is_term() => Context::Expression,
                    (b'(', Context::Pattern, [Kind::Keyword(Keyword::Filter), _]) => Context::Expression,
                    _ => context,
                };
                outer.push(std::mem::replace(&mut context, inner));
            }
            (Kind::Symbol(b'}' | b')' | b']'), _) => context = outer.pop().unwrap_or(Context::Top),
            (Kind::Keyword(Keyword::Select), Context::Pattern) => context = Context::Expression,
            (Kind::Keyword(Keyword::Values), Context::Pattern | Context::Expression) => context = Context::Columns,
            (Kind::Variable, _) => {
                let uses = all.entry(&token.text(update)[1..]).or_default();
                uses.is_bound |=
                    matches!(context, Context::Pattern | Context::Columns) || before[1] == Kind::Keyword(Keyword::As);
                uses.is_outside_braces |= context == Context::Top;
                uses.names_graph |= before[1] == Kind::Keyword(Keyword::Graph);
            }
            _ => {}
        }
        before = [before[1], token.kind];
    }
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_patterns_as_and_values_bind() {
        for (update, free) in [
            ("DELETE WHERE { ?s <p> ?old } ; INSERT DATA { ?s <p> ?new ; <q> [ <r> (?item) ] }", "new item"),
            ("WITH ?g INSERT { ?a <p> ?x } WHERE { ?a a (?b [ <p> ?c ]) FILTER(?b > ?y) FILTER <f>(?z) }", "g x y z"),
            ("INSERT { ?a <p> ?b } WHERE { BIND(STR(?x) AS ?a) FILTER(?y && NOT EXISTS { ?b <p> ?c }) }", "x y"),
            ("INSERT {} WHERE { VALUES (?a ?b) { (?x 1) } VALUES ?c { ?y } ?d <p> true . GRAPH ?g {} }", "x y"),
            ("INSERT {} WHERE { { SELECT ?x (MAX(?a) AS ?b) { ?a <p> ?c } GROUP BY ?y LIMIT ?n } ?d <p> 1 }", "x y n"),
        ] {
            let found: Vec<_> = super::uses(update).into_iter().filter(|(_, it)| !it.is_bound).map(|it| it.0).collect();
            assert_eq!(found.join(" "), free, "{update}");
        }
    }
}
