//! A request of many small updates, taken apart so that each can be planned by its fingerprint.

use super::lexer::{Kind, Lexer};
use super::{ParseOptions, with_scanner};
use crate::limits::Limits;

/// The first operation must end within so many bytes. That bounds the prologue, which each of the others repeats.
const LONGEST_START: usize = 2048;

/// Visits each operation as a request of its own, under the limits of the whole.
///
/// `None` if `visit` gives that, or if the request has a fault, a long start, or declarations after its start.
pub(crate) fn each_operation(
    text: &str,
    options: &ParseOptions,
    limits: &Limits,
    mut visit: impl FnMut(String) -> Option<()>,
) -> Option<()> {
    if !has_short_start(text) {
        return None;
    }
    let visited = with_scanner(text, options, limits, |scanner| {
        let (text, mut prologue, mut end) = (scanner.text, None, 0);
        while let Some(operation) = scanner.update_operation()? {
            scanner.budget.reserve()?;
            let before = &text[end..operation.range.start];
            let is_plain =
                operation.with.is_none() && (prologue.is_none() || Lexer::new(before).next_significant().is_none());
            end = text.len().min(operation.range.end + ";".len());
            if !is_plain || visit([*prologue.get_or_insert(before), &text[operation.range]].concat()).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(()))
    });
    visited.ok()?
}

fn has_short_start(text: &str) -> bool {
    let (mut lexer, mut braces) = (Lexer::new(&text[..text.floor_char_boundary(LONGEST_START)]), 0);
    std::iter::from_fn(|| lexer.next_significant()).any(|token| {
        braces += i32::from(token.kind == Kind::Symbol(b'{')) - i32::from(token.kind == Kind::Symbol(b'}'));
        braces == 0 && token.kind == Kind::Symbol(b';')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operations(text: &str) -> Option<Vec<String>> {
        let mut all = Vec::new();
        let visit = |operation| {
            all.push(operation);
            Some(())
        };
        each_operation(text, &ParseOptions::default(), &Limits::default(), visit).map(|()| all)
    }

    #[test]
    fn each_operation_gets_the_prologue() {
        let all = operations("PREFIX : <urn:>\nINSERT DATA { :a :b ';' ; :c 1 } ; # one ; more\nCLEAR ALL;").unwrap();
        assert_eq!(all, ["PREFIX : <urn:>\nINSERT DATA { :a :b ';' ; :c 1 } ", "PREFIX : <urn:>\nCLEAR ALL"]);
    }

    #[test]
    fn operations_that_depend_on_more_than_the_prologue_stay_together() {
        for text in [
            "INSERT DATA { <urn:a> <urn:b> 1 ; <urn:c> 2 }",
            "CLEAR ALL ; PREFIX : <urn:> INSERT DATA { :a :b 1 }",
            "CLEAR ALL ; BASE <http://localhost/> INSERT DATA { <a> <b> 1 }",
            "WITH <urn:g> INSERT DATA { <urn:a> <urn:b> 1 } ; CLEAR DEFAULT",
            "CLEAR DEFAULT ; WITH <urn:g> INSERT DATA { <urn:a> <urn:b> 1 }",
            "INSERT DATA { _:a <urn:b> 1 } ; INSERT DATA { _:a <urn:b> 2 }",
            "CLEAR ALL ; ; CLEAR ALL",
        ] {
            assert_eq!(operations(text), None, "{text}");
        }
    }
}
