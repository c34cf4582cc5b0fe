//! How the sizes in a view follow from those of its source. Only a trace needs this, to stay valid at other sizes.

use super::position::Position;
use super::sizes::{AxisSet, MAX_RANK};
use core::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum SizeRule {
    /// They are static, or the caller passed them.
    Given,
    /// A slice spans its whole axis. A broadcast keeps the sizes of the source's axes.
    Unchanged,
    /// Axis `i` of a reshape comes from the source axes `groups[i]`. Unless it is static or `given`, it has what the
    /// other axes from that group leave.
    Regroup {
        groups: [AxisSet; MAX_RANK],
        given: AxisSet,
    },
    /// A slice lies between two positions.
    Range([Position; 2]),
    /// A selected index is at this position.
    Index(Position),
    /// A slice is one of `count` equal parts.
    Chunk { index: usize, count: usize },
}

impl SizeRule {
    /// A reshape that keeps every axis.
    pub(crate) const IDENTITY: Self = Self::splice(0..0, 0, false);

    /// A reshape that replaces the source `axes` by `count` others.
    #[inline]
    pub(crate) const fn splice(axes: Range<usize>, count: usize, is_given: bool) -> Self {
        let mut groups = [AxisSet::NONE; MAX_RANK];
        let mut axis = 0;
        while axis < MAX_RANK {
            if axis < axes.start {
                groups[axis] = AxisSet::NONE.with(axis);
            } else if axis < axes.start + count {
                groups[axis] = AxisSet::range(axes.start..axes.end);
            } else if axis - count + (axes.end - axes.start) < MAX_RANK {
                groups[axis] = AxisSet::NONE.with(axis - count + (axes.end - axes.start));
            }
            axis += 1;
        }
        Self::Regroup {
            groups,
            given: AxisSet::range(axes.start..axes.start + if is_given { count } else { 0 }),
        }
    }
}
