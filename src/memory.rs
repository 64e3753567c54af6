//! One pool of memory, with a share for each class of use, so that claims add up and no class starves another.
//!
//! Work reserves what it is about to take. Estimates can be wrong and not everything has one, so the process is measured
//! too. A refusal on that ground always rests on a fresh measurement, plus what is reserved and not yet taken.

use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

/// Work that takes no more than this at a time is never refused, so that small clients outlast a shortage.
pub(crate) const LITTLE: usize = 128 << 10;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
/// Resident bytes at the last measurement, and those claimed since.
static USED: AtomicUsize = AtomicUsize::new(0);
/// Bytes that are reserved and may not be resident yet.
static PENDING: AtomicUsize = AtomicUsize::new(0);

/// The memory of the machine, or the lowest limit of the process's cgroup and its ancestors if that is less.
pub fn total() -> usize {
    let Ok(mut system) = System::new() else { return usize::MAX };
    system.refresh_memory();
    let own = inspect(ProcessRefreshKind::nothing(), Process::cgroup_limits).flatten();
    // A container's limit is at the root of what it sees, also where its own cgroup has no memory controller.
    let total = own.or_else(|| system.cgroup_limits()).map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(total).ok().filter(|&total| total > 0).unwrap_or(usize::MAX)
}

/// What memory is used for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Class {
    Store,
    /// The state of views, the results of feeds, and large notifications.
    Views,
    /// Queries, updates and uploads.
    #[default]
    Requests,
    /// Notifications that wait for slow readers.
    Backlogs,
}

/// For each class, in hundredths of the limit: what is kept free for it, and the most that it gets.
const SHARES: [[usize; 2]; 4] = [[5, 100], [4, 60], [6, 60], [3, 20]];

/// The reserved bytes of each class.
static POOL: Mutex<[usize; 4]> = Mutex::new([0; 4]);

impl Class {
    /// Whether it has more than half of the most that it gets.
    pub(crate) fn is_half_full(self) -> bool {
        POOL.lock()[self as usize] > limit() / 200 * SHARES[self as usize][1]
    }
}

/// Whether backlogs have been forced past their share, or views are near theirs, so that large work may soon be refused.
pub(crate) fn is_overdrawn() -> bool {
    let (pool, backlogs) = (*POOL.lock(), Class::Backlogs as usize);
    pool[backlogs] > limit() / 100 * SHARES[backlogs][1] || pool[Class::Views as usize] > limit() / 2
}

/// Fails if the process is over its limit. For work that is about to take more.
pub fn check() -> Result<()> {
    claim(0)
}

/// Whether [`check`] might fail. It does not measure.
pub(crate) fn is_short() -> bool {
    USED.load(Relaxed) > limit()
}

/// Fails unless there is room for this many bytes, which the caller takes at once.
pub(crate) fn claim(bytes: usize) -> Result<()> {
    set_aside(bytes, limit()).map(|()| count_as_taken(bytes))
}

/// The size from which work is refused.
pub(crate) fn limit() -> usize {
    LIMIT.load(Relaxed)
}

/// The most bytes in each cache that requests can fill. It is small, so that caches never crowd out work.
pub(crate) fn cache_limit() -> usize {
    (limit() / 50).min(64 << 20)
}

/// Sets the limit, and measures the process.
pub(crate) fn watch(limit: usize) {
    LIMIT.store(limit, Relaxed);
    measure();
}

/// The bytes that the process has in memory now.
pub(crate) fn resident() -> usize {
    measure();
    USED.load(Relaxed)
}

fn measure() {
    let resident = inspect(ProcessRefreshKind::nothing().with_memory(), Process::memory);
    USED.store(resident.and_then(|bytes| bytes.try_into().ok()).unwrap_or(0), Relaxed);
}

