//! Bounds on what parsing a request may cost, charged before the cost is paid.

use super::fault::Fault;
use super::lexer::Token;
use crate::limits::Limits;
use crate::memory::Reservation;

/// Tokens in a query or one update operation, not counting DATA blocks and VALUES rows.
const MAX_TOKENS: usize = 2_000_000;
/// Steps of spargebra's scope checks, which compare each BIND, column and aggregate with all
/// that precede it. Enough for 10,000 of any one of them.
const MAX_SCOPE_STEPS: usize = 210_000_000;

/// Unoptimised code has far larger stack frames.
const FRAME_SCALE: usize = if cfg!(debug_assertions) { 4 } else { 1 };
/// Stack for spargebra's rules between one bracket and the next.
const STACK_PER_BRACKET: usize = FRAME_SCALE * 32 * 1024;
/// Stack for walking or dropping a chain such as `a || b || …`, which is a tree as deep as it is long.
const STACK_PER_TOKEN: usize = FRAME_SCALE * 512;

/// The parser holds the algebra several times over, as it converts it.
const COPIES_OF_ALGEBRA: usize = 4;
/// Heap and stack for a token outside DATA blocks and VALUES rows.
const BYTES_PER_TOKEN: usize = 512;

/// What a request has been charged so far.
pub(super) struct Budget {
    max_nesting: usize,
    max_bytes: usize,
    bytes: usize,
    scope_steps: usize,
    most_brackets: usize,
    most_tokens: usize,
    room: Reservation,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self {
            max_nesting: limits.nesting,
            max_bytes: limits.request_memory,
            bytes: 0,
            scope_steps: 0,
            most_brackets: 0,
            most_tokens: 0,
            room: Reservation::default(),
        }
    }

    /// Notes that `depth` brackets are open.
    pub fn nest(&mut self, depth: usize, at: Token) -> Result<(), Fault> {
        self.most_brackets = self.most_brackets.max(depth);
        within(depth, self.max_nesting, at, |limit| {
            format!("brackets are nested more than {limit} deep (--max-nesting)")
        })
    }

    /// Notes that an operation has `tokens` tokens that can each add a level to its tree.
    pub fn chain(&mut self, tokens: usize, at: Token) -> Result<(), Fault> {
        self.most_tokens = self.most_tokens.max(tokens);
        within(tokens, MAX_TOKENS, at, |limit| format!("more than {limit} tokens outside DATA blocks and VALUES rows"))
    }

    /// Charges for bytes of algebra. Prefixes, `;` and `,` let a short text stand for very many.
    pub fn hold(&mut self, bytes: usize, at: Token) -> Result<(), Fault> {
        self.bytes = self.bytes.saturating_add(bytes);
        within(self.bytes, self.max_bytes, at, |limit| {
            format!("written out in full, the request is past its memory limit of {limit} bytes")
        })
    }

    pub fn check_scopes(&mut self, steps: usize, at: Token) -> Result<(), Fault> {
        self.scope_steps = self.scope_steps.saturating_add(steps);
        within(self.scope_steps, MAX_SCOPE_STEPS, at, |_| {
            "too many BINDs, result variables or aggregates; the limit is about 10,000".to_owned()
        })
    }

    /// Sets the process's memory aside for parsing everything charged so far.
    pub fn reserve(&mut self) -> Result<(), Fault> {
        let bytes = self.bytes.saturating_mul(COPIES_OF_ALGEBRA).saturating_add(self.most_tokens * BYTES_PER_TOKEN);
        self.room.cover(bytes).map_err(|error| Fault::no_room(&error))
    }

    /// Enough stack to parse, walk or drop anything charged so far.
    pub fn stack(&self) -> usize {
        (self.most_brackets + 2) * STACK_PER_BRACKET + self.most_tokens * STACK_PER_TOKEN
    }
}

fn within(used: usize, limit: usize, at: Token, cause: impl FnOnce(usize) -> String) -> Result<(), Fault> {
    if used <= limit { Ok(()) } else { Err(Fault::past_limit(at.start, cause(limit))) }
}
