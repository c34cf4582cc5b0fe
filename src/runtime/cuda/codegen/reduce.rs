//! Reductions and cumulative ops.

use super::generator::{
    Generator, Position, SATURATING_THREAD_COUNT, THREAD_COUNT, get_native_type, get_wide_type,
};
use super::operation::Operation;
use super::rows::Rows;
use crate::cpu::BufferRef;
use crate::element::DType;
use crate::ir::{CompositeReduce, CumulativeOp, ReduceOp};
use crate::layout::AxisSet;

/// A lane adds at most this many terms in sequence, so that the error of a sum grows as the logarithm of its length.
const MAX_LANE_LEN: usize = 256;

/// With fewer terms for each lane, a second launch costs more than it saves.
const MIN_SEGMENT_LANE_LEN: usize = 32;
const MAX_SEGMENT_COUNT: usize = 1 << 16;

/// The C expressions of a reduction. `Total` is the type of the accumulator, of at most 16 bytes.
pub(super) struct Fold {
    accumulator: String,
    identity: String,
    /// Of an element `x` and its index `r`.
    lift: &'static str,
    /// Of `a` and `b`.
    merge: &'static str,
    /// Of `total` and `count`.
    finish: &'static str,
}

impl Fold {
    pub(super) fn sum(accumulator: impl ToString) -> Self {
        Self {
            accumulator: accumulator.to_string(),
            identity: "Total(0)".into(),
            lift: "Total(x)",
            merge: "a + b",
            finish: "total",
        }
    }

    fn product(x: &BufferRef) -> Self {
        Self {
            identity: "Total(1)".into(),
            merge: "a * b",
            ..Self::sum(if x.element.is_float() {
                "Extended"
            } else {
                "u64"
            })
        }
    }

    /// Of terms that are not negative. Those that are exactly 1 are counted apart, or they would absorb tiny ones.
    pub(super) fn log_sum() -> Self {
        Self {
            accumulator: "Pair<f64, f64>".into(),
            identity: "Total{0, 0}".into(),
            lift: "x == 1 ? Total{1, 0} : Total{0, x}",
            merge: "Total{a.first + b.first, a.second + b.second}",
            finish: "total.first == 0 ? log(total.second) : log1p(total.first - 1 + total.second)",
        }
    }

    /// Declares `Total`, `total`, `lift(x, r)`, `merge(a, b)` and `finish(count)`.
    pub(super) fn declare(&self) -> String {
        let Self {
            accumulator,
            identity,
            lift,
            merge,
            finish,
        } = self;
        format!(
            "typedef {accumulator} Total;
            Total total = {identity};
            auto lift = [](auto x, I r) {{ return {lift}; }};
            auto merge = [](Total a, Total b) -> Total {{ return {merge}; }};
            auto finish = [&](I count) {{ return {finish}; }};"
        )
    }
}

/// `load_term` gives statements that return the element `r` of the row `row`. `store_result` gives statements that take
/// the `result` of `row`.
pub(super) fn launch_reduction(
    generator: &Generator,
    rows: Rows,
    fold: &Fold,
    load_term: &dyn Fn() -> String,
    store_result: &dyn Fn() -> String,
) {
    let lane_len = rows.len / rows.lane_count;
    let idle_factor =
        SATURATING_THREAD_COUNT * 4 / rows.count.saturating_mul(rows.lane_count).max(1);
    let segment_count = idle_factor
        .min(lane_len / MIN_SEGMENT_LANE_LEN)
        .max(lane_len.div_ceil(MAX_LANE_LEN))
        .clamp(1, MAX_SEGMENT_COUNT);
    let format_loop = |load: &str, lift: &str, range: &str| {
        format!(
            "{}
            auto load = [&](const I r) {{ {load} }};
            {range}
            #pragma unroll 4
            for (I r = start + lane; r < end; r += LANES) total = merge(total, {lift});
            total = merge_row(total, merge);",
            fold.declare()
        )
    };
    let format_finish = || {
        format!(
            "if (lane == 0) {{ const auto result = finish({}); {} }}",
            generator.format_size(rows.len),
            store_result()
        )
    };
    const WHOLE_ROW: &str = "const I start = 0, end = len;";
    if segment_count == 1 {
        return rows.launch(
            generator,
            &(format_loop(&load_term(), "lift(load(r), r)", WHOLE_ROW) + &format_finish()),
        );
    }
    let partials = generator.allocate(rows.count.saturating_mul(2 * segment_count), DType::U64);
    let format_partial = |segment: &str, is_written: bool| {
        format!(
            "((Total *){})[row * {} + {segment}]",
            generator.format_pointer(&partials, is_written),
            generator.format_size(segment_count)
        )
    };
    let segment_len = generator.format_size(
        rows.len
            .div_ceil(segment_count)
            .next_multiple_of(rows.lane_count),
    );
    let range = format!(
        "const I start = segment * {segment_len}, end = minimum(len, start + {segment_len});"
    );
    let body = format_loop(&load_term(), "lift(load(r), r)", &range)
        + &format!(
            "if (lane == 0) {} = total;",
            format_partial("segment", true)
        );
    rows.launch_segments(generator, segment_count, &body);
    let body = format_loop(
        &format!("return {};", format_partial("r", false)),
        "load(r)",
        WHOLE_ROW,
    ) + &format_finish();
    Rows::new(rows.count, segment_count, true).launch(generator, &body);
}

