//! The input elements of one result of a reduction, for slow paths that recompute it.

use crate::layout::{AxisSet, Plan};
use crate::storage::Strided;

/// Random access to the elements that share one index of the kept axes.
pub(crate) struct Group<'a, T> {
    x: Strided<'a, T>,
    start_offset: isize,
    reduced: Plan<1>,
    pub len: usize,
}

impl<'a, T: Copy> Group<'a, T> {
    /// `index` counts in row-major order over the axes that are not in `axes`.
    pub(crate) fn new(x: Strided<'a, T>, axes: AxisSet, index: usize) -> Self {
        let [kept, reduced] = [false, true].map(|is_reduced| {
            let steps = x.layout().steps().enumerate();
            Plan::in_order(
                steps.filter_map(|(axis, step)| (axes.has(axis) == is_reduced).then_some(step)),
            )
        });
        assert!(index < kept.len() && !x.layout().is_empty());
        Self {
            x,
            start_offset: kept.offsets(index)[0],
            reduced,
            len: reduced.len(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> T {
        assert!(index < self.len);
        let innermost = self.reduced.innermost();
        // A general plan takes a division for each axis.
        let offset = match innermost.size == self.len {
            true => index as isize * innermost.strides[0],
            false => self.reduced.offsets(index)[0],
        };
        // SAFETY: both indices are in range, and the two plans together cover the axes of `x`.
        *unsafe { self.x.at(self.start_offset + offset) }
    }
}
