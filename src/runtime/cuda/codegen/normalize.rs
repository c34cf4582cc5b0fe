//! Softmax, the norms and the statistics: several passes over each row, which stays in the cache.

use super::generator::{Generator, Position, get_native_type, get_wide_type};
use super::operation::Operation;
use super::reduce::Fold;
use super::rows::Rows;
use crate::cpu::BufferRef;
use crate::element::DType;
use crate::ir::Statistic;
use crate::layout::AxisSet;

const FOR_EACH: &str = "for (I r = lane; r < len; r += LANES)";

/// The rows over the last axes of `x`, and an element of one.
fn find_rows(x: &BufferRef, axis_count: usize) -> (Rows, Position<'static>) {
    let sizes = x.layout.sizes();
    let axes = AxisSet::range(sizes.rank() - axis_count..sizes.rank());
    (Rows::along(x, axes), Position::in_row(sizes, axes))
}

/// Declares `Wide`, `sum_row(term)`, and from `load(r)` also `deviate(r)`, `pivot`, `offset` and `squares`. The mean is
/// `pivot + offset`. With an element as the pivot, equal elements deviate by exactly 0.
fn declare_moments(x: &BufferRef, is_centred: bool) -> String {
    let mean = if is_centred {
        "pivot = len > 0 ? load(0) : 0, offset = sum_row([&](I r) { return load(r) - pivot; }) / Wide(len)"
    } else {
        "pivot = 0, offset = 0"
    };
    format!(
        "typedef {} Wide;
        auto sum_row = [&](auto get_term) {{
            Wide total = 0;
            {FOR_EACH} total = total + get_term(r);
            return merge_row(total, Add());
        }};
        const Wide {mean};
        auto deviate = [&](I r) {{ return Wide(load(r)){}; }};
        const Wide squares = sum_row([&](I r) {{ Wide deviation = deviate(r); return deviation * deviation; }});",
        get_wide_type(x),
        if is_centred { " - pivot - offset" } else { "" },
    )
}

pub(super) fn generate_softmax(
    generator: &Generator,
    operation: &Operation,
    is_log: bool,
    axis_count: usize,
) {
    let (rows, position) = find_rows(operation.get_main_input(), axis_count);
    let native = get_native_type(&operation.inputs[0]);
    let (fold, scale, value) = match is_log {
        true => (Fold::log_sum(), "finish(len)", "load(r) - largest - scale"),
        false => (
            Fold::sum("f64"),
            "1 / total",
            "exp(load(r) - largest) * scale",
        ),
    };
    let body = format!(
        "auto load = [&](const I r) {{ {} }};
        {native} largest = get_lowest<{native}>();
        {FOR_EACH} largest = maximum(largest, load(r));
        largest = merge_row(largest, Maximum());
        {}
        {FOR_EACH} total = merge(total, lift(exp(load(r) - largest), r));
        total = merge_row(total, merge);
        const {native} scale = {scale};
        {FOR_EACH} {}",
        operation.load_operand(generator, &position),
        fold.declare(),
        generator.store_at(&operation.outputs[0], &position, value),
    );
    rows.launch(generator, &body);
}

pub(super) fn generate_standardize(
    generator: &Generator,
    operation: &Operation,
    is_centred: bool,
    eps: f64,
    axis_count: usize,
) {
    let x = &operation.inputs[0];
    let (rows, position) = find_rows(operation.get_main_input(), axis_count);
    let standardized = format!("convert<{}>(deviate(r) * inverse_std)", get_native_type(x));
    let value = match &operation.inputs[1..] {
        [weight, bias] if is_centred => format!(
            "multiply_add({standardized}, {}, {})",
            generator.load_at(weight, &position),
            generator.load_at(bias, &position)
        ),
        [weight, _] => format!("{standardized} * {}", generator.load_at(weight, &position)),
        _ => standardized,
    };
    let body = format!(
        "auto load = [&](const I r) {{ {} }};
        {}
        const Wide inverse_std = get_inverse_root(squares / Wide(len) + Wide({}));
        {FOR_EACH} {}",
        operation.load_operand(generator, &position),
        declare_moments(x, is_centred),
        generator.format_float(eps),
        generator.store_at(&operation.outputs[0], &position, &value),
    );
    rows.launch(generator, &body);
}

