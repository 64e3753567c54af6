//! The state and the vocabulary with which one query or update is written.

use fastrand::Rng;

use super::pattern::Element;

pub type Word = &'static str;

/// Variables in scope, with repeats.
pub type Scope = Vec<Word>;

pub const NODE_VARIABLES: &[Word] = &["?a", "?b", "?c", "?d"];
pub const VALUE_VARIABLES: &[Word] = &["?v", "?w"];
pub const VARIABLES: &[Word] = &["?a", "?b", "?c", "?d", "?v", "?w", "?x", "?y", "?p", "?g"];

/// `:p` and `:q` mostly lead to nodes, and `:v` to literals.
pub const PREDICATES: &[Word] = &[":p", ":p", ":q", ":v", ":v"];
const NODES: &[Word] = &[":a", ":b", ":c", ":d"];
const RARE_NODES: &[Word] = &[":g", ":p", ":z"];
const GRAPHS: &[Word] = &[":g", ":g", ":g", ":h", ":h", ":h", ":gi"];
const NUMBERS: &[Word] = &["1", "2", "3", "4"];
const OTHER_LITERALS: &[Word] = &["\"x\"", "\"y\"", "\"x\"@en", "\"x\"@de", "true", "0", "2.5", "\"x\"^^:type"];
/// Literals that are equal in value to others, or that a store may be tempted to rewrite.
pub const ODD_LITERALS: &[Word] = &["\"01\"^^xsd:int", "02", "1.50", "2.0", "3.0e0", "\"1\"^^xsd:boolean"];
/// Dates and times of several types, of which some start at the same instant.
pub const CALENDAR_LITERALS: &[Word] = &[
    "\"2024\"^^xsd:gYear",
    "\"2024-03\"^^xsd:gYearMonth",
    "\"2024-01-01\"^^xsd:date",
    "\"2024-03-01+02:00\"^^xsd:date",
    "\"2024-01-01T00:00:00Z\"^^xsd:dateTime",
    "\"2024-02-29T23:00:00\"^^xsd:dateTime",
];
/// Integers, decimals, floating-point numbers and times, each on both sides of the bounds of what lies in an id.
///
/// The floating-point numbers add up exactly in any order, and do not meet the others, since the judge rounds as it goes.
pub const BOUNDARY_LITERALS: [&[Word]; 4] = [
    &[
        "36028797018963967",
        "36028797018963968",
        "\"-36028797018963968\"^^xsd:integer",
        "\"-36028797018963969\"^^xsd:integer",
        "\"+1\"^^xsd:integer",
        "\"-0\"^^xsd:integer",
    ],
    &[
        "9999999.99999999",
        "10000000.0",
        "0.00000001",
        "0.000000001",
        "\"-0.0\"^^xsd:decimal",
        "\"3.\"^^xsd:decimal",
        "3.00",
    ],
    &[
        "2.5e0",
        "2.5E0",
        "2.50E0",
        "25e-1",
        "\"2.5\"^^xsd:float",
        "\"1.0078125\"^^xsd:float",
        "1.0078125e0",
        "1.001953125e0",
    ],
    &[
        "\"1897-01-01T00:00:00Z\"^^xsd:dateTime",
        "\"1898-01-01T00:00:00Z\"^^xsd:dateTime",
        "\"2182-01-01T00:00:00Z\"^^xsd:dateTime",
        "\"2183-01-01T00:00:00Z\"^^xsd:dateTime",
        "\"2183-01-01\"^^xsd:date",
        "\"2182-01-01\"^^xsd:date",
        "\"2024-01-01T00:00:00.5Z\"^^xsd:dateTime",
        "\"2024-01-01T00:00:00.50Z\"^^xsd:dateTime",
        "\"2024-01-01T00:00:00.5000001Z\"^^xsd:dateTime",
        "\"2024-01-01T01:00:00.5+01:00\"^^xsd:dateTime",
        "\"2024-01-01T01:01:00.5+01:01\"^^xsd:dateTime",
    ],
];
/// Language tags in another case than the data's.
pub const RECASED_TAGS: &[Word] = &["\"EN\"", "\"De\""];

fn are_times(literals: &[Word]) -> bool {
    literals.iter().any(|literal| literal.ends_with("dateTime"))
}

