//! Patterns that compare the values of different rows, which the broker turns into joins by value and as-of joins.

use super::writer::{Scope, Word, Writer};

const INEQUALITIES: &[Word] = &["<", "<", "<", "<=", ">", ">", ">", ">="];

impl Writer {
    /// Two things with a value each, `?a` with `?v` and `?b` with `?w`, which may share a key.
    fn sides(&mut self) -> [String; 2] {
        let key = self.node();
        let [left, right] = match self.roll(8) {
            0..3 => ["?a :v ?v .".to_owned(), "?b :v ?w .".to_owned()],
            3..5 => ["?a :p ?c ; :v ?v .".to_owned(), "?b :p ?c ; :v ?w .".to_owned()],
            5 => [format!("?a :p {key} ; :v ?v ."), format!("?b :p {key} ; :v ?w .")],
            6 => ["?a :v ?v .".to_owned(), "?a :v ?w . ?b :q ?a .".to_owned()],
            _ => ["?a :p ?c ; :v ?v .".to_owned(), "?b :p ?d ; :v ?w .".to_owned()],
        };
        let left = match self.roll(10) {
            0 => left.replace(" ; :v ?v .", " OPTIONAL { ?a :v ?v }"),
            1 => format!("{{ SELECT ?a ?c ( MAX ( ?y ) AS ?v ) {{ {} }} GROUP BY ?a ?c }}", left.replace("?v", "?y")),
            _ => left,
        };
        [left, right]
    }

    fn comparison(&mut self) -> String {
        let comparison = if self.chance(30) { "=" } else { self.pick(INEQUALITIES) };
        let main = match self.roll(12) {
            0..5 => format!("?w {comparison} ?v"),
            5..8 => format!("?v {comparison} ?w"),
            8 => format!("?w {comparison} ?v + {}", self.addend()),
            9 => format!("STR ( ?w ) {comparison} STR ( ?v )"),
            10 => format!("( ?w {comparison} ?v || ?w = ?v && STR ( ?b ) > STR ( ?a ) )"),
            _ => self.pick(&["sameTerm ( ?v , ?w )", "?c = ?d", "?a = ?d"]).to_owned(),
        };
        match self.roll(12) {
            0 | 1 => format!("{main} && ?a != ?b"),
            2 | 3 => format!("{main} && ?w {} ?v {} 2", self.pick(INEQUALITIES), self.pick(&["+", "-"])),
            4 => format!("?c = ?d && {main}"),
            5 => format!("{main} && {} {} {}", self.pick(&["?v", "?w"]), self.pick(INEQUALITIES), self.literal()),
            6 => format!("{main} && {}", self.condition(&["?a", "?b", "?v", "?w"], 0)),
            _ => main,
        }
    }

    /// A group, or a subquery, in braces.
    pub fn compared_rows(&mut self, scope: &mut Scope) -> String {
        let ([left, right], condition) = (self.sides(), self.comparison());
        let [joined, optional] = [
            format!("{left} {right} FILTER ( {condition} )"),
            format!("{left} OPTIONAL {{ {right} FILTER ( {condition} ) }}"),
        ];
        let exists = format!("{} {{ {right} FILTER ( {condition} ) }}", self.pick(&["EXISTS", "NOT EXISTS"]));
        let either = if self.chance(60) { &joined } else { &optional };
        let (text, variables): (_, &[Word]) = match self.roll(if self.may_order { 13 } else { 8 }) {
            0 | 1 => (either.clone(), &["?a", "?b", "?v", "?w"]),
            2..5 => (format!("{left} FILTER {exists}"), &["?a", "?v"]),
            5 => (format!("{left} ?d :q ?a . FILTER ( ( {exists} ) || ?v = 1 )"), &["?a", "?d", "?v"]),
            6 => (format!("{left} BIND ( {exists} AS ?x )"), &["?a", "?v", "?x"]),
            7 if self.chance(50) => {
                let aggregate = self.pick(&["SUM ( ?v )", "AVG ( ?v + 1 )", "COUNT ( ?v )"]);
                let test = self.pick(&["NOT EXISTS { ?a :q ?b }", "( ?a != ?b )", "( ?b != :a )"]);
                let select = format!("SELECT ?b ( {aggregate} AS ?x ) ( COUNT ( * ) AS ?y )");
                (
                    format!("{select} {{ {left} ?b :q ?d . FILTER {test} }} GROUP BY {}", self.pick(&["?b", "?b ?c"])),
                    &["?x", "?y"],
                )
            }
            7 => (format!("{optional} FILTER ( ! BOUND ( {} ) )", self.pick(&["?b", "?w"])), &["?a", "?b", "?v", "?w"]),
            8..12 => {
                let (name, keys) = (self.pick(&["MIN", "MAX"]), self.pick(&["?a", "?a ?v", "?c", "?v", "?b"]));
                (format!("SELECT {keys} ( {name} ( ?w ) AS ?x ) {{ {either} }} GROUP BY {keys}"), &["?a", "?v", "?x"])
            }
            _ => {
                let direction = self.pick(&["ASC", "DESC"]);
                (format!("SELECT ?a ?b ?w {{ {either} }} ORDER BY {direction} ( ?w ) LIMIT 1"), &["?a", "?b", "?w"])
            }
        };
        // BIND must not take a variable that may be in scope.
        scope.extend(variables.iter().chain(["?b", "?c", "?d"].iter().filter(|it| text.contains(**it))));
        format!("{{ {text} }}")
    }
}
