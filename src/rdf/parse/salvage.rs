//! The valid statements of a Turtle or TriG document that has invalid ones too.
//!
//! The text is cut at the dots that end statements, and the parser gets one at a time. An invalid IRI costs only the
//! triples that have it. A fault of syntax costs all up to the next such dot, of which nothing is kept.

use std::fmt::Write;

use memchr::{memchr, memchr2};
use oxigraph::io::{RdfFormat, RdfSyntaxError};
use oxigraph::model::{self, BlankNode};
use oxttl::TriGParser;
use oxttl::trig::LowLevelTriGParser;

use super::collect::Collector;
use super::position::Position;
use super::token::{self, Token};
use super::{BYTE_ORDER_MARK, Reading, Syntax, bad_base, cause_of, is_log_label, mislabelled, syntax_error, validity};
use crate::capped::read_rest;
use crate::rdf::Quad;
use crate::{Error, Result};

/// A part of a document that was left out.
pub struct Rejected {
    /// The line on which its statement starts, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub cause: String,
    /// The directives that it needs.
    pub prologue: String,
    /// Its text, which once mended is valid after the prologue.
    pub text: Vec<u8>,
}

impl Reading<'_> {
    /// As [`Self::document`] for Turtle and TriG, but invalid statements go to `reject`. An invalid directive still
    /// fails the document, since it could change the meaning of all that follows.
    pub fn salvage(self, input: impl std::io::Read, reject: &mut dyn FnMut(Rejected)) -> Result<Vec<Quad>> {
        let Syntax::Rdf(format) = self.format else { return self.document(input) };
        let mut whole = Vec::new();
        read_rest(input, &mut whole)?;
        // Line ends close the last token, and satisfy the scan's looking ahead.
        whole.extend_from_slice(b"\n\n\n");
        let text = whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&whole);
        let parser = new_parser(self.base, []).map_err(|error| bad_base(self.base, &error))?;
        let collector = Collector::new(self.graph, self.allow_named_graphs);
        let mut salvage = Salvage { format, parser, block: None, place: Position::default(), collector, reject };
        salvage.read(text).map_err(|error| mislabelled::explain(error, text, format))?;
        Ok(salvage.collector.take())
    }
}

fn new_parser<'a>(
    base: Option<&str>,
    prefixes: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<LowLevelTriGParser, model::IriParseError> {
    let parser = base.into_iter().try_fold(TriGParser::new().lenient(), TriGParser::with_base_iri)?;
    Ok(prefixes.into_iter().try_fold(parser, |parser, (name, iri)| parser.with_prefix(name, iri))?.low_level())
}

struct Salvage<'a> {
    format: RdfFormat,
    parser: LowLevelTriGParser,
    /// The opening of the graph's block that the text is in, up to its brace.
    block: Option<Vec<u8>>,
    place: Position,
    collector: Collector,
    reject: &'a mut dyn FnMut(Rejected),
}

