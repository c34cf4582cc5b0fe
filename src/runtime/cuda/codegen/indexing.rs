//! Ops that move elements, and those that check indices.

use super::generator::{Generator, Position, collect_axes, get_native_type};
use super::operation::Operation;
use super::sort::sort_rows;
use crate::cpu::{BufferRef, KernelError};
use crate::ir::{Check, ViewOp};
use crate::layout::{AxisSet, View};
use crate::runtime::specialize::apply_view;

pub(super) fn generate_copy(generator: &Generator, source: &BufferRef, target: &BufferRef) {
    let position = &Position::flat(target.layout.sizes(), "i");
    generator.launch_each(
        target.layout.len(),
        &generator.store_at(target, position, &generator.load_at(source, position)),
    );
}

pub(super) fn generate_concat(
    generator: &Generator,
    operation: &Operation,
    axis: usize,
    is_new: bool,
) {
    let mut start = 0;
    for part in &operation.inputs {
        let len = if is_new { 1 } else { part.layout.shape()[axis] };
        let view = if is_new {
            View::Select { axis, index: start }
        } else {
            View::Slice {
                axis,
                start,
                len,
                step: 1,
            }
        };
        generate_copy(
            generator,
            part,
            &apply_view(operation.outputs[0], &view).expect("the parts fill the result"),
        );
        start += len;
    }
}

/// Declares `index`, which counts from the end if `raw` is negative, and `is_valid`. An invalid one is reported.
fn declare_index(generator: &Generator, operation: &Operation, raw: &str, size: usize) -> String {
    let failure = generator.format_failure(
        operation.make_check(Some(KernelError::Index { index: 0, size })),
        "raw",
    );
    let size = generator.format_size(size);
    format!(
        "const i64 raw = {raw}, index = raw < 0 ? raw + {size} : raw;
        const bool is_valid = u64(index) < u64({size});
        if (!is_valid) {failure};"
    )
}

/// If `by_slices`, the axes of the indices replace `axis`. Otherwise there is an index for each element of the result.
pub(super) fn generate_gather(
    generator: &Generator,
    operation: &Operation,
    axis: usize,
    by_slices: bool,
) {
    let (x, indices, result) = (
        &operation.inputs[0],
        &operation.inputs[1],
        &operation.outputs[0],
    );
    let sizes = x.layout.sizes();
    let [outer, _, inner] = sizes.count_around(axis..axis + 1);
    let coordinates = generator.declare_coordinates(
        "i",
        &[
            ("outer", outer),
            ("slice", result.layout.len() / (outer * inner)),
            ("inner", inner),
        ],
    );
    let raw = generator.load_at(
        indices,
        &Position::flat(
            indices.layout.sizes(),
            if by_slices { "slice" } else { "i" },
        ),
    );
    let position = Position {
        sizes: *sizes,
        indices: vec![
            ("outer", AxisSet::range(0..axis)),
            ("index", AxisSet::range(axis..axis + 1)),
            ("inner", AxisSet::range(axis + 1..sizes.rank())),
        ],
    };
    let value = format!("is_valid ? {} : 0", generator.load_at(x, &position));
    let body = format!(
        "{coordinates} {} {}",
        declare_index(generator, operation, &raw, sizes[axis]),
        generator.store(result, "i", &value)
    );
    generator.launch_each(result.layout.len(), &body);
}

/// The indices are sorted, so that one thread does all the writes to an element, in their order.
pub(super) fn generate_scatter(
    generator: &Generator,
    operation: &Operation,
    axis: usize,
    by_slices: bool,
    accumulates: bool,
) {
    let (source, indices, target) = (
        &operation.inputs[1],
        &operation.inputs[2],
        &operation.outputs[0],
    );
    let size = target.layout.shape()[axis];
    let raw = generator.load_at(indices, &Position::flat(indices.layout.sizes(), "i"));
    generator.launch_each(
        indices.layout.len(),
        &declare_index(generator, operation, &raw, size),
    );
    if source.layout.is_empty() {
        return;
    }

    let axes = AxisSet::NONE.with(axis);
    let sizes = source.layout.sizes();
    let [outer, len, inner] = sizes.count_around(axis..axis + 1);
    let format_key = || {
        let raw = generator.load_at(
            indices,
            &if by_slices {
                Position::flat(indices.layout.sizes(), "r")
            } else {
                Position::in_row(sizes, axes)
            },
        );
        format!("{raw} + ({raw} < 0 ? {} : 0)", generator.format_size(size))
    };
    let sorted = sort_rows(
        generator,
        [if by_slices { 1 } else { outer * inner }, len],
        false,
        &format_key,
    );
    let target_position = &Position {
        sizes: *target.layout.sizes(),
        indices: vec![("row", axes.complement()), ("index", axes)],
    };
    let element = generator.load_at(source, &Position::in_row(sizes, axes));
    let accumulator = if target.element.is_float() {
        get_native_type(target).to_string()
    } else {
        "u64".into()
    };
    let body = format!(
        "{} {}
        const I len = {}, row = outer * {} + inner;
        auto get_source = [&](const I rank) -> I {{ return {}; }};
        auto get_key = [&](const I r) {{ return {}; }};
        const i64 index = get_key(get_source(first));
        if (first > 0 && get_key(get_source(first - 1)) == index) return;
        {accumulator} value = {};
        for (I rank = first; rank < len && get_key(get_source(rank)) == index; rank++) {{
            const I r = get_source(rank);
            value {} {element};
        }}
        {}",
        generator.format_exit_on_failure(),
        generator.declare_coordinates("i", &[("outer", outer), ("first", len), ("inner", inner)]),
        generator.format_size(len),
        generator.format_size(inner),
        generator.load(
            &sorted,
            if by_slices {
                "rank"
            } else {
                "row * len + rank"
            }
        ),
        format_key(),
        generator.load_at(target, target_position),
        if accumulates { "+=" } else { "=" },
        generator.store_at(target, target_position, "value"),
    );
    generator.launch_each(source.layout.len(), &body);
}

