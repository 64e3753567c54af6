//! REGEX and REPLACE: <https://www.w3.org/TR/xpath-functions-31/#regex-syntax>.
//!
//! A search takes time linear in the text, so a pattern with a back-reference is an evaluation error.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;
use regex::{Regex, RegexBuilder};

use super::cast::WHITE_SPACE;
use super::longest_string;

const LONGEST_PATTERN: usize = 256 << 10;
/// The compiled sizes at which a pattern is tried. The cache charges it the first that is enough.
const SIZES: [usize; 2] = [128 << 10, 10 << 20];
const CACHE_SIZE: usize = 64 << 20;

/// XML's initial name characters, and its further ones, for `\i` and `\c`.
const NAME_START: &str = r":_\p{L}\p{Nl}";
const NAME_REST: &str = r"\-.\p{Nd}\p{M}\xB7";

/// A pattern and its flags, compiled. An invalid one fails at each use, as SPARQL has it.
#[derive(Debug)]
pub(super) struct Pattern {
    source: Box<str>,
    flags: Box<str>,
    regex: Option<Regex>,
}

#[derive(Default)]
struct Cache {
    patterns: HashTable<Arc<Pattern>>,
    hasher: RandomState,
    size: usize,
}

static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);

impl Pattern {
    /// Compiles the pattern, unless it was used lately.
    pub(super) fn get(source: &str, flags: &str) -> Arc<Self> {
        let cache = CACHE.read();
        let hash = cache.hasher.hash_one((source, flags));
        if let Some(known) = cache.patterns.find(hash, |known| known.key() == (source, flags)) {
            return Arc::clone(known);
        }
        drop(cache);

        let compiled = SIZES.into_iter().find_map(|size| Some((compile(source, flags, size)?, size)));
        let charge = compiled.as_ref().map_or(SIZES[0], |(_, size)| *size) + source.len() + flags.len();
        let pattern = Arc::new(Self { source: source.into(), flags: flags.into(), regex: compiled.map(|it| it.0) });
        if charge <= CACHE_SIZE {
            let Cache { patterns, hasher, size } = &mut *CACHE.write();
            if *size + charge > CACHE_SIZE {
                patterns.clear();
                *size = 0;
            }
            *size += charge;
            patterns.insert_unique(hash, Arc::clone(&pattern), |known| hasher.hash_one(known.key()));
        }
        pattern
    }

    pub(super) fn key(&self) -> (&str, &str) {
        (&self.source, &self.flags)
    }

    pub(super) fn is_match(&self, text: &str) -> Option<bool> {
        Some(self.regex.as_ref()?.is_match(text))
    }

    /// `fn:replace`, for which a pattern that matches the empty string is an error.
    pub(super) fn replace(&self, text: &str, replacement: &str) -> Option<String> {
        let regex = self.regex.as_ref().filter(|regex| !regex.is_match(""))?;
        let mut replaced = String::new();
        let mut push = |part: &str| (replaced.len() + part.len() <= longest_string()).then(|| replaced.push_str(part));
        let mut copied = 0;
        if self.flags.contains('q') || !replacement.contains(['$', '\\']) {
            for found in regex.find_iter(text) {
                push(&text[copied..found.start()])?;
                push(replacement)?;
                copied = found.end();
            }
        } else {
            let pieces = pieces(replacement, regex.captures_len())?;
            // Empty pieces take time without filling the result, so their number is limited too.
            let mut steps_left = longest_string();
            for groups in regex.captures_iter(text) {
                steps_left = steps_left.checked_sub(pieces.len())?;
                let found = groups.get(0)?;
                push(&text[copied..found.start()])?;
                for piece in &pieces {
                    push(match *piece {
                        Piece::Text(text) => text,
                        Piece::Group(number) => groups.get(number).map_or("", |group| group.as_str()),
                    })?;
                }
                copied = found.end();
            }
        }
        push(&text[copied..])?;
        Some(replaced)
    }
}

/// A part of a replacement.
enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// Splits a replacement. `groups` counts the whole match too.
fn pieces(mut rest: &str, groups: usize) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some(special) = rest.find(['$', '\\']) {
        pieces.push(Piece::Text(&rest[..special]));
        let after = &rest[special + 1..];
        let mut used = 1;
        pieces.push(match (rest.as_bytes()[special], *after.as_bytes().first()?) {
            (b'\\', b'\\' | b'$') => Piece::Text(&after[..1]),
            (b'$', digit @ b'0'..=b'9') => {
                // Further digits belong to the number only while it names a group.
                let mut number = usize::from(digit - b'0');
                while let Some(digit @ b'0'..=b'9') = after.as_bytes().get(used)
                    && let longer = number * 10 + usize::from(digit - b'0')
                    && longer < groups.max(10)
                {
                    (number, used) = (longer, used + 1);
                }
                Piece::Group(number)
            }
            _ => return None,
        });
        rest = &after[used..];
    }
    pieces.push(Piece::Text(rest));
    Some(pieces)
}

fn compile(source: &str, flags: &str, size: usize) -> Option<Regex> {
    if source.len() > LONGEST_PATTERN || !flags.chars().all(|flag| "smixq".contains(flag)) {
        return None;
    }
    let translated = if flags.contains('q') { regex::escape(source) } else { translate(source, flags)? };
    RegexBuilder::new(&translated)
        .case_insensitive(flags.contains('i'))
        .multi_line(flags.contains('m'))
        .dot_matches_new_line(flags.contains('s'))
        .size_limit(size)
        .build()
        .ok()
}

/// Rewrites what XPath and the `regex` crate spell differently. The crate's further syntax, such as `\b`, passes.
fn translate(source: &str, flags: &str) -> Option<String> {
    let (spaced, dot_is_any) = (flags.contains('x'), flags.contains('s') || source.contains("(?s"));
    let mut translated = String::with_capacity(source.len());
    let mut open_classes = 0_usize;
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        let in_class = open_classes > 0;
        let ignored = |character: &char| spaced && !in_class && WHITE_SPACE.contains(character);
        match character {
            _ if ignored(&character) => {}
            '\\' => match characters.find(|next| !ignored(next))? {
                'i' => translated.extend(["[", NAME_START, "]"]),
                'I' => translated.extend(["[^", NAME_START, "]"]),
                'c' => translated.extend(["[", NAME_START, NAME_REST, "]"]),
                'C' => translated.extend(["[^", NAME_START, NAME_REST, "]"]),
                's' => translated.push_str(r"[ \t\n\r]"),
                'S' => translated.push_str(r"[^ \t\n\r]"),
                // To the crate, `\<` and `\>` are word boundaries.
                bracket @ ('<' | '>') => translated.push(bracket),
                escaped => translated.extend(['\\', escaped]),
            },
            '.' if !in_class && !dot_is_any => translated.push_str(r"[^\n\r]"),
            '-' if in_class && characters.peek() == Some(&'[') => translated.push_str("--"),
            '&' | '~' if in_class => translated.extend(['\\', character]),
            _ => {
                open_classes = (open_classes + usize::from(character == '[')).saturating_sub((character == ']').into());
                translated.push(character);
            }
        }
    }
    Some(translated)
}
