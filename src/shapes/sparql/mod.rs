//! The queries in shapes: <https://www.w3.org/TR/shacl/#sparql-constraints>.

mod binding;
mod prepared;
mod scopes;
mod triggers;

use std::time::Duration;

use foldhash::HashSet;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{NamedNode, Variable};

use self::prepared::{Compiler, Prepared};
pub(super) use self::triggers::{Affected, Trigger};
use super::check::ConstraintId;
use super::validator::Found;
use super::{Settings, Validator, Violation};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Kind, Term};
use crate::sparql::lexer::{self, Lexer};
use crate::sparql::{ParseOptions, parse_query};
use crate::{Error, Result};

/// About what it takes to begin an evaluation.
const STEPS_A_RUN: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It selects the results of `$this`.
    Select,
    /// It asks whether `$value` of `$this` is valid.
    Ask,
    /// It selects focus nodes as `?this`.
    Target,
}

/// A query as the shapes graph has it.
pub(super) struct Source<'a> {
    pub role: Role,
    pub text: String,
    /// What `$PATH` stands for.
    pub path: Option<String>,
    pub prefixes: Vec<(String, String)>,
    /// The variables that have one value for all focus nodes.
    pub constants: Vec<(String, Term)>,
    pub shapes_graph: &'a Moment,
    pub settings: &'a Settings,
    pub budget: &'a Budget,
}

pub(super) struct Query {
    /// Its arguments are the focus node, and for ASK the value.
    main: Prepared,
    /// It takes no arguments, and selects at least the nodes for which `main` has a row. For a target, it selects just those.
    candidates: Option<Prepared>,
    constants: Vec<(String, Term)>,
    pub triggers: Vec<Trigger>,
}

impl Source<'_> {
    fn text_with_path(&self) -> Result<String> {
        let (mut lexer, mut text, mut done) = (Lexer::new(&self.text), String::new(), 0);
        while let Some(token) = lexer.next_significant() {
            let spelled = token.text(&self.text);
            if token.kind == lexer::Kind::Variable && &spelled[1..] == "PATH" {
                let start = spelled.as_ptr().addr() - self.text.as_ptr().addr();
                let path = self.path.as_ref().ok_or_else(|| Error::Invalid("$PATH needs a sh:path".into()))?;
                text.extend([&self.text[done..start], path]);
                done = start + spelled.len();
            }
        }
        Ok(text + &self.text[done..])
    }
}

