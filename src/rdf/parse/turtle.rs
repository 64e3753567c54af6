//! Turtle, TriG, N-Triples, N-Quads and N3, read message by message as the input arrives.

mod pieces;

use std::collections::VecDeque;
use std::io::Read;

use oxigraph::io::{RdfFormat, RdfSyntaxError};
use oxigraph::model::{self, GraphName, IriParseError};
use oxttl::n3::{LowLevelN3Parser, N3Quad, N3Term};
use oxttl::nquads::LowLevelNQuadsParser;
use oxttl::ntriples::LowLevelNTriplesParser;
use oxttl::trig::LowLevelTriGParser;
use oxttl::turtle::LowLevelTurtleParser;
use oxttl::{N3Parser, NQuadsParser, NTriplesParser, TriGParser, TurtleParser};

use super::collect::{Add, Collector};
use super::framing::{Framing, Stop};
use super::mislabelled::{self, OPENING};
use super::position::Position;
use super::simple::Prologue;
use super::{cause_of, claim_for_parser, syntax_error};
use crate::capped::read_error;
use crate::rdf::Quad;
use crate::{Error, Result};

const CHUNK: usize = 32 << 10;
/// Past this many bytes, further threads are worth their start.
const LONG_MESSAGE: usize = pieces::PIECE / 2;

enum Parser {
    Turtle(LowLevelTurtleParser),
    TriG(LowLevelTriGParser),
    NTriples(LowLevelNTriplesParser),
    NQuads(LowLevelNQuadsParser),
    N3(LowLevelN3Parser),
}

/// The parsers have the same methods, but no trait for them.
macro_rules! on_any {
    ($parser:expr, $($call:tt)*) => {
        match $parser {
            Parser::Turtle(parser) => parser.$($call)*,
            Parser::TriG(parser) => parser.$($call)*,
            Parser::NTriples(parser) => parser.$($call)*,
            Parser::NQuads(parser) => parser.$($call)*,
            Parser::N3(parser) => parser.$($call)*,
        }
    };
}

impl Parser {
    fn new(format: RdfFormat, base: Option<&str>) -> Result<Self, IriParseError> {
        let mut base = base.into_iter();
        Ok(match format {
            RdfFormat::NTriples => Self::NTriples(NTriplesParser::new().low_level()),
            RdfFormat::NQuads => Self::NQuads(NQuadsParser::new().low_level()),
            RdfFormat::TriG => Self::TriG(base.try_fold(TriGParser::new(), TriGParser::with_base_iri)?.low_level()),
            RdfFormat::N3 => Self::N3(base.try_fold(N3Parser::new(), N3Parser::with_base_iri)?.low_level()),
            _ => Self::Turtle(base.try_fold(TurtleParser::new(), TurtleParser::with_base_iri)?.low_level()),
        })
    }

    fn base_length(&self) -> usize {
        let base = match self {
            Self::Turtle(parser) => parser.base_iri(),
            Self::TriG(parser) => parser.base_iri(),
            Self::N3(parser) => parser.base_iri(),
            Self::NTriples(_) | Self::NQuads(_) => None,
        };
        base.map_or(0, str::len)
    }

    /// The inner `None` is a statement of N3 that is not one of RDF.
    fn next(&mut self) -> Option<Result<Option<model::Quad>, RdfSyntaxError>> {
        let in_default = |triple: model::Triple| Some(triple.in_graph(GraphName::DefaultGraph));
        let quad = match self {
            Self::Turtle(parser) => parser.parse_next()?.map(in_default),
            Self::NTriples(parser) => parser.parse_next()?.map(in_default),
            Self::TriG(parser) => parser.parse_next()?.map(Some),
            Self::NQuads(parser) => parser.parse_next()?.map(Some),
            Self::N3(parser) => parser.parse_next()?.map(as_rdf),
        };
        Some(quad.map_err(Into::into))
    }
}

fn as_rdf(N3Quad { subject, predicate, object, graph_name }: N3Quad) -> Option<model::Quad> {
    let term = |term| match term {
        N3Term::NamedNode(iri) => Some(model::Term::from(iri)),
        N3Term::BlankNode(node) => Some(node.into()),
        N3Term::Literal(literal) => Some(literal.into()),
        N3Term::Triple(triple) => Some(model::Term::Triple(triple)),
        N3Term::Variable(_) => None,
    };
    let (subject, predicate) = (term(subject)?.try_into().ok()?, term(predicate)?.try_into().ok()?);
    Some(model::Quad { subject, predicate, object: term(object)?, graph_name })
}

/// Invariant: the parser has had all of the input before `buffer[start]`, which is at `reached`.
pub(super) struct Reader<R> {
    /// What has been read ahead, and comes before the rest of `input`.
    unread: VecDeque<u8>,
    input: R,
    format: RdfFormat,
    parser: Parser,
    framing: Framing,
    /// The first bytes of the input.
    opening: Vec<u8>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    reached: Position,
    /// The lines that were parsed elsewhere, and that the parser has therefore not counted.
    skipped_lines: u64,
    /// How many prefixes and bases have been declared.
    declarations: usize,
    input_has_ended: bool,
    pub has_ended: bool,
}

