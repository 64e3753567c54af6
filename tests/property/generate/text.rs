//! Texts, and searches for their words. Neither has a space, which the shrinker would cut at.

use super::writer::{VALUE_VARIABLES, Word, Writer};

pub const TEXTS: &[Word] = &[
    "\"red-lamps\"@en",
    "\"red-lamps\"",
    "\"Lamp,RED\"",
    "\"lámp\"@en",
    "\"red-road\"@en",
    "\"roads\"@en",
    "\"road/lamp\"",
];

/// The judge knows what each of these means.
const SEARCHES: &[Word] = &[
    "\"lamp\"",
    "\"RÉD\"",
    "\"roads\"",
    "\"la*\"",
    "\"red-lamp\"",
    "\"(road)OR(red)\"",
    "\"lamp(-red)\"",
    "\"-lamp\"",
];

impl Writer {
    pub fn has_texts(&self) -> bool {
        self.special_literals == TEXTS
    }

    pub fn search(&mut self, scope: &[Word]) -> String {
        let [first, second] = [(); 2].map(|()| self.variable_among(VALUE_VARIABLES, scope, 100));
        let words = self.constant(|_| SEARCHES);
        let call = |text: &str| format!("tw:matches ( {text} , {words} )");
        match self.roll(8) {
            0 => call(&format!("STR ( {first} )")),
            1 => format!("{} || {}", call(first), call(second)),
            2 => format!("! {}", call(first)),
            _ => call(first),
        }
    }
}
