//! From SPARQL algebra to a plan.

mod bounds;
mod clock;
mod concat;
mod constants;
mod equality;
mod exists;
mod expression;
mod filter;
mod liveness;
mod models;
mod modifiers;
mod nearest;
mod partial;
mod path;
mod pattern;
mod placeholders;
mod placement;
mod query;
mod random;
mod size;
mod terms;
mod text;
mod topology;
mod update;

use foldhash::{HashMap, HashSet};
use oxiri::Iri;
use spargebra::algebra::GraphPattern;

pub use self::placeholders::Placeholders;
pub(crate) use self::query::compile_ordered;
pub use self::query::{Compiled, Form, compile_query, export};
use self::size::Depths;
pub use self::update::compile_modify;
use super::explain::Labels;
use super::models::ModelUser;
use super::operators::{Op, Read, Signature};
use super::parameters::MOST_PARAMETERS;
use super::plan::{ExpressionId, Node, NodeId, Order, Plan};
use super::row::Operand;
use super::slots::{Slot, Slots};
use super::stages::{Stage, StageKind};
use crate::Result;
use crate::memory::Reservation;
use crate::rdf::Term;
use crate::store::Dataset;

/// What a plan is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To be kept current, and shared with queries that differ only in constants.
    View,
    /// To be evaluated again and again, with the same choices wherever SPARQL leaves one.
    Poll,
    /// To be evaluated once.
    Once,
}

/// How to compile a query or the WHERE of an update.
#[derive(Clone)]
pub struct Options<'a> {
    /// What the plan is for.
    pub purpose: Purpose,
    /// The graphs that it sees.
    pub dataset: Dataset,
    /// Whose right to call models it has.
    pub user: ModelUser,
    /// Determines the values of RAND, UUID and BNODE. Without one they differ with each compilation.
    pub seed: Option<Term>,
    /// The placeholders of the text, if it is a fingerprint.
    pub placeholders: &'a Placeholders,
}

/// Blank nodes in a pattern are variables with names of their own.
type Name<'q> = (&'q str, bool);

struct Compiler<'q> {
    plan: Plan,
    purpose: Purpose,
    user: ModelUser,
    base: Option<&'q Iri<String>>,
    scope: HashMap<Name<'q>, Slot>,
    /// The active graph; `None` is the default graph.
    graph: Option<Operand>,
    /// Inside EXISTS, the slots that the row being tested may bind, and those that it does.
    outer: Slots,
    outer_certain: Slots,
    /// The lifted constants, in the order of their slots.
    arguments: Vec<(Term, Slot)>,
    placeholders: &'q Placeholders,
    seed: Option<Term>,
    plan_number: usize,
    random_calls: usize,
    /// For nodes that random values are drawn on, the slots that tell their rows apart. A BIND passes them on unchanged, so
    /// that `BNODE("a")` is one node throughout a row.
    identities: HashMap<NodeId, Slots>,
    /// The slots of sort keys, group keys and arguments of aggregates that have no name.
    unnamed: Slots,
    /// Variables that BIND sets from NOW(), with their expressions, which stand in for them.
    clock_variables: HashMap<Slot, ExpressionId>,
    /// Conditions inside an EXISTS that compare NOW() with a value from outside, and have not been lifted out of it.
    unscheduled: HashSet<ExpressionId>,
    /// For `GROUP BY (f(?x) AS ?x)`, the slot of the key, which takes the name only once the rows are grouped.
    rebound: HashMap<Slot, Slot>,
    /// While a path is compiled, the variables that its join sets to a constant.
    pinned: Vec<(Slot, Term)>,
    /// For each enclosing GROUP_CONCAT, the subquery whose order it follows, and that order once it is compiled.
    followed: Vec<(&'q GraphPattern, Vec<Order>)>,
    depths: Depths,
    /// In an update, NOW() is one instant even while the WHERE is kept current.
    is_clock_fixed: bool,
    /// The sum of [`Expression::bytes`](crate::engine::expression::Expression::bytes) so far.
    expression_bytes: usize,
    /// Memory for the plan so far.
    room: Reservation,
    /// Why the plan cannot be kept current by pushing.
    polled_because: Option<&'static str>,
}

impl<'q> Compiler<'q> {
    /// Runs `build`, and again if that shows that a view has to be polled.
    fn run<T>(
        options: &Options<'q>,
        base: Option<&'q Iri<String>>,
        build: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut compiler = Self::new(options, base);
        let built = compiler.nested(&build)?;
        compiler.check_clock();
        let polled_because = compiler.polled_because.filter(|_| options.purpose == Purpose::View);
        if polled_because.is_none() {
            return Ok((Self { polled_because, ..compiler }, built));
        }
        compiler = Self { purpose: Purpose::Poll, plan_number: compiler.plan_number, ..Self::new(options, base) };
        let built = compiler.nested(&build)?;
        Ok((Self { polled_because, ..compiler }, built))
    }

