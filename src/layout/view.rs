//! Views: the ways to reindex a buffer without moving an element.

use super::sizes::{AxisSet, MAX_RANK, Sizes};
use super::strides::Layout;
use crate::error::{ErrorKind, ShapeError};
use core::fmt::Display;

/// A reindexing, as plain data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// The same elements in logical order. The only view that may need a copy.
    Reshape(Sizes),
    /// Inserts the axes `added`, and broadcasts those of size 1.
    Broadcast {
        sizes: Sizes,
        added: AxisSet,
        /// The strides for a contiguous source, if the shape types have computed them.
        strides: Option<&'static [isize]>,
    },
    /// Axis `i` of the result is axis `order[i]` of the source.
    Permute(Sizes),
    Slice {
        axis: usize,
        start: usize,
        len: usize,
        step: isize,
    },
    Select {
        axis: usize,
        index: usize,
    },
    /// Removes an axis whose size must be 1.
    Squeeze {
        axis: usize,
    },
    /// Axis `i` of the result runs along the diagonal of the axes `sets[i]`, or has size 1 if there
    /// are none. An axis that is in no set stays at index 0.
    Diagonals {
        sets: [AxisSet; MAX_RANK],
        rank: usize,
    },
}

impl View {
    /// NumPy's broadcast: the missing axes are added in front.
    #[inline]
    pub(crate) const fn broadcast(source: &Sizes, target: &Sizes) -> Self {
        let added = AxisSet::range(0..target.rank().saturating_sub(source.rank()));
        Self::Broadcast {
            sizes: *target,
            added,
            strides: None,
        }
    }

    #[inline]
    pub(crate) const fn swap(rank: usize, [first, second]: [usize; 2]) -> Self {
        let order = Sizes::new([0, 1, 2, 3, 4, 5].split_at(rank).0);
        Self::Permute(order.with(first, second).with(second, first))
    }

    #[inline]
    pub(crate) const fn flip(source: &Sizes, axis: usize) -> Self {
        let len = source.at(axis);
        Self::Slice {
            axis,
            start: len.saturating_sub(1),
            len,
            step: -1,
        }
    }

    /// The diagonal of the last two axes.
    pub(crate) const fn diagonal(rank: usize) -> Self {
        let mut sets = [
            AxisSet(1),
            AxisSet(2),
            AxisSet(4),
            AxisSet(8),
            AxisSet(16),
            AxisSet(32),
        ];
        sets[rank - 2] = AxisSet::range(rank - 2..rank);
        Self::Diagonals {
            sets,
            rank: rank - 1,
        }
    }

    /// Whether a slice stays on an axis of `size`.
    #[inline(always)]
    pub(crate) const fn is_range_valid(size: usize, start: usize, len: usize, step: isize) -> bool {
        let last = start as i128 + (len as i128 - 1) * step as i128;
        step != 0
            && if len == 0 {
                start <= size
            } else {
                start < size && 0 <= last && last < size as i128
            }
    }

    /// The sizes of the result, or `None` if the view is invalid for `source`.
    #[inline]
    pub(crate) const fn sizes(&self, source: &Sizes) -> Option<Sizes> {
        match self.reindex(source, &[0; MAX_RANK]) {
            Some((sizes, ..)) => Some(sizes),
            None => None,
        }
    }

    /// The new sizes, the new strides and the change of the offset. The strides of a reshape are left at
    /// 0.
    #[cfg_attr(not(debug_assertions), inline(always))]
    const fn reindex(
        &self,
        source: &Sizes,
        source_strides: &[isize; MAX_RANK],
    ) -> Option<(Sizes, [isize; MAX_RANK], isize)> {
        let rank = source.rank();
        let mut sizes = Sizes::SCALAR;
        let mut strides = [0; MAX_RANK];
        let view = match *self {
            Self::Squeeze { axis } if axis < rank && source.at(axis) == 1 => {
                Self::Select { axis, index: 0 }
            }
            other => other,
        };
        match view {
            Self::Reshape(sizes) if sizes.is_countable() && sizes.count() == source.count() => {
                Some((sizes, strides, 0))
            }
            Self::Broadcast { sizes, added, .. }
                if sizes.is_countable() && rank + added.len() == sizes.rank() =>
            {
                let mut axis = 0;
                let mut source_axis = 0;
                while axis < sizes.rank() {
                    if !added.has(axis) {
                        if source.at(source_axis) == sizes.at(axis) {
                            strides[axis] = source_strides[source_axis];
                        } else if source.at(source_axis) != 1 {
                            return None;
                        }
                        source_axis += 1;
                    }
                    axis += 1;
                }
                Some((sizes, strides, 0))
            }
            Self::Permute(order)
                if order.rank() == rank
                    && AxisSet::distinct(order.as_slice(), order.rank()).is_some() =>
            {
                while sizes.rank() < order.rank() {
                    let axis = order.at(sizes.rank());
                    strides[sizes.rank()] = source_strides[axis];
                    sizes.push(source.at(axis));
                }
                Some((sizes, strides, 0))
            }
            Self::Slice {
                axis,
                start,
                len,
                step,
            } if axis < rank && Self::is_range_valid(source.at(axis), start, len, step) => {
                strides = *source_strides;
                // The stride wraps only if `len <= 1`, and the offset only if the result is empty.
                strides[axis] = source_strides[axis].wrapping_mul(step);
                Some((
                    source.with(axis, len),
                    strides,
                    source_strides[axis].wrapping_mul(start as isize),
                ))
            }
            Self::Select { axis, index } if axis < rank && index < source.at(axis) => {
                while sizes.rank() + 1 < rank {
                    let source_axis = sizes.rank() + (sizes.rank() >= axis) as usize;
                    strides[sizes.rank()] = source_strides[source_axis];
                    sizes.push(source.at(source_axis));
                }
                Some((sizes, strides, source_strides[axis] * index as isize))
            }
            Self::Diagonals { sets, rank: len } => {
                let mut unused = AxisSet::range(0..rank);
                while sizes.rank() < len {
                    let set = sets[sizes.rank()];
                    let mut size = usize::MAX;
                    let mut axis = 0;
                    while axis < MAX_RANK {
                        if set.has(axis) && !unused.has(axis) {
                            return None;
                        } else if set.has(axis) {
                            size = if source.at(axis) < size {
                                source.at(axis)
                            } else {
                                size
                            };
                            strides[sizes.rank()] =
                                strides[sizes.rank()].wrapping_add(source_strides[axis]);
                        }
                        axis += 1;
                    }
                    unused = AxisSet(unused.0 & !set.0);
                    sizes.push(if set.len() == 0 { 1 } else { size });
                }
                if source.count() == 0 && sizes.count() > 0 {
                    None
                } else {
                    Some((sizes, strides, 0))
                }
            }
            _ => None,
        }
    }

