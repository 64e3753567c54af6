//! Conditions, values and aggregates.

use super::pattern::Element;
use super::writer::{NODE_VARIABLES, RECASED_TAGS, Scope, VALUE_VARIABLES, Word, Writer};

pub const COMPARISONS: &[Word] = &["<", "<=", ">", ">=", "=", "!="];

impl Writer {
    pub fn exists(&mut self, scope: &[Word]) -> String {
        format!("{} {}", self.pick(&["EXISTS", "NOT EXISTS"]), self.group(scope, &mut Scope::new()))
    }

    pub fn condition(&mut self, scope: &[Word], depth: usize) -> String {
        if self.has_texts() && self.chance(50) {
            return self.search(scope);
        }
        let variable = self.variable(scope);
        let ordered = !NODE_VARIABLES.contains(&variable) && !["?g", "?p"].contains(&variable);
        let comparison = if ordered || self.chance(5) { self.pick(COMPARISONS) } else { self.pick(&["=", "!="]) };
        let deeper = |writer: &mut Self| writer.condition(scope, depth - 1);
        match self.roll(if depth == 0 { 15 } else { 24 }) {
            0..4 => format!("{variable} {comparison} {}", self.value_for(variable)),
            4..6 => format!("{} {comparison} {variable}", self.value_for(variable)),
            6 | 7 => format!("{variable} {comparison} {}", self.variable(scope)),
            8 => {
                let list = self.several(0, 3, " , ", |writer| writer.value_for(variable).to_owned());
                format!("{variable} {} ( {list} )", self.pick(&["IN", "IN", "NOT IN"]))
            }
            9 => format!("sameTerm ( {variable} , {} )", self.value_for(variable)),
            10 => format!("sameTerm ( {variable} , {} )", self.variable(scope)),
            11 | 12 => format!("{} ( {variable} )", self.pick(&["BOUND", "! BOUND"])),
            13 if self.chance(50) => {
                let variable = self.variable_among(VALUE_VARIABLES, scope, 100);
                self.language_test(variable)
            }
            13 => format!("{} ( {variable} )", self.pick(&["isIRI", "isBlank", "isLiteral", "isNumeric", ""])),
            14 => {
                let variable = self.variable_among(VALUE_VARIABLES, scope, 100);
                format!("{variable} > {} && {variable} <= {}", self.literal(), self.literal())
            }
            15 | 16 => format!("( {} ) || ( {} )", deeper(self), deeper(self)),
            17 | 18 => format!("( {} ) && ( {} )", deeper(self), deeper(self)),
            19 => format!("! ( {} )", deeper(self)),
            20..23 if self.elements.contains(&Element::Exists) => self.exists(scope),
            _ => format!("{} {} {}", self.value(scope, depth), self.pick(COMPARISONS), self.literal()),
        }
    }

    pub fn language_test(&mut self, variable: Word) -> String {
        let form = self.pick(&["LANG ( ? ) = @", "@ != LANG ( ? )", "LANG ( ? ) IN ( \"\" , @ )"]);
        form.replace('?', variable).replace('@', self.pick(RECASED_TAGS))
    }

    pub fn value(&mut self, scope: &[Word], depth: usize) -> String {
        if self.has_triple_terms() && self.chance(30) {
            return self.triple_function(scope);
        }
        let variable = self.variable(scope);
        let number = self.variable_among(VALUE_VARIABLES, scope, 100);
        let deeper = |writer: &mut Self| writer.value(scope, depth - 1);
        match self.roll(if depth == 0 { 4 } else { 14 }) {
            0..3 => variable.to_owned(),
            3 => self.value_for(variable).to_owned(),
            4 | 5 => format!("( {number} {} {} )", self.pick(&["+", "-"]), self.addend()),
            6 => self.pick(&["( - ? )", "( ? * 2 )", "( ? / 2 )", "ABS ( ? - 2 )"]).replace('?', number),
            7 => format!("{} ( {variable} )", self.pick(&["STR", "DATATYPE", "LANG"])),
            8 | 9 => format!("IF ( {} , {} , {} )", self.condition(scope, depth - 1), deeper(self), deeper(self)),
            10 | 11 => format!("COALESCE( {variable} , {} )", deeper(self)),
            12 if self.elements.contains(&Element::Exists) => format!("( {} )", self.exists(scope)),
            _ => format!("( {} )", self.condition(scope, depth - 1)),
        }
    }

    pub fn aggregate(&mut self, scope: &[Word]) -> String {
        let names = ["COUNT", "COUNT", "SUM", "AVG", "MIN", "MAX", "SAMPLE", "GROUP_CONCAT"];
        let name = self.pick(&names[..if self.may_order { names.len() } else { 4 }]);
        let distinct = if self.chance(25) { "DISTINCT " } else { "" };
        if self.chance(15) {
            // The judge's deviation is not exact.
            let calls = ["tw:median ( ? )", "tw:percentile ( ? , 0.25 )", "( tw:stddev ( ? ) > 0.7654321 )"];
            let argument = format!("{distinct}{}", self.variable_among(VALUE_VARIABLES, scope, 100));
            return self.pick(&calls).replace('?', &argument);
        }
        let argument = match name {
            "COUNT" if self.chance(50) => "*".to_owned(),
            "SUM" | "AVG" if self.chance(80) => self.variable_among(VALUE_VARIABLES, scope, 100).to_owned(),
            _ if self.chance(15) => self.value(scope, 1),
            _ => self.variable(scope).to_owned(),
        };
        let separator = if name == "GROUP_CONCAT" && self.chance(50) { " ; SEPARATOR = \"|\"" } else { "" };
        format!("{name} ( {distinct}{argument}{separator} )")
    }
}
