//! Gives each row of an op a group of threads, its lanes.

use super::generator::{Generator, SATURATING_THREAD_COUNT, THREAD_COUNT, coalesce, collect_axes};
use crate::cpu::BufferRef;
use crate::layout::AxisSet;

const WARP_LEN: usize = 32;
const MAX_THREAD_COUNT: usize = 1024;

/// A lane that has fewer elements spends its time on merging.
const MIN_LANE_LEN: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub count: usize,
    pub len: usize,
    pub lane_count: usize,
    /// Whether adjacent threads share a row. Otherwise they have adjacent rows.
    is_contiguous: bool,
}

impl Rows {
    pub(super) fn new(count: usize, len: usize, is_contiguous: bool) -> Self {
        let round_up = |count: usize| count.min(MAX_THREAD_COUNT).next_power_of_two();
        let useful = round_up(len / MIN_LANE_LEN);
        let needed = round_up(SATURATING_THREAD_COUNT / count.max(1));
        let lane_count = match is_contiguous {
            true if len <= MIN_LANE_LEN => 1,
            true => useful
                .min(needed.max(THREAD_COUNT))
                .max(round_up(len).min(WARP_LEN)),
            false => useful
                .min(needed)
                .min(THREAD_COUNT / round_up(count).min(WARP_LEN)),
        };
        Self {
            count,
            len,
            lane_count,
            is_contiguous,
        }
    }

    /// The rows over `axes` of an operand.
    pub(super) fn along(operand: &BufferRef, axes: AxisSet) -> Self {
        let sizes = operand.layout.sizes();
        let [inner, outer] = [axes, axes.complement()].map(|set| collect_axes(operand, sizes, set));
        let get_stride = |axes| {
            coalesce(axes).first().map_or(usize::MAX, |&(_, stride)| {
                stride.unsigned_abs().wrapping_sub(1)
            })
        };
        Self::new(
            sizes.without(axes).count(),
            sizes.without(axes.complement()).count(),
            get_stride(&inner) <= get_stride(&outer),
        )
    }

    pub(super) fn with_lanes(count: usize, len: usize, lane_count: usize) -> Self {
        Self {
            count,
            len,
            lane_count,
            is_contiguous: true,
        }
    }

    /// Runs `body` with the variables `row`, `lane` and `len`, the constant `LANES`, and `merge_row(value, merge)`.
    /// Threads past the last row repeat it, so that every thread reaches every barrier.
    pub(super) fn launch(&self, generator: &Generator, body: &str) {
        self.launch_segments(generator, 1, body);
    }

    /// `launch`, for each value of the variable `segment` below `segment_count`.
    pub(super) fn launch_segments(&self, generator: &Generator, segment_count: usize, body: &str) {
        let lane_count = self.lane_count;
        let thread_count = lane_count.max(THREAD_COUNT);
        let rows_per_block = thread_count / lane_count;
        let block_count = self.count.div_ceil(rows_per_block);
        let (stride, lane, row) = match self.is_contiguous {
            true => (1, format!("% {lane_count}"), format!("/ {lane_count}")),
            false => (
                rows_per_block,
                format!("/ {rows_per_block}"),
                format!("% {rows_per_block}"),
            ),
        };
        let block = match segment_count {
            1 => "const I segment = 0, block = blockIdx.x;".into(),
            _ => generator.declare_coordinates(
                "blockIdx.x",
                &[("segment", segment_count), ("block", block_count)],
            ),
        };
        let [last_row, len] =
            [self.count.saturating_sub(1), self.len].map(|size| generator.format_size(size));
        generator.launch(
            block_count.saturating_mul(segment_count),
            thread_count,
            &format!(
                "constexpr i32 LANES = {lane_count};
                {block}
                const I lane = threadIdx.x {lane}, row = minimum<I>(block * {rows_per_block} + threadIdx.x {row}, {last_row}), len = {len};
                auto merge_row = [](auto value, auto merge) {{ return merge_lanes<{lane_count}, {stride}, {thread_count}>(value, merge); }};
                {body}"
            ),
        );
    }
}