pub(super) fn generate_update_slice(generator: &Generator, operation: &Operation, axis: usize) {
    let (source, target) = (&operation.inputs[1], &operation.outputs[0]);
    let sizes = source.layout.sizes();
    let (len, size) = (sizes[axis], target.layout.shape()[axis]);
    let axes = Vec::from_iter(
        sizes
            .iter()
            .copied()
            .zip(target.layout.strides().iter().copied()),
    );
    let start_offset = generator.format_offset(
        "start",
        &collect_axes(target, target.layout.sizes(), AxisSet::NONE.with(axis)),
    );
    let exit = generator.format_exit_on_failure();
    let body = format!(
        "{exit}
        const i64 start = {};
        if (start < 0 || start > {} - {}) {};
        else if (i < {}) {}",
        generator.load(&operation.inputs[2], "0"),
        generator.format_size(size),
        generator.format_size(len),
        generator.format_failure(
            operation.make_check(Some(KernelError::Range {
                start: 0,
                len,
                size
            })),
            "start"
        ),
        generator.format_size(sizes.count()),
        generator.store(
            target,
            &format!("{start_offset} + {}", generator.format_offset("i", &axes)),
            &generator.load_at(source, &Position::flat(sizes, "i"))
        ),
    );
    generator.launch_each(sizes.count().max(1), &body);
}

pub(super) fn generate_add_to_view(generator: &Generator, operation: &Operation, view: &ViewOp) {
    let region = view
        .evaluate(&[])
        .and_then(|view| apply_view(operation.outputs[0], &view))
        .expect("the guards hold, so the view fits its source");
    let position = &Position::flat(region.layout.sizes(), "i");
    let sum = format!(
        "{} + {}",
        generator.load_at(&region, position),
        generator.load_at(&operation.inputs[1], position)
    );
    generator.launch_each(
        region.layout.len(),
        &generator.store_at(&region, position, &sum),
    );
}

pub(super) fn generate_one_hot(generator: &Generator, operation: &Operation) {
    let (indices, result) = (&operation.inputs[0], &operation.outputs[0]);
    let size = result.layout.shape()[indices.layout.rank()];
    let body = format!(
        "{} const i64 index = {};
        if (u64(index) >= u64({}) && column == 0) {};
        {}",
        generator.declare_coordinates("i", &[("row", indices.layout.len()), ("column", size)]),
        generator.load_at(indices, &Position::flat(indices.layout.sizes(), "row")),
        generator.format_size(size),
        generator.format_failure(
            operation.make_check(Some(KernelError::Index { index: 0, size })),
            "index"
        ),
        generator.store(result, "i", "index == column"),
    );
    generator.launch_each(result.layout.len(), &body);
}

pub(super) fn generate_check(generator: &Generator, operation: &Operation, check: Check) {
    let input = &operation.inputs[0];
    let (is_valid, error, value) = match check {
        Check::Probabilities => (
            "x >= 0 && x <= 1".into(),
            KernelError::Probability { bits: 0 },
            "from_bits<u64>(f64(x))",
        ),
        Check::Tokens { count } => (
            format!("u64(x) < u64({})", generator.format_size(count)),
            KernelError::Token {
                token: 0,
                token_count: count,
            },
            "x",
        ),
    };
    let body = format!(
        "const auto x = {}; if (!({is_valid})) {}; {}",
        generator.load_at(input, &Position::flat(input.layout.sizes(), "i")),
        generator.format_failure(operation.make_check(Some(error)), value),
        generator.store(&operation.outputs[0], "i", "x"),
    );
    generator.launch_each(input.layout.len(), &body);
}
