//! What the views of one plan keep for one stage.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::frontier::Frontier;
use super::{Stage, StageKind, closure, group, numbered, seek, slice, window};
use crate::budget::row_bytes;
use crate::engine::context::{Commit, Context};
use crate::engine::parameters::{Arguments, Parameters};
use crate::engine::row::{Changes, IndexMap, Row, project, restrict};
use crate::engine::scalar::Zone;
use crate::engine::table::Table;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

/// About what an operator spends on each row or value in its own state.
const STATE_BYTES: usize = 160;

/// Groups are far smaller than their input, so a new partition takes that in parts of this many rows.
const GROUPED_AT_ONCE: usize = 32_768;

pub(in crate::engine) struct StageState {
    /// The rows of all partitions, behind their parameters' values.
    pub table: Table,
    parameters: Parameters,
    partitions: HashMap<Arguments, Partition>,
    /// The partitions that the clock will change, by when, and by the address of their arguments.
    schedule: BTreeMap<(i64, usize), Arguments>,
    rows_held: usize,
    bytes_held: usize,
}

struct Partition {
    arguments: Arguments,
    memory: Memory,
    frontier: Option<Box<Frontier>>,
    table_rows: usize,
    table_bytes: usize,
    due: Option<i64>,
}

enum Memory {
    None,
    Numbered(numbered::Copies),
    Group(group::Groups),
    Slice(slice::Rankings),
    Window(window::Schedule),
    Closure(closure::Forest),
}

impl Partition {
    fn new(stage: &Stage, arguments: Arguments) -> Self {
        let memory = match stage.kind {
            StageKind::Keep | StageKind::Distinct => Memory::None,
            StageKind::Numbered => Memory::Numbered(Default::default()),
            StageKind::Group(_) => Memory::Group(Default::default()),
            StageKind::Slice(_) => Memory::Slice(Default::default()),
            StageKind::Window(_) => Memory::Window(Default::default()),
            StageKind::Closure(_) => Memory::Closure(Default::default()),
        };
        Self { arguments, memory, frontier: None, table_rows: 0, table_bytes: 0, due: None }
    }

    fn state_rows(&self) -> usize {
        match &self.memory {
            Memory::None => 0,
            Memory::Numbered(copies) => copies.len(),
            Memory::Group(groups) => groups.held(),
            Memory::Slice(rankings) => rankings.held(),
            Memory::Window(schedule) => schedule.held(),
            Memory::Closure(forest) => forest.held(),
        }
    }

    fn rows_held(&self) -> usize {
        self.table_rows + self.state_rows()
    }

    fn bytes_held(&self) -> usize {
        self.table_bytes + self.state_rows() * STATE_BYTES
    }

    fn schedule_key(&self) -> Option<(i64, usize)> {
        Some((self.due?, self.arguments.as_ptr().addr()))
    }
}

/// Splits changes by the argument tuple that they belong to, dropping those of none. `keep` gives the row to file.
pub(in crate::engine) fn distribute(
    context: &Context<'_>,
    parameters: &Parameters,
    changes: Changes,
    keep: impl Fn(&Row) -> Tuple,
) -> Result<IndexMap<Arguments, Changes>, Halt> {
    let mut shares = IndexMap::<Arguments, Changes>::default();
    for (mut row, weight) in changes.0 {
        context.with_parameters(parameters.slots(), &mut row, &mut |row| match parameters.find(row) {
            Some(arguments) => shares.entry(Arc::clone(arguments)).or_default().add(context.budget, keep(row), weight),
            None => Ok(()),
        })?;
    }
    shares.values_mut().for_each(|share| *share = std::mem::take(share).net());
    Ok(shares)
}

