//! An operation's text with slots for its bindings.
//!
//! Slots are whole tokens, found before any value is seen, since a template such as `INSERT DATA { ?s … }` does not parse.
//! A value goes in as one escaped term between spaces, and is never read again. So no value can reach into a string, an IRI,
//! a comment or another value, nor join with the tokens beside it.

use std::fmt::{Display, Write};
use std::ops::Range;

use oxigraph::model::Term;

use super::lexer::{Keyword, Kind, Lexer, Token};
use crate::rdf::datatype::is_digits;
use crate::{Error, Result};

/// The most bytes in the bindings of one request, and in its SPARQL once they are filled in.
pub const LONGEST_REQUEST: usize = 16 << 20;

/// A term for each binding that the text uses.
pub(crate) type Row = Vec<Option<Term>>;

pub(crate) struct Template {
    text: String,
    names: Vec<String>,
    /// In the order of the text.
    slots: Vec<(Range<usize>, Slot)>,
    /// Where the text ends, without a last comment or semicolon.
    end: usize,
    /// A query's outermost pattern, with its braces.
    pattern: Option<Range<usize>>,
}

#[derive(Clone, Copy)]
enum Slot {
    Binding(usize, Place),
    /// A label of the text's own, which may not recur in another copy of it.
    Blank,
    /// The start of an INSERT or DELETE operation.
    Start,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Term,
    /// After FROM.
    Dataset,
    /// After LIMIT or OFFSET.
    Count,
    /// In the list of a SELECT. An outer SELECT may have taken the name.
    Column {
        is_repeated: bool,
    },
    /// In the list of a GROUP BY or an ORDER BY.
    Key,
    /// All of `BOUND(?name)`.
    Bound,
    /// The same, for a term that the engine replaces later.
    #[cfg(feature = "server")]
    MaybeBound,
}

impl Template {
    pub(crate) fn new(text: &str, names: Vec<String>) -> Result<Self> {
        use Keyword::{As, Bound, By, Construct, Delete, From, Having, Insert, Limit, Named, Offset, Select, Values};
        let text = text.trim_start_matches('\u{feff}');
        let tokens: Vec<_> = Lexer::new(text).filter(|token| token.kind != Kind::Comment).collect();
        let before = |index: usize, steps| index.checked_sub(steps).map(|index| tokens[index].kind);
        let (mut slots, mut projected) = (Vec::new(), vec![false; names.len()]);
        // What a bare variable is, here and outside each open bracket.
        let (mut place, mut outer) = (Place::Term, Vec::new());
        let (mut opened, mut pattern, mut is_short_construct) = (None, None, false);
        for (index, token) in tokens.iter().enumerate() {
            let (previous, next) = (before(index, 1), tokens.get(index + 1));
            match token.kind {
                Kind::Symbol(b'(' | b'[') => outer.push(std::mem::replace(&mut place, Place::Term)),
                Kind::Symbol(b'{') => {
                    if outer.is_empty() && previous != Some(Kind::Keyword(Construct)) {
                        opened = Some(token.start);
                    }
                    place = Place::Term;
                    outer.push(place);
                }
                Kind::Symbol(b')' | b']' | b'}') => {
                    place = outer.pop().unwrap_or(Place::Term);
                    pattern = pattern.or(opened.filter(|_| outer.is_empty()).map(|start| start..token.end));
                }
                Kind::Keyword(Select) => place = Place::Column { is_repeated: false },
                Kind::Keyword(By) => place = Place::Key,
                Kind::Keyword(Having | Values) => place = Place::Term,
                Kind::Keyword(Construct) => is_short_construct = next.is_none_or(|it| it.kind != Kind::Symbol(b'{')),
                // An IRI or a string is the end of a prologue, unless it follows WITH.
                Kind::Keyword(Insert | Delete)
                    if matches!(previous, None | Some(Kind::Symbol(b';') | Kind::Iri | Kind::String))
                        && before(index, 2) != Some(Kind::Keyword(Keyword::With)) =>
                {
                    slots.push((token.start..token.start, Slot::Start));
                }
                Kind::BlankNode => slots.push((token.range(), Slot::Blank)),
                Kind::Variable => {
                    let name = &token.text(text)[1..];
                    let Some(binding) = names.iter().position(|known| known == name) else { continue };
                    let mut range = token.range();
                    let place = match (previous, before(index, 2), next, place) {
                        (Some(Kind::Keyword(As)), ..) => {
                            return Err(Error::Invalid(format!("?{name} is a forced binding, so AS cannot assign it")));
                        }
                        (Some(Kind::Keyword(From | Named)), ..) => Place::Dataset,
                        (Some(Kind::Keyword(Limit | Offset)), ..) => Place::Count,
                        (
                            Some(Kind::Symbol(b'(')),
                            Some(Kind::Keyword(Bound)),
                            Some(&Token { kind: Kind::Symbol(b')'), end, .. }),
                            _,
                        ) => {
                            range = tokens[index - 2].start..end;
                            Place::Bound
                        }
                        (.., Place::Column { .. }) => {
                            Place::Column { is_repeated: std::mem::replace(&mut projected[binding], true) }
                        }
                        (.., place) => place,
                    };
                    slots.push((range, Slot::Binding(binding, place)));
                }
                _ => {}
            }
        }
        let end = tokens.last().map_or(0, |last| if last.kind == Kind::Symbol(b';') { last.start } else { last.end });
        Ok(Self { text: text.into(), names, slots, end, pattern: pattern.filter(|_| !is_short_construct) })
    }

