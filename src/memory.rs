//! The memory of the whole process, watched so that work is refused before the kernel ends it.

use std::sync::atomic::{AtomicBool, Ordering};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

static SHORT: AtomicBool = AtomicBool::new(false);

/// The memory of the machine, or of the container if that is less.
pub fn total() -> usize {
    let Ok(mut system) = System::new() else { return usize::MAX };
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(total).ok().filter(|&total| total > 0).unwrap_or(usize::MAX)
}

/// Fails if the process was over its limit when it was last measured. For work that is about to take more.
pub fn check() -> Result<()> {
    if SHORT.load(Ordering::Relaxed) {
        Err(Error::Full("the broker is short of memory (--max-memory)".into()))
    } else {
        Ok(())
    }
}

/// Measures the process, for [`check`].
pub(crate) struct Gauge(System);

impl Gauge {
    /// `None` on a system that cannot tell.
    pub(crate) fn new() -> Option<Self> {
        System::new().ok().map(Self)
    }

    pub(crate) fn measure(&mut self, limit: usize) {
        let Ok(pid) = sysinfo::get_current_pid() else { return };
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        self.0.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        SHORT.store(self.0.process(pid).is_some_and(|process| process.memory() > limit as u64), Ordering::Relaxed);
    }
}
