//! Translates XPath's regular expressions for `regex-syntax`: <https://www.w3.org/TR/xpath-functions-31/#regex-syntax>.
//!
//! What XPath does not define but that crate does, such as `\b` and `(?i)`, keeps the crate's meaning.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use icu_properties::props::Block;
use icu_properties::{CodePointMapData, PropertyParser};
use regex_syntax::ast::ErrorKind;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};
use regex_syntax::{Error, ParserBuilder};

use super::super::cast::WHITE_SPACE;
use super::{Fault, LARGEST_COMPILED};

const DEEPEST_NESTING: u32 = 250;
/// Fifty times all of Unicode.
const MOST_FOLDED: usize = 50 << 20;

/// XML's initial name characters, and its further ones, for `\i` and `\c`.
const NAME_START: &str = concat!(
    r":A-Z_a-z\xC0-\xD6\xD8-\xF6\xF8-\u02FF\u0370-\u037D\u037F-\u1FFF\u200C\u200D\u2070-\u218F\u2C00-\u2FEF",
    r"\u3001-\uD7FF\uF900-\uFDCF\uFDF0-\uFFFD\x{10000}-\x{EFFFF}"
);
const NAME_REST: &str = r"\-.0-9\xB7\u0300-\u036F\u203F\u2040";

static BLOCKS: LazyLock<Vec<(Block, RangeInclusive<u32>)>> =
    LazyLock::new(|| CodePointMapData::<Block>::new().iter_ranges().map(|block| (block.value, block.range)).collect());

/// What a capturing group of the translation stands for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Group {
    /// The pattern's own group with this number. Number 0 is the whole match.
    Capture(usize),
    /// A back-reference to the group with this number. It holds one placeholder byte.
    Reference { number: usize, ignores_case: bool },
}

/// The pattern's syntax tree, and the meaning of each capturing group in it.
pub(super) fn parse(source: &str, flags: &str) -> Result<(Hir, Vec<Group>), Fault> {
    let has = |flag| flags.contains(flag);
    let compact = if has('x') { without_white_space(source) } else { source.to_owned() };
    let mut translator = Translator {
        rest: &compact,
        ignores_case: has('i'),
        dot_is_any: has('s') || source.contains("(?s"),
        groups: vec![Group::Capture(0)],
        captures: 0,
        open: Vec::new(),
        size: 0,
        folded: 0,
    };
    let translated = if has('q') { regex_syntax::escape(source) } else { translator.pattern()? };
    let mut parser = ParserBuilder::new();
    parser.case_insensitive(has('i')).multi_line(has('m')).dot_matches_new_line(has('s')).nest_limit(DEEPEST_NESTING);
    Ok((parser.build().parse(&translated).map_err(fault)?, translator.groups))
}

fn fault(error: Error) -> Fault {
    match error {
        Error::Parse(error) => match error.kind() {
            ErrorKind::NestLimitExceeded(_) | ErrorKind::DecimalInvalid => Fault::TooLarge,
            kind => Fault::Invalid(kind.to_string()),
        },
        Error::Translate(error) => Fault::Invalid(error.kind().to_string()),
        other => Fault::Invalid(other.to_string()),
    }
}

/// The flag `x` removes white space, except inside a class.
fn without_white_space(source: &str) -> String {
    let (mut depth, mut escaped) = (0_usize, false);
    let kept = source.chars().filter(|&character| {
        if depth == 0 && WHITE_SPACE.contains(&character) {
            return false;
        }
        match character {
            '[' if !escaped => depth += 1,
            ']' if !escaped => depth = depth.saturating_sub(1),
            _ => {}
        }
        escaped = !escaped && character == '\\';
        true
    });
    kept.collect()
}

struct Translator<'a> {
    rest: &'a str,
    ignores_case: bool,
    dot_is_any: bool,
    groups: Vec<Group>,
    /// How many of the pattern's own capturing groups have been opened.
    captures: usize,
    /// The open brackets, each with its number if it captures, and the value of `ignores_case` once it is closed.
    open: Vec<(Option<usize>, bool)>,
    /// The bytes that the ranges of all escapes so far take.
    size: usize,
    /// The characters in all ranges so far whose other cases have been added.
    folded: usize,
}

