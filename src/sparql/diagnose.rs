//! Finds the token at which spargebra gave up, and the cause if there is a usual one.
//!
//! spargebra reports the furthest character that it looked at, and it looks a whole keyword ahead.
//! With more space than that between the tokens, the report falls after the right token.

use foldhash::HashSet;

use super::edits::Edits;
use super::fault::Fault;
use super::lexer::{Keyword, Kind, Lexer, Token};
use super::scan::{Operation, Scanner};

/// Longer than any keyword.
const PADDING: &str = "                ";
/// More bytes than a keyword's length in any characters.
const LOOKAHEAD: usize = 4 * PADDING.len();

/// `report` is spargebra's message for `edited`, and `retry` gives its message for another text.
pub(super) fn explain(
    scanner: &mut Scanner<'_>,
    operation: &Operation,
    edited: &str,
    report: &str,
    retry: &dyn Fn(&str) -> Option<String>,
) -> Fault {
    let stop = failing_token(edited, report, retry);
    let offset = operation.edits.origin(operation.range.start, stop);
    let text = scanner.text;
    let tokens =
        || Lexer::new(text).filter(|token| token.kind != Kind::Comment && token.start >= operation.range.start);
    let found = tokens().find(|token| token.start >= offset && token.start < operation.range.end);
    match found {
        Some(token) if token.kind.is_iri() => {
            if let Err(fault) = scanner.prologue.resolve(token) {
                return fault;
            }
        }
        Some(token) if token.kind == Kind::LanguageTag && text[..token.start].ends_with(['"', '\'']) => {
            return Fault::new(token.start, "not a valid language tag");
        }
        Some(token) if token.kind != Kind::Symbol(b'}') => {}
        _ => {
            // A rule about a whole group is reported only if no keyword can be looked for past it.
            let report = retry(&edited[..stop]).unwrap_or_default();
            let before: Vec<_> = tokens().take_while(|token| token.start < offset).collect();
            if let Some(fault) = broken_rule(&report, text, &before, operation, offset) {
                return fault;
            }
        }
    }
    Fault::unexpected(offset)
}

/// The offset of the token that spargebra could not accept, or of the end of the text.
fn failing_token(text: &str, report: &str, retry: &dyn Fn(&str) -> Option<String>) -> usize {
    let rough = reported_offset(text, report).unwrap_or(text.len());
    let near: Vec<_> = Lexer::new(text)
        .skip_while(|token| token.end + LOOKAHEAD < rough)
        .take_while(|token| token.start <= rough + LOOKAHEAD)
        .collect();
    let mut padding = Edits::default();
    for token in &near {
        if !matches!(token.kind, Kind::Keyword(word) if word.must_touch_bracket()) {
            padding.insert(token.end, PADDING);
        }
    }
    let padded = padding.apply(text, 0..text.len());
    let exact = retry(&padded).and_then(|report| reported_offset(&padded, &report));
    let Some(exact) = exact.filter(|&exact| exact < padded.len()) else {
        return text.len();
    };
    let tokens = Lexer::new(&padded).filter(|token| token.kind != Kind::Comment);
    let token = tokens.take_while(|token| token.start <= exact).last();
    padding.origin(0, token.map_or(0, |token| token.start))
}

/// Reads `error at LINE:COLUMN: …`, where columns count characters.
fn reported_offset(text: &str, report: &str) -> Option<usize> {
    let mut numbers =
        report.strip_prefix("error at ")?.split(':').map(|number| number.parse::<usize>().ok()?.checked_sub(1));
    let (line, column) = (numbers.next()??, numbers.next()??);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    Some(start + text[start..].chars().take(column).map(char::len_utf8).sum::<usize>())
}

fn broken_rule(report: &str, text: &str, before: &[Token], operation: &Operation, end: usize) -> Option<Fault> {
    let group = innermost_group(before);
    let at = |variable: Option<Token>, cause| Fault::new(variable.map_or(end, |token| token.start), cause);
    if report.contains("variable that is unbound") {
        let ungrouped = operation.ungrouped.clone().filter(|(select_end, _)| *select_end == end);
        Some(ungrouped.map_or_else(|| at(None, "a selected variable is not in GROUP BY"), |(_, fault)| fault))
    } else if report.contains("BIND is overriding") {
        Some(at(rebound(text, group.iter()), "BIND cannot assign a variable that is already in use"))
    } else if report.contains("SELECT overrides") {
        let pattern = group.iter().position(|token| token.kind == Kind::Symbol(b'{'))?;
        let (columns, rest) = group.split_at(pattern);
        Some(at(rebound(text, rest.iter().chain(columns)), "AS cannot assign a variable that is already in use"))
    } else if report.contains("right side of LATERAL") {
        Some(at(None, "a LATERAL in this group assigns a variable that is already in use"))
    } else {
        None
    }
}

/// The tokens after the last `{` that is still open.
fn innermost_group(tokens: &[Token]) -> &[Token] {
    let mut depth = 0;
    let opener = tokens.iter().rposition(|token| {
        depth += brace_step(token);
        depth > 0
    });
    &tokens[opener.map_or(0, |opener| opener + 1)..]
}

fn brace_step(token: &Token) -> isize {
    isize::from(token.kind == Kind::Symbol(b'{')) - isize::from(token.kind == Kind::Symbol(b'}'))
}

/// The first variable after an outermost AS that a pattern or another AS has named before.
fn rebound<'a>(text: &str, tokens: impl Iterator<Item = &'a Token>) -> Option<Token> {
    let mut named = HashSet::default();
    let (mut braces, mut parentheses, mut assigned) = (0, 0, false);
    for &token in tokens {
        braces += brace_step(&token);
        match token.kind {
            Kind::Symbol(b'(') => parentheses += 1,
            Kind::Symbol(b')') => parentheses -= 1,
            Kind::Variable if assigned || parentheses == 0 => {
                let is_new = named.insert(&token.text(text)[1..]);
                if !is_new && assigned && braces == 0 {
                    return Some(token);
                }
            }
            _ => {}
        }
        assigned = token.kind == Kind::Keyword(Keyword::As);
    }
    None
}
