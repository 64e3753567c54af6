//! BASE, PREFIX and VERSION declarations.
//!
//! They are read here because spargebra takes them only before an update's first operation, and
//! so that an operation pays only for the prefixes that it uses.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use oxiri::{Iri, IriRef};
use spargebra::SparqlParser;

use super::ParseOptions;
use super::budget::Budget;
use super::escapes::unescape_iri;
use super::fault::Fault;
use super::lexer::{Keyword, Kind, Lexer, Token};
use crate::Error;

struct Namespace<'a> {
    iri: Cow<'a, str>,
    in_use: bool,
}

/// The declarations in force at some point of a request.
pub(super) struct Prologue<'a> {
    text: &'a str,
    pub base: Option<Iri<String>>,
    predeclared: &'a [(String, String)],
    namespaces: HashMap<&'a str, Namespace<'a>>,
    /// The prefixes that the current operation uses, and where it first does.
    in_use: Vec<(&'a str, usize)>,
}

impl<'a> Prologue<'a> {
    pub fn new(text: &'a str, options: &'a ParseOptions) -> crate::Result<Self> {
        let base = options.base.clone().map(Iri::parse).transpose();
        Ok(Self {
            text,
            base: base.map_err(|error| Error::Invalid(format!("the base IRI is not valid: {error}")))?,
            predeclared: &options.prefixes,
            namespaces: HashMap::default(),
            in_use: Vec::new(),
        })
    }

    /// Reads the declarations that precede an operation, and returns its first token.
    pub fn read(&mut self, lexer: &mut Lexer<'a>, budget: &mut Budget) -> Result<Option<Token>, Fault> {
        for (prefix, _) in self.in_use.drain(..) {
            self.namespaces.entry(prefix).and_modify(|namespace| namespace.in_use = false);
        }
        loop {
            let token = lexer.next_significant();
            match token.map(|token| token.kind) {
                Some(Kind::Keyword(Keyword::Base)) => self.base = Some(self.declared_iri(lexer, budget)?),
                Some(Kind::Keyword(Keyword::Prefix)) => {
                    const EXPECTED: &str = "expected a prefix that ends in a colon, such as `ex:`";
                    let name = self.require(lexer, Kind::PrefixedName, EXPECTED)?;
                    let Some((prefix, "")) = name.text(self.text).split_once(':') else {
                        return Err(Fault::new(name.start, EXPECTED));
                    };
                    let iri = self.declared_iri(lexer, budget)?.into_inner().into();
                    self.namespaces.insert(prefix, Namespace { iri, in_use: false });
                }
                // The label changes nothing: all of SPARQL 1.2 is always allowed.
                Some(Kind::Keyword(Keyword::Version)) => {
                    const EXPECTED: &str = "expected a version in quotes that are not tripled, such as \"1.2\"";
                    let label = self.require(lexer, Kind::String, EXPECTED)?;
                    if ["\"\"\"", "'''"].iter().any(|quotes| label.text(self.text).starts_with(quotes)) {
                        return Err(Fault::new(label.start, EXPECTED));
                    }
                }
                _ => return Ok(token),
            }
        }
    }

    /// Each prefix that has been declared so far, with its IRI.
    pub fn declared(self) -> impl Iterator<Item = (String, String)> {
        self.namespaces.into_iter().map(|(prefix, namespace)| (prefix.into(), namespace.iri.into()))
    }

    pub fn base_length(&self) -> usize {
        self.base.as_ref().map_or(0, |base| base.len())
    }

    fn require(&self, lexer: &mut Lexer<'a>, kind: Kind, cause: &str) -> Result<Token, Fault> {
        match lexer.next_significant() {
            Some(token) if token.kind == kind => Ok(token),
            other => Err(Fault::new(other.map_or(self.text.len(), |token| token.start), cause)),
        }
    }

    fn declared_iri(&mut self, lexer: &mut Lexer<'a>, budget: &mut Budget) -> Result<Iri<String>, Fault> {
        let token = self.require(lexer, Kind::Iri, "expected an IRI in angle brackets")?;
        budget.hold(self.base_length(), token)?;
        self.resolve(token)
    }

    /// The IRI that a prefixed name's prefix stands for.
    pub fn namespace(&mut self, name: Token) -> Result<&str, Fault> {
        let (prefix, _) = split_name(name.text(self.text));
        let namespace = match self.namespaces.entry(prefix) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (_, iri) = self
                    .predeclared
                    .iter()
                    .rfind(|(known, _)| known == prefix)
                    .ok_or_else(|| Fault::new(name.start, "undeclared prefix; declare it with PREFIX"))?;
                entry.insert(Namespace { iri: iri.into(), in_use: false })
            }
        };
        if !std::mem::replace(&mut namespace.in_use, true) {
            self.in_use.push((prefix, name.start));
        }
        Ok(&namespace.iri)
    }

    /// The absolute IRI that an IRI token or a prefixed name stands for.
    pub fn resolve(&mut self, token: Token) -> Result<Iri<String>, Fault> {
        let resolved = if token.kind == Kind::PrefixedName {
            let (_, local) = split_name(token.text(self.text));
            Iri::parse(self.namespace(token)?.to_owned() + &local.replace('\\', ""))
        } else {
            let iri = unescape_iri(self.text, token)?;
            match &self.base {
                Some(base) => base.resolve(&iri),
                None => match IriRef::parse(iri).map(Iri::try_from) {
                    Ok(Err(_)) => {
                        let cause = "relative IRI without a base; write it in full or declare BASE";
                        return Err(Fault::new(token.start, cause));
                    }
                    other => other.flatten(),
                },
            }
        };
        resolved.map_err(|error| Fault::new(token.start, format!("not a valid IRI: {error}")))
    }

    /// What the current operation needs of the declarations so far, as SPARQL.
    pub fn declarations_in_use(&self, options: &ParseOptions) -> String {
        let mut text = String::new();
        for (prefix, _) in &self.in_use {
            // Those that are borrowed are predeclared.
            if let Some(Namespace { iri: Cow::Owned(iri), .. }) = self.namespaces.get(prefix) {
                text.extend(["PREFIX ", prefix, ":<", iri, ">"]);
            }
        }
        if let Some(base) = self.base.as_deref().filter(|&base| Some(base) != options.base.as_deref()) {
            text.extend(["BASE<", base, ">"]);
        }
        text
    }

    /// A parser that knows what the current operation needs.
    pub fn parser(&self) -> Result<SparqlParser, Fault> {
        let mut parser = SparqlParser::new();
        let invalid = |offset, error| Fault::new(offset, format!("not a valid IRI: {error}"));
        if let Some(base) = &self.base {
            parser = parser.with_base_iri(base.as_str()).map_err(|error| invalid(0, error))?;
        }
        for &(prefix, offset) in &self.in_use {
            if let Some(namespace) = self.namespaces.get(prefix) {
                parser = parser.with_prefix(prefix, &*namespace.iri).map_err(|error| invalid(offset, error))?;
            }
        }
        Ok(parser)
    }
}

/// The prefix and the local part of a prefixed name.
pub(super) fn split_name(name: &str) -> (&str, &str) {
    let colon = name.bytes().position(|byte| byte == b':');
    colon.map_or((name, ""), |colon| (&name[..colon], &name[colon + 1..]))
}
