//! Where plans catch up. Each kind of work has a lane of its own, so the quick never queues behind the slow.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::catch_up::CatchUp;
use super::history::Events;
use crate::broker::config::Config;
use crate::engine::Work;
use crate::flow::{Flow, Halt};
use crate::work;

/// A first result or a change that takes longer starts again in the slow lane.
const QUICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    /// Plans that usually run on the writer.
    Cheap,
    Costly,
    FirstResults,
    Slow,
}

pub(super) struct Lanes {
    config: Arc<Config>,
    threads: [Semaphore; 4],
}

impl Lanes {
    pub(super) fn new(config: Arc<Config>) -> Self {
        Self { config, threads: [16, 2 * work::cores(), 16, 16].map(Semaphore::new) }
    }

    /// `is_shared` is whether it has several views. `None` if the runtime is stopping.
    pub(super) async fn run(
        &self,
        first: Lane,
        mut catch_up: CatchUp,
        events: Events,
        is_shared: bool,
        cancel: Arc<AtomicBool>,
    ) -> Option<(CatchUp, Flow)> {
        let mut flow = Ok(());
        for lane in [first, Lane::Slow] {
            let _thread = self.threads[lane as usize].acquire().await.ok()?;
            let (config, events, cancel) =
                (Arc::clone(&self.config), events.skip(catch_up.events_done), Arc::clone(&cancel));
            let running = work::spawn(move || {
                let flow = catch_up.run(&events, &|| {
                    // Views that share a plan wait for each other, so they are split up before any one's time is over.
                    let budget = config.budget(Work::View).shortened(if is_shared { 4 } else { 1 });
                    let budget = budget.cancelled_by(Arc::clone(&cancel));
                    if lane == Lane::Slow { budget } else { budget.briefly(u64::MAX, QUICK) }
                });
                Ok::<_, Halt>((catch_up, flow))
            });
            (catch_up, flow) = running.await.ok()?;
            if !matches!(flow, Err(Halt::Detach)) {
                break;
            }
        }
        Some((catch_up, flow))
    }
}
