//! An as-of join: an OPTIONAL whose condition bounds a value of the right side by one of the left, the anchor, and which
//! keeps only the matches nearest to the anchor. That is all that EXISTS, or MAX below a bound, needs to know.
//!
//! Both sides are tables in the order of those values, so the nearest match is a seek. A changed right row cannot matter
//! to an anchor that lies past an unchanged one like it, since that one matches too and is nearer. So a push rechecks only
//! the anchors between a changed row and its unchanged neighbour.

use super::recheck::Counted;
use super::{Op, Operator, Signature};
use crate::Error;
use crate::engine::context::{Commit, Context, Side};
use crate::engine::expression::Formula;
use crate::engine::plan::{ExpressionId, Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, IndexMap, Row, bind, restrict};
use crate::engine::scalar::{Places, Point, Scale, Value};
use crate::engine::slots::{Slot, Slots};
use crate::engine::table::{Range, Table};
use crate::flow::{Flow, Halt};
use crate::rdf::Tuple;

/// Invariant: the right input reads a stage, and in a view the left one does too.
///
/// Values that do not compare with each other each have their nearest, and all matches that tie with one are kept.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Nearest {
    /// Left and right.
    pub inputs: [NodeId; 2],
    /// It holds only where the value equals the anchor or is on the side that `below` names.
    pub condition: Formula,
    pub anchor: Slot,
    pub value: Slot,
    pub below: bool,
    /// What the condition also bounds the value by, on the side away from the anchor.
    pub limits: Vec<ExpressionId>,
    /// Of two right rows that agree on these, the nearer matches wherever the farther does, `unequal` aside.
    pub alike: Slots,
    /// A variable that the condition requires to differ from a term of the left row.
    pub unequal: Option<Slot>,
    /// If set, a left row with any match comes out once, with this slot bound and without the right row.
    pub mark: Option<Slot>,
}

fn within(first: Places, second: Places) -> Places {
    *first.start().max(second.start())..=*first.end().min(second.end())
}

impl Nearest {
    /// A level, and all places past it on the side where matches lie.
    fn toward_values(&self, level: &Places) -> Places {
        if self.below { i128::MIN..=*level.end() } else { *level.start()..=i128::MAX }
    }

    /// A level, and all places past it on the other side.
    fn toward_anchors(&self, level: &Places) -> Places {
        if self.below { *level.start()..=i128::MAX } else { i128::MIN..=*level.end() }
    }

    /// Emits at least the nearest matches, for as long as `emit` returns true.
    fn matches(
        &self,
        context: &Context<'_>,
        left: &mut Row,
        emit: &mut dyn FnMut(&mut Row) -> Result<bool, Halt>,
    ) -> Flow {
        let (Op::Read(right), Some(anchor)) = (&context.plan[self.inputs[1]].op, &left[self.anchor]) else {
            return Ok(());
        };
        let anchor = Point::of(&Value::of(anchor), context.zone);
        let mut wanted = true;
        let Some(table) = right.table(context, left)? else {
            let flow = right.fetch_afresh(context, left, &mut |row| {
                wanted = !context.holds(self.condition.root, row)? || emit(row)?;
                if wanted { Ok(()) } else { Err(Halt::Enough) }
            });
            return if wanted { flow } else { Ok(()) };
        };
        for (scale, level) in anchor.levels() {
            let Some(places) = self.limited(context, left, scale, self.toward_values(&level))? else { continue };
            let mut nearest = None;
            table.walk(
                context,
                Range { slot: self.value, scale, places, descending: self.below },
                left,
                |row, found| {
                    if nearest.is_some_and(|nearest| nearest != found.place) {
                        return Ok(false);
                    }
                    let copies = found.copies(context.side);
                    if copies > 0 && context.holds(self.condition.root, row)? {
                        nearest = Some(found.place);
                        for _ in 0..copies {
                            wanted = wanted && context.budget.step().and_then(|()| emit(row))?;
                        }
                    }
                    Ok(wanted)
                },
            )?;
        }
        Ok(())
    }

    /// Those of the places that are within the limits for this left row.
    fn limited(
        &self,
        context: &Context<'_>,
        left: &Row,
        scale: Scale,
        mut places: Places,
    ) -> Result<Option<Places>, Halt> {
        for &limit in &self.limits {
            let level = context.value(limit, left)?.and_then(|limit| Point::of(&limit, context.zone).level_on(scale));
            let Some(level) = level else { return Ok(None) };
            places = within(places, self.toward_anchors(&level));
        }
        Ok(Some(places))
    }