impl<R: Read> Reader<R> {
    pub(super) fn new(input: R, format: RdfFormat, base: Option<&str>, is_log: bool) -> Result<Self, IriParseError> {
        let (parser, mut framing) = (Parser::new(format, base)?, Framing::new(format, is_log));
        framing.lengthen(parser.base_length());
        Ok(Self {
            unread: VecDeque::new(),
            input,
            format,
            parser,
            framing,
            opening: Vec::new(),
            buffer: Vec::new(),
            start: 0,
            end: 0,
            reached: Position::default(),
            skipped_lines: 0,
            declarations: 0,
            input_has_ended: false,
            has_ended: false,
        })
    }

    /// For statements that follow a prologue.
    fn after(input: R, prologue: &Prologue) -> Result<Self, IriParseError> {
        let base = prologue.base.as_ref().map(|base| base.as_str());
        let mut reader = Self::new(input, prologue.format, base, false)?;
        if prologue.format == RdfFormat::Turtle {
            let mut parser = base.into_iter().try_fold(TurtleParser::new(), TurtleParser::with_base_iri)?;
            for (name, iri) in &prologue.prefixes {
                reader.framing.lengthen(iri.len());
                parser = parser.with_prefix(name, iri)?;
            }
            reader.parser = Parser::Turtle(parser.low_level());
        }
        Ok(reader)
    }

    /// Adds to a syntax error what else the input seems to be.
    pub(super) fn explain(&self, error: Error) -> Error {
        mislabelled::explain(error, &self.opening, self.format)
    }

    pub(super) fn is_log(&self) -> bool {
        self.framing.is_log
    }

    /// The quads up to the next delimiter, or to the end.
    pub(super) fn message(&mut self, collector: &mut Collector) -> Result<Vec<Quad>> {
        let began = self.reached.offset;
        let is_long = |reader: &Self| reader.reached.offset - began >= LONG_MESSAGE;
        if self.read(began, is_long, &mut |quad, read| collector.add(quad, read))? {
            return Ok(collector.take());
        }
        // Reading ahead would hold a log's message back, and a block in braces cannot be cut.
        if self.is_log() || matches!(self.format, RdfFormat::TriG | RdfFormat::N3) {
            collector.add_on_a_thread(|add| self.read(began, |_| false, add).map(drop))?;
        } else if !self.read_in_pieces(began, collector)? {
            self.read(began, |_| false, &mut |quad, read| collector.add(quad, read))?;
        }
        Ok(collector.take())
    }

    /// Returns whether the message has ended. Before it takes more input, it asks whether to `pause`.
    fn read(&mut self, began: usize, pause: impl Fn(&Self) -> bool, add: Add<'_>) -> Result<bool> {
        loop {
            let (length, stop) = self.framing.scan(&mut self.buffer[self.start..self.end]);
            claim_for_parser(self.reached.offset - began, length)?;
            self.parse(length, add)?;
            match stop {
                Stop::Delimiter => return Ok(true),
                Stop::Declared(length) => {
                    self.declarations += 1;
                    // A relative namespace is no longer than the base and itself.
                    self.framing.lengthen(self.parser.base_length() + length);
                }
                Stop::Misplaced(cause) => return Err(syntax_error(self.format, "at", self.reached, cause)),
                Stop::Refused(error) => return Err(error),
                Stop::Hungry if !self.input_has_ended && pause(self) => return Ok(false),
                Stop::Hungry if !self.input_has_ended => self.fill()?,
                Stop::Hungry if self.framing.is_in_directive() => {
                    return Err(syntax_error(self.format, "at", self.reached, "the input ends inside a directive"));
                }
                Stop::Hungry => {
                    self.parse(self.end - self.start, add)?;
                    on_any!(&mut self.parser, end());
                    self.parse(0, add)?;
                    self.has_ended = true;
                    return Ok(true);
                }
            }
        }
    }

    fn describe(&self, error: &RdfSyntaxError) -> Error {
        let Some(start) = error.location().map(|range| Position::from(range.start)) else {
            return super::describe(error, self.format, self.reached);
        };
        syntax_error(self.format, "at", Position { line: start.line + self.skipped_lines, ..start }, &cause_of(error))
    }

    fn parse(&mut self, length: usize, add: Add<'_>) -> Result<()> {
        let text = &self.buffer[self.start..self.start + length];
        on_any!(&mut self.parser, extend_from_slice(text));
        self.reached = self.reached.after(text);
        self.start += length;
        while let Some(quad) = self.parser.next() {
            let quad = quad.map_err(|error| self.describe(&error))?.ok_or_else(|| {
                syntax_error(
                    self.format,
                    "at or before",
                    self.reached,
                    "a variable, or a term out of place, is not RDF",
                )
            })?;
            add(quad, self.reached.offset)?;
        }
        Ok(())
    }

    fn fill(&mut self) -> Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize(self.end + CHUNK, 0);
        let source: &mut dyn Read = if self.unread.is_empty() { &mut self.input } else { &mut self.unread };
        let count = source.read(&mut self.buffer[self.end..]).map_err(read_error)?;
        self.opening.extend_from_slice(&self.buffer[self.end..][..count.min(OPENING - self.opening.len())]);
        self.end += count;
        if count == 0 {
            // Spaces end the last token, and satisfy the scan's looking ahead.
            self.buffer[self.end..][..2].fill(b' ');
            self.end += 2;
            self.input_has_ended = true;
        }
        Ok(())
    }
}
