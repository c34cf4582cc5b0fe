//! Turns the concrete sizes that the front end computes into expressions that hold for every size.
//!
//! A run-time dim is a plain `usize` to the traced code, which can do anything with it. So reading one adds a guard
//! that limits the trace to that value. When a dim that was read comes back, as in `zeros_of(x.shape())`, it becomes
//! its symbol again. The trace at another size is then equal, and needs no second lowering.

use super::value::{Trace, Value};
use crate::ir::{BuilderState, DimExpr, Dims, Guard, ViewOp};
use crate::layout::{AxisSet, Position, SizeRule, Sizes, View};
use crate::shape::DimInfo;
use std::panic::Location;

/// The traced code has read the sizes of some axes.
pub(super) fn note_read(
    value: &Value,
    dims: &[DimInfo],
    axes: AxisSet,
    location: &'static Location<'static>,
) {
    let Some((trace, id)) = value.get_definition() else {
        return;
    };
    let mut builder = trace.builder.lock();
    let read_dims = &mut trace.lock().read_dims;
    for (axis, dim) in builder
        .function
        .get_type(id)
        .dims
        .clone()
        .iter()
        .enumerate()
        .filter(|&(axis, dim)| axes.has(axis) && !dim.is_constant())
    {
        builder.read_size(dim, location);
        move_to_end(read_dims, (dims[axis].name, dim.clone()));
    }
}

/// `find_read` prefers the size that was read last.
fn move_to_end<Entry: PartialEq>(read_dims: &mut Vec<Entry>, entry: Entry) {
    read_dims.retain(|known| *known != entry);
    read_dims.push(entry);
}

/// An axis becomes a factor of a product dim, whose tensors keep its size.
pub(super) fn note_merged(value: &Value, name: Option<&'static str>, axis: usize) {
    if let Some((trace, id)) = value.get_definition() {
        let entry = (
            name,
            trace.builder.lock().function.get_type(id).dims[axis].clone(),
        );
        let merged_dims = &mut trace.lock().merged_dims;
        if !merged_dims.contains(&entry) {
            merged_dims.push(entry);
        }
    }
}

/// The traced code has read the sizes that a tensor keeps. Those of an argument are part of the cache key.
pub(super) fn note_factors_read(value: &Value, location: &'static Location<'static>) {
    if let Some((trace, _)) = value.get_definition() {
        let mut builder = trace.builder.lock();
        let state = &mut *trace.lock();
        for entry in state
            .merged_dims
            .iter()
            .filter(|(_, dim)| !dim.is_constant())
        {
            builder.read_size(&entry.1, location);
            move_to_end(&mut state.read_dims, entry.clone());
        }
    }
}

pub(super) struct Symbolizer<'a> {
    pub trace: &'a Trace,
    pub builder: &'a mut BuilderState,
    pub location: &'static Location<'static>,
}

