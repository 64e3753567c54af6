//! Many rows on all cores. Other threads evaluate shares of them, and send their rows to the one that asked.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Instant;

use crate::Error;
use crate::engine::context::Context;
use crate::engine::federation::{Federation, Remote, Reply};
use crate::engine::once::Evaluation;
use crate::engine::operators::Op;
use crate::engine::part::{Part, Share};
use crate::engine::plan::{NodeId, Plan};
use crate::engine::row::{Emit, Row};
use crate::engine::slots::{Slot, Slots};
use crate::flow::{Flow, Halt};
use crate::rdf::{BulkInterning, Term};
use crate::store::Probe;
use crate::work;

/// An input is divided if the scan that drives it has this many rows.
const WORTH_SHARES: usize = 512;
/// Other threads help once it is known to take this many steps.
const WORTH_THREADS: u64 = 16_384;
const MOST_THREADS: usize = 8;
const ROWS_IN_A_CHUNK: usize = 2048;
const CHUNKS_WAITING: usize = 8;

/// Rows, one after the other, or why a share has failed.
type Chunk = Result<Vec<Option<Term>>, Halt>;

struct NoService;

impl Remote for NoService {
    fn select(&self, _: &str, _: &str) -> Result<Reply, Halt> {
        Err(Error::Internal("a SERVICE was evaluated in shares".into()).into())
    }
}

struct Shares<'a> {
    input: NodeId,
    scan: NodeId,
    rows: usize,
    count: usize,
    taken: AtomicUsize,
    /// The slots that are sent, and for each whether the snapshot might not hold its term.
    columns: &'a [(Slot, bool)],
}

/// As [`Context::stream`], in no order. Of the slots that the input binds, a row may have only those in `reads`.
pub(in crate::engine) fn stream(
    context: &Context<'_>,
    input: NodeId,
    reads: &Slots,
    seed: &mut Row,
    emit: Emit<'_>,
) -> Flow {
    let threads = work::cores().min(MOST_THREADS);
    let is_alone = threads == 1 || context.budget.is_brief();
    let driver = if is_alone { None } else { driver(context, input, seed)? };
    let Some(((scan, rows), computed)) = driver.and_then(|it| Some((it, computed_slots(context.plan, input)?))) else {
        return context.stream(input, seed, emit);
    };
    // A row without values needs a column too.
    let open = reads.iter().chain(context.plan[scan].certain.iter().take(usize::from(reads.is_empty())));
    let columns: Vec<_> = open.map(|slot| (slot, computed.contains(slot))).collect();
    let count = (threads * 4).next_power_of_two();
    let shares = &Shares { input, scan, rows, count, taken: 0.into(), columns: &columns };
    let (plan, moment, zone, start) = (context.plan, context.moment, context.zone, &seed.to_vec());
    let mut foreign = start.clone();
    let mut receive = |chunk: Chunk, emit: Emit<'_>| {
        chunk?.chunks_exact(columns.len().max(1)).try_for_each(|values| {
            context.budget.step()?;
            columns.iter().zip(values).for_each(|(&(slot, _), value)| foreign[slot] = value.as_ref().map(Term::lend));
            emit(&mut foreign)
        })
    };
    std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_WAITING);
        let (mut sender, before, mut own_rows) = (Some(sender), context.budget.spent(), 0_usize);
        let mut work = || {
            while let Some(part) = shares.next() {
                let expected = (context.budget.spent() - before) * count as u64;
                if let Some(sender) = sender.take_if(|_| expected.max(rows as u64 * 2) >= WORTH_THREADS) {
                    for _ in 1..threads {
                        let (sender, budget) = (sender.clone(), context.budget.for_another_thread());
                        work::help(scope, move || {
                            let evaluation = Evaluation { moment, zone, budget: &budget, remote: &NoService };
                            _ = work::contain(|| shares.send_all(&evaluation, plan, start, &sender))
                                .map_err(|halt| sender.send(Err(halt)));
                        });
                    }
                }
                context.fetch_part(input, part, seed, &mut |row| {
                    own_rows += 1;
                    if own_rows.is_multiple_of(ROWS_IN_A_CHUNK / 2) {
                        chunks.try_iter().try_for_each(|chunk| receive(chunk, emit))?;
                    }
                    emit(row)
                })?;
            }
            drop(sender.take());
            chunks.iter().try_for_each(|chunk| receive(chunk, emit))
        };
        work().inspect_err(|_| shares.taken.store(count, Relaxed))
    })
}

