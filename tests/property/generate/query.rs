//! Whole queries and subqueries.

use super::expression::COMPARISONS;
use super::writer::{PREDICATES, Scope, Word, Writer};
use crate::rows::MINTED_VARIABLE;

impl Writer {
    pub fn query(&mut self) -> String {
        let dataset = if self.chance(15) { self.dataset("FROM") } else { String::new() };
        let mut scope = Scope::new();
        let pattern = if self.chance(15) { self.compared_rows(&mut scope) } else { self.whole_group(&mut scope) };
        match self.roll(100) {
            0..30 => format!("SELECT * {dataset} {pattern}"),
            66..72 => self.concatenation(&dataset, &pattern, &scope),
            60..66 => {
                let (comparison, limit, tagged) = (self.pick(COMPARISONS), self.literal(), self.language_test("?v"));
                format!(
                    "SELECT * {dataset} {{ ?a :v ?v BIND ( {tagged} AS ?x ) BIND ( ?v {comparison} {limit} AS ?y ) }}"
                )
            }
            30..60 => self.select(&format!("{dataset} {pattern}"), &scope, &mut Scope::new()),
            72..77 => {
                let select = self.select(&pattern, &scope, &mut Scope::new());
                let function = self.pick(&["RAND", "UUID", "STRUUID", "BNODE"]);
                format!("SELECT * {dataset} {{ {{ {select} }} BIND ( {function}( ) AS ?{MINTED_VARIABLE} ) }}")
            }
            77..83 => format!("ASK {dataset} {pattern}"),
            83..94 => {
                let template = self.several(1, 3, " ", |writer| writer.template_triple(&scope, true));
                let slice = if self.chance(15) { self.slice(&scope) } else { String::new() };
                format!("CONSTRUCT {{ {template} }} {dataset} WHERE {pattern} {slice}")
            }
            94..96 => format!("DESCRIBE {} {dataset}", self.several(1, 2, " ", |writer| writer.node().to_owned())),
            _ => {
                let resource = if self.chance(25) { self.node() } else { "" };
                format!("DESCRIBE {} {resource} {dataset} WHERE {pattern}", self.variable(&scope))
            }
        }
    }

    /// GROUP_CONCAT over a subquery that is likely to have an order, with or without more patterns around it.
    fn concatenation(&mut self, dataset: &str, pattern: &str, scope: &[Word]) -> String {
        let mut columns = vec![self.variable(scope), self.variable(scope)];
        columns.dedup();
        let [inner, outer] = [(); 2].map(|()| self.pick(&["", "", "DISTINCT"]));
        let order =
            if self.chance(40) { self.slice(scope) } else { format!("ORDER BY DESC ( {} )", self.variable(scope)) };
        let mut rows = format!("{{ SELECT {inner} {} {pattern} {order} }}", columns.join(" "));
        if self.chance(50) {
            let beside = self.pick(&["", "OPTIONAL", "MINUS"]);
            rows += &format!(" {beside} {}", self.group(&columns, &mut Scope::new()));
        }
        let grouping = if self.chance(40) { format!("GROUP BY {}", self.pick(&columns)) } else { String::new() };
        format!("SELECT ( GROUP_CONCAT ( {outer} {} ) AS ?n ) {dataset} {{ {rows} }} {grouping}", columns[0])
    }

    pub fn dataset(&mut self, keyword: &str) -> String {
        let default = self.several(0, 2, " ", |writer| format!("{keyword} {}", writer.graph()));
        let named = self.several(0, 2, " ", |writer| format!("{keyword} NAMED {}", writer.graph()));
        let extra = if self.chance(70) { format!("{keyword} {}", self.graph()) } else { String::new() };
        format!("{default} {extra} {named}")
    }

    pub fn subquery(&mut self, around: &[Word], projected: &mut Scope) -> String {
        let mut scope = Scope::new();
        let pattern = self.group(around, &mut scope);
        self.select(&pattern, &scope, projected)
    }

    /// A SELECT around `pattern`. Adds its columns to `projected`.
    fn select(&mut self, pattern: &str, scope: &[Word], projected: &mut Scope) -> String {
        let grouped = self.chance(40);
        let mut columns = Scope::new();
        for _ in 0..if grouped { self.pick(&[0, 1, 1, 1, 2]) } else { 1 + self.roll(3) } {
            let variable = self.variable(scope);
            if !columns.contains(&variable) {
                columns.push(variable);
            }
        }
        let mut sortable = if grouped { columns.clone() } else { scope.to_vec() };
        let mut modifiers = if grouped { self.grouping(&columns, scope) } else { String::new() };
        let mut taken = [scope, &columns].concat();
        if grouped && self.chance(20) {
            columns.pop();
        }
        let mut selection = columns.join(" ");
        for _ in 0..if grouped { 1 + self.roll(2) } else { usize::from(self.chance(15)) } {
            let Some(variable) = self.unused_variable(&taken) else { continue };
            let value = if grouped { self.aggregate(scope) } else { self.value(scope, 1) };
            selection += &format!(" ( {value} AS {variable} )");
            for list in [&mut taken, &mut columns, &mut sortable] {
                list.push(variable);
            }
        }
        if columns.is_empty() {
            selection = "( COUNT ( * ) AS ?n )".to_owned();
        }
        if self.may_order && self.chance(30) {
            modifiers += &self.slice(&sortable);
        }
        if !grouped && self.chance(4) {
            let variable = self.pick(&columns[..1]);
            modifiers += &format!(" VALUES {variable} {{ {} {} }}", self.value_for(variable), self.value_for(variable));
        }
        projected.extend(columns);
        let distinct = if self.chance(if grouped { 10 } else { 40 }) { "DISTINCT" } else { "" };
        format!("SELECT {distinct} {selection} {pattern} {modifiers}")
    }

    fn grouping(&mut self, keys: &[Word], scope: &[Word]) -> String {
        let mut clauses = keys.join(" ");
        if self.chance(8) {
            clauses += &format!(" ( isLiteral ( {} ) )", self.variable(scope));
        }
        if !clauses.is_empty() {
            clauses.insert_str(0, "GROUP BY ");
        }
        if self.chance(30) {
            clauses += &format!(" HAVING ( {} {} {} )", self.aggregate(scope), self.pick(COMPARISONS), self.literal());
        }
        clauses
    }

    fn slice(&mut self, sortable: &[Word]) -> String {
        let least = if self.chance(25) { self.least_keys } else { 1 };
        let mut clauses = self.several(least, 2, " ", |writer| {
            let key = if writer.chance(12) { writer.value(sortable, 1) } else { writer.variable(sortable).to_owned() };
            format!("{} ( {key} )", writer.pick(&["ASC", "DESC"]))
        });
        if !clauses.is_empty() {
            clauses.insert_str(0, " ORDER BY ");
        }
        if self.chance(85) {
            clauses += &format!(" LIMIT {}", self.pick(&[0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 5]));
        }
        if self.chance(30) {
            clauses += &format!(" OFFSET {}", self.roll(3));
        }
        clauses
    }

    pub fn template_triple(&mut self, scope: &[Word], blanks: bool) -> String {
        let predicate = if scope.contains(&"?p") && self.chance(50) { "?p" } else { self.pick(PREDICATES) };
        let mut term = |position: &str| match self.roll(10) {
            0 | 1 if blanks => self.pick(&["_:t", "_:t", "_:u"]),
            2 | 3 => self.object(position),
            _ => self.variable(scope),
        };
        let triple = [term(":p"), predicate, term(predicate)];
        if self.has_triple_terms() && self.chance(40) { self.quoting(triple, blanks) } else { triple.join(" ") + " ." }
    }
}
