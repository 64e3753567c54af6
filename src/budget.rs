//! The time and memory that one evaluation may use.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::flow::{Flow, Halt};
use crate::memory::{Class, Reservation};
use crate::rdf::Term;
use crate::{Error, time_slices};

/// Steps between two looks at the clock.
const STRIDE: u64 = 256;
/// About what a step takes.
pub(crate) const STEP: Duration = Duration::from_nanos(100);
/// The longest that one indivisible piece of brief work may take at worst.
const LONGEST_INLINE: Duration = Duration::from_millis(20);
/// What a row costs in the tables that hold it, beyond its columns.
const ROW_OVERHEAD: usize = 96;

/// A view that holds no more than this goes on even when the process is short of memory.
const LITTLE: usize = 4 << 20;

/// Which limit applies, so that a refusal can name its flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants name themselves")]
pub enum Work {
    Query,
    Update,
    View,
}

/// Every operator charges this as it works, and stops when told to.
pub struct Budget {
    work: Work,
    time: Duration,
    memory: usize,
    /// On a shared thread, the steps after which the work must move to one of its own.
    detach_after: Option<u64>,
    cancel: Option<Arc<AtomicBool>>,
    /// Set at the first look at the clock, which short work never reaches.
    deadline: Cell<Option<Instant>>,
    steps: Cell<u64>,
    next_check: Cell<u64>,
    /// Where the share of the present part of the work ends, in steps.
    ceiling: Cell<u64>,
    has_met_indivisible_work: Cell<bool>,
    held: Cell<usize>,
    room: RefCell<Reservation>,
}

impl Budget {
    /// The budget of work on a thread of its own.
    pub fn new(work: Work, time: Duration, memory: usize) -> Self {
        let room = Reservation::of(if work == Work::View { Class::Views } else { Class::Requests }).into();
        let (deadline, next_check) = (None.into(), STRIDE.into());
        Self {
            work,
            time,
            memory,
            detach_after: None,
            cancel: None,
            deadline,
            steps: 0.into(),
            next_check,
            ceiling: u64::MAX.into(),
            has_met_indivisible_work: false.into(),
            held: 0.into(),
            room,
        }
    }

    /// For a thread that others wait on: past `steps`, or past `time`, the work ends with [`Halt::Detach`].
    pub fn briefly(self, steps: u64, time: Duration) -> Self {
        Self { detach_after: Some(steps), next_check: steps.min(STRIDE).into(), time: time.min(self.time), ..self }
    }

    /// The same budget with a fraction of the time.
    pub fn shortened(self, divisor: u32) -> Self {
        Self { time: self.time / divisor, ..self }
    }

    /// The work ends with [`Error::Cancelled`] soon after the flag is set.
    pub fn cancelled_by(self, cancel: Arc<AtomicBool>) -> Self {
        Self { cancel: Some(cancel), ..self }
    }

    /// For a thread that helps with the work. It ends when this one does.
    pub fn for_another_thread(&self) -> Self {
        let (cancel, deadline) = (self.cancel.clone(), self.deadline.clone());
        Self { cancel, deadline, ..Self::new(self.work, self.time, self.memory) }
    }

    /// Whether the work runs on a thread that others wait on.
    pub fn is_brief(&self) -> bool {
        self.detach_after.is_some()
    }

    /// The steps charged so far.
    pub fn spent(&self) -> u64 {
        self.steps.get()
    }

    /// About the steps in a fraction of its time. Brief work moves to another thread before a share could matter.
    pub fn share(&self, divisor: u32) -> u64 {
        let steps = (self.time / divisor).as_nanos() / STEP.as_nanos();
        steps.try_into().ok().filter(|_| !self.is_brief()).unwrap_or(u64::MAX)
    }

    /// Until the next call, work fails soon after this many further steps.
    pub fn limit(&self, steps: Option<u64>) {
        self.ceiling.set(steps.map_or(u64::MAX, |steps| self.spent().saturating_add(steps)));
    }

    /// Runs work under [`Self::limit`].
    pub fn at_most<T>(&self, steps: u64, work: impl FnOnce() -> T) -> T {
        self.limit(Some(steps));
        let outcome = work();
        self.limit(None);
        outcome
    }

    /// Leaves out time that was spent on something else, such as waiting for a reader.
    pub fn excuse(&self, waited: Duration) {
        self.deadline.set(self.deadline.get().map(|deadline| deadline.checked_add(waited).unwrap_or(deadline)));
    }

    /// Charges about one probe's worth of time.
    #[inline]
    pub fn step(&self) -> Flow {
        self.steps(1)
    }