    /// The error for a view that is invalid for `shape`.
    #[cold]
    pub(crate) fn make_error(&self, op: &str, shape: &dyn Display) -> ShapeError {
        let kind = match self {
            Self::Slice { .. } | Self::Select { .. } => ErrorKind::IndexOutOfBounds,
            _ => ErrorKind::Shape,
        };
        let format_error =
            |reason| ShapeError::with_kind(kind, format_args!("{op}: {shape} {reason}"));
        match self {
            Self::Reshape(sizes) | Self::Broadcast { sizes, .. } => {
                format_error(format_args!("cannot become {sizes:?}"))
            }
            Self::Permute(order) => {
                format_error(format_args!("cannot have its axes in the order {order:?}"))
            }
            Self::Slice {
                axis,
                start,
                len,
                step: 1,
            } => format_error(format_args!(
                "does not have {len} elements from index {start} of axis {axis}"
            )),
            Self::Slice {
                axis,
                start,
                len,
                step,
            } => format_error(format_args!(
                "does not have {len} elements in steps of {step} from index {start} of axis {axis}"
            )),
            Self::Select { axis, index } => {
                format_error(format_args!("has no index {index} on axis {axis}"))
            }
            Self::Squeeze { axis } => {
                format_error(format_args!("does not have size 1 on axis {axis}"))
            }
            Self::Diagonals { .. } => format_error(format_args!("has no such diagonal")),
        }
    }
}

impl Layout {
    /// Applies `view`. `None` if it is invalid for these sizes, or is a reshape that needs a copy.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) const fn view(&self, view: &View) -> Option<Self> {
        let Some((sizes, mut strides, distance)) = view.reindex(&self.sizes, &self.strides) else {
            return None;
        };
        if sizes.count() == 0 {
            return Some(Self::dense(&sizes));
        }
        let offset = self.offset().wrapping_add_signed(distance);
        match view {
            View::Reshape(_) => self.restride(&sizes),
            View::Broadcast {
                strides: Some(static_strides),
                ..
            } if self.is_contiguous() => {
                strides
                    .split_at_mut(static_strides.len())
                    .0
                    .copy_from_slice(static_strides);
                let layout = Self::from_parts(sizes, strides, offset);
                // These strides come from a safe trait, so memory safety must not depend on them.
                assert!(matches!(layout.offset_extents(), (0, above) if above < self.len()));
                Some(layout)
            }
            _ => Some(Self::from_parts(sizes, strides, offset)),
        }
    }

    /// The strides of a reshape. Assigns the source's runs of evenly spaced elements to the new axes,
    /// from the last axis backwards. `None` if a new axis would span two runs.
    #[inline]
    const fn restride(&self, sizes: &Sizes) -> Option<Self> {
        let mut strides = [0; MAX_RANK];
        let mut source_axis = self.rank();
        let mut axis = sizes.rank();
        // The remaining length and the stride of the current run.
        let mut len = 1usize;
        let mut stride = 1isize;
        while axis > 0 {
            axis -= 1;
            while !len.is_multiple_of(sizes.at(axis)) {
                source_axis -= 1;
                if len == 1 && self.sizes.at(source_axis) > 1 {
                    stride = self.strides[source_axis];
                } else if self.sizes.at(source_axis) > 1
                    && self.strides[source_axis] != stride.wrapping_mul(len as isize)
                {
                    return None;
                }
                len *= self.sizes.at(source_axis);
            }
            strides[axis] = stride;
            len /= sizes.at(axis);
            stride = stride.wrapping_mul(sizes.at(axis) as isize);
        }
        Some(Self::from_parts(*sizes, strides, self.offset()))
    }
}
