//! One linear pass over an operation's tokens, before spargebra sees it.
//!
//! The scan charges the budget, refuses what it can name a cause for, and notes the edits that
//! keep spargebra right and linear. Most requests need none. Its bounds hold only because spargebra
//! then finds the same tokens, so whatever the two would split differently is edited or refused.

mod brackets;
mod describe;
mod expression;
mod frame;
mod select;
mod terms;
mod triple_terms;
mod triples;

use std::ops::Range;

use foldhash::HashMap;
use spargebra::term::NamedNode;

use self::frame::{Context, Counts, Frame};
use self::select::Select;
use super::budget::Budget;
use super::edits::Edits;
use super::fault::Fault;
use super::lexer::{Keyword, Kind, Lexer, Token};
use super::prologue::Prologue;

type Step = Result<(), Fault>;

/// A query, or one operation of an update, ready for spargebra.
#[derive(Default)]
pub(super) struct Operation {
    /// Its text, without the prologue.
    pub range: Range<usize>,
    pub edits: Edits,
    pub has_stand_ins: bool,
    /// The graph of a WITH before INSERT DATA, DELETE DATA or DELETE WHERE, left out of `range`.
    pub with: Option<NamedNode>,
    pub selects_all: bool,
    /// How many of the first FROM clauses stand for IRIs after DESCRIBE.
    pub listed_iris: usize,
    /// Why spargebra is expected to refuse a SELECT, by the offset at which that SELECT ends.
    pub ungrouped: Option<(usize, Fault)>,
}