impl Salvage<'_> {
    fn read(&mut self, text: &[u8]) -> Result<()> {
        while let Some(rest) = text.get(self.place.offset..).filter(|rest| !rest.is_empty()) {
            let (piece, length) = first_piece(rest, self.format == RdfFormat::TriG);
            let source = &rest[..length];
            match piece {
                Piece::Gap => {}
                Piece::Version if source.split(|byte| b"\"'".contains(byte)).any(is_log_label) => {
                    return Err(Error::Invalid("no statement can be left out of a log of RDF Messages".into()));
                }
                Piece::Version => {}
                Piece::Directive => self.directive(source)?,
                // Each statement is parsed in a block of its own, and all of them must be of the same graph.
                Piece::Open
                    if source.contains(&b']') && source.iter().all(|byte| b"[]{GRAPHgraph \t\r\n".contains(byte)) =>
                {
                    self.block = Some(format!("{} {{", BlankNode::default()).into());
                }
                Piece::Open => self.block = Some(source.into()),
                Piece::Close if self.block.is_some() => self.block = None,
                Piece::Close | Piece::Statement => self.statement(source)?,
            }
            self.place = self.place.after(source);
        }
        match self.block {
            Some(_) => Err(self.invalid("the document ends inside a graph's { }, so it may be cut short")),
            None => Ok(()),
        }
    }

    fn directive(&mut self, source: &[u8]) -> Result<()> {
        self.parse(source).map_err(|cause| self.invalid(&cause))?;
        new_parser(self.parser.base_iri(), self.parser.prefixes())
            .map(drop)
            .map_err(|error| self.invalid(&error.to_string()))
    }

    fn statement(&mut self, source: &[u8]) -> Result<()> {
        let text = match &self.block {
            Some(opening) => [opening, &b" "[..], source, b"\n}"].concat(),
            None => source.into(),
        };
        let line = self.place.line + 1;
        let quads = match self.parse(&text) {
            Ok(quads) => quads,
            Err(cause) => {
                let fresh = new_parser(self.parser.base_iri(), self.parser.prefixes());
                self.parser = fresh.map_err(|error| self.invalid(&error.to_string()))?;
                let prologue = self.prologue();
                (self.reject)(Rejected { line, cause, prologue, text });
                return Ok(());
            }
        };
        for quad in quads {
            match validity::checked(quad.clone()) {
                Ok(quad) => self.collector.add(quad, self.place.offset + source.len())?,
                Err(flaw) => {
                    let (graph, triple) = (quad.graph_name.clone(), model::Triple::from(quad));
                    let text = if graph.is_default_graph() {
                        format!("{triple} .")
                    } else {
                        format!("{graph} {{ {triple} }}")
                    };
                    (self.reject)(Rejected {
                        line,
                        cause: flaw.to_string(),
                        prologue: String::new(),
                        text: text.into(),
                    });
                }
            }
        }
        Ok(())
    }

    /// Invariant: after a success the parser is between statements. After a failure it must be replaced.
    fn parse(&mut self, text: &[u8]) -> Result<Vec<model::Quad>, String> {
        // Only a parser that is between statements makes a quad of this one, which shows that `text` is complete.
        const PROBE: &[u8] = b"\n{ <urn:s> <urn:p> <urn:o> }\n";
        token::check_nesting(text).map_err(|error| error.to_string())?;
        self.parser.extend_from_slice(text);
        let own = self.parsed()?;
        self.parser.extend_from_slice(PROBE);
        match self.parsed().as_deref() {
            Ok([probe]) if probe.graph_name.is_default_graph() => Ok(own),
            _ => Err("the statement is incomplete".into()),
        }
    }

    fn parsed(&mut self) -> Result<Vec<model::Quad>, String> {
        self.parser.extend_from_slice(b" ");
        let quads = std::iter::from_fn(|| self.parser.parse_next());
        quads.collect::<Result<_, _>>().map_err(|error| cause_of(&RdfSyntaxError::from(error)))
    }

    fn prologue(&self) -> String {
        let mut prefixes: Vec<_> = self.parser.prefixes().collect();
        prefixes.sort_unstable();
        let mut prologue = self.parser.base_iri().map(|base| format!("BASE <{base}>\n")).unwrap_or_default();
        for (name, iri) in prefixes {
            _ = writeln!(prologue, "PREFIX {name}: <{iri}>");
        }
        prologue
    }

    fn invalid(&self, cause: &str) -> Error {
        syntax_error(self.format, "at", self.place, cause)
    }
}

enum Piece {
    Gap,
    Directive,
    Version,
    /// A graph's name, if it has one, and the brace after it.
    Open,
    Close,
    Statement,
}

/// What `text` starts with, and its length. `text` ends with a line end.
fn first_piece(text: &[u8], has_blocks: bool) -> (Piece, usize) {
    let (mut end, mut piece, mut last) = (0, Piece::Statement, Token::Dot);
    while let Some((token, length)) = whole_token(&text[end..]) {
        let is = |keyword: &str| text[..length].eq_ignore_ascii_case(keyword.as_bytes());
        match token {
            Token::Gap if end == 0 => return (Piece::Gap, length),
            Token::Tag if end == 0 => piece = if is("@version") { Piece::Version } else { Piece::Directive },
            Token::Word if end == 0 && (is("prefix") || is("base")) => (piece, last) = (Piece::Directive, Token::Iri),
            Token::Word if end == 0 && is("version") => (piece, last) = (Piece::Version, Token::String),
            Token::Open if has_blocks => return (Piece::Open, end + 1),
            Token::Close if has_blocks && end == 0 => return (Piece::Close, 1),
            Token::Close if has_blocks => return (piece, end),
            _ if token == last => return (piece, end + length),
            _ => {}
        }
        end += length;
    }
    // The tokens that follow an unclosed string or IRI cannot be trusted, so the statement ends where a line says so.
    for line in text[end..].split_inclusive(|&byte| byte == b'\n') {
        match line.trim_ascii_end() {
            [before @ .., b'}'] if has_blocks => return (piece, end + before.len()),
            [.., b'.'] => return (piece, end + line.trim_ascii_end().len()),
            _ => end += line.len(),
        }
    }
    (piece, end)
}

/// `None` at the end, and for a string or an IRI that is not closed where it must be.
fn whole_token(text: &[u8]) -> Option<(Token, usize)> {
    let (token, length) = token::first(text, 0, false).ok()?;
    let is_broken = match (token, &text[..length]) {
        (Token::Iri, [_, iri @ ..]) => memchr2(b'\n', b'<', iri).is_some(),
        (Token::String, string) => string.get(..3).is_some_and(|it| it[0] != it[1]) && memchr(b'\n', string).is_some(),
        _ => false,
    };
    (!is_broken).then_some((token, length))
}

#[cfg(test)]
mod tests;