    pub(crate) fn uses(&self, wanted: usize) -> bool {
        self.slots.iter().any(|(_, slot)| matches!(slot, Slot::Binding(binding, _) if *binding == wanted))
    }

    /// The text once for each row, which for an update makes one request. `with` goes before each INSERT or DELETE.
    pub(crate) fn repeat(&self, rows: impl Iterator<Item = Result<Row>>, with: &str, out: &mut String) -> Result<()> {
        for (number, row) in rows.enumerate() {
            out.push_str(if number == 0 { "" } else { "\n;\n" });
            Instance { template: self, row: &row?, number, with }.write(0..self.end, |_| true, out)?;
        }
        Ok(())
    }

    /// The text with the term that `marker` gives for each place of a binding, where the term may turn out to be unbound.
    #[cfg(feature = "server")]
    pub(crate) fn with_markers(&self, mut marker: impl FnMut(usize) -> Option<Term>) -> Option<String> {
        let (mut names, mut row, mut slots) = (Vec::new(), Row::new(), self.slots.clone());
        for (_, slot) in &mut slots {
            if let Slot::Binding(binding, place) = slot {
                names.push(self.names[*binding].clone());
                row.push(Some(marker(*binding)?));
                *binding = row.len() - 1;
                if *place == Place::Bound {
                    *place = Place::MaybeBound;
                }
            }
        }
        let (template, mut text) =
            (Self { text: self.text.clone(), names, slots, end: self.end, pattern: None }, String::new());
        template.repeat(std::iter::once(Ok(row)), "", &mut text).ok().map(|()| text)
    }

    /// A query whose pattern is a union, with a copy for each row. Each copy also binds the variables, for the clauses
    /// around it. One VALUES block would not do, as subqueries and nested filters cannot see it.
    pub(crate) fn unite(&self, rows: impl Iterator<Item = Result<Row>>, out: &mut String) -> Result<()> {
        let unfit =
            || Error::Invalid("several rows need a WHERE clause, and in a CONSTRUCT a template of its own".into());
        let pattern = self.pattern.clone().ok_or_else(unfit)?;
        let is_shared = |slot| matches!(slot, Slot::Binding(_, Place::Dataset | Place::Count));
        let mut first: Option<Row> = None;
        for (number, row) in rows.enumerate() {
            let row = row?;
            let instance = Instance { template: self, row: &row, number, with: "" };
            if let Some(first) = &first {
                self.require_agreement(first, &row, &pattern)?;
                out.push_str(" UNION { ");
            } else {
                instance.write(0..pattern.start, is_shared, out)?;
                out.push_str("{ { ");
            }
            instance.write(pattern.clone(), |_| true, out)?;
            for (name, term) in self.names.iter().zip(&row) {
                if let Some(term) = term.as_ref().filter(|term| !term.is_blank_node()) {
                    append(out, format_args!(" VALUES ?{name} {{ {term} }}"))?;
                }
            }
            out.push_str(" }");
            first.get_or_insert(row);
        }
        out.push_str(" }");
        let row = first.unwrap_or_default();
        Instance { template: self, row: &row, number: 0, with: "" }.write(pattern.end..self.end, is_shared, out)
    }