impl Symbolizer<'_> {
    /// The size that was read last with this value, preferably under this name.
    fn find_read(&self, name: Option<&str>, size: usize) -> Option<DimExpr> {
        let state = self.trace.lock();
        let candidates = state
            .read_dims
            .iter()
            .filter(|(_, dim)| self.builder.get_hint(dim) == size);
        candidates
            .max_by_key(|(known, _)| *known == name)
            .map(|(_, dim)| dim.clone())
    }

    /// A size that the caller passed for a dim of this type.
    pub(super) fn resolve(&self, info: DimInfo, size: usize) -> DimExpr {
        info.size
            .is_none()
            .then(|| self.find_read(info.name, size))
            .flatten()
            .unwrap_or(size.into())
    }

    pub(super) fn resolve_all(&self, infos: &[DimInfo], sizes: &Sizes) -> Dims {
        infos
            .iter()
            .zip(sizes.iter())
            .map(|(&info, &size)| self.resolve(info, size))
            .collect()
    }

    /// An index that the caller passed. If it has read the size of the axis, the last indices count from the end.
    fn resolve_index(&self, dim: &DimExpr, index: usize, len: usize) -> DimExpr {
        let is_read = self.builder.reads.iter().any(|(known, _)| known == dim);
        if is_read && index > 0 && index + len == self.builder.get_hint(dim) {
            dim - len
        } else {
            index.into()
        }
    }

    fn resolve_position(
        &self,
        dim: &DimExpr,
        Position {
            offset,
            is_from_end,
        }: Position,
    ) -> DimExpr {
        match is_from_end {
            true => dim - offset,
            false => self
                .find_read(None, offset)
                .filter(|_| offset > 0)
                .unwrap_or(offset.into()),
        }
    }

    /// The symbolic form of a view of a value with the dims `source`. The result has the declared dims `infos`.
    pub(super) fn symbolize(
        &mut self,
        source: &[DimExpr],
        view: &View,
        rule: SizeRule,
        infos: &[DimInfo],
    ) -> ViewOp {
        match *view {
            View::Reshape(ref sizes) => ViewOp::Reshape(match rule {
                SizeRule::Regroup { groups, given } => {
                    self.regroup(source, sizes, infos, &groups[..sizes.rank()], given)
                }
                _ => self.reshape_freely(source, sizes, infos),
            }),
            View::Broadcast {
                ref sizes, added, ..
            } => {
                let mut dims = self.resolve_all(infos, sizes).to_vec();
                if matches!(rule, SizeRule::Unchanged) {
                    (0..dims.len())
                        .filter(|&axis| !added.has(axis))
                        .zip(source)
                        .for_each(|(axis, dim)| dims[axis] = dim.clone());
                }
                ViewOp::Broadcast {
                    dims: dims.into(),
                    added,
                }
            }
            View::Permute(order) => ViewOp::Permute(order),
            View::Slice {
                axis,
                start,
                len,
                step,
            } => self.slice(&source[axis], axis, [start, len], step, rule, infos[axis]),
            View::Select { axis, index } => ViewOp::Select {
                axis,
                index: match rule {
                    SizeRule::Index(position) => self.resolve_position(&source[axis], position),
                    _ => self.resolve_index(&source[axis], index, 1),
                },
            },
            View::Squeeze { axis } => {
                self.builder
                    .require(Guard::Equal(source[axis].clone(), DimExpr::ONE));
                ViewOp::Select {
                    axis,
                    index: DimExpr::ZERO,
                }
            }
            View::Diagonals { sets, rank } => ViewOp::Diagonals { sets, rank },
        }
    }

    fn slice(
        &mut self,
        dim: &DimExpr,
        axis: usize,
        [start, len]: [usize; 2],
        step: isize,
        rule: SizeRule,
        info: DimInfo,
    ) -> ViewOp {
        let (start, len) = match rule {
            SizeRule::Unchanged if step < 0 => return ViewOp::flip(axis, dim.clone()),
            SizeRule::Unchanged => (
                DimExpr::ZERO,
                (dim + (step.unsigned_abs() - 1)) / step.unsigned_abs(),
            ),
            SizeRule::Chunk { index, count } => {
                self.builder
                    .require(Guard::Equal(dim.clone(), dim / count * count));
                (dim / count * index, dim / count)
            }
            SizeRule::Range(ends) => {
                let [start, end] = ends.map(|position| self.resolve_position(dim, position));
                let stride = step.unsigned_abs();
                if step == 1 {
                    (start.clone(), end - start)
                } else {
                    // The inference of a slice sees only the indices that it keeps.
                    for (lower, upper) in [(&DimExpr::ZERO, &start), (&start, &end), (&end, dim)] {
                        self.builder
                            .require(Guard::AtMost(lower.clone(), upper.clone()));
                    }
                    let len = (&end - &start + (stride - 1)) / stride;
                    (if step < 0 { end.maximum(1) - 1 } else { start }, len)
                }
            }
            _ => (
                if step == 1 {
                    self.resolve_index(dim, start, len)
                } else {
                    start.into()
                },
                self.resolve(info, len),
            ),
        };
        ViewOp::Slice {
            axis,
            start,
            len,
            step,
        }
    }

    /// Each group of source axes must have as many elements as the axes that it becomes.
    fn regroup(
        &mut self,
        source: &[DimExpr],
        sizes: &Sizes,
        infos: &[DimInfo],
        groups: &[AxisSet],
        given: AxisSet,
    ) -> Dims {
        let is_given = |axis: usize| given.has(axis) || infos[axis].size.is_some();
        let count = |group: AxisSet| {
            (0..source.len())
                .filter(|&axis| group.has(axis))
                .fold(DimExpr::ONE, |count, axis| count * &source[axis])
        };
        let count_members = |dims: &[DimExpr], group| {
            dims.iter()
                .zip(groups)
                .filter(|&(_, &other)| other == group)
                .fold(DimExpr::ONE, |count, (dim, _)| count * dim)
        };
        let mut dims = Vec::from_iter((0..sizes.rank()).map(|axis| {
            if is_given(axis) {
                self.resolve(infos[axis], sizes[axis])
            } else {
                DimExpr::ONE
            }
        }));
        for axis in (0..sizes.rank()).filter(|&axis| !is_given(axis)) {
            dims[axis] = count(groups[axis]) / count_members(&dims, groups[axis]);
        }
        for &group in groups {
            self.builder
                .require(Guard::Equal(count(group), count_members(&dims, group)));
        }
        dims.into()
    }

    /// A reshape to the caller's sizes. If it computed just one of them itself, that is what the others leave.
    fn reshape_freely(&mut self, source: &[DimExpr], sizes: &Sizes, infos: &[DimInfo]) -> Dims {
        let mut dims = self.resolve_all(infos, sizes).to_vec();
        let computed = Vec::from_iter(
            (0..dims.len()).filter(|&axis| infos[axis].size.is_none() && dims[axis].is_constant()),
        );
        let count = DimExpr::product(source);
        if let [axis] = computed[..]
            && sizes.count() > 0
            && count != DimExpr::product(&dims)
        {
            self.builder.read_size(&count, self.location);
            dims[axis] = DimExpr::ONE;
            dims[axis] = count / DimExpr::product(&dims);
        }
        dims.into()
    }
}
