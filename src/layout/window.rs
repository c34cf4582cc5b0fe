//! The geometry of a window that slides along one axis.

use core::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub width: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

impl Window {
    /// The window along the height axis of a one-dimensional op.
    pub(crate) const POINT: Self = Self::new(1, [1, 0, 1, 0]);

    pub(crate) const fn new(width: usize, [stride, before, dilation, after]: [usize; 4]) -> Self {
        Self {
            width,
            stride,
            dilation,
            before,
            after,
        }
    }

    /// The number of window positions on an axis of `size`, or `None` if the window does not fit.
    pub(crate) fn count_positions(&self, size: usize) -> Option<usize> {
        let dilated_width = self
            .width
            .checked_sub(1)?
            .checked_mul(self.dilation)?
            .checked_add(1)?;
        Some(
            (size + self.before + self.after)
                .checked_sub(dilated_width)?
                .checked_div(self.stride)?
                + 1,
        )
    }

    /// The input index of `tap` at the window position `position`. It must not be in the padding.
    #[inline(always)]
    pub(crate) fn index(&self, position: usize, tap: usize) -> usize {
        position * self.stride + tap * self.dilation - self.before
    }

    /// The taps that are outside the padding at the window position `position`.
    #[inline(always)]
    pub(crate) fn taps(&self, position: usize, size: usize) -> Range<usize> {
        self.find_unpadded_range(position * self.stride, self.dilation, size, self.width)
    }

    /// The window positions in `0..count` at which `tap` is outside the padding.
    #[inline(always)]
    pub(crate) fn positions_of(&self, tap: usize, size: usize, count: usize) -> Range<usize> {
        self.find_unpadded_range(tap * self.dilation, self.stride, size, count)
    }

    /// The `n` below `count` for which `start + n * step` lies past the padding and inside the axis.
    #[inline(always)]
    fn find_unpadded_range(
        &self,
        start: usize,
        step: usize,
        size: usize,
        count: usize,
    ) -> Range<usize> {
        let count_steps_to = |boundary: usize| match boundary.saturating_sub(start) {
            distance if step == 1 => distance.min(count),
            distance => distance.div_ceil(step).min(count),
        };
        count_steps_to(self.before)..count_steps_to(self.before + size)
    }
}
