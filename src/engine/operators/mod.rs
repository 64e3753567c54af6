//! The operators that keep no state. Each has two halves: it fetches its rows, and it pushes a commit through.

mod alias;
mod batch;
mod extend;
mod filter;
mod graphs;
mod join;
mod key;
mod keywords;
mod minus;
mod nearest;
mod nodes;
mod optional;
mod read;
mod recheck;
mod scan;
mod service;
mod template;
mod threshold;
mod union;
mod unpack;
mod values;

pub(super) use self::{
    alias::Alias,
    extend::Extend,
    filter::Filter,
    graphs::Graphs,
    join::Join,
    key::Key,
    keywords::Keywords,
    minus::Minus,
    nearest::Nearest,
    nodes::Nodes,
    optional::Optional,
    read::Read,
    scan::{Bound, Scan},
    service::Service,
    template::Template,
    threshold::Threshold,
    union::Union,
    unpack::Unpack,
    values::Values,
};
use super::context::{Commit, Context};
use super::expression::Formula;
use super::plan::{Node, NodeId, Plan};
use super::row::{Changes, Emit, Row};
use super::slots::Slots;
use crate::flow::{Flow, Halt};

/// The estimate of an operator that cannot run until another has bound a slot for it.
const BLOCKED: usize = usize::MAX;

/// What an operator does with slots, parameters included.
#[derive(Default)]
pub(super) struct Signature {
    pub(super) certain: Slots,
    pub(super) possible: Slots,
    pub(super) hidden: Slots,
    pub(super) computed: Slots,
}

impl Signature {
    /// That of a leaf which always binds these slots.
    fn binding(slots: Slots) -> Self {
        Self { certain: slots.clone(), possible: slots, ..Self::default() }
    }

    /// That of an operator which passes on rows of `input` after a look at the slots in `examined`.
    fn examining(input: &Node, examined: &Slots) -> Self {
        let (certain, possible, computed) = (input.certain.clone(), input.possible.clone(), input.computed.clone());
        Self { hidden: examined - &certain, certain, possible, computed }
    }
}

pub(super) trait Operator {
    /// The nodes whose rows it takes, the one that drives it first.
    fn inputs(&self) -> &[NodeId] {
        &[]
    }

    fn formula(&self) -> Option<&Formula> {
        None
    }

    /// The patterns of the EXISTS in its formula.
    fn patterns(&self) -> &[NodeId] {
        self.formula().map_or(&[], |formula| &formula.patterns)
    }

    fn signature(&self, plan: &Plan) -> Signature;

    /// One line for the plan that users see.
    fn describe(&self, plan: &Plan) -> String;

    /// See [`Context::fetch`], which has set the hidden slots aside.
    fn fetch(&self, context: &Context<'_>, node: &Node, row: &mut Row, emit: Emit<'_>) -> Flow;

    /// See [`Context::estimate`].
    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        self.inputs().first().map_or(Ok(1), |&input| context.estimate(input, row, cap))
    }

    /// Adds the new rows minus the old ones to `changes`, which need not be net.
    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow;

    /// See [`Commit::touched`], which calls this only where the rows of a push would not do.
    ///
    /// This serves every operator that maps each row of its first input on its own.
    fn touched(&self, commit: &Commit<'_>, _node: &Node, outer: &Slots, keys: &mut Changes) -> Flow {
        recheck::touched(commit, self.inputs(), self.patterns(), outer, keys)
    }
}

macro_rules! operators {
    ($($name:ident),*) => {
        #[derive(PartialEq, Eq, Hash)]
        pub(super) enum Op {
            $($name($name)),*
        }

        impl Op {
            #[inline]
            pub(super) fn operator(&self) -> &dyn Operator {
                match self {
                    $(Self::$name(operator) => operator),*
                }
            }
        }

        $(impl From<$name> for Op {
            fn from(operator: $name) -> Self {
                Self::$name(operator)
            }
        })*
    };
}

operators!(
    Alias, Extend, Filter, Graphs, Join, Key, Keywords, Minus, Nearest, Nodes, Optional, Read, Scan, Service, Template,
    Union, Unpack, Values
);