impl Query {
    /// About the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        const TRIGGER_BYTES: usize = 4096;
        self.main.bytes() + self.candidates.as_ref().map_or(0, Prepared::bytes) + TRIGGER_BYTES * self.triggers.len()
    }

    /// The prefixes of the shapes' document hold where `sh:prefixes` is silent.
    pub(super) fn new(mut source: Source<'_>) -> Result<Self> {
        let usual = source.settings.prefixes.iter().filter(|(name, iri)| {
            oxiri::Iri::parse(*iri).is_ok() && source.prefixes.iter().all(|(declared, _)| declared != name)
        });
        let prefixes = usual.map(|(name, iri)| (name.into(), iri.into())).chain(source.prefixes.iter().cloned());
        let options = ParseOptions { base: None, prefixes: prefixes.collect() };
        source.constants.push((binding::SHAPES_GRAPH.into(), Term::iri("urn:triplewire:shapes-graph")));
        parse_query(&source.text_with_path()?, &options, &source.settings.limits)?.with_stack(|query| {
            let (pattern, base) = match (query, source.role) {
                _ if query.dataset().is_some() => return Err(Error::Invalid("its query cannot have FROM".into())),
                (spargebra::Query::Select { pattern, base_iri, .. }, Role::Select | Role::Target)
                | (spargebra::Query::Ask { pattern, base_iri, .. }, Role::Ask) => (pattern, base_iri),
                _ => return Err(Error::Invalid("sh:select takes a SELECT query, and sh:ask an ASK query".into())),
            };
            Self::of_pattern(pattern.clone(), &Compiler { source: &source, base })
        })
    }

    fn of_pattern(mut pattern: GraphPattern, compiler: &Compiler<'_>) -> Result<Self> {
        let (role, this) = (compiler.source.role, Variable::new_unchecked("this"));
        let bound = match role {
            Role::Select => vec![this.clone()],
            Role::Ask => vec![this.clone(), Variable::new_unchecked("value")],
            Role::Target => Vec::new(),
        };
        binding::settle(&mut pattern, &bound, compiler)?;
        let (triggers, suspects) = triggers::of(&pattern, &bound, compiler)?;
        let (main, candidates) = if role == Role::Target {
            let all = compiler.prepare(pattern.clone(), &[])?;
            if all.column("this").is_none() {
                return Err(Error::Invalid("the query of its sh:target does not select ?this".into()));
            }
            // A join, since binding ?this inside would change the meaning of LIMIT and of subqueries.
            let node = NamedNode::new_unchecked(prepared::marker(0)?.text().as_str());
            let pattern = GraphPattern::Filter { expr: Expression::Bound(this.clone()), inner: pattern.into() };
            let given = GraphPattern::Values { variables: vec![this], bindings: vec![vec![Some(node.into())]] };
            let inner = GraphPattern::Join { left: given.into(), right: pattern.into() }.into();
            let joined = GraphPattern::Project { inner, variables: Vec::new() };
            (compiler.prepare(joined, &[Variable::new_unchecked("")])?, Some(all))
        } else {
            (compiler.prepare(pattern, &bound)?, suspects)
        };
        Ok(Self { main, candidates, constants: compiler.source.constants.clone(), triggers })
    }

    pub(super) fn reads_clock(&self) -> bool {
        self.main.reads_clock()
    }

    pub(super) fn has_row(&self, validator: &Validator<'_>, arguments: &[Id]) -> Result<bool, Halt> {
        stopped(self.main.run(validator, validator.graph.budget, arguments, &mut |_| Err(Halt::Enough)))
    }

    pub(super) fn targets(&self, validator: &Validator<'_>, visit: &mut dyn FnMut(Id) -> Flow) -> Flow {
        let Some((all, column)) = self.candidates.as_ref().and_then(|all| Some((all, all.column("this")?))) else {
            return Ok(());
        };
        all.run(validator, validator.graph.budget, &[], &mut |row| {
            let Some(node) = &row[column] else { return Ok(()) };
            validator.computed.borrow_mut().insert(node.clone());
            visit(node.id())
        })
    }

    /// Those of the nodes that can have results, if finding that out is quicker than asking for each.
    pub(super) fn suspects(&self, validator: &Validator<'_>, nodes: &HashSet<Id>) -> Result<Option<HashSet<Id>>, Halt> {
        let Some(candidates) = &self.candidates else { return Ok(None) };
        let (budget, mut suspects) = (validator.graph.budget, HashSet::default());
        let trial = budget.for_another_thread().briefly((nodes.len() * STEPS_A_RUN) as u64, Duration::MAX);
        let outcome = candidates.run(validator, &trial, &[], &mut |row| {
            suspects.extend(row[0].as_ref().map(Term::id).filter(|node| nodes.contains(node)));
            Ok(())
        });
        budget.steps(trial.spent() as usize)?;
        Ok(outcome.ok().map(|()| suspects))
    }

    pub(super) fn ask(&self, validator: &Validator<'_>, id: ConstraintId, pair: [Id; 2], found: Found<'_>) -> Flow {
        if self.has_row(validator, &pair)? {
            return Ok(());
        }
        let result = Violation::new(id, pair[0], Some(pair[1]));
        found(&Violation { messages: self.messages(validator, &result, &[]), ..result })
    }

    /// <https://www.w3.org/TR/shacl/#sparql-constraints-variables>
    pub(super) fn select(&self, validator: &Validator<'_>, id: ConstraintId, focus: Id, found: Found<'_>) -> Flow {
        let shape = &validator.shapes.shapes[id.0];
        self.main.run(validator, validator.graph.budget, &[focus], &mut |row| {
            let get = |name| row[self.main.column(name)?].as_ref();
            if get("failure") == Some(&Term::boolean(true)) {
                let [shape, focus] = [&shape.name, &Term::lent(focus)].map(|term| validator.shapes.show(term));
                return Err(
                    Error::Invalid(format!("the query of the shape {shape} reports a failure for {focus}")).into()
                );
            }
            let mut result =
                Violation::new(id, focus, get("value").map(Term::id).or(shape.path.is_none().then_some(focus)));
            result.path = get("path").filter(|path| path.kind() == Kind::Iri).cloned();
            result.messages =
                get("message").map_or_else(|| self.messages(validator, &result, row), |it| vec![it.clone()]);
            found(&result)
        })
    }

    /// The constraint's messages, with `{?name}` and `{$name}` filled in.
    fn messages(&self, validator: &Validator<'_>, result: &Violation, row: &[Option<Term>]) -> Vec<Term> {
        let value_of = |name: &str| match name {
            "this" => Some(&result.focus),
            "value" => result.value.as_ref(),
            _ if let Some((_, value)) = self.constants.iter().find(|(own, _)| own == name) => Some(value),
            _ => row.get(self.main.column(name)?)?.as_ref(),
        };
        let fill = |template: &Term| {
            let template = template.spelling();
            let mut pieces = template.text().split('{');
            let mut text = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let variable = piece.strip_prefix(['?', '$']).and_then(|rest| rest.split_once('}'));
                match variable.and_then(|(name, rest)| Some((value_of(name)?, rest))) {
                    Some((value, rest)) if value.is_literal() => text.extend([&value.text(), rest]),
                    Some((value, rest)) => text.extend([&validator.shapes.show(value), rest]),
                    None => text.extend(["{", piece]),
                }
            }
            template.language().map_or_else(|| Term::string(&text), |language| Term::lang_string(&text, language))
        };
        validator.shapes.constraint(result).messages.iter().map(fill).collect()
    }
}
