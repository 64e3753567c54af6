//! Changes to a text that keep the way back to the original's offsets.

use std::borrow::Cow;
use std::ops::Range;

/// Replacements that do not overlap. Those that start together apply in the order given.
#[derive(Debug, Default)]
pub(super) struct Edits(Vec<(Range<usize>, Cow<'static, str>)>);

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Quick when the edit is at or near the end of those made so far.
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<Cow<'static, str>>) {
        let later = self.0.iter().rev().take_while(|(other, _)| other.start > range.start).count();
        self.0.insert(self.0.len() - later, (range, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<Cow<'static, str>>) {
        self.replace(at..at, text);
    }

    /// The edited form of `part` of `text`, which must cover every edit.
    pub fn apply<'a>(&self, text: &'a str, part: Range<usize>) -> Cow<'a, str> {
        if self.is_empty() {
            return Cow::Borrowed(&text[part]);
        }
        let mut edited = String::with_capacity(part.len());
        let mut copied = part.start;
        for (range, replacement) in &self.0 {
            edited.push_str(&text[copied..range.start]);
            edited.push_str(replacement);
            copied = range.end;
        }
        edited.push_str(&text[copied..part.end]);
        Cow::Owned(edited)
    }

    /// Where an offset in the edited form of a part that starts at `start` came from.
    pub fn origin(&self, start: usize, mut offset: usize) -> usize {
        let mut copied = start;
        for (range, replacement) in &self.0 {
            let kept = range.start - copied;
            if offset < kept + replacement.len() {
                return copied + offset.min(kept);
            }
            offset -= kept + replacement.len();
            copied = range.end;
        }
        copied + offset
    }
}