/// Reads a request one operation at a time.
pub(super) struct Scanner<'a> {
    pub text: &'a str,
    pub prologue: Prologue<'a>,
    pub budget: Budget,
    lexer: Lexer<'a>,
    operation: Operation,
    first: Keyword,
    previous: Token,
    before_previous: Token,
    frame: Frame,
    outer_frames: Vec<Frame>,
    select: Select<'a>,
    outer_selects: Vec<Select<'a>>,
    counts: Counts,
    /// The variables of the latest VALUES block.
    header: Vec<&'a str>,
    last_variable: Token,
    distinct_variables: Option<usize>,
    /// The scope of each blank node label, by whether it is in INSERT DATA.
    labels: HashMap<(&'a str, bool), usize>,
    label_scopes: usize,
    first_label_scope: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, prologue: Prologue<'a>, budget: Budget) -> Self {
        let nothing = Token { kind: Kind::Unknown, start: 0, end: 0 };
        Self {
            text,
            prologue,
            budget,
            lexer: Lexer::new(text),
            operation: Operation::default(),
            first: Keyword::Select,
            previous: nothing,
            before_previous: nothing,
            frame: Frame::default(),
            outer_frames: Vec::new(),
            select: Select::default(),
            outer_selects: Vec::new(),
            counts: Counts::default(),
            header: Vec::new(),
            last_variable: nothing,
            distinct_variables: None,
            labels: HashMap::default(),
            label_scopes: 0,
            first_label_scope: 0,
        }
    }

    pub fn query(&mut self) -> Result<Operation, Fault> {
        const EXPECTED: &str = "expected SELECT, CONSTRUCT, DESCRIBE or ASK";
        let Some(first) = self.prologue.read(&mut self.lexer, &mut self.budget)? else {
            return Err(Fault::new(self.text.len(), EXPECTED));
        };
        match first.kind {
            Kind::Keyword(word) if word.begins_query() => self.scan(first, word),
            Kind::Keyword(word) if word.begins_update() => {
                Err(Fault::new(first.start, "this is an update, but it was sent as a query"))
            }
            _ => Err(Fault::new(first.start, EXPECTED)),
        }
    }

    /// The next operation of an update, or `None` after the last.
    pub fn update_operation(&mut self) -> Result<Option<Operation>, Fault> {
        let Some(mut first) = self.prologue.read(&mut self.lexer, &mut self.budget)? else {
            return Ok(None);
        };
        if first.kind == Kind::Keyword(Keyword::With) {
            first = self.skip_nonstandard_with()?.unwrap_or(first);
        }
        match first.kind {
            Kind::Keyword(word) if word.begins_update() => self.scan(first, word).map(Some),
            Kind::Keyword(word) if word.begins_query() => {
                Err(Fault::new(first.start, "this is a query, but it was sent as an update"))
            }
            _ => Err(Fault::new(first.start, "expected an update operation, such as INSERT or DELETE")),
        }
    }

    /// If WITH precedes an operation that the grammar gives none, returns that one's first token.
    fn skip_nonstandard_with(&mut self) -> Result<Option<Token>, Fault> {
        use Keyword::{Data, Delete, Insert, Where};
        let mut ahead = self.lexer.clone();
        let (Some(graph), Some(verb)) = (ahead.next_significant(), ahead.next_significant()) else {
            return Ok(None);
        };
        match (verb.kind, ahead.clone().next_significant().map(|token| token.kind)) {
            (Kind::Keyword(Insert | Delete), Some(Kind::Keyword(Data)))
            | (Kind::Keyword(Delete), Some(Kind::Keyword(Where)))
                if graph.kind.is_iri() =>
            {
                self.operation.with = Some(self.prologue.resolve(graph)?.into());
                self.lexer = ahead;
                Ok(Some(verb))
            }
            _ => Ok(None),
        }
    }

    fn scan(&mut self, first: Token, word: Keyword) -> Result<Operation, Fault> {
        self.first = word;
        self.frame = Frame::default();
        self.frame.triple.graph_bytes = self.operation.with.as_ref().map_or(0, |graph| graph.as_str().len());
        self.counts = Counts::default();
        self.first_label_scope = self.new_label_scope();
        self.frame.label_scope = self.first_label_scope;
        self.budget.hold(self.prologue.base_length(), first)?;
        (self.before_previous, self.previous) = (first, first);
        if word.begins_query() {
            self.begin_select(word);
        }
        if word == Keyword::Describe {
            self.begin_describe(first);
        }
        let end = loop {
            let Some(token) = self.lexer.next_significant() else {
                break self.text.len();
            };
            if token.kind == Kind::Symbol(b';') && self.frame.opener.is_none() && word.begins_update() {
                break token.start;
            }
            self.step(token)?;
            (self.before_previous, self.previous) = (self.previous, token);
        };
        if let Some(opener) = self.frame.opener {
            return Err(Fault::new(opener.start, "this bracket is never closed"));
        }
        self.close_wrappers();
        if word.begins_query() {
            self.operation.selects_all = word == Keyword::Select && self.select.star.is_some();
            self.end_select(end)?;
        }
        self.operation.range = first.start..end;
        Ok(std::mem::take(&mut self.operation))
    }

    fn step(&mut self, token: Token) -> Step {
        self.count(token)?;
        if self.frame.wrappers > 0 && self.after_operand() && !self.continues_operand(token) {
            self.close_wrappers();
        }
        match self.frame.context {
            Context::Clauses => self.in_clauses(token)?,
            Context::Expression => self.in_expression(token)?,
            Context::TripleCall => self.in_triple_call(token)?,
            Context::Header => self.in_header(token)?,
            Context::Pattern | Context::Template { .. } | Context::Rows => self.in_triples(token)?,
        }
        match token.kind {
            Kind::Symbol(b'{' | b'(' | b'[') | Kind::Open(_) => self.open(token),
            Kind::Symbol(b'}' | b')' | b']') | Kind::Close(_) => self.close(token),
            _ => self.mend(token),
        }
    }

    fn count(&mut self, token: Token) -> Step {
        match self.frame.context {
            Context::Rows | Context::Template { variables: false, .. } => return Ok(()),
            Context::Expression | Context::TripleCall => {}
            _ => self.counts.pattern_tokens += 1,
        }
        self.counts.tokens += 1;
        self.budget.chain(self.counts.tokens, token)
    }

    fn peek(&self) -> Option<Kind> {
        self.lexer.clone().next_significant().map(|token| token.kind)
    }

    fn follows(&self, word: Keyword) -> bool {
        self.previous.kind == Kind::Keyword(word)
    }

    fn new_label_scope(&mut self) -> usize {
        self.label_scopes += 1;
        self.label_scopes
    }

    /// A variable's name, without its `?` or `$`.
    fn name(&self, variable: Token) -> &'a str {
        &self.text[variable.start + 1..variable.end]
    }
}