impl StageState {
    pub fn new(stage: &Stage, zone: Zone) -> Self {
        Self {
            table: Table::new(
                stage.table_columns().collect(),
                stage.certain.clone(),
                stage.kind == StageKind::Distinct,
            ),
            parameters: Parameters::new(stage.parameters.clone(), zone),
            partitions: HashMap::default(),
            schedule: BTreeMap::new(),
            rows_held: 0,
            bytes_held: 0,
        }
    }

    pub fn rows_held(&self) -> usize {
        self.rows_held
    }

    pub fn bytes_held(&self) -> usize {
        self.bytes_held
    }

    /// The rows that would go with this view.
    pub fn rows_only_of(&self, view: &Row) -> usize {
        let arguments = self.parameters.values_in(view).filter(|arguments| self.parameters.users(arguments) == 1);
        arguments.and_then(|arguments| self.partitions.get(&*arguments)).map_or(0, Partition::rows_held)
    }

    /// When the clock next changes a row.
    pub fn due(&self) -> Option<i64> {
        self.schedule.first_key_value().map(|(&(due, _), _)| due)
    }

    /// Counts the view among the users of its partition, and fills the partition if it is new. After a failure too, the
    /// view must be released.
    pub fn acquire(&mut self, stage: &Stage, context: &Context<'_>, view: &Row) -> Flow {
        let Some(arguments) = self.admit(view) else { return Ok(()) };
        let mut seed = restrict(view, &stage.parameters);
        let (ends, (input, marked)) = match &stage.kind {
            StageKind::Group(group) => (group.ends(stage, context.plan), group.inputs(stage, context.plan)),
            StageKind::Slice(slice) => (slice.ends(stage), (stage.input, None)),
            _ => (None, (stage.input, None)),
        };
        let frontier = ends.map(|ends| Frontier::new(ends, context, &mut seed)).transpose()?.flatten();
        let is_sought = frontier.is_some();
        self.partitions
            .insert(Arc::clone(&arguments), Partition { frontier, ..Partition::new(stage, Arc::clone(&arguments)) });
        let mut rows = Changes::default();
        let mut collect = |row: &mut Row, weight: i64| {
            rows.add(context.budget, restrict(row, &stage.reads), weight)?;
            if rows.0.len() == GROUPED_AT_ONCE && matches!(stage.kind, StageKind::Group(_)) {
                rows.0.iter().for_each(|(row, _)| context.budget.release(row));
                self.apply(stage, [context; 2], &arguments, std::mem::take(&mut rows).net())?;
                self.table.settle();
            }
            Ok(())
        };
        marked.into_iter().try_for_each(|marked| context.fetch(marked, &mut seed, &mut |row| collect(row, 1)))?;
        match &stage.kind {
            _ if is_sought => {}
            StageKind::Closure(closure) => {
                closure.first_edges(stage, context, &mut seed, &mut |row| collect(row, 1))?
            }
            StageKind::Group(_) if let Some(counts) = seek::counts(context, input, &stage.reads, &seed)? => {
                counts.each(&mut seed, &mut collect)?
            }
            _ => context.fetch(input, &mut seed, &mut |row| collect(row, 1))?,
        }
        let applied = self.apply(stage, [context; 2], &arguments, rows.net());
        self.table.settle();
        applied
    }

    /// As [`Self::acquire`], but takes a new partition from `other`, which is at the same commit.
    pub fn adopt(&mut self, other: &mut Self, view: &Row) {
        let Some(arguments) = self.admit(view) else { return };
        let Some(partition) = other.partitions.remove(&arguments) else { return };
        for (tuple, copies) in other.table.extract(view) {
            self.table.add(tuple, copies);
        }
        self.table.settle();
        self.rows_held += partition.rows_held();
        self.bytes_held += partition.bytes_held();
        self.schedule.extend(partition.schedule_key().map(|key| (key, Arc::clone(&partition.arguments))));
        self.partitions.insert(arguments, partition);
    }

