//! The syntax of a search. `NOT` binds tightest, then `AND`, which may be left out, then `OR`.

use std::iter::Peekable;
use std::vec;

use super::search::{Clause, Keyword, Search};
use super::word::{fold, split};

const LONGEST_SEARCH: usize = 8192;
const MOST_WORDS: usize = 256;
/// How much of a phrase has been seen fits the bits of a `u64`.
const LONGEST_PHRASE: usize = 64;
const DEEPEST: usize = 32;

#[derive(PartialEq)]
enum Token {
    /// By its place in the search's list.
    Phrase(usize),
    And,
    Or,
    Not,
    Open,
    Close,
}

type Tokens = Peekable<vec::IntoIter<Token>>;

/// The error says what is wrong with the search.
pub(super) fn parse(text: &str) -> Result<Search, String> {
    if text.len() > LONGEST_SEARCH {
        return Err(format!("it is longer than {LONGEST_SEARCH} bytes"));
    }
    let mut phrases = Vec::new();
    let mut tokens = tokens(&text.replace(['“', '”', '„', '«', '»'], "\""), &mut phrases)?.into_iter().peekable();
    match phrases.iter().map(Vec::len).sum() {
        0 => return Err("it has no word".into()),
        1..=MOST_WORDS => {}
        _ => return Err(format!("it has more than {MOST_WORDS} words")),
    }
    let clause = any(&mut tokens, 0)?;
    if tokens.next().is_some() { Err("it has a ) without a (".into()) } else { Ok(Search { phrases, clause }) }
}

fn tokens(text: &str, phrases: &mut Vec<Vec<Keyword>>) -> Result<Vec<Token>, String> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let negates =
            first == '-' && rest[1..].starts_with(|next: char| next.is_alphanumeric() || "\"(".contains(next));
        let length = match first {
            '"' => rest[1..].find('"').ok_or("a phrase lacks its closing quote")? + 2,
            '(' | ')' => 1,
            _ if negates => 1,
            _ => rest.find(|next: char| next.is_whitespace() || "\"()".contains(next)).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after.trim_start();
        tokens.push(match token {
            "AND" => Token::And,
            "OR" => Token::Or,
            "NOT" => Token::Not,
            "(" => Token::Open,
            ")" => Token::Close,
            _ if negates => Token::Not,
            _ => match phrase(token)? {
                punctuation if punctuation.is_empty() => continue,
                keywords => {
                    phrases.push(keywords);
                    Token::Phrase(phrases.len() - 1)
                }
            },
        });
    }
    Ok(tokens)
}

/// The words between quotes, or those that no space parts, as in `e-mail`.
fn phrase(text: &str) -> Result<Vec<Keyword>, String> {
    let mut keywords = Vec::new();
    for (place, piece) in text.split_inclusive('*').enumerate() {
        let (words, is_prefix) = piece.strip_suffix('*').map_or((piece, false), |words| (words, true));
        let ends_in_word = split(words).last().is_some_and(|last| words.ends_with(last));
        if is_prefix && !ends_in_word || place > 0 && words.starts_with(char::is_alphanumeric) {
            return Err("* may only end a word, as in park*".into());
        }
        let keyword =
            |written: &str| Keyword { written: written.into(), folded: fold(written).into(), is_prefix: false };
        keywords.extend(split(words).map(keyword));
        if let Some(last) = keywords.last_mut() {
            last.is_prefix |= is_prefix;
        }
    }
    if keywords.len() > LONGEST_PHRASE {
        return Err(format!("a phrase has more than {LONGEST_PHRASE} words"));
    }
    Ok(keywords)
}

fn any(tokens: &mut Tokens, depth: usize) -> Result<Clause, String> {
    let mut clauses = vec![all(tokens, depth)?];
    while tokens.next_if_eq(&Token::Or).is_some() {
        clauses.push(all(tokens, depth)?);
    }
    Ok(if clauses.len() == 1 { clauses.remove(0) } else { Clause::Any(clauses) })
}

fn all(tokens: &mut Tokens, depth: usize) -> Result<Clause, String> {
    let mut clauses = vec![one(tokens, depth)?];
    while !matches!(tokens.peek(), None | Some(Token::Or | Token::Close)) {
        tokens.next_if_eq(&Token::And);
        clauses.push(one(tokens, depth)?);
    }
    Ok(if clauses.len() == 1 { clauses.remove(0) } else { Clause::All(clauses) })
}

fn one(tokens: &mut Tokens, depth: usize) -> Result<Clause, String> {
    match tokens.next() {
        _ if depth > DEEPEST => Err(format!("it nests more than {DEEPEST} deep")),
        Some(Token::Phrase(place)) => Ok(Clause::Phrase(place)),
        Some(Token::Not) => Ok(Clause::Not(one(tokens, depth + 1)?.into())),
        Some(Token::Open) => {
            let clause = any(tokens, depth + 1)?;
            tokens.next().map(|_close| clause).ok_or_else(|| "it has a ( without a )".into())
        }
        _ => Err("a word is missing beside AND, OR, NOT or a bracket; in quotes the three are words themselves".into()),
    }
}
