//! How a reduction, or an op on rows, is split along its leading axes into slabs that fit in the
//! cache.

use super::action::Call;
use crate::cpu::BufferRef;
use crate::ir::Op;
use crate::layout::Sizes;
use crate::storage::pool::count_bytes;

const SLAB_BYTES: usize = 16 << 10;

/// The minimum row count of a slab with a partial result, which bounds the number of partial
/// results.
const MIN_PARTIAL_ROWS: usize = 16;

#[derive(Clone, Copy)]
pub(in crate::runtime) struct Slabs {
    /// The size of the flattened leading axes. `row_len` and `result_len` are the element counts
    /// per row of the operand and of the result.
    pub rows: usize,
    pub row_len: usize,
    pub result_len: usize,
    pub height: usize,
    /// Whether the leading axes are reduced. Each slab then gives `result_len` elements, to be
    /// reduced again.
    pub is_partial: bool,
    /// The sizes of a slab and of the partial results, whose `axis` is still to be set.
    sizes: [Sizes; 2],
    axis: usize,
}

impl Slabs {
    /// The operand has at least two elements.
    pub(super) fn new(op: &Op, call: &Call, operand: &BufferRef) -> Self {
        let sizes = *operand.layout.sizes();
        // A fused operand has no buffer, but the byte offsets of its slabs must not overflow either.
        count_bytes(sizes.count(), operand.element.size);
        let reduced = op
            .get_reduced_axes()
            .or(op.get_normalized_axes(sizes.rank()))
            .expect("the op was fused as a reduction");
        let axis = sizes.iter().position(|&size| size > 1).unwrap_or(0);
        let is_partial = reduced.has(axis);
        let end = (axis..sizes.rank())
            .find(|&other| sizes[other] > 1 && reduced.has(other) != is_partial)
            .unwrap_or(sizes.rank());
        let [_, rows, row_len] = sizes.count_around(axis..end);
        let max_height = SLAB_BYTES / (row_len * operand.element.size).max(1);
        let height = max_height.max(if is_partial { MIN_PARTIAL_ROWS } else { 1 });
        let slab = (axis..end).fold(sizes, |sizes, axis| sizes.with(axis, 1));
        let partial = (0..sizes.rank())
            .filter(|&axis| reduced.has(axis))
            .fold(slab, |sizes, axis| sizes.with(axis, 1));
        let result_len = call.result.layout.len() / if is_partial { 1 } else { rows };
        // With few slabs, it is faster to parallelise within each op.
        let height = if rows < 4 * height || is_partial && !call.kernel.is_decomposable() {
            rows
        } else {
            height
        };
        Self {
            rows,
            row_len,
            result_len,
            height,
            is_partial,
            sizes: [slab, partial],
            axis,
        }
    }

    pub(super) fn count(&self) -> usize {
        self.rows.div_ceil(self.height)
    }

    pub(super) fn get_slab_sizes(&self, height: usize) -> Sizes {
        self.sizes[0].with(self.axis, height)
    }

    pub(super) fn get_partial_sizes(&self) -> Sizes {
        self.sizes[1].with(self.axis, self.count())
    }
}
