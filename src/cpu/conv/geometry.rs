//! The sizes and windows of a convolution.

use crate::layout::Window;
use core::ops::Range;

/// The geometry of one group of one image.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub windows: [Window; 2],
    pub channels: usize,
    pub filters: usize,
    pub input: [usize; 2],
    pub output: [usize; 2],
}

impl Geometry {
    /// The number of weights in one filter.
    pub(super) fn depth(&self) -> usize {
        self.channels * self.windows[0].width * self.windows[1].width
    }

    /// Calls `visit` for each filter tap that reads the input, rather than padding, in output
    /// `row`. Its arguments are the tap's index, the subrange of `columns` in which it does, and
    /// the input from the first such column on.
    #[inline(always)]
    pub(super) fn for_each_tap<T>(
        &self,
        image: &[T],
        row: usize,
        columns: Range<usize>,
        mut visit: impl FnMut(usize, Range<usize>, &[T]),
    ) {
        let [vertical, horizontal] = self.windows;
        let [height, width] = self.input;
        let row_taps = vertical.taps(row, height);
        for j in 0..horizontal.width {
            let positions = horizontal.positions_of(j, width, self.output[1]);
            let first_column = positions.start.max(columns.start);
            let end_column = positions.end.min(columns.end);
            if first_column >= end_column {
                continue;
            }
            for channel in 0..self.channels {
                for i in row_taps.clone() {
                    let offset = (channel * height + vertical.index(row, i)) * width
                        + horizontal.index(first_column, j);
                    visit(
                        (channel * vertical.width + i) * horizontal.width + j,
                        first_column - columns.start..end_column - columns.start,
                        &image[offset..],
                    );
                }
            }
        }
    }
}