/// One member of a class.
enum Member {
    Character(char),
    Set(ClassUnicode),
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        self.take(self.rest.chars().next()?.len_utf8()).chars().next()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.floor_char_boundary(bytes));
        taken
    }

    fn take_through(&mut self, end: &str) -> &'a str {
        self.take(self.rest.find(end).map_or(self.rest.len(), |at| at + end.len()))
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn pattern(&mut self) -> Result<String, Fault> {
        let mut translated = String::with_capacity(self.rest.len());
        while let Some(character) = self.next() {
            match character {
                '\\' if self.rest.starts_with(|digit| matches!(digit, '1'..='9')) => {
                    self.back_reference()?;
                    translated.push_str("((?-i:x))");
                }
                '\\' if self.rest.starts_with(['b', 'B', 'A', 'z']) => translated.extend(["\\", self.take(1)]),
                '\\' => match self.escape()? {
                    Member::Character(literal) => translated.push_str(&regex_syntax::escape(&literal.to_string())),
                    Member::Set(set) => translated.push_str(&written(set)),
                },
                '[' => translated.push_str(&written(self.class(0)?)),
                '.' if !self.dot_is_any => translated.push_str(r"[^\n\r]"),
                _ => {
                    self.track_groups(character);
                    translated.push(character);
                }
            }
        }
        Ok(translated)
    }

    fn track_groups(&mut self, character: char) {
        if character == ')' {
            self.ignores_case = self.open.pop().map_or(self.ignores_case, |(_, after)| after);
        } else if character == '(' {
            let captures = !self.rest.starts_with('?') || self.rest.starts_with("?<") || self.rest.starts_with("?P<");
            self.captures += usize::from(captures);
            self.groups.extend(captures.then_some(Group::Capture(self.captures)));
            // `(?i:…)` sets a flag inside its brackets, and `(?i)` after them.
            let (before, inside) = (self.ignores_case, self.rest.strip_prefix('?').unwrap_or_default());
            let rest = inside.trim_start_matches(|flag: char| flag.is_ascii_alphabetic() || flag == '-');
            if let Some((earlier_flags, _)) = inside[..inside.len() - rest.len()].split_once('i') {
                self.ignores_case = !earlier_flags.contains('-');
            }
            let after = if rest.starts_with(')') { self.ignores_case } else { before };
            self.open.push((captures.then_some(self.captures), after));
        }
    }

    fn back_reference(&mut self) -> Result<(), Fault> {
        let (number, digits) = super::group_number(self.rest, self.captures);
        self.take(digits);
        if self.open.len() > DEEPEST_NESTING as usize {
            return Err(Fault::TooLarge);
        }
        if number > self.captures || self.open.iter().any(|(open, _)| *open == Some(number)) {
            return Err(Fault::Invalid(format!("\\{number} refers to no group that ends before it")));
        }
        self.groups.push(Group::Reference { number, ignores_case: self.ignores_case });
        Ok(())
    }

    /// Reads a class, after its `[`.
    fn class(&mut self, depth: u32) -> Result<ClassUnicode, Fault> {
        if depth > DEEPEST_NESTING {
            return Err(Fault::TooLarge);
        }
        let negated = self.skip("^");
        let (mut ranges, mut sets, mut subtracted) = (Vec::new(), Vec::new(), ClassUnicode::empty());
        loop {
            let is_first = ranges.is_empty() && sets.is_empty();
            if !is_first && self.skip("]") {
                break;
            }
            if !is_first && self.skip("-[") {
                subtracted = self.class(depth + 1)?;
                if self.skip("]") {
                    break;
                }
                return Err(Fault::Invalid("a subtraction must come last in its class".into()));
            }
            match self.member(depth)? {
                Member::Set(set) => sets.push(set),
                Member::Character(first) => ranges.push(ClassUnicodeRange::new(first, self.range_end(first, depth)?)),
            }
        }
        let mut class = ClassUnicode::new(ranges);
        if self.ignores_case {
            self.folded += class.iter().map(ClassUnicodeRange::len).sum::<usize>();
            if self.folded > MOST_FOLDED {
                return Err(Fault::TooLarge);
            }
            class.case_fold_simple();
        }
        class.union(&ClassUnicode::new(sets.iter().flat_map(ClassUnicode::iter).copied()));
        if negated {
            class.negate();
        }
        class.difference(&subtracted);
        Ok(class)
    }

    /// The last character of the range that starts with `first`. A hyphen that is not between two is literal.
    fn range_end(&mut self, first: char, depth: u32) -> Result<char, Fault> {
        if ["-]", "-[", "--["].iter().any(|end| self.rest.starts_with(end)) || !self.skip("-") {
            return Ok(first);
        }
        match self.member(depth)? {
            Member::Character(last) if first <= last => Ok(last),
            _ => Err(Fault::Invalid(format!("the range from `{first}` must end with a later character"))),
        }
    }

    fn member(&mut self, depth: u32) -> Result<Member, Fault> {
        let posix_name = self.rest.strip_prefix("[:").map(|name| name.trim_start_matches(char::is_alphabetic));
        if posix_name.is_some_and(|after| after.starts_with(":]")) {
            let name = self.take_through(":]");
            return self.library_member(&format!("[{name}]"));
        }
        match self.next() {
            None => Err(Fault::Invalid("unclosed character class".into())),
            Some('\\') => self.escape(),
            Some('[') => self.class(depth + 1).map(Member::Set),
            Some(character) => Ok(Member::Character(character)),
        }
    }

    /// Reads an escape that stands for characters, after its backslash.
    fn escape(&mut self) -> Result<Member, Fault> {
        let letter = self.next().ok_or_else(|| Fault::Invalid("it ends with a backslash".into()))?;
        let argument = match letter {
            'p' | 'P' | 'x' | 'u' | 'U' if self.rest.starts_with('{') => self.take_through("}"),
            'p' | 'P' => self.take(1),
            'x' => self.take(2),
            'u' => self.take(4),
            'U' => self.take(8),
            _ if letter.is_ascii_punctuation() => return Ok(Member::Character(letter)),
            _ => "",
        };
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        self.library_member(&match letter {
            'i' | 'I' => format!("[{negation}{NAME_START}]"),
            'c' | 'C' => format!("[{negation}{NAME_START}{NAME_REST}]"),
            's' | 'S' => format!(r"[{negation} \t\n\r]"),
            'w' => r"[^\p{P}\p{Z}\p{C}]".to_owned(),
            'W' => r"[\p{P}\p{Z}\p{C}]".to_owned(),
            'p' | 'P' if let Some(ranges) = block(argument) => format!("[{negation}{ranges}]"),
            _ => format!("\\{letter}{argument}"),
        })
    }

    /// What the library reads a class or an escape as.
    fn library_member(&mut self, text: &str) -> Result<Member, Fault> {
        let unknown = || Fault::Invalid(format!("`{text}` cannot be in a class"));
        let set = match regex_syntax::parse(text).map_err(fault)?.into_kind() {
            HirKind::Class(Class::Unicode(set)) => set,
            // This is how the library writes the empty set.
            HirKind::Class(Class::Bytes(_)) => ClassUnicode::empty(),
            HirKind::Literal(literal) => {
                return String::from_utf8_lossy(&literal.0).chars().next().map(Member::Character).ok_or_else(unknown);
            }
            _ => return Err(unknown()),
        };
        self.size += size_of_val(set.ranges());
        if self.size > LARGEST_COMPILED / 4 { Err(Fault::TooLarge) } else { Ok(Member::Set(set)) }
    }
}

/// A set has all its cases already, and XPath's flag `i` adds none to a category such as `\p{Lu}`.
fn written(set: ClassUnicode) -> String {
    format!("(?-ix:{})", Hir::class(Class::Unicode(set)))
}

/// The members of a class for a Unicode block, which is named as in `{IsBasicLatin}`.
fn block(argument: &str) -> Option<String> {
    let wanted = PropertyParser::<Block>::new().get_loose(argument.strip_prefix("{Is")?.strip_suffix('}')?)?;
    let ranges = BLOCKS.iter().filter(|(block, _)| *block == wanted);
    let written = ranges.map(|(_, range)| match char::from_u32(*range.start()) {
        Some(_) => format!(r"\x{{{:X}}}-\x{{{:X}}}", range.start(), range.end()),
        // No text has a surrogate.
        None => r"\P{Any}".to_owned(),
    });
    Some(written.collect())
}