    fn new(options: &Options<'q>, base: Option<&'q Iri<String>>) -> Self {
        let plan = Plan {
            nodes: Vec::new(),
            expressions: Vec::new(),
            stages: Vec::new(),
            root: NodeId(0),
            columns: Vec::new(),
            order: Vec::new(),
            parameters: (0..options.placeholders.arguments()).collect(),
            width: options.placeholders.arguments(),
            depth: 0,
            dataset: options.dataset.clone(),
            calls: Vec::new(),
            labels: Labels::default(),
        };
        Self {
            plan,
            purpose: options.purpose,
            user: options.user.clone(),
            base,
            scope: HashMap::default(),
            graph: None,
            outer: Slots::default(),
            outer_certain: Slots::default(),
            arguments: Vec::new(),
            placeholders: options.placeholders,
            seed: options.placeholders.seed.clone().or_else(|| options.seed.clone()),
            plan_number: options.placeholders.next_plan(),
            random_calls: 0,
            identities: HashMap::default(),
            unnamed: Slots::default(),
            clock_variables: HashMap::default(),
            unscheduled: HashSet::default(),
            rebound: HashMap::default(),
            pinned: Vec::new(),
            followed: Vec::new(),
            depths: Depths::default(),
            is_clock_fixed: false,
            expression_bytes: 0,
            room: Reservation::default(),
            polled_because: None,
        }
    }

    /// Every recursive step goes through here, since a long chain in the text is a deep tree in the algebra.
    fn nested<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depths.compiling += 1;
        self.check_size()?;
        let compiled = crate::work::deeper(|| compile(self))?;
        self.depths.compiling -= 1;
        self.check_size().map(|()| compiled)
    }

    fn fresh_slot(&mut self) -> Slot {
        self.plan.width += 1;
        self.plan.width - 1
    }

    fn label(&mut self, slot: Slot, label: impl FnOnce() -> String) {
        if self.purpose != Purpose::Once {
            self.plan.labels.0.push((slot, label()));
        }
    }

    fn slot(&mut self, name: Name<'q>) -> Slot {
        if let Some(&slot) = self.scope.get(&name) {
            return slot;
        }
        let slot = self.fresh_slot();
        self.scope.insert(name, slot);
        let made_up_by_the_parser = name.0.len() > 24 && name.0.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !name.1 && !made_up_by_the_parser {
            self.label(slot, || format!("?{}", name.0));
        }
        slot
    }

    fn variable(&mut self, variable: &'q spargebra::term::Variable) -> Slot {
        self.slot((variable.as_str(), false))
    }

    /// A constant in a place where other views of the plan may have another.
    fn lift(&mut self, term: Term) -> Operand {
        if let Some(slot) = self.parameter_for(&term) {
            return Operand::Slot(slot);
        }
        if self.purpose != Purpose::View || self.arguments.len() == MOST_PARAMETERS {
            return Operand::Constant(term);
        }
        let slot = self.fresh_slot();
        self.plan.parameters.insert(slot);
        self.label(slot, || term.to_string());
        self.arguments.push((term, slot));
        Operand::Slot(slot)
    }

    fn parameter_for(&self, term: &Term) -> Option<Slot> {
        self.placeholders
            .fill(term)
            .or_else(|| self.arguments.iter().find(|(lifted, _)| lifted == term).map(|&(_, slot)| slot))
    }

    /// A constant that is the same for all views of the plan.
    fn constant(&self, term: Term) -> Operand {
        self.placeholders.fill(&term).map_or(Operand::Constant(term), Operand::Slot)
    }

    /// The slot of the active graph, if that is a variable.
    fn graph_variable(&self) -> Option<Slot> {
        self.graph.as_ref().filter(|graph| !self.plan.is_constant(graph)).and_then(Operand::slot)
    }

    fn add(&mut self, op: impl Into<Op>) -> NodeId {
        let op: Op = op.into();
        self.measure_node(&op);
        let operator = op.operator();
        let Signature { certain, possible, hidden, computed } = operator.signature(&self.plan);
        let (mut mentioned, mut sensitive) = (&possible | &hidden, hidden.clone());
        for input in operator.inputs().iter().map(|&input| &self.plan[input]) {
            mentioned |= &(&input.mentioned | &input.parameters);
            sensitive |= &input.sensitive;
        }
        if let Some(formula) = operator.formula() {
            mentioned |= &(&formula.mentioned | &formula.parameters);
        }
        let all = &self.plan.parameters;
        let parameters = &mentioned & all;
        let [certain, possible, mentioned, hidden, sensitive] =
            [certain, possible, mentioned, hidden, sensitive].map(|slots| &slots - all);
        let live = Slots::default();
        self.plan.nodes.push(Node {
            op,
            certain,
            possible,
            mentioned,
            hidden,
            sensitive,
            computed,
            parameters,
            live,
            uses: 0,
        });
        NodeId(self.plan.nodes.len() - 1)
    }

    /// Ends a stage whose columns are slots of its input, or new ones that it does not always bind.
    fn stage(&self, input: NodeId, kind: StageKind, columns: Vec<Slot>) -> Stage {
        let node = &self.plan[input];
        let reads: Slots = columns.iter().copied().collect();
        let certain = &reads & &node.certain;
        let narrowing = &certain - &node.computed;
        let parameters = node.parameters.clone();
        Stage { input, kind, certain: &certain | &parameters, parameters, reads, columns, narrowing }
    }

    fn read(&mut self, stage: Stage) -> NodeId {
        self.plan.stages.push(stage);
        self.add(Read { stage: self.plan.stages.len() - 1 })
    }
}
