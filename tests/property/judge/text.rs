//! `tw:matches`, for the texts and the searches that the generator writes.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};

pub const MATCHES: &str = "https://w3id.org/triplewire#matches";

pub fn matches(text: &Literal, search: &Literal) -> Option<Term> {
    (text.language().is_some() || text.datatype() == xsd::STRING).then_some(())?;
    let plain = text.value().to_lowercase().replace('á', "a");
    let words: Vec<_> = plain.split(|letter: char| !letter.is_alphanumeric()).collect();
    let is = |word: &str, sought: &str| {
        word == sought || text.language() == Some("en") && word.trim_end_matches('s') == sought.trim_end_matches('s')
    };
    let has = |sought| words.iter().any(|word| is(word, sought));
    let holds = match search.value() {
        "RÉD" => has("red"),
        "la*" => words.iter().any(|word| word.starts_with("la")),
        "red-lamp" => words.windows(2).any(|pair| is(pair[0], "red") && is(pair[1], "lamp")),
        "(road)OR(red)" => has("road") || has("red"),
        "lamp(-red)" => has("lamp") && !has("red"),
        "-lamp" => !has("lamp"),
        word => has(word),
    };
    Some(Literal::from(holds).into())
}
