//! The pairwise tree for a strip of adjacent results, and the loops at its leaves.

use super::fold::Fold;
use super::loops::{Loops, Order, SHORT_RUN_LEN};
use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::simd::dispatch;
use crate::cpu::simd::lanes::Lanes;
use crate::element::Element;
use crate::layout::{Offsets, Plan, Step};
use crate::parallel::partition;
use crate::storage::Strided;
use crate::storage::tile::Tile;
use core::marker::PhantomData;
use core::ops::Range;
use core::slice::from_raw_parts;
use fearless_simd::Simd;

pub(super) type Accumulators = Tile<8192>;

/// The input of a strip of adjacent results.
pub(super) struct Strip<'a, T, F> {
    pub loops: &'a Loops,
    pub x: Strided<'a, T>,
    /// The offset of the first result's elements, relative to `x.first()`.
    pub start_offset: isize,
    pub fold: PhantomData<F>,
}

/// Splits `range` near its middle, at a multiple of the vector length.
fn split_range(range: Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + (range.len() / 2).next_multiple_of(32);
    [range.start..middle, middle..range.end]
}

impl<T: Element, F: Fold<T>> Strip<'_, T, F> {
    /// Folds `range` of the reduced elements into `accs`, which must hold the identity.
    ///
    /// # Safety
    ///
    /// `loops` must be the plan for `x`, and `start_offset` the offset of a result that starts a strip of
    /// `accs.len()` accumulators within `loops.kept`. `range` must be a node of the tree over
    /// `0..loops.count`.
    pub(super) unsafe fn fold_tree(&self, accs: &mut [F::Acc], range: Range<usize>) {
        if range.len() > self.loops.leaf_len {
            // SAFETY: the strip is unchanged, and `range` is longer than a leaf.
            return unsafe { self.fold_branch(accs, range) };
        }
        match self.loops.order {
            Order::ReducedInner if self.loops.has_one_run() => {
                // SAFETY: the strip and `range` are unchanged, and the guard checked `has_one_run`.
                unsafe { dispatch!(|simd, FMA| self.fold_contiguous_runs(simd, accs, range)) }
            }
            Order::ReducedInner => {
                // SAFETY: the strip and `range` are unchanged.
                unsafe { dispatch!(|simd, FMA| self.fold_reduced_inner(simd, accs, range)) }
            }
            Order::KeptInner if self.loops.has_one_run() && self.loops.count < SHORT_RUN_LEN => {
                // SAFETY: the strip is unchanged, and the guard checked the other two conditions.
                unsafe { self.fold_transposed(accs) }
            }
            Order::KeptInner
                if const { F::IS_POSITIONAL }
                    && self.loops.kept.strides[0] == 1
                    && matches!(
                        self.loops.reduced.steps(),
                        [Step {
                            strides: [_, 1],
                            ..
                        }]
                    ) =>
            {
                let [offset, position] = self.loops.reduced.offsets(range.start);
                let stride = self.loops.reduced.innermost().strides[0];
                // SAFETY: the kept stride is 1, so each row of `range` has an element for each
                // accumulator.
                unsafe {
                    Self::fold_rows(
                        accs,
                        self.x.first().offset(self.start_offset + offset),
                        stride,
                        range.len(),
                        position,
                    )
                }
            }
            Order::KeptInner => {
                // SAFETY: `loops.reduced` gives the offset of each of the strip's rows.
                unsafe { self.fold_kept_inner(accs, Offsets::new(self.loops.reduced, range)) }
            }
            Order::MergedRows(row_count) => {
                // SAFETY: the strip and `range` are unchanged, and `row_count` comes from `loops.order`.
                unsafe { self.fold_merged_rows(accs, range, row_count) }
            }
        }
    }

    /// # Safety
    ///
    /// As for `fold_tree`, and `range` must be longer than `loops.leaf_len`.
    #[inline(never)]
    unsafe fn fold_branch(&self, accs: &mut [F::Acc], range: Range<usize>) {
        let [left, right] = split_range(range);
        let mut tile = Accumulators::new();
        // SAFETY: `left` is a child of the node `range`.
        unsafe { self.fold_tree(accs, left) };
        let others = tile.fill(accs.len(), F::identity());
        // SAFETY: `right` is a child of the node `range`, and `others` is as long as `accs`.
        unsafe { self.fold_tree(others, right) };
        Self::merge(accs, others);
    }

    /// Like `fold_tree`, with the nodes of one level distributed among the threads.
    ///
    /// # Safety
    ///
    /// As for `fold_tree`, with the range `0..loops.count`.
    #[cfg(feature = "std")]
    pub(super) unsafe fn fold_tree_parallel(
        &self,
        accs: &mut [F::Acc],
        thread_count: usize,
        work: usize,
    ) {
        // Each bit of `node_index`, from the highest, selects the left or the right half.
        let get_node_range = |levels: u32, node_index: usize| {
            (0..levels).rev().fold(0..self.loops.count, |range, bit| {
                split_range(range)[node_index >> bit & 1].clone()
            })
        };
        let mut levels = 0;
        while 1 << levels < 8 * thread_count
            && (0..1 << levels)
                .all(|node_index| get_node_range(levels, node_index).len() > self.loops.leaf_len)
        {
            levels += 1;
        }
        let width = accs.len();
        let mut scratch = crate::storage::Scratch::new(accs.len() << levels);
        let partials = scratch.fill_all(F::identity());
        partition::split_slice(partials, width, work, |first, partials| {
            partials
                .chunks_mut(width)
                .zip(first..)
                .for_each(|(accs, node_index)| {
                    // SAFETY: the range is a node of the tree, and each chunk has the strip's width.
                    unsafe { self.fold_tree(accs, get_node_range(levels, node_index)) }
                });
        });
        for level in 0..levels {
            for pair in partials.chunks_mut(width << (level + 1)) {
                let (left, right) = pair.split_at_mut(width << level);
                Self::merge(&mut left[..width], right);
            }
        }
        accs.copy_from_slice(&partials[..width]);
    }

    #[inline]
    fn merge(accs: &mut [F::Acc], others: &[F::Acc]) {
        accs.iter_mut()
            .zip(others)
            .for_each(|(acc, &other)| *acc = F::merge(*acc, other));
    }

    /// # Safety
    ///
    /// As for `fold_tree`, and `loops.has_one_run()` must hold.
    #[inline(always)]
    unsafe fn fold_contiguous_runs(
        &self,
        simd: impl Simd,
        accs: &mut [F::Acc],
        range: Range<usize>,
    ) {
        let [offset, position] = self.loops.reduced.offsets(range.start);
        let position_stride = self.loops.reduced.innermost().strides[1];
        let mut first = self.x.first().wrapping_offset(self.start_offset + offset);
        let stride = self.loops.kept.strides[0];
        for acc in accs {
            // SAFETY: `has_one_run` holds, so the elements of `range` are contiguous for this result.
            *acc = F::run(
                simd,
                unsafe { from_raw_parts(first, range.len()) },
                position,
                position_stride,
            );
            first = first.wrapping_offset(stride);
        }
    }

    /// Short runs do not fill a vector, so they are first transposed into long rows.
    ///
    /// # Safety
    ///
    /// As for `fold_tree`. `loops.has_one_run()` must hold, and `loops.count` must be below
    /// `SHORT_RUN_LEN`.
    #[inline(never)]
    unsafe fn fold_transposed(&self, accs: &mut [F::Acc]) {
        let mut tile = Accumulators::new();
        let count = self.loops.count;
        let stride = self.loops.kept.strides[0];
        let width = Accumulators::capacity::<T>() / count;
        let width = if width >= 16 { width / 16 * 16 } else { width };
        // The runs are read in order of increasing position.
        let [offset, position_stride] = [
            self.loops.reduced.offsets(0)[0],
            self.loops.reduced.innermost().strides[1],
        ];
        let (offset, step) = if position_stride < 0 {
            (offset + count as isize - 1, -1)
        } else {
            (offset, 1)
        };
        for (start, accs) in (0..).step_by(width).zip(accs.chunks_mut(width)) {
            let transposed = tile.as_mut_ptr().cast::<T>();
            let first = self
                .x
                .first()
                .wrapping_offset(self.start_offset + offset + start * stride);
            // SAFETY: each result has a run of `count` elements, and `tile` has capacity for `width`
            // runs.
            unsafe {
                copy_block(
                    Grid::new(transposed, [width as isize, 1]),
                    Grid::new(first, [step, stride]),
                    [count, accs.len()],
                    Bytes::of::<T>(),
                );
                Self::fold_rows(accs, transposed, width as isize, count, 0);
            }
        }
    }

    /// Folds `count` contiguous rows that are `stride` apart. Row `i` has the position `position + i`.
    ///
    /// # Safety
    ///
    /// Each row must have `accs.len()` readable elements.
    #[inline(never)]
    unsafe fn fold_rows(
        accs: &mut [F::Acc],
        first: *const T,
        stride: isize,
        count: usize,
        position: isize,
    ) {
        let len = accs.len();
        // SAFETY: the caller guarantees that each of the `count` rows has `len` readable elements.
        let rows = (0..count).map(move |index| unsafe {
            from_raw_parts(first.offset(index as isize * stride), len)
        });
        dispatch!(|_, FMA| if const { F::IS_POSITIONAL } {
            F::fold_consecutive_rows(accs, rows, position)
        } else {
            for row in rows {
                for (acc, &x) in accs.iter_mut().zip(row) {
                    *acc = F::merge(*acc, F::lift(x, 0));
                }
            }
        })
    }

    /// # Safety
    ///
    /// As for `fold_tree`.
    #[inline(always)]
    unsafe fn fold_reduced_inner(&self, simd: impl Simd, accs: &mut [F::Acc], range: Range<usize>) {
        let mut runs = self.loops.reduced;
        let Step {
            size,
            strides: [stride, position_stride],
        } = runs.take(0);
        let (first_run, skipped) = if range.start < size {
            (0, range.start)
        } else {
            (range.start / size, range.start % size)
        };
        // Several short runs of floats share one set of lanes, which is merged only once.
        let shares_lanes = !F::IS_POSITIONAL && !F::IS_EXACT && stride == 1 && range.len() > size;
        for (result_index, acc) in accs.iter_mut().enumerate() {
            let start = self.start_offset + result_index as isize * self.loops.kept.strides[0];
            let mut lanes = Lanes::new(F::identity());
            let mut scalar_accs = [F::identity(); 4];
            let mut run = first_run;
            let mut skipped = skipped as isize;
            let mut remaining = range.len();
            while remaining > 0 {
                let len = remaining.min(size - skipped as usize);
                let [offset, position] = runs.offsets(run);
                let offset = start + offset + skipped * stride;
                let position = position + skipped * position_stride;
                let lift = |index: usize| {
                    F::lift(
                        // SAFETY: the plan's offsets are those of the input.
                        *unsafe { self.x.at(offset + index as isize * stride) },
                        position + index as isize * position_stride,
                    )
                };
                if stride == 1 {
                    // SAFETY: the plan's offsets are those of the input, and the stride is 1.
                    let elements = unsafe { from_raw_parts(self.x.first().offset(offset), len) };
                    if !shares_lanes {
                        scalar_accs[0] = F::merge(
                            scalar_accs[0],
                            F::run(simd, elements, position, position_stride),
                        );
                    } else {
                        lanes.accumulate(elements, |acc, x| F::merge(acc, F::lift(x, 0)));
                    }
                } else {
                    for index in 0..len {
                        scalar_accs = [
                            scalar_accs[1],
                            scalar_accs[2],
                            scalar_accs[3],
                            F::merge(scalar_accs[0], lift(index)),
                        ];
                    }
                }
                (run, skipped, remaining) = (run + 1, 0, remaining - len);
            }
            *acc = match shares_lanes {
                true => lanes.finish(F::merge),
                false => F::merge(
                    F::merge(scalar_accs[0], scalar_accs[1]),
                    F::merge(scalar_accs[2], scalar_accs[3]),
                ),
            };
        }
    }

    /// Folds the rows at the offsets and positions of `rows`, eight in each pass.
    ///
    /// # Safety
    ///
    /// Each offset of `rows`, relative to `start_offset`, must start a row of `accs.len()` elements of
    /// `x` that are one kept stride apart.
    unsafe fn fold_kept_inner(&self, accs: &mut [F::Acc], mut rows: Offsets<2>) {
        /// # Safety
        ///
        /// Each row must have an element for each accumulator, `stride` apart.
        #[inline(always)]
        unsafe fn accumulate_rows<T: Element, F: Fold<T>, const N: usize>(
            accs: &mut [F::Acc],
            first: *const T,
            rows: [[isize; 2]; N],
            stride: isize,
        ) {
            for (index, acc) in accs.iter_mut().enumerate() {
                let lift = |[offset, position]: [isize; 2]| {
                    F::lift(
                        // SAFETY: the caller guarantees that each row has `accs.len()` elements.
                        unsafe { *first.offset(offset + index as isize * stride) },
                        position,
                    )
                };
                let sum = match rows[..] {
                    [a, b, c, d, e, f, g, h] => {
                        let merge_pair = |a, b| F::merge(lift(a), lift(b));
                        F::merge(
                            F::merge(merge_pair(a, b), merge_pair(c, d)),
                            F::merge(merge_pair(e, f), merge_pair(g, h)),
                        )
                    }
                    _ => lift(rows[0]),
                };
                *acc = F::merge(*acc, sum);
            }
        }

        /// # Safety
        ///
        /// As for `accumulate_rows`.
        #[inline(always)]
        unsafe fn accumulate_all_rows<T: Element, F: Fold<T>>(
            accs: &mut [F::Acc],
            first: *const T,
            rows: &mut Offsets<2>,
            stride: isize,
        ) {
            while let Some(row) = rows.next() {
                // SAFETY: the caller guarantees that each row has `accs.len()` elements.
                unsafe {
                    if rows.len() >= 7 {
                        let mut next = || rows.next().unwrap_or(row);
                        accumulate_rows::<T, F, 8>(
                            accs,
                            first,
                            [row, next(), next(), next(), next(), next(), next(), next()],
                            stride,
                        );
                    } else {
                        accumulate_rows::<T, F, 1>(accs, first, [row], stride);
                    }
                }
            }
        }

        let first = self.x.first().wrapping_offset(self.start_offset);
        // SAFETY: each row has an element for each accumulator, one kept stride apart.
        unsafe {
            match self.loops.kept.strides[0] {
                1 => dispatch!(|_, FMA| accumulate_all_rows::<T, F>(accs, first, &mut rows, 1)),
                stride => accumulate_all_rows::<T, F>(accs, first, &mut rows, stride),
            }
        }
    }

    /// # Safety
    ///
    /// As for `fold_tree`, and `loops.order` must be `MergedRows(row_count)`.
    #[inline(never)]
    unsafe fn fold_merged_rows(&self, accs: &mut [F::Acc], range: Range<usize>, row_count: usize) {
        let mut tile = Accumulators::new();
        let merged_count = range.len() / row_count;
        let merged_accs = tile.fill(row_count * accs.len(), F::identity());
        let step = Step {
            size: merged_count,
            strides: [merged_accs.len() as isize, 0],
        };
        let start_offset = self.start_offset + self.loops.reduced.offsets(range.start)[0];
        let merged_strip = Self {
            start_offset,
            ..*self
        };
        // SAFETY: with `MergedRows`, the rows of `range` are adjacent in memory, so they contain
        // `merged_count` merged rows.
        unsafe {
            merged_strip.fold_kept_inner(
                merged_accs,
                Offsets::new(Plan::in_order([step].into_iter()), 0..merged_count),
            )
        };
        let tail = range.start + merged_count * row_count..range.end;
        // SAFETY: `loops.reduced` gives the offset of each of the strip's rows, and `tail` is in `range`.
        unsafe { self.fold_kept_inner(accs, Offsets::new(self.loops.reduced, tail)) };
        merged_accs
            .chunks(accs.len())
            .for_each(|others| Self::merge(accs, others));
    }
}
