use crate::sparql::lexer::{Keyword, Kind, Lexer};

#[test]
fn splits_by_longest_match() {
    for (text, expected) in [
        ("?a<?b&&?c>?d", "?a|<?b&&?c>|?d"),
        ("?a<?b && ?c>=$d", "?a|<|?b|&&|?c|>=|$d"),
        ("?a<=1", "?a|<=|1"),
        ("1-2 - 3 +.5 1. 1.e3 1e 2E-2", "1|-2|-|3|+.5|1|.|1.e3|1|e|2E-2"),
        (r"ex:a.b.c. :1 ex:%20\. a.b: ex:-", r"ex:a.b.c|.|:1|ex:%20\.|a.b:|ex:|-"),
        ("_:a.b. ?x-y :p? ?é", "_:a.b|.|?x|-|y|:p|?|?é"),
        (r#"'a\''@en-GB """b"c"""^^:t '' "\\""#, r#"'a\''|@en-GB|"""b"c"""|^^|:t|''|"\\""#),
        ("\u{FEFF}<a#b>#c\r\n'#'", "<a#b>|#c|'#'"),
        ("LIMIT5 MD5 true.a", "LIMIT|5|MD5|true|.|a"),
    ] {
        let tokens: Vec<_> = Lexer::new(text).map(|token| token.text(text)).collect();
        assert_eq!(tokens.join("|"), expected);
    }
}

#[test]
fn names_each_kind() {
    use Kind::{
        BlankNode, Comment, DatatypeMark, Decimal, Double, Integer, Iri, LanguageTag, Operator, PrefixedName, String,
        Symbol, UnclosedString, Unknown, Variable,
    };
    let text = "<i> p:l ?v _:b 's' @en 1 1.0 1e0 sElEcT a A ; ^^ != #c\n'open";
    let kinds: Vec<_> = Lexer::new(text).map(|token| token.kind).collect();
    let words = [Kind::Keyword(Keyword::Select), Kind::Keyword(Keyword::A), Unknown];
    assert_eq!(kinds[..9], [Iri, PrefixedName, Variable, BlankNode, String, LanguageTag, Integer, Decimal, Double]);
    assert_eq!(kinds[9..12], words);
    assert_eq!(kinds[12..], [Symbol(b';'), DatatypeMark, Operator, Comment, UnclosedString]);
}

#[test]
fn reads_a_long_run_of_dotted_words_once() {
    assert_eq!(Lexer::new(&"a.".repeat(500_000)).count(), 1_000_000);
}
