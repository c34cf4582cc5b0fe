//! A stable merge sort of indices, in which each element finds its own rank.

use super::generator::{Generator, Position};
use super::operation::Operation;
use crate::cpu::BufferRef;
use crate::element::DType;
use crate::layout::AxisSet;

/// Runs of this length are sorted by counting.
const RUN_LEN: usize = 128;

/// Returns the sorted indices of `row_count` rows of `len` keys, as a dense matrix. `format_key` gives the key `r` of
/// the row `row`.
pub(super) fn sort_rows(
    generator: &Generator,
    [row_count, len]: [usize; 2],
    is_descending: bool,
    format_key: &dyn Fn() -> String,
) -> BufferRef {
    let count = row_count * len;
    let format_header = || {
        format!(
            "{} const I len = {}, first = row * len;
            auto get_key = [&](const I r) {{ return {}; }};
            auto is_before = [&](const I a, const I b) {{ return is_less(get_key({})) || (a < b && !is_less(get_key({}))); }};",
            generator.declare_coordinates("i", &[("row", row_count), ("position", len)]),
            generator.format_size(len),
            format_key(),
            if is_descending { "b), get_key(a" } else { "a), get_key(b" },
            if is_descending { "a), get_key(b" } else { "b), get_key(a" },
        )
    };
    let mut sorted = generator.allocate(count, DType::I64);
    let body = format!(
        "{}
        const I start = position / {RUN_LEN} * {RUN_LEN}, end = minimum(len, start + {RUN_LEN});
        I rank = start;
        for (I other = start; other < end; other++) rank += is_before(other, position);
        {}",
        format_header(),
        generator.store(&sorted, "first + rank", "position"),
    );
    generator.launch_each(count, &body);
    let mut spare = None;
    for width in std::iter::successors(Some(RUN_LEN), |width| width.checked_mul(2))
        .take_while(|&width| width < len)
    {
        let merged = spare.unwrap_or_else(|| generator.allocate(count, DType::I64));
        let body = format!(
            "{}
            const I width = {}, run = position / width, index = {};
            const I sibling = minimum(len, (run ^ 1) * width);
            I low = sibling, high = minimum(len, sibling + width);
            while (low < high) {{
                const I middle = low + (high - low) / 2;
                if (is_before({}, index)) low = middle + 1; else high = middle;
            }}
            {}",
            format_header(),
            generator.format_variable_size(width),
            generator.load(&sorted, "i"),
            generator.load(&sorted, "first + middle"),
            generator.store(
                &merged,
                "first + position - (run & 1) * width + low - sibling",
                "index"
            ),
        );
        generator.launch_each(count, &body);
        spare = Some(std::mem::replace(&mut sorted, merged));
    }
    sorted
}

pub(super) fn generate_argsort(
    generator: &Generator,
    operation: &Operation,
    axis: usize,
    is_descending: bool,
) {
    let (x, result) = (&operation.inputs[0], &operation.outputs[0]);
    let sizes = x.layout.sizes();
    let axes = AxisSet::NONE.with(axis);
    let row_count = sizes.without(axes).count();
    let sorted = sort_rows(generator, [row_count, sizes[axis]], is_descending, &|| {
        generator.load_at(x, &Position::in_row(sizes, axes))
    });
    let index = generator.load(
        &sorted,
        &format!("row * {} + r", generator.format_size(sizes[axis])),
    );
    let coordinates = generator.declare_coordinates(
        "i",
        &[("row", row_count), ("r", result.layout.shape()[axis])],
    );
    generator.launch_each(
        result.layout.len(),
        &(coordinates
            + &generator.store_at(
                result,
                &Position::in_row(result.layout.sizes(), axes),
                &index,
            )),
    );
}