impl Shares<'_> {
    fn next(&self) -> Option<Part> {
        let number = Some(self.taken.fetch_add(1, Relaxed)).filter(|&number| number < self.count)?;
        Some(Part { scan: self.scan, objects: Probe::ANY_OBJECT, subjects: Share::new(number, self.count, self.rows) })
    }

    fn send_all(&self, evaluation: &Evaluation<'_>, plan: &Plan, seed: &Row, sender: &mpsc::SyncSender<Chunk>) -> Flow {
        let (mut chunk, full) = (Vec::new(), ROWS_IN_A_CHUNK * self.columns.len());
        let send = |chunk| {
            // The thread that receives may be waiting for a slow reader. It keeps the time limit for both.
            let (started, sent) = (Instant::now(), sender.send(Ok(chunk)));
            evaluation.budget.excuse(started.elapsed());
            sent.map_err(|_| Halt::from(Error::Cancelled))
        };
        let _apart = BulkInterning::default();
        plan.on_deep_stack(|| {
            evaluation.with_memo(plan, &[], &Federation::new(&NoService, plan), |context, _| {
                std::iter::from_fn(|| self.next()).try_for_each(|part| {
                    context.fetch_part(self.input, part, &mut seed.to_vec(), &mut |row| {
                        let mut is_long = false;
                        chunk.extend(self.columns.iter().map(|&(slot, is_computed)| {
                            let term = row[slot].as_ref()?;
                            is_long |= is_computed && term.long_len() > 0;
                            Some(if is_computed { term.clone() } else { term.lend() })
                        }));
                        if chunk.len() < full && !is_long { Ok(()) } else { send(std::mem::take(&mut chunk)) }
                    })
                })
            })
        })?;
        send(chunk)
    }
}

/// The scan that an evaluation of the node would start from, and its size, if that is worth dividing.
fn driver(context: &Context<'_>, mut id: NodeId, seed: &mut Row) -> Result<Option<(NodeId, usize)>, Halt> {
    let (root, cap) = (id, WORTH_THREADS as usize);
    while context.plan[id].uses == 1 {
        id = match &context.plan[id].op {
            // Reading a scan takes no longer than receiving its rows.
            Op::Scan(scan) if id != root && scan.triple[0].value(seed).is_none() => {
                return Ok(Some((id, context.estimate(id, seed, cap)?)).filter(|&(_, rows)| rows >= WORTH_SHARES));
            }
            Op::Join(join) => {
                let sizes = join.inputs.iter().map(|&input| Ok((context.estimate(input, seed, cap)?, input.0)));
                let Some((_, smallest)) = sizes.collect::<Result<Vec<_>, Halt>>()?.into_iter().min() else { break };
                NodeId(smallest)
            }
            op @ (Op::Filter(_) | Op::Extend(_) | Op::Optional(_) | Op::Minus(_)) => op.operator().inputs()[0],
            _ => break,
        };
    }
    Ok(None)
}

/// The slots that expressions bind below the node. `None` if it has an operator whose work each thread would repeat.
fn computed_slots(plan: &Plan, root: NodeId) -> Option<Slots> {
    let (mut computed, mut pending) = (Slots::default(), vec![root]);
    while let Some(node) = pending.pop().map(|id| &plan[id]) {
        match &node.op {
            _ if node.uses > 1 => return None,
            Op::Extend(extend) => computed.insert(extend.target),
            Op::Alias(_) => computed |= &node.possible,
            Op::Scan(_) | Op::Join(_) | Op::Filter(_) | Op::Optional(_) | Op::Minus(_) | Op::Union(_) => {}
            Op::Values(_) | Op::Graphs(_) | Op::Keywords(_) => {}
            _ => return None,
        }
        pending.extend(node.operator().inputs().iter().chain(node.operator().patterns()));
    }
    Some(computed)
}