    /// Charges several steps.
    #[inline]
    pub fn steps(&self, steps: usize) -> Flow {
        self.steps.set(self.steps.get() + steps as u64);
        if self.steps.get() <= self.next_check.get() { Ok(()) } else { self.check() }
    }

    /// Runs work that cannot be stopped half-way, unless the longest that it could take is too long. Its time is charged.
    #[inline]
    pub fn indivisibly<T>(&self, longest: Duration, work: impl FnOnce() -> T) -> Result<T, Halt> {
        if longest < Duration::from_micros(100) {
            return Ok(work());
        }
        self.admit(longest)?;
        let (started, outcome) = (Instant::now(), work());
        self.steps((started.elapsed().as_nanos() / STEP.as_nanos()) as usize).map(|()| outcome)
    }

    fn admit(&self, longest: Duration) -> Flow {
        let brief_time = |steps: u64| STEP.saturating_mul(steps.try_into().unwrap_or(u32::MAX)).min(self.time);
        match self.detach_after {
            Some(steps) if longest > brief_time(steps).max(LONGEST_INLINE) => {
                self.has_met_indivisible_work.set(true);
                Err(Halt::Detach)
            }
            None if longest > self.time => {
                let (name, time) = (self.name(), self.time);
                Err(Error::OverBudget(format!("the {name} could take longer than {time:?} (--max-{name}-time)")).into())
            }
            _ => Ok(()),
        }
    }

    /// Whether brief work has ended because [`Self::indivisibly`] could have taken too long.
    pub fn has_met_indivisible_work(&self) -> bool {
        self.has_met_indivisible_work.get()
    }

    #[cold]
    fn check(&self) -> Flow {
        let steps = self.steps.get();
        self.next_check.set((steps + STRIDE).min(self.detach_after.unwrap_or(u64::MAX)));
        if self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            return Err(Error::Cancelled.into());
        }
        let now = Instant::now();
        time_slices::renew(now);
        let deadline = self.deadline.get().or_else(|| now.checked_add(self.time));
        self.deadline.set(deadline);
        let late = deadline.is_some_and(|deadline| now > deadline);
        match self.detach_after {
            Some(most) if late || steps > most => Err(Halt::Detach),
            None if late => {
                let (name, time) = (self.name(), self.time);
                Err(Error::OverBudget(format!("the {name} took longer than {time:?} (--max-{name}-time)")).into())
            }
            _ if steps > self.ceiling.get() => {
                Err(Error::OverBudget(format!("it needs more than its share of --max-{}-time", self.name())).into())
            }
            _ => Ok(()),
        }
    }

    /// Charges for keeping a row until the work ends.
    pub fn hold(&self, row: &[Option<Term>]) -> Flow {
        self.hold_bytes(row_bytes(row))
    }

    /// Charges for keeping this many bytes until the work ends.
    pub fn hold_bytes(&self, bytes: usize) -> Flow {
        let before = self.held.replace(self.held.get() + bytes);
        self.allow(self.held.get())?;
        if self.work != Work::View || before > LITTLE {
            self.room.borrow_mut().hold(self.held.get())?;
        }
        Ok(())
    }

    /// Gives back what [`Self::hold`] charged.
    pub fn release(&self, row: &[Option<Term>]) {
        self.release_bytes(row_bytes(row));
    }

    /// Gives back what [`Self::hold_bytes`] charged.
    pub fn release_bytes(&self, bytes: usize) {
        self.held.set(self.held.get().saturating_sub(bytes));
    }

    /// Runs work that keeps nothing, and gives back what it was charged for holding.
    pub fn releasing<T>(&self, work: impl FnOnce() -> T) -> T {
        let (before, outcome) = (self.held.get(), work());
        self.held.set(before);
        outcome
    }

    /// Fails if this many bytes are past the limit.
    pub fn allow(&self, bytes: usize) -> Flow {
        if bytes <= self.memory {
            // Brief work adds little, however much its view holds already.
            return if bytes > LITTLE && !self.is_brief() { Ok(crate::memory::check()?) } else { Ok(()) };
        }
        let flag = if self.work == Work::View { "--max-view-memory" } else { "--max-request-memory" };
        let (name, limit) = (self.name(), self.memory);
        Err(Error::OverBudget(format!("the {name} needs more than {limit} bytes of memory ({flag})")).into())
    }

    fn name(&self) -> &'static str {
        match self.work {
            Work::Query => "query",
            Work::Update => "update",
            Work::View => "view",
        }
    }
}

/// About what it costs to hold a row. Long text counts, since it may have been computed for this row alone.
pub fn row_bytes(row: &[Option<Term>]) -> usize {
    let long_text = row.iter().flatten().map(Term::long_len);
    ROW_OVERHEAD + size_of_val(row) + long_text.sum::<usize>()
}