    /// The view's arguments for this stage, if it is their first user.
    fn admit(&mut self, view: &Row) -> Option<Arguments> {
        let arguments: Arguments = self.parameters.values_in(view)?.as_slice().into();
        self.parameters.acquire(&arguments).then_some(arguments)
    }

    pub fn release(&mut self, view: &Row) {
        let Some(arguments) = self.parameters.values_in(view) else { return };
        if self.parameters.release(&arguments)
            && let Some(partition) = self.partitions.remove(&*arguments)
        {
            self.table.extract(view);
            self.rows_held -= partition.rows_held();
            self.bytes_held -= partition.bytes_held();
            partition.schedule_key().and_then(|key| self.schedule.remove(&key));
        }
    }

    /// How a commit changes the stage's input, by partition. Changes nothing itself.
    pub fn prepare(&self, stage: &Stage, commit: &Commit<'_>) -> Result<IndexMap<Arguments, Changes>, Halt> {
        let commit = commit.with_parameters(&self.parameters);
        let mut changes = commit.push(stage.input)?;
        if let StageKind::Closure(closure) = &stage.kind {
            changes = closure.with_sources(&commit.new, &self.table, changes)?;
        }
        let mut shares = distribute(&commit.new, &self.parameters, changes, |row| restrict(row, &stage.reads))?;
        shares.retain(|_, share| !share.0.is_empty());
        for (_, arguments) in self.schedule.range(..=(commit.new.moment.time, usize::MAX)) {
            shares.entry(Arc::clone(arguments)).or_default();
        }
        Ok(shares)
    }

    /// Applies the net change of one partition's input. `sides` are the old and the new state.
    pub fn apply(&mut self, stage: &Stage, sides: [&Context<'_>; 2], arguments: &[Term], mut rows: Changes) -> Flow {
        let Some(partition) = self.partitions.get_mut(arguments) else { return Ok(()) };
        let context = sides[1];
        let mut base = context.plan.empty_row();
        stage.parameters.iter().zip(arguments).for_each(|(slot, value)| base[slot] = Some(value.clone()));
        partition.frontier.iter_mut().try_for_each(|it| it.sift(context, &stage.reads, &mut base, &mut rows))?;
        context.budget.steps(rows.0.len())?;
        self.rows_held -= partition.rows_held();
        self.bytes_held -= partition.bytes_held();
        partition.schedule_key().and_then(|key| self.schedule.remove(&key));
        let output = &mut |values: Tuple, weight: i64| {
            let tuple: Tuple = arguments.iter().cloned().map(Some).chain(values).collect();
            let bytes = row_bytes(&tuple).cast_signed();
            let growth = self.table.add(tuple, weight) as isize;
            partition.table_rows = partition.table_rows.saturating_add_signed(growth);
            partition.table_bytes = partition.table_bytes.saturating_add_signed(growth * bytes);
        };
        let applied = match (&stage.kind, &mut partition.memory) {
            (_, Memory::Numbered(copies)) => numbered::apply(stage, copies, context, rows, output),
            (StageKind::Group(group), Memory::Group(groups)) => group.apply(groups, context, rows, output),
            (StageKind::Slice(slice), Memory::Slice(rankings)) => slice.apply(stage, rankings, context, rows, output),
            (StageKind::Closure(closure), Memory::Closure(forest)) => {
                closure.apply(stage, forest, sides, base, rows, output)
            }
            (StageKind::Window(window), Memory::Window(schedule)) => {
                let applied = window.apply(stage, schedule, context, &base, rows, output);
                partition.due = schedule.due();
                applied
            }
            _ => {
                rows.0.iter().for_each(|(row, weight)| output(project(row, &stage.columns), *weight));
                Ok(())
            }
        };
        self.rows_held += partition.rows_held();
        self.bytes_held += partition.bytes_held();
        self.schedule.extend(partition.schedule_key().map(|key| (key, Arc::clone(&partition.arguments))));
        applied?;
        context.budget.allow(partition.bytes_held())
    }
}