fn inspect<T>(what: ProcessRefreshKind, read: fn(&Process) -> T) -> Option<T> {
    thread_local! {
        /// Under a lock, the reactor would wait for a thread of low priority that has lost its core while it measured.
        static SYSTEM: RefCell<Option<System>> = RefCell::new(System::new().ok());
    }
    SYSTEM.with_borrow_mut(|system| {
        let (system, pid) = system.as_mut().zip(sysinfo::get_current_pid().ok())?;
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, what.without_tasks());
        system.process(pid).map(read)
    })
}

/// The processor time that the process has used.
pub(crate) fn processor_time() -> Duration {
    Duration::from_millis(inspect(ProcessRefreshKind::nothing().with_cpu(), Process::accumulated_cpu_time).unwrap_or(0))
}

/// Returns to the system what is free in the allocator's common pool, and in this thread's own pages.
///
/// By itself the allocator does that only in the course of later allocations, so never in an idle or refusing broker.
pub(crate) fn give_back() {
    // The allocator would let a second caller go on at once, to measure a process that has not shrunk yet.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    mimalloc::collect(true);
}

/// The limit for work that has to go on in a shortage: three quarters of the way from the usual one to `--max-memory`.
fn urgent_limit() -> usize {
    limit().saturating_add(limit() / 16 * 3)
}

fn shortage() -> Error {
    Error::Full("the broker is short of memory (--max-memory)".into())
}

/// Counts bytes as pending, if the process has room for them below the mark.
fn set_aside(bytes: usize, mark: usize) -> Result<()> {
    let fits = || {
        let room = mark.checked_sub(USED.load(Relaxed));
        let add = |pending: usize| pending.checked_add(bytes).filter(|&sum| Some(sum) <= room);
        PENDING.fetch_update(Relaxed, Relaxed, add).is_ok()
    };
    let fits_afresh = |collect: bool| {
        if collect {
            give_back();
        }
        measure();
        fits()
    };
    if fits() || fits_afresh(false) || fits_afresh(true) { Ok(()) } else { Err(shortage()) }
}

fn count_as_taken(bytes: usize) {
    USED.fetch_add(bytes, Relaxed);
    PENDING.fetch_sub(bytes, Relaxed);
}

/// A part of the pool, which goes back when this is dropped. The default is for a request.
#[derive(Debug, Default)]
pub(crate) struct Reservation {
    class: Class,
    bytes: usize,
    /// How many of them its work may not have taken yet.
    pending: usize,
    is_urgent: bool,
}

impl Reservation {
    pub(crate) fn of(class: Class) -> Self {
        Self { class, bytes: 0, pending: 0, is_urgent: false }
    }

    /// For work that has to go on in a shortage.
    pub(crate) fn urgent(class: Class) -> Self {
        Self { class, bytes: 0, pending: 0, is_urgent: true }
    }

    /// For a plan that lasts as long as its subscription or its definition.
    pub(crate) fn for_plan(bytes: usize) -> Result<Self> {
        Self::taken(Class::Views, bytes)
    }

    /// For something that has been made already, and must be dropped if it finds no room.
    pub(crate) fn taken(class: Class, bytes: usize) -> Result<Self> {
        let mut room = Self::of(class);
        room.resize(bytes).map(|()| room)
    }

