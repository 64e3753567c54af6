//! A request of many small updates, taken apart so that each can be planned by its fingerprint.

use super::lexer::{Kind, Lexer};
use super::{ParseOptions, with_scanner};
use crate::limits::Limits;

/// The first operation must end within so many bytes, so that a large one is not read twice.
const LONGEST_START: usize = 8192;

/// Visits each operation as a request of its own, with the declarations that it uses, under the limits of the whole.
///
/// `None` if `visit` gives that, or if the request has a fault or would gain nothing. Operations with escapes have no
/// fingerprint, and those with labels of blank nodes each have another.
pub(crate) fn each_operation(
    text: &str,
    options: &ParseOptions,
    limits: &Limits,
    mut visit: impl FnMut(String) -> Option<()>,
) -> Option<()> {
    if text.contains('\\') || text.contains("_:") || !has_short_start(text) {
        return None;
    }
    let visited = with_scanner(text, options, limits, |scanner| {
        while let Some(operation) = scanner.update_operation()? {
            scanner.budget.reserve()?;
            let request = scanner.prologue.declarations_in_use(options) + &scanner.text[operation.range];
            if operation.with.is_some() || visit(request).is_none() {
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
    fn each_operation_gets_the_declarations_that_it_uses() {
        let text = "PREFIX : <urn:> PREFIX x: <urn:x:> INSERT DATA { :a :b ';' ; :c 1 } ; # one ; more\nCLEAR ALL;\
                    BASE <http://localhost/a/> PREFIX : <../b/> DELETE DATA { <c> :d x:e }";
        let expected = [
            "PREFIX :<urn:>INSERT DATA { :a :b ';' ; :c 1 } ",
            "CLEAR ALL",
            "PREFIX :<http://localhost/b/>PREFIX x:<urn:x:>BASE<http://localhost/a/>DELETE DATA { <c> :d x:e }",
        ];
        assert_eq!(operations(text).unwrap(), expected);
    }

    #[test]
    fn other_requests_stay_whole() {
        for text in [
            "INSERT DATA { <urn:a> <urn:b> 1 ; <urn:c> 2 }",
            "CLEAR DEFAULT ; WITH <urn:g> INSERT DATA { <urn:a> <urn:b> 1 }",
            "INSERT DATA { _:a <urn:b> 1 } ; INSERT DATA { _:a <urn:b> 2 }",
            "CLEAR ALL ; ; CLEAR ALL",
        ] {
            assert_eq!(operations(text), None, "{text}");
        }
    }
}
