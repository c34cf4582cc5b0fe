//! The loop order of a reduction.

use crate::cpu::simd::lanes;
use crate::layout::{AxisSet, Layout, MAX_RANK, Plan, Step};

/// The maximum number of rows that a leaf of the tree accumulates sequentially.
pub(super) const LEAF_ROWS: usize = 128;
/// The number of elements in a typical vector.
pub(super) const VECTOR_LEN: usize = 8;
/// Shorter runs are faster to vectorise across results than along the reduced axis.
pub(super) const SHORT_RUN_LEN: usize = 24;
/// The target length of the merged rows in `Order::MergedRows`.
pub(super) const MERGED_ROW_LEN: usize = 128;

/// The loop nest of one reduction.
pub(super) struct Loops {
    /// The kept axes. Their strides are those of the input and the output.
    pub outer: Plan<2>,
    pub kept: Step<2>,
    /// The reduced axes. Their strides are those of the input and the position.
    pub reduced: Plan<2>,
    /// The number of input elements for each accumulator.
    pub count: usize,
    /// The number of adjacent accumulators that are merged into one result.
    pub group_size: usize,
    pub order: Order,
    /// The number of accumulators that are computed together.
    pub width: usize,
    /// The length of the largest range that the tree does not split.
    pub leaf_len: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// The inner loop runs along the reduced axis, for one result at a time.
    ReducedInner,
    /// The inner loop runs along the kept axis, for a row of results at a time.
    KeptInner,
    /// Like `KeptInner`, with this many adjacent short rows treated as one.
    MergedRows(usize),
}

impl Loops {
    pub(super) fn new(
        layout: &Layout,
        axes: AxisSet,
        is_positional: bool,
        capacity: usize,
    ) -> Self {
        // Kept axes and reduced axes are each numbered in row-major order.
        let mut steps = [Step::UNIT; MAX_RANK];
        let mut lens = [1, isize::from(is_positional)];
        for axis in (0..layout.rank()).rev() {
            let size = layout.shape()[axis];
            let len = &mut lens[usize::from(axes.has(axis))];
            steps[axis] = Step {
                size,
                strides: [layout.strides()[axis], *len],
            };
            *len *= size as isize;
        }
        let make_plan = |reduced| {
            let selected_axes = (0..layout.rank()).filter(move |&axis| axes.has(axis) == reduced);
            Plan::in_memory_order(selected_axes.map(|axis| steps[axis]))
        };
        let mut outer = make_plan(false);
        let mut reduced = make_plan(true);
        let kept = outer.take(0);
        let run = reduced.innermost();
        let count = reduced.len();

        // If the runs of adjacent results form a contiguous block, each block is accumulated as one row.
        if !is_positional
            && run.strides[0] == 1
            && kept.strides[0] == run.size as isize
            && count >= 8 * run.size
            && 2 * run.size <= capacity
        {
            reduced.take(0);
            let kept = Step {
                size: kept.size * run.size,
                strides: [1, kept.strides[1]],
            };
            let width = capacity / run.size * run.size;
            return Self {
                outer,
                kept,
                reduced,
                count: count / run.size,
                group_size: run.size,
                order: Order::KeptInner,
                width,
                leaf_len: LEAF_ROWS,
            };
        }

        let is_one_run = run.strides[0] == 1 && run.size == count;
        let has_smaller_stride =
            kept.strides[0] == 0 || (1..kept.strides[0]).contains(&run.strides[0]);
        let are_rows_adjacent = kept.strides[0] == 1
            && run.strides[0] == kept.size as isize
            && reduced.steps().len() == 1;
        let merged_row_count = MERGED_ROW_LEN.min(capacity) / kept.size;
        let (order, width, leaf_len) = if kept.size == 1
            || has_smaller_stride
                && run.size
                    >= if is_one_run && kept.size >= VECTOR_LEN {
                        SHORT_RUN_LEN
                    } else {
                        VECTOR_LEN
                    } {
            // Strided elements use few accumulators, so they need smaller leaves than contiguous ones.
            let leaf_len = if is_one_run {
                8 * lanes::LEAF
            } else if run.strides[0] == 1 && run.size >= 4 * VECTOR_LEN {
                lanes::LEAF
            } else {
                2 * LEAF_ROWS
            };
            (
                Order::ReducedInner,
                (16 * lanes::LEAF / count).clamp(1, capacity),
                leaf_len,
            )
        } else if are_rows_adjacent
            && !is_positional
            && merged_row_count >= 4
            && count >= 8 * merged_row_count
        {
            (
                Order::MergedRows(merged_row_count),
                kept.size,
                merged_row_count * LEAF_ROWS,
            )
        } else {
            (Order::KeptInner, capacity, LEAF_ROWS)
        };
        Self {
            outer,
            kept,
            reduced,
            count,
            group_size: 1,
            order,
            width,
            leaf_len,
        }
    }

    /// Whether the input elements of each result are contiguous.
    pub(super) fn has_one_run(&self) -> bool {
        matches!(
            self.reduced.steps(),
            [Step {
                strides: [1, _],
                ..
            }]
        )
    }
}