/// Two writers with one `shape` seed write the same text but for some of its constants.
pub struct Writer {
    shape: Rng,
    constants: Rng,
    /// The literals that this case has beside the usual ones.
    pub special_literals: &'static [Word],
    /// What this text may use. Leaving kinds out makes the others meet more often.
    pub elements: Vec<Element>,
    /// How many more pattern elements may be written.
    pub fuel: usize,
    /// Whether the order of terms may decide a result, as with LIMIT or MIN.
    pub may_order: bool,
    /// The fewest ORDER BY keys before a LIMIT. With none, only a view's choice of rows is known.
    pub least_keys: usize,
    pub labels: usize,
}

impl Writer {
    pub fn new(shape: u64, constants: u64, special_literals: &'static [Word]) -> Self {
        let mut shape = Rng::with_seed(shape);
        let variety = [0, 30, 45, 60, 80, 100][shape.usize(..6)];
        let mut elements = vec![Element::Triple];
        elements.extend(Element::ALL.iter().filter(|_| shape.u8(..100) < variety));
        let fuel = if variety == 0 { shape.usize(1..5) } else { shape.usize(2..10) };
        Self {
            shape,
            constants: Rng::with_seed(constants),
            special_literals,
            elements,
            fuel,
            may_order: true,
            least_keys: 0,
            labels: 0,
        }
    }

    pub fn roll(&mut self, sides: usize) -> usize {
        self.shape.usize(..sides)
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.roll(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(choices.len())]
    }

    /// From `least` to `most` texts, joined.
    pub fn several(
        &mut self,
        least: usize,
        most: usize,
        by: &str,
        mut write: impl FnMut(&mut Self) -> String,
    ) -> String {
        (0..least + self.roll(most - least + 1)).map(|_| write(self)).collect::<Vec<_>>().join(by)
    }

    /// Most constants of a shape vary. `choose` must draw from the generator that it is given, and no other.
    pub fn constant(&mut self, choose: impl FnOnce(&mut Rng) -> &'static [Word]) -> Word {
        let (fixed, varying) = (self.shape.u64(..), self.constants.u64(..));
        let mut random = Rng::with_seed(if self.shape.u8(..3) == 0 { fixed } else { varying });
        let words = choose(&mut random);
        words[random.usize(..words.len())]
    }

    pub fn node(&mut self) -> Word {
        self.constant(|random| if random.u8(..12) == 0 { RARE_NODES } else { NODES })
    }

    pub fn graph(&mut self) -> Word {
        self.constant(|_| GRAPHS)
    }

    pub fn literal(&mut self) -> Word {
        self.literal_among(self.special_literals)
    }

    /// A literal to add or subtract. The judge has no durations, so it is not a date.
    pub fn addend(&mut self) -> Word {
        self.literal_among(if are_times(self.special_literals) { &[] } else { self.special_literals })
    }

    fn literal_among(&mut self, special: &'static [Word]) -> Word {
        self.constant(|random| match random.u8(..10) {
            0..2 => OTHER_LITERALS,
            2..6 if !special.is_empty() => special,
            6..9 if are_times(special) || special == super::text::TEXTS => special,
            _ => NUMBERS,
        })
    }

    /// Mostly a constant that `predicate` leads to.
    pub fn object(&mut self, predicate: &str) -> Word {
        if (predicate == ":v") == self.chance(93) { self.literal() } else { self.node() }
    }

    /// Mostly a constant that `variable` takes.
    pub fn value_for(&mut self, variable: Word) -> Word {
        match variable {
            "?g" => self.graph(),
            "?p" => self.constant(|_| PREDICATES),
            _ => self.object(if NODE_VARIABLES.contains(&variable) { ":p" } else { ":v" }),
        }
    }

    /// Mostly one of `usual`, and one in `scope` as often as `reuse` says.
    pub fn variable_among(&mut self, usual: &[Word], scope: &[Word], reuse: usize) -> Word {
        let (known, new): (Scope, Scope) = usual.iter().partition(|variable| scope.contains(variable));
        let choices = if self.chance(reuse) { known } else { new };
        match self.roll(25) {
            0 => self.pick(VARIABLES),
            _ if choices.is_empty() => self.pick(usual),
            _ => self.pick(&choices),
        }
    }

    /// Mostly a variable in scope.
    pub fn variable(&mut self, scope: &[Word]) -> Word {
        if scope.is_empty() || self.chance(6) { self.pick(VARIABLES) } else { self.pick(scope) }
    }

    /// A variable that BIND or AS may assign.
    pub fn unused_variable(&mut self, scope: &[Word]) -> Option<Word> {
        let usual: &[Word] = if self.chance(50) { &["?x", "?y", "?w"] } else { VARIABLES };
        let unused: Scope = usual.iter().copied().filter(|variable| !scope.contains(variable)).collect();
        (!unused.is_empty()).then(|| self.pick(&unused))
    }
}