    fn require_agreement(&self, first: &Row, row: &Row, pattern: &Range<usize>) -> Result<()> {
        for (range, slot) in &self.slots {
            if let Slot::Binding(binding, Place::Dataset | Place::Count) = *slot
                && !pattern.contains(&range.start)
                && first[binding] != row[binding]
            {
                let name = &self.names[binding];
                return Err(Error::Invalid(format!("the binding \"{name}\" must be the same in every row")));
            }
        }
        Ok(())
    }
}

/// A template and one row of its values.
struct Instance<'a> {
    template: &'a Template,
    row: &'a Row,
    number: usize,
    with: &'a str,
}

impl Instance<'_> {
    /// Writes `part` of the text, with those of its slots filled that `fills` accepts.
    fn write(&self, part: Range<usize>, fills: impl Fn(Slot) -> bool, out: &mut String) -> Result<()> {
        let (Template { text, slots, .. }, number) = (self.template, self.number);
        let mut copied = part.start;
        for (range, slot) in slots.iter().filter(|(range, slot)| part.contains(&range.start) && fills(*slot)) {
            out.push_str(&text[copied..range.start]);
            copied = range.end;
            match *slot {
                Slot::Start => out.push_str(self.with),
                Slot::Blank => append(out, format_args!("_:t{number}_{}", &text[range.start + 2..range.end]))?,
                Slot::Binding(binding, place) => self.write_value(binding, place, range.start, out)?,
            }
        }
        append(out, text.get(copied..part.end).unwrap_or_default())
    }

    fn write_value(&self, binding: usize, place: Place, offset: usize, out: &mut String) -> Result<()> {
        let name = &self.template.names[binding];
        let Some(Some(term)) = self.row.get(binding) else {
            return Err(Error::Internal(format!("the binding \"{name}\" has no term")));
        };
        match (place, term) {
            (Place::Bound, _) => append(out, " (true) "),
            #[cfg(feature = "server")]
            (Place::MaybeBound, _) => append(out, format_args!(" (COALESCE(sameTerm({term}, {term}), false)) ")),
            (Place::Count, Term::Literal(count)) if is_digits(count.value()) => {
                append(out, format_args!(" {} ", count.value()))
            }
            (Place::Count, _) => Err(Error::Invalid(format!("the binding \"{name}\" must be a whole number"))),
            (_, Term::BlankNode(node)) => append(out, format_args!(" _:v{}_{} ", self.number, node.as_str())),
            (Place::Term | Place::Dataset, _) => append(out, format_args!(" {term} ")),
            (Place::Key, _) => append(out, format_args!(" ({term}) ")),
            (Place::Column { is_repeated: false }, _) => append(out, format_args!(" ({term} AS ?{name}) ")),
            (Place::Column { is_repeated: true }, _) => append(out, format_args!(" ({term} AS ?{name}_{offset}) ")),
        }
    }
}

fn append(out: &mut String, text: impl Display) -> Result<()> {
    if write!(out, "{text}").is_err() || out.len() > LONGEST_REQUEST {
        return Err(Error::TooLarge(format!("with its bindings, the request is longer than {LONGEST_REQUEST} bytes")));
    }
    Ok(())
}