fn generate_fold(generator: &Generator, operation: &Operation, fold: &Fold, axes: AxisSet) {
    let position = &Position::in_row(operation.inputs[0].layout.sizes(), axes);
    let rows = Rows::along(operation.get_main_input(), axes);
    launch_reduction(
        generator,
        rows,
        fold,
        &|| operation.load_operand(generator, position),
        &|| generator.store(&operation.outputs[0], "row", "result"),
    );
}

pub(super) fn generate_primitive(
    generator: &Generator,
    operation: &Operation,
    op: ReduceOp,
    axes: AxisSet,
) {
    let x = &operation.inputs[0];
    let native = get_native_type(x);
    let extremum = |bound: &str, merge| Fold {
        identity: format!("get_{bound}<Total>()"),
        merge,
        ..Fold::sum(native)
    };
    // A NaN beats any number, and of equal values the first wins.
    let position = |bound: &str, merge| Fold {
        accumulator: format!("Pair<{native}, I>"),
        identity: format!("Total{{get_{bound}<{native}>(), get_highest<I>()}}"),
        lift: "Total{x, r}",
        merge,
        finish: "total.second",
    };
    let fold = match op {
        ReduceOp::Sum => Fold::sum(get_wide_type(x)),
        ReduceOp::Prod => Fold::product(x),
        ReduceOp::Max => extremum("lowest", "maximum(a, b)"),
        ReduceOp::Min => extremum("highest", "minimum(a, b)"),
        ReduceOp::ArgMax => position(
            "lowest",
            "is_less(b.first, a.first) || (!is_less(a.first, b.first) && a.second < b.second) ? a : b",
        ),
        ReduceOp::ArgMin => position(
            "highest",
            "(a.first != a.first) != (b.first != b.first) ? (a.first != a.first ? a : b) : a.first < b.first || (!(b.first < a.first) && a.second < b.second) ? a : b",
        ),
    };
    generate_fold(generator, operation, &fold, axes);
}

pub(super) fn generate_composite(
    generator: &Generator,
    operation: &Operation,
    op: CompositeReduce,
    axes: AxisSet,
) {
    let sum = Fold::sum(get_wide_type(&operation.inputs[0]));
    let fold = match op {
        CompositeReduce::Mean | CompositeReduce::WideMean => Fold {
            finish: "total / Total(count)",
            ..sum
        },
        CompositeReduce::Norm | CompositeReduce::WideNorm => Fold {
            lift: "Total(x) * Total(x)",
            finish: "sqrt(total)",
            ..sum
        },
        CompositeReduce::LogSum => Fold::log_sum(),
        CompositeReduce::Any | CompositeReduce::All | CompositeReduce::CountNonzero => {
            unreachable!("{op:?} is decomposed")
        }
    };
    generate_fold(generator, operation, &fold, axes);
}

/// Each lane reduces a run of its row, takes the totals of the earlier lanes, and then scans its run.
pub(super) fn generate_cumulative(
    generator: &Generator,
    operation: &Operation,
    op: CumulativeOp,
    axis: usize,
) {
    let x = &operation.inputs[0];
    let axes = AxisSet::NONE.with(axis);
    let Rows { count, len, .. } = Rows::along(x, axes);
    let lane_count = (SATURATING_THREAD_COUNT / count)
        .min(len.isqrt())
        .clamp(1, THREAD_COUNT)
        .next_power_of_two();
    let fold = match op {
        CumulativeOp::Sum => Fold::sum(get_wide_type(x)),
        CumulativeOp::Prod => Fold::product(x),
    };
    let position = &Position::in_row(x.layout.sizes(), axes);
    let body = format!(
        "{}
        auto load = [&](const I r) {{ return lift({}, r); }};
        const I run_len = (len + LANES - 1) / LANES, start = lane * run_len, end = minimum(len, start + run_len);
        {}
        for (I r = start; r < end; r++) {{
            total = merge(total, load(r));
            {}
        }}",
        fold.declare(),
        generator.load_at(x, position),
        match lane_count {
            1 => String::new(),
            _ => format!(
                "__shared__ Total partials[{THREAD_COUNT}];
                Total partial = total;
                for (I r = start; r < end; r++) partial = merge(partial, load(r));
                partials[threadIdx.x] = partial;
                __syncthreads();
                for (I earlier = 0; earlier < lane; earlier++) total = merge(total, partials[threadIdx.x - lane + earlier]);"
            ),
        },
        generator.store_at(&operation.outputs[0], position, "total"),
    );
    Rows::with_lanes(count, len, lane_count).launch(generator, &body);
}
