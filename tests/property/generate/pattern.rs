//! Group graph patterns. `around` holds the variables of the enclosing text, to which a pattern likes to connect.

use super::writer::{NODE_VARIABLES, PREDICATES, Scope, VALUE_VARIABLES, Word, Writer};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Triple,
    Path,
    Values,
    Group,
    Union,
    Graph,
    Subquery,
    Optional,
    Minus,
    Filter,
    Exists,
    Bind,
    Comparison,
}

impl Element {
    pub const ALL: [Self; 13] = {
        use Element::*;
        [Triple, Path, Values, Group, Union, Graph, Subquery, Optional, Minus, Filter, Exists, Bind, Comparison]
    };

    fn needs_rows(self) -> bool {
        matches!(self, Self::Optional | Self::Minus | Self::Filter | Self::Exists | Self::Bind)
    }
}

impl Writer {
    /// A pattern in braces that uses up all the fuel. Adds the variables that it brings into scope to `scope`.
    pub fn whole_group(&mut self, scope: &mut Scope) -> String {
        self.elements_up_to(usize::MAX, &[], scope)
    }

    pub fn group(&mut self, around: &[Word], scope: &mut Scope) -> String {
        let most = self.pick(&[1, 1, 2, 2, 3]);
        self.elements_up_to(most, around, scope)
    }

    fn elements_up_to(&mut self, most: usize, around: &[Word], outer_scope: &mut Scope) -> String {
        let mut scope = Scope::new();
        let mut elements = Vec::new();
        while elements.is_empty() || (elements.len() < most && self.fuel > 0) {
            let mut element = self.pick(&self.elements.clone());
            if self.fuel == 0 || (elements.is_empty() && element.needs_rows() && self.chance(88)) {
                element = Element::Triple;
            }
            self.fuel = self.fuel.saturating_sub(1);
            elements.push(self.element(element, around, &mut scope));
        }
        outer_scope.extend(scope);
        format!("{{ {} }}", elements.join(" "))
    }

    fn element(&mut self, element: Element, around: &[Word], scope: &mut Scope) -> String {
        let near = [around, scope].concat();
        let readable = if self.chance(35) { near.clone() } else { scope.clone() };
        match element {
            Element::Triple => self.triple(&near, scope),
            Element::Path => {
                let path = self.path(2);
                let ends = [self.subject(&near, scope), self.end(":p", &[&near[..], scope].concat(), scope)];
                format!("{} {path} {} .", ends[0], ends[1])
            }
            Element::Values => self.values(&near, scope),
            Element::Comparison => self.compared_rows(scope),
            Element::Group => self.group(&near, scope),
            Element::Union => format!(
                "{} UNION {}",
                self.group(&near, scope),
                self.several(1, 2, " UNION ", |writer| writer.group(&near, scope))
            ),
            Element::Graph => {
                let name = if self.chance(45) { self.graph() } else { self.variable_among(&["?g"], &near, 50) };
                format!("GRAPH {} {}", declare(name, scope), self.group(&near, scope))
            }
            Element::Subquery => format!("{{ {} }}", self.subquery(&near, scope)),
            Element::Optional => {
                let group = self.group(&near, scope);
                if self.chance(70) {
                    return format!("OPTIONAL {group}");
                }
                format!(
                    "OPTIONAL {} FILTER ( {} ) }}",
                    &group[..group.len() - 2],
                    self.condition(&[around, scope].concat(), 1)
                )
            }
            Element::Minus => format!("MINUS {}", self.group(&near, &mut Scope::new())),
            Element::Filter => format!("FILTER ( {} )", self.condition(&readable, 2)),
            Element::Exists => format!("FILTER {}", self.exists(&near)),
            Element::Bind => match self.unused_variable(scope) {
                Some(variable) => {
                    let value =
                        if self.chance(30) { self.value_for(variable).to_owned() } else { self.value(&readable, 2) };
                    format!("BIND ( {value} AS {} )", declare(variable, scope))
                }
                None => self.triple(&near, scope),
            },
        }
    }

    fn triple(&mut self, near: &[Word], scope: &mut Scope) -> String {
        let subject = self.subject(near, scope);
        let predicate = if self.chance(8) { self.variable_among(&["?p"], near, 50) } else { self.pick(PREDICATES) };
        let object = self.end(declare(predicate, scope), &[near, scope].concat(), scope);
        if self.has_triple_terms() && self.chance(45) {
            return self.quoting_pattern(&format!("{subject} {predicate} {object}"), near, scope);
        }
        if self.has_texts() && VALUE_VARIABLES.contains(&object) && self.chance(60) {
            return format!("{subject} {predicate} {object} . FILTER ( {} )", self.search(&[object]));
        }
        if self.chance(5) {
            return format!("{subject} :p [ {predicate} {object} ] .");
        }
        format!("{subject} {predicate} {object} .")
    }

    fn subject(&mut self, near: &[Word], scope: &mut Scope) -> Word {
        match self.roll(100) {
            0..17 => self.node(),
            17..20 => "[]",
            _ => declare(self.variable_among(NODE_VARIABLES, near, 85), scope),
        }
    }

    fn end(&mut self, predicate: Word, near: &[Word], scope: &mut Scope) -> Word {
        let usual = if predicate == ":v" { VALUE_VARIABLES } else { NODE_VARIABLES };
        match self.roll(100) {
            0..20 => self.object(predicate),
            20..24 => "[]",
            _ => declare(self.variable_among(usual, near, 20), scope),
        }
    }

    fn path(&mut self, depth: usize) -> String {
        if depth == 0 || (depth == 1 && self.chance(55)) {
            return self.pick(&[":p", ":p", ":p", ":q", ":q", ":v"]).to_owned();
        }
        let inner = self.path(depth - 1);
        match self.roll(12) {
            0..3 => format!("( {inner} ) +"),
            3..6 => format!("( {inner} ) *"),
            6 => format!("( {inner} ) ?"),
            7 => format!("^ ( {inner} )"),
            8 => format!("( {inner} / {} )", self.path(depth - 1)),
            9 | 10 => format!("( {inner} | {} )", self.path(depth - 1)),
            _ => self.pick(&["! :p", "! ( :q | :v )", "! ^ :v", "! ( :v | ^ :p )"]).to_owned(),
        }
    }

    pub fn values(&mut self, near: &[Word], scope: &mut Scope) -> String {
        let mut variables = vec![self.variable(near)];
        if self.chance(35) {
            variables.push(self.variable(near));
            variables.dedup();
        }
        scope.extend(&variables);
        let (least, most) = self.pick(&[(1, 1), (1, 1), (2, 4), (2, 4), (0, 2)]);
        let rows = self.several(least, most, " ", |writer| {
            let cell = |variable: &Word| if writer.chance(12) { "UNDEF" } else { writer.value_for(variable) };
            format!("( {} )", variables.iter().map(cell).collect::<Vec<_>>().join(" "))
        });
        format!("VALUES ( {} ) {{ {rows} }}", variables.join(" "))
    }
}

pub fn declare(word: Word, scope: &mut Scope) -> Word {
    if word.starts_with('?') {
        scope.push(word);
    }
    word
}
