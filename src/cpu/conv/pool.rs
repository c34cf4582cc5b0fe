//! Reductions over sliding windows.

use super::window::{get_plane_sizes, zip_strided};
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::reduce::fold::Fold;
use crate::cpu::reduce::recompute::{Formula, join_parts, split_parts};
use crate::cpu::simd::dispatch;
use crate::element::Element;
use crate::layout::Window;
use crate::storage::Strided;

/// The number of output columns that are accumulated at a time.
const CHUNK_LEN: usize = 64;

/// Reduces windows of the last `axes` axes: first vertically into a row buffer, and then
/// horizontally.
#[derive(Clone, Copy, Debug)]
pub struct Pool<F> {
    pub fold: core::marker::PhantomData<F>,
    pub windows: [Window; 2],
    pub axes: usize,
    /// Whether a mean divides by the padding under the window too.
    pub counts_padding: bool,
}

impl<T: Element, F: Fold<T, Out = T>> Kernel<T> for Pool<F> {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let [height, width] = get_plane_sizes(values[0].sizes(), self.axes);
        let [rows, columns] = get_plane_sizes(out.sizes, self.axes);
        let [vertical, horizontal] = self.windows;
        let work = out
            .slots
            .len()
            .saturating_mul(vertical.width * horizontal.stride + horizontal.width);
        let is_2x2 = self.windows.iter().all(|window| {
            [
                window.width,
                window.stride,
                window.dilation,
                window.before,
                window.after,
            ] == [2, 2, 1, 0, 0]
        });
        Ok(M::contiguous(values[0], |x| {
            out.by_rows::<M>(columns, work, |first_row, out| {
                if is_2x2 && height == 2 * rows {
                    dispatch!(|_, FMA| pool_2x2::<T, F>(out, &x[2 * first_row * width..], width));
                } else {
                    M::scratch(width.min(x.len()), F::identity(), |row_buffer| {
                        dispatch!(|_, FMA| for (row_index, out) in
                            (first_row..).zip(out.chunks_mut(columns))
                        {
                            let image = &x[row_index / rows * height * width..];
                            let row = row_index % rows;
                            let taps = vertical.taps(row, height);
                            row_buffer.fill(F::identity());
                            for tap in taps.clone() {
                                zip_strided(
                                    row_buffer,
                                    &image[vertical.index(row, tap) * width..],
                                    1,
                                    |acc, x| *acc = F::merge(*acc, F::lift(x, 0)),
                                );
                            }
                            self.reduce_horizontally::<T>(out, row_buffer, taps.len());
                        })
                    });
                }
                let has_overflow = |any, &result: &T| any | F::is_unreliable(F::lift(result, 0));
                if const { F::FORMULA.is_some() } && out.iter().fold(false, has_overflow) {
                    self.recompute_means(
                        out,
                        first_row * columns,
                        x,
                        [height, width],
                        [rows, columns],
                    );
                }
            })
        }))
    }
}

/// A 2x2 window with stride 2 needs no row buffer, which matters for small images.
#[inline(always)]
fn pool_2x2<T: Element, F: Fold<T, Out = T>>(out: &mut [T], x: &[T], width: usize) {
    for (out, pair) in out
        .chunks_exact_mut(width / 2)
        .zip(x.chunks_exact(2 * width))
    {
        let (above, below) = pair.split_at(width);
        for ((out, above), below) in out
            .iter_mut()
            .zip(above.as_chunks::<2>().0)
            .zip(below.as_chunks::<2>().0)
        {
            let reduce_column =
                |index: usize| F::merge(F::lift(above[index], 0), F::lift(below[index], 0));
            *out = F::finish(F::merge(reduce_column(0), reduce_column(1)), 4);
        }
    }
}

impl<F> Pool<F> {
    /// Recomputes the means whose sums overflowed. `first` is the index of `out[0]` among the results.
    #[cold]
    #[inline(never)]
    fn recompute_means<T: Element>(
        &self,
        out: &mut [T],
        first: usize,
        x: &[T],
        [height, width]: [usize; 2],
        [rows, columns]: [usize; 2],
    ) {
        let [vertical, horizontal] = self.windows;
        for (index, out) in (first..).zip(out) {
            let [result, _] = split_parts(*out);
            if Formula::Mean.is_reliable(result) {
                continue;
            }
            let image = &x[index / columns / rows * height * width..];
            let row = index / columns % rows;
            let column = index % columns;
            let row_taps = vertical.taps(row, height);
            let column_taps = horizontal.taps(column, width);
            let get_element = |tap: usize| {
                let row = vertical.index(row, row_taps.start + tap / column_taps.len());
                let column = horizontal.index(column, column_taps.start + tap % column_taps.len());
                split_parts(image[row * width + column])[0]
            };
            let len = row_taps.len() * column_taps.len();
            let divisor = if self.counts_padding {
                vertical.width * horizontal.width
            } else {
                len
            };
            if let Some(mean) = Formula::Mean.evaluate(result, len, &get_element, &[], divisor) {
                *out = join_parts([mean.to_float(), 0.0]);
            }
        }
    }

    /// Each element of `row_buffer` is the reduction of `row_count` input rows.
    #[inline(always)]
    fn reduce_horizontally<T: Element>(
        &self,
        out: &mut [T],
        row_buffer: &[F::Acc],
        row_count: usize,
    ) where
        F: Fold<T, Out = T>,
    {
        let [vertical, horizontal] = self.windows;
        let columns = out.len();
        for (start, out) in (0..).step_by(CHUNK_LEN).zip(out.chunks_mut(CHUNK_LEN)) {
            let mut accumulators = [F::identity(); CHUNK_LEN];
            for tap in 0..horizontal.width {
                let positions = horizontal.positions_of(tap, row_buffer.len(), columns);
                let first_column = positions.start.max(start);
                let end_column = positions.end.min(start + out.len());
                if first_column < end_column {
                    let sources = &row_buffer[horizontal.index(first_column, tap)..];
                    zip_strided(
                        &mut accumulators[first_column - start..end_column - start],
                        sources,
                        horizontal.stride,
                        |acc, x| *acc = F::merge(*acc, x),
                    );
                }
            }
            for ((column, out), acc) in (start..).zip(out).zip(accumulators) {
                let count = if self.counts_padding {
                    vertical.width * horizontal.width
                } else {
                    row_count * horizontal.taps(column, row_buffer.len()).len()
                };
                *out = F::finish(acc, count);
            }
        }
    }
}