    /// For work that fills the room over some time.
    fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let (more, mark) = (bytes.saturating_sub(self.bytes), if self.is_urgent { urgent_limit() } else { limit() });
        self.take(more, mark)?;
        set_aside(more, mark).inspect_err(|_| self.force(self.bytes - more))?;
        self.pending += more;
        Ok(())
    }

    /// As [`Self::grow_to`], but a little is granted without a look.
    pub(crate) fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes > LITTLE { self.grow_to(bytes) } else { Ok(()) }
    }

    /// For work that takes the room at once. It keeps the room until it is dropped.
    #[inline]
    pub(crate) fn hold(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes.max(LITTLE) {
            self.grow_to(bytes.next_multiple_of(LITTLE))?;
            count_as_taken(std::mem::take(&mut self.pending));
        }
        Ok(())
    }

    /// For state that lasts, and grows and shrinks. A little growth is urgent, and within the room that is kept for its
    /// class it is never refused. Most calls change too little to touch the pool.
    #[inline]
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<()> {
        const GRAIN: usize = 4096;
        match bytes.checked_sub(self.bytes) {
            Some(more) if more >= GRAIN => {
                let mark = if more <= LITTLE { urgent_limit() } else { limit() };
                if !self.take(more, mark)? || more > LITTLE {
                    // Most of a large growth is resident by the time that its size is known.
                    set_aside(more.min(LITTLE), mark).inspect_err(|_| self.force(bytes - more))?;
                    count_as_taken(more.min(LITTLE));
                }
            }
            None if self.bytes - bytes >= GRAIN => self.force(bytes),
            _ => {}
        }
        Ok(())
    }

    /// For memory that is taken already. It leaves less for others.
    pub(crate) fn force(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let reserved = &mut POOL.lock()[self.class as usize];
            *reserved = *reserved - std::mem::replace(&mut self.bytes, bytes) + bytes;
        }
    }

    /// Takes from a pool of this size. Returns whether the class is still within the room that is kept for it.
    fn take(&mut self, more: usize, size: usize) -> Result<bool> {
        let (pool, class) = (&mut *POOL.lock(), self.class as usize);
        let mut wanted = *pool;
        wanted[class] = wanted[class].saturating_add(more);
        let floors = SHARES.map(|[floor, _]| limit() / 100 * floor);
        let total = wanted.iter().zip(floors).fold(0_usize, |sum, (&used, floor)| sum.saturating_add(used.max(floor)));
        let is_kept_for_it = wanted[class] <= floors[class];
        // Other classes may have been forced past their shares. Measuring the process still bounds such a growth.
        let is_small_insert = self.class == Class::Store && more <= LITTLE;
        if !is_kept_for_it && !is_small_insert && (total > size || wanted[class] > size / 100 * SHARES[class][1]) {
            return Err(shortage());
        }
        (*pool, self.bytes) = (wanted, self.bytes + more);
        Ok(is_kept_for_it)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.force(0);
        if self.pending > 0 {
            count_as_taken(self.pending);
        }
    }
}

/// Claims for something that grows from `before` to `after` bytes, once for every [`LITTLE`] of them.
#[inline]
pub(crate) fn claim_growth(before: usize, after: usize) -> Result<()> {
    match (after / LITTLE).saturating_sub(before / LITTLE) {
        0 => Ok(()),
        steps => claim(steps * LITTLE),
    }
}

/// Claims for `more` bytes of a head, body or message of which `before` have arrived. Even those below [`LITTLE`]
/// add up, when thousands of connections each leave one unfinished.
#[inline]
pub(crate) fn claim_input(before: usize, more: usize) -> Result<()> {
    const FREE: usize = 16 << 10;
    /// They lie in the connection's buffer and in the reader's, and both double as they grow.
    const COPIES: usize = 4;
    if more > 0 && before + more > FREE {
        set_aside(more, urgent_limit()).map(|()| count_as_taken(more))?;
        // Counting too much only brings the next measurement forward.
        USED.fetch_add((COPIES - 1) * more, Relaxed);
        Ok(())
    } else {
        Ok(())
    }
}

/// Appends to a buffer, if there is room.
pub(crate) fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    claim_growth(buffer.len(), buffer.len() + bytes.len())?;
    make_room(buffer, bytes.len())?;
    buffer.extend_from_slice(bytes);
    Ok(())
}

/// Makes a list able to take `more` items, if there is room for the copy that this may need.
#[inline]
pub(crate) fn make_room<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    if list.len() + more > list.capacity() {
        let mut copy = Reservation::default();
        copy.cover(size_of_val(list.as_slice()))?;
        list.reserve(more);
    }
    Ok(())
}
