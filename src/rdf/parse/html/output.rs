//! The terms and statements that are made of a page, and the limit on them.
//!
//! Markup can repeat a long text or IRI, and multiply lists of properties. So all that is built or visited is counted.

use std::borrow::Cow;

use oxiri::{Iri, IriRef};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::tree::Tree;
use crate::rdf::parse::bad_base;
use crate::rdf::parse::validity::{is_plain_iri, shortened};
use crate::rdf::{Quad, Term};
use crate::{Error, Result, memory};

const EXPANSION: usize = 64;
const LEAST_ALLOWANCE: usize = 16 << 20;
const STATEMENT_BYTES: usize = 96;

/// What a URL may hold and an IRI may not.
const UNFIT: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

pub(super) struct Output<'a> {
    pub tree: &'a Tree,
    pub quads: Vec<Quad>,
    graph: &'a Term,
    base: Option<Iri<String>>,
    spent: usize,
}

impl<'a> Output<'a> {
    pub(super) fn new(tree: &'a Tree, url: Option<&str>, graph: &'a Term) -> Result<Self> {
        let parse = |url: &str| Iri::parse(url.split('#').next().unwrap_or_default().to_owned());
        let base = url.map(|it| parse(it).or_else(|_| parse(&as_iri(it)))).transpose();
        let base = base.map_err(|error| bad_base(url, &error))?;
        let mut output = Self { tree, quads: Vec::new(), graph, base, spent: 0 };
        let own = tree.base().and_then(|href| parse(&output.resolve(href)?).ok());
        output.base = own.or(output.base);
        Ok(output)
    }

    pub(super) fn base(&self) -> Option<&str> {
        self.base.as_ref().map(Iri::as_str)
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += bytes;
        if self.spent > EXPANSION * self.tree.size + LEAST_ALLOWANCE {
            return Err(Error::TooLarge(format!("the page's markup expands it to over {EXPANSION} times its size")));
        }
        memory::claim_growth(self.spent - bytes, self.spent)
    }

    pub(super) fn add(&mut self, subject: &Term, predicate: &Term, object: &Term) -> Result<()> {
        if subject.is_default_graph() || predicate.is_default_graph() || object.is_default_graph() {
            return Err(Error::Syntax("the page has relative IRIs, and no base to resolve them against".into()));
        }
        self.spend(STATEMENT_BYTES)?;
        memory::make_room(&mut self.quads, 1)?;
        self.quads.push(Quad::from([subject, predicate, object, self.graph]));
        Ok(())
    }

    /// The absolute IRI for a reference, which may be as sloppy as browsers allow.
    pub(super) fn resolve<'r>(&self, reference: &'r str) -> Option<Cow<'r, str>> {
        let reference = reference.trim_ascii();
        if is_plain_iri(reference) {
            return Some(reference.into());
        }
        let resolve = |reference: &str| match &self.base {
            Some(base) => base.resolve(reference).ok(),
            None => Iri::parse(reference.to_owned()).ok(),
        };
        resolve(reference).or_else(|| resolve(&as_iri(reference))).map(|iri| iri.into_inner().into())
    }

    /// What a reference names. One that is beyond repair names a blank node, so that what is said of it is not said of
    /// something else. Without a base, a relative one gives the default graph, which [`Self::add`] refuses.
    pub(super) fn resource(&mut self, reference: &str) -> Result<Term> {
        let iri = self.resolve(reference);
        self.spend(iri.as_ref().map_or_else(|| self.base().map_or(0, str::len), |iri| iri.len()))?;
        match iri {
            Some(iri) => self.check_text(&iri).map(|()| Term::iri(&iri)),
            None if self.base.is_none() && IriRef::parse(as_iri(reference)).is_ok() => {
                Ok(Term::default_graph().clone())
            }
            None => Ok(Term::fresh_blank()),
        }
    }

    /// The IRI, if this is an absolute one.
    pub(super) fn absolute(&mut self, iri: &str) -> Result<Option<Term>> {
        self.spend(iri.len())?;
        Ok((is_plain_iri(iri) || Iri::parse(iri).is_ok()).then(|| Term::iri(iri)))
    }

    /// Bytes that are invalid in the page's encoding do no harm until they reach its data.
    pub(super) fn check_text(&self, text: &str) -> Result<()> {
        match self.tree.broken_encoding {
            Some(encoding) if text.contains(char::REPLACEMENT_CHARACTER) => Err(Error::Syntax(format!(
                "the text {:?} is not in {encoding}; name the page's encoding in <meta charset> or its Content-Type",
                shortened(text)
            ))),
            _ => Ok(()),
        }
    }
}

/// Percent-encodes what a URL may hold and an IRI may not.
pub fn as_iri(url: &str) -> String {
    let host_end =
        url.find("//").map_or(0, |at| url[at + 2..].find(['/', '?', '#']).map_or(url.len(), |it| at + 2 + it));
    let (mut iri, mut has_fragment) = (String::with_capacity(url.len()), false);
    for (at, character) in url.char_indices() {
        let is_escape = || url.as_bytes().get(at + 1..at + 3).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
        match character {
            '\t' | '\n' | '\r' => {}
            '%' if !is_escape() => iri.push_str("%25"),
            '#' if std::mem::replace(&mut has_fragment, true) => iri.push_str("%23"),
            '[' if at >= host_end => iri.push_str("%5B"),
            ']' if at >= host_end => iri.push_str("%5D"),
            '\0'..='\x7f' => iri.extend(utf8_percent_encode(&url[at..=at], UNFIT)),
            _ => iri.push(character),
        }
    }
    iri
}