pub(super) fn generate_standardize_gradient(
    generator: &Generator,
    operation: &Operation,
    is_centred: bool,
    eps: f64,
    axis_count: usize,
) {
    let (rows, position) = find_rows(&operation.inputs[1], axis_count);
    let [gradient, x, weight] =
        [0, 1, 2].map(|index| generator.load_at(&operation.inputs[index], &position));
    let body = format!(
        "auto load = [&](const I r) {{ return {x}; }};
        {}
        auto weigh = [&](const I r) {{ return Wide({gradient}) * Wide({weight}); }};
        const Wide inverse_std = get_inverse_root(squares / Wide(len) + Wide({}));
        const Wide mean_gradient = {};
        const Wide projection = sum_row([&](I r) {{ return weigh(r) * deviate(r); }}) * inverse_std * inverse_std / Wide(len);
        {FOR_EACH} {}",
        declare_moments(&operation.inputs[1], is_centred),
        generator.format_float(eps),
        if is_centred { "sum_row(weigh) / Wide(len)" } else { "0" },
        generator.store_at(&operation.outputs[0], &position, "(weigh(r) - mean_gradient - deviate(r) * projection) * inverse_std"),
    );
    rows.launch(generator, &body);
}

/// The estimate from the op's other operands is used unless it has lost range or precision. Only then is the row read.
pub(super) fn generate_statistic(
    generator: &Generator,
    operation: &Operation,
    statistic: Statistic,
    axes: AxisSet,
) {
    let x = &operation.inputs[0];
    let result = &operation.outputs[0];
    let position = &Position::in_row(x.layout.sizes(), axes);
    let load_estimate = |index: usize| {
        generator.load_at(
            &operation.inputs[index],
            &Position::flat(result.layout.sizes(), "row"),
        )
    };
    let is_centred = statistic != Statistic::MeanSquare;
    let (element, squares, mean) = match is_centred {
        true => (
            generator.load_at(x, position),
            load_estimate(1),
            load_estimate(2),
        ),
        false => (
            format!(
                "f64({}) - {}",
                generator.load_at(x, position),
                generator.load_at(&operation.inputs[1], position)
            ),
            load_estimate(2),
            "0".into(),
        ),
    };
    let native = get_native_type(result);
    let (epsilon, min_normal) = if native == DType::F64 {
        (f64::EPSILON, f64::MIN_POSITIVE)
    } else {
        (f32::EPSILON.into(), f32::MIN_POSITIVE.into())
    };
    let rows = Rows::along(x, axes);
    // The mean may be `max_offset` standard deviations from 0 before its rounding error matters.
    let (eps, max_offset, value) = match statistic {
        Statistic::Variance {
            is_root,
            correction,
            factor,
        } => {
            let variance = format!(
                "total / Wide({})",
                generator.format_float(rows.len.saturating_sub(correction) as f64 / factor.get())
            );
            (
                0.0,
                0.25 / epsilon.sqrt(),
                if is_root {
                    format!("sqrt({variance})")
                } else {
                    variance
                },
            )
        }
        Statistic::MeanSquare => (min_normal, 1.0, "total / Wide(count)".into()),
        Statistic::BatchMean { eps } => (eps.get(), 32.0, "mean".into()),
        Statistic::BatchResidual { eps } => (
            eps.get(),
            32.0,
            format!("is_reliable ? Wide(0) : pivot - Wide(convert<{native}>(mean)) + offset"),
        ),
        Statistic::BatchInverseStd { eps } => (
            eps.get(),
            32.0,
            "get_inverse_root(total / Wide(count) + Wide(eps))".into(),
        ),
    };
    let [eps, max_offset, min_normal] =
        [eps, max_offset, min_normal].map(|value| generator.format_float(value));
    let body = format!(
        "const I count = len;
        const f64 eps = {eps}, estimated_mean = {mean}, estimated_squares = {squares}, variance = estimated_squares / count;
        const bool is_reliable = count == 0 || (variance + eps >= {min_normal} && isfinite(variance) && fabs(estimated_mean) <= {max_offset} * sqrt(variance));
        {{
            const I len = is_reliable ? 0 : count;
            auto load = [&](const I r) {{ return {element}; }};
            {}
            const Wide total = is_reliable ? Wide(estimated_squares) : squares, mean = is_reliable ? Wide(estimated_mean) : pivot + offset;
            if (lane == 0) {}
        }}",
        declare_moments(x, is_centred),
        generator.store(result, "row", &value),
    );
    rows.launch(generator, &body);
}