    fn extend(&self, context: &Context<'_>, node: &Node, left: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(&node.parameters, left, &mut |left| {
            let mut matched = false;
            self.matches(context, left, &mut |row| {
                matched = true;
                if self.mark.is_some() { Ok(false) } else { emit(row).map(|()| true) }
            })?;
            match self.mark {
                _ if !matched => emit(left),
                Some(mark) => bind(left, [(mark, &Value::Boolean(true).into_term())], &mut *emit),
                None => Ok(()),
            }
        })
    }

    /// Those of both sides, if this is a view.
    fn tables<'a>(&self, context: &Context<'a>) -> Option<[&'a Table; 2]> {
        let [Op::Read(left), Op::Read(right)] = self.inputs.map(|input| &context.plan[input].op) else { return None };
        Some([left.kept(context)?, right.kept(context)?])
    }

    /// The left rows that are in both states and whose matches may have changed, each with its copies that are in both.
    fn affected(&self, commit: &Commit<'_>, node: &Node) -> Result<Counted, Halt> {
        let (context, mut affected) = (&commit.new, Counted::default());
        let mut series = IndexMap::<(Tuple, Scale), Vec<Point>>::default();
        let key = &self.alike | &node.parameters;
        for (row, _) in commit.push(self.inputs[1])?.0 {
            if let Some(point) = row[self.value].as_ref().map(|value| Point::of(&Value::of(value), context.zone)) {
                series.entry((restrict(&row, &key), point.scale)).or_default().push(point);
            }
        }
        let [left, right] =
            self.tables(context).ok_or_else(|| Error::Internal("an as-of join has no tables".into()))?;
        for ((key, _), mut changed) in series {
            let mut seed = restrict(&key, &(&context.plan[self.inputs[0]].certain | &node.parameters));
            changed.sort_unstable_by(|first, second| if self.below { second.cmp(first) } else { first.cmp(second) });
            // The farthest goes first. Its anchors include those of the other changed rows up to its neighbour.
            while let Some(farthest) = changed.pop() {
                let neighbours = self.neighbours(context, right, &key, farthest)?;
                for (scale, level) in farthest.levels() {
                    let mut places = self.toward_anchors(&level);
                    if let Some(level) = neighbours.and_then(|[_, last]| last.level_on(scale)) {
                        places = within(places, self.toward_values(&level));
                    }
                    let range = Range { slot: self.anchor, scale, places, descending: false };
                    left.walk(context, range, &mut seed, |row, found| {
                        let copies = found.copies(Side::Old).min(found.copies(Side::New));
                        if copies > 0 && affected.insert((&*row).into(), copies).is_none() {
                            context.budget.hold(row)?;
                        }
                        Ok(true)
                    })?;
                }
                let Some([first, _]) = neighbours else { break };
                while changed.pop_if(|point| if self.below { *point < first } else { *point > first }).is_some() {}
            }
        }
        Ok(affected)
    }

    /// The first and last of the fewest unchanged rows past a changed one, of which one matches wherever that does.
    fn neighbours(
        &self,
        context: &Context<'_>,
        right: &Table,
        key: &Row,
        Point { scale, place }: Point,
    ) -> Result<Option<[Point; 2]>, Halt> {
        if !scale.is_total() || self.alike.contains(self.value) {
            return Ok(None);
        }
        let (node, places) = (&context.plan[self.inputs[1]], self.toward_anchors(&(place..=place)));
        let (mut first, mut neighbours) = (None, None);
        let range = Range { slot: self.value, scale, places, descending: !self.below };
        right.walk(context, range, &mut restrict(key, &(&node.certain | &node.parameters)), |row, found| {
            let is_unchanged = found.copies(Side::Old) > 0 && found.copies(Side::New) > 0;
            if found.place != place && is_unchanged && self.alike.iter().all(|slot| row[slot] == key[slot]) {
                let (point, term) = (Point { scale, place: found.place }, self.unequal.map(|slot| row[slot].clone()));
                let (first, first_term) = first.get_or_insert_with(|| (point, term.clone()));
                neighbours = (term.is_none() || term != *first_term).then_some([*first, point]);
            }
            Ok(neighbours.is_none())
        })?;
        Ok(neighbours)
    }
}

impl Operator for Nearest {
    fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    fn formula(&self) -> Option<&Formula> {
        Some(&self.condition)
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let [left, right] = self.inputs.map(|input| &plan[input]);
        let added = self.mark.map_or_else(|| right.possible.clone(), |mark| [mark].into_iter().collect());
        let mut signature = Signature::examining(left, &(&(&right.possible | &added) | &self.condition.mentioned));
        signature.possible |= &added;
        signature
    }

    fn describe(&self, plan: &Plan) -> String {
        let [value, anchor] = [self.value, self.anchor].map(|slot| plan.show_slots([slot]));
        let mark = self.mark.map(|mark| format!(" -> {}", plan.show_slots([mark]))).unwrap_or_default();
        format!("nearest {value} to {anchor} if {}{mark}", plan.show_expression(self.condition.root))
    }

    fn fetch(&self, context: &Context<'_>, node: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        // A first result is computed in the background, and the first push would sort the left side on the writer.
        if let Some([left, _]) = self.tables(context) {
            left.arrange(&(&self.alike | &context.plan[self.inputs[1]].parameters), self.anchor, context.zone);
        }
        context.fetch(self.inputs[0], row, &mut |left| self.extend(context, node, left, emit))
    }

    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        let mut extend = |side: &Context<'_>, row: &mut Row, weight: i64| {
            self.extend(side, node, row, &mut |row| changes.add(commit.budget(), &*row, weight))
        };
        // A row that leaves is matched in the old state, where it need not pass over the rows that leave with it.
        for (mut row, weight) in commit.push(self.inputs[0])?.0 {
            extend(if weight < 0 { &commit.old } else { &commit.new }, &mut row, weight)?;
        }
        for (mut row, copies) in self.affected(commit, node)? {
            extend(&commit.old, &mut row, -copies)?;
            extend(&commit.new, &mut row, copies)?;
        }
        Ok(())
    }
}
