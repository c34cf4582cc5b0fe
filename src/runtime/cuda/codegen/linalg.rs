//! Solve, determinant, its derivatives and Cholesky, from one factorisation in `f64`.
//!
//! The rows and columns of `A` are scaled by powers of two, and then `P A Q = L D U`, with unit triangular `L` and `U`.
//! A thread takes a whole small matrix, and a block a larger one.

use super::generator::{Generator, THREAD_COUNT, collect_batch_axes, get_native_type};
use super::operation::Operation;
use super::rows::Rows;
use crate::cpu::{BufferRef, KernelError};
use crate::element::DType;
use crate::error::LinalgError;
use crate::layout::{AxisSet, Sizes};

const MAX_THREAD_ORDER: usize = 8;

const FOR_EACH_LINE: &str = "for (I i = lane; i < n; i += LANES)";
const FOR_EACH_ELEMENT: &str = "for (I slot = lane, i = slot / n, j = slot % n; slot < n * n; slot += LANES, i = slot / n, j = slot % n)";

/// A batch of matrices of order `n`, of which a kernel's `row` is one.
struct Batch<'a> {
    generator: &'a Generator<'a>,
    operation: &'a Operation<'a>,
    sizes: Sizes,
    n: usize,
}

impl<'a> Batch<'a> {
    /// The batch is the first `rank` axes of the result.
    fn new(generator: &'a Generator, operation: &'a Operation, rank: usize) -> Self {
        let sizes = Sizes::new(&operation.outputs[0].layout.shape()[..rank]);
        Self {
            generator,
            operation,
            sizes,
            n: operation.inputs[0].layout.shape()[operation.inputs[0].layout.rank() - 1],
        }
    }

    fn of_matrices(generator: &'a Generator, operation: &'a Operation) -> Self {
        Self::new(generator, operation, operation.inputs[0].layout.rank() - 2)
    }

    /// The offset of an element of this row's matrix or vector.
    fn locate(&self, operand: &BufferRef, coordinates: &[&str]) -> String {
        let layout = &operand.layout;
        let offsets = coordinates
            .iter()
            .zip(layout.rank() - coordinates.len()..)
            .map(|(index, axis)| {
                self.generator
                    .format_offset(index, &[(layout.shape()[axis], layout.strides()[axis])])
            });
        let first = self.generator.format_offset(
            "row",
            &collect_batch_axes(operand, &self.sizes, coordinates.len()),
        );
        offsets.fold(first, |sum, offset| format!("{sum} + {offset}"))
    }

    fn load(&self, operand: &BufferRef, coordinates: &[&str]) -> String {
        self.generator
            .load(operand, &self.locate(operand, coordinates))
    }

    fn store(&self, coordinates: &[&str], value: &str) -> String {
        let result = &self.operation.outputs[0];
        self.generator
            .store(result, &self.locate(result, coordinates), value)
    }

    fn format_failure(&self, error: LinalgError) -> String {
        self.generator.format_failure(
            self.operation.make_check(Some(KernelError::Linalg(error))),
            "0",
        )
    }

    /// Runs `body` after the factorisation. It has `work`, with `work_len` elements for each matrix. If `is_symmetric`,
    /// only the lower triangle is read, both sides get the same scales, and there is no pivoting.
    fn launch(&self, is_symmetric: bool, work_len: usize, body: &str) {
        let generator = self.generator;
        let n = self.n;
        let count = self.sizes.count();
        let len = n * n + 4 * n + work_len;
        let is_small = n <= MAX_THREAD_ORDER && work_len <= 4 * MAX_THREAD_ORDER.pow(2);
        let memory = match is_small {
            true => format!(
                "constexpr I n = {n}; f64 memory[{}]; auto synchronize = [] {{}};",
                len.max(1)
            ),
            false => {
                let memory = generator.format_pointer(
                    &generator.allocate(count.saturating_mul(len), DType::F64),
                    true,
                );
                format!(
                    "const I n = len; f64 *memory = {memory} + row * {}; auto synchronize = [] {{ __syncthreads(); }};",
                    generator.format_size(len)
                )
            }
        };
        let element = self.load(
            &self.operation.inputs[0],
            &if is_symmetric {
                ["maximum(i, j)", "minimum(i, j)"]
            } else {
                ["i", "j"]
            },
        );
        let scales = match is_symmetric {
            true => format!("{FOR_EACH_LINE} row_scales[i] = column_scales[i] = get_exponent(load(i, i)) / 2;"),
            false => format!(
                "{FOR_EACH_LINE} {{ f64 largest = 0; for (I j = 0; j < n; j++) largest = fmax(largest, fabs(load(i, j))); row_scales[i] = get_exponent(largest); }}
                synchronize();
                {FOR_EACH_LINE} {{
                    i32 largest = get_lowest<i32>();
                    for (I j = 0; j < n; j++) if (load(j, i) != 0) largest = maximum(largest, get_exponent(load(j, i)) - i32(row_scales[j]));
                    column_scales[i] = largest == get_lowest<i32>() ? 0 : largest;
                }}"
            ),
        };
        let pivoting = format!(
            "typedef Pair<f64, I> Pivot;
            auto pick = [](Pivot a, Pivot b) {{ return is_less(b.first, a.first) || (!is_less(a.first, b.first) && a.second < b.second) ? a : b; }};
            Pivot best = {{0, k * n + k}};
            {FOR_EACH_ELEMENT} if (i >= k && j >= k) best = pick(best, {{fabs(factors[slot]), slot}});
            best = merge_row(best, pick);
            const I pivot_row = best.second / n, pivot_column = best.second % n;
            is_odd ^= (pivot_row != k) ^ (pivot_column != k);
            {FOR_EACH_LINE} swap(factors[k * n + i], factors[pivot_row * n + i]);
            if (lane == 0) swap(row_order[k], row_order[pivot_row]), swap(column_order[k], column_order[pivot_column]);
            synchronize();
            {FOR_EACH_LINE} swap(factors[i * n + k], factors[i * n + pivot_column]);
            synchronize();"
        );
        let body = format!(
            "{memory}
            f64 *factors = memory, *row_scales = factors + n * n, *column_scales = row_scales + n, *row_order = column_scales + n, *column_order = row_order + n, *work = column_order + n;
            auto load = [&](const I i, const I j) -> f64 {{ return {element}; }};
            auto get_exponent = [](f64 x) -> i32 {{ return x != 0 && isfinite(x) ? ilogb(x) : 0; }};
            auto get_scale = [&](const I i, const I j) {{ return i32(row_scales[i] + column_scales[j]); }};
            auto swap = [](f64 &a, f64 &b) {{ const f64 first = a; a = b; b = first; }};
            auto get_pivot = [&](const I i) {{ return factors[i * n + i]; }};
            {scales}
            {FOR_EACH_LINE} row_order[i] = column_order[i] = i;
            synchronize();
            {FOR_EACH_ELEMENT} factors[slot] = ldexp(load(i, j), -get_scale(i, j));
            synchronize();
            bool is_odd = false;
            for (I k = 0; k < n; k++) {{
                {}
                const f64 pivot = get_pivot(k);
                {FOR_EACH_LINE} if (i > k && pivot != 0) factors[i * n + k] /= pivot;
                synchronize();
                {FOR_EACH_ELEMENT} if (i > k && j > k) factors[slot] = fma(-factors[i * n + k], factors[k * n + j], factors[slot]);
                synchronize();
                {FOR_EACH_LINE} if (i > k && pivot != 0) factors[k * n + i] /= pivot;
                synchronize();
            }}
            // These multiply a vector, whose elements are `step` apart, by the inverse of `L` or `U`, or of its transpose.
            auto solve_forward = [&](f64 *x, const I step, const bool is_transposed) {{
                for (I i = 1; i < n; i++) {{
                    f64 sum = x[i * step];
                    for (I k = 0; k < i; k++) sum = fma(-factors[is_transposed ? k * n + i : i * n + k], x[k * step], sum);
                    x[i * step] = sum;
                }}
            }};
            auto solve_backward = [&](f64 *x, const I step, const bool is_transposed) {{
                for (I i = n - 2; i >= 0; i--) {{
                    f64 sum = x[i * step];
                    for (I k = i + 1; k < n; k++) sum = fma(-factors[is_transposed ? k * n + i : i * n + k], x[k * step], sum);
                    x[i * step] = sum;
                }}
            }};
            auto solve = [&](f64 *x, const I step) {{
                solve_forward(x, step, false);
                for (I i = 0; i < n; i++) x[i * step] /= get_pivot(i);
                solve_backward(x, step, false);
            }};
            // The determinant, without the pivots from `count` on.
            auto multiply_pivots = [&](const I count) {{
                Extended product = is_odd ? -1 : 1;
                for (I i = 0; i < n; i++) product = product * make_power_of_two(get_scale(i, i)) * (i < count ? get_pivot(i) : 1);
                return product;
            }};
            {body}",
            if is_symmetric { "" } else { &pivoting },
        );
        Rows::with_lanes(count, n, if is_small { 1 } else { THREAD_COUNT })
            .launch(generator, &body);
    }

    /// Leaves the inverse of `L D U` in `work`, and declares `is_regular`. As on the CPU, a matrix is singular if
    /// rounding its elements can change its determinant by as much as it is.
    fn format_regularity_test(&self) -> String {
        // The factors of an `f64` matrix have errors as large as those of its elements.
        let epsilon = if get_native_type(&self.operation.inputs[0]) == DType::F64 {
            2.0 * f64::EPSILON
        } else {
            f32::EPSILON.into()
        };
        format!(
            "{FOR_EACH_LINE} {{ for (I j = 0; j < n; j++) work[j * n + i] = i == j; solve(work + i, n); }}
            synchronize();
            f64 absolute_sum = 0, square_sum = 0;
            {FOR_EACH_ELEMENT} {{
                const I source_row = row_order[i], source_column = column_order[j];
                const f64 term = ldexp(load(source_row, source_column), -get_scale(source_row, source_column)) * work[j * n + i];
                absolute_sum += fabs(term), square_sum += term * term;
            }}
            absolute_sum = merge_row(absolute_sum, Add()), square_sum = merge_row(square_sum, Add());
            bool is_regular = {epsilon:e} * minimum(1.5 * absolute_sum, 2 * sqrt(n * square_sum)) < 1;"
        )
    }
}

/// Without a second operand, it solves for the identity.
pub(super) fn generate_solve(generator: &Generator, operation: &Operation) {
    let result = &operation.outputs[0];
    let sides = operation.inputs.get(1);
    let coordinate_count = sides.map_or(2, |sides| sides.layout.rank().min(2));
    let batch = Batch::new(
        generator,
        operation,
        result.layout.rank() - coordinate_count,
    );
    let column_count = result
        .layout
        .sizes()
        .without(AxisSet::range(0..batch.sizes.rank() + 1))
        .count();
    let side = sides.map_or("source == j".into(), |sides| {
        batch.load(sides, &["source", "j"][..coordinate_count])
    });
    let body = format!(
        "{}
        const I column_count = {};
        for (I j = lane; j < column_count; j += LANES) {{
            auto load_side = [&](const I source) -> f64 {{ return {side}; }};
            bool is_finite = true;
            i32 scale = get_lowest<i32>();
            for (I i = 0; i < n; i++) if (load_side(i) != 0) is_finite &= isfinite(load_side(i)), scale = maximum(scale, get_exponent(load_side(i)) - i32(row_scales[i]));
            if (scale == get_lowest<i32>()) scale = 0;
            for (I i = 0; i < n; i++) work[i * column_count + j] = ldexp(load_side(row_order[i]), -scale - i32(row_scales[I(row_order[i])]));
            solve(work + j, column_count);
            for (I i = 0; i < n; i++) {{
                const I target = column_order[i];
                const auto solution = convert<{}>(ldexp(work[i * column_count + j], scale - i32(column_scales[target])));
                is_regular &= isfinite(widen(solution)) || !is_finite;
                {}
            }}
        }}
        if (!is_regular) {};",
        batch.format_regularity_test(),
        generator.format_size(column_count),
        result.element,
        batch.store(&["target", "j"][..coordinate_count], "solution"),
        batch.format_failure(LinalgError::Singular),
    );
    batch.launch(false, batch.n * batch.n.max(column_count), &body);
}

pub(super) fn generate_det(generator: &Generator, operation: &Operation) {
    let batch = Batch::of_matrices(generator, operation);
    batch.launch(
        false,
        0,
        &format!("if (lane == 0) {}", batch.store(&[], "multiply_pivots(n)")),
    );
}

pub(super) fn generate_cholesky(generator: &Generator, operation: &Operation) {
    let batch = Batch::of_matrices(generator, operation);
    let body = format!(
        "{}
        {FOR_EACH_LINE} is_regular &= get_pivot(i) > 0;
        if (!is_regular) {};
        {FOR_EACH_ELEMENT} {}",
        batch.format_regularity_test(),
        batch.format_failure(LinalgError::NotPositiveDefinite),
        batch.store(&["i", "j"], "j > i ? 0 : ldexp((j < i ? factors[slot] : 1) * sqrt(get_pivot(j)), i32(row_scales[i]))"),
    );
    batch.launch(true, batch.n * batch.n, &body);
}

/// Each permutation of `0..len`, and whether it is odd.
fn list_permutations(len: usize) -> Vec<(Vec<usize>, bool)> {
    (0..len).fold(vec![(vec![], false)], |shorter, last| {
        let insertions = shorter.iter().flat_map(|(items, is_odd)| {
            (0..=last).map(move |index| {
                (
                    [&items[..index], &[last], &items[index..]].concat(),
                    is_odd ^ ((last - index) % 2 == 1),
                )
            })
        });
        insertions.collect()
    })
}

/// `det(A + V)` is `det(D + W)` up to a constant, for `W = inv(L) P V Q inv(U)`. In the Leibniz formula for that, the
/// result and each direction replace the pivot of one row, so nothing divides by a pivot that may be zero.
pub(super) fn generate_cofactor(generator: &Generator, operation: &Operation) {
    let batch = Batch::of_matrices(generator, operation);
    let directions = &operation.inputs[2..];
    let order = directions.len() + 1;
    let transform = String::from_iter((1..).zip(directions).map(|(index, direction)| {
        format!(
            "{FOR_EACH_ELEMENT} {{ const I source_row = row_order[i], source_column = column_order[j]; work[{index} * n * n + slot] = ldexp(f64({}), -get_scale(source_row, source_column)); }}
            synchronize();
            {FOR_EACH_LINE} solve_forward(work + {index} * n * n + i, n, false);
            synchronize();
            {FOR_EACH_LINE} solve_forward(work + {index} * n * n + i * n, 1, true);\n",
            batch.load(direction, &["source_row", "source_column"])
        )
    }));
    let loops = String::from_iter((1..order).map(|index| format!("for (rows[{index}] = 0; rows[{index}] < n; rows[{index}]++) if (!is_taken(rows[{index}], {index})) ")));
    let terms = String::from_iter(list_permutations(order).into_iter().map(
        |(permutation, is_odd)| {
            let format_element = |index: usize| {
                format!(
                    "work[({index} * n + rows[{index}]) * n + rows[{}]]",
                    permutation[index]
                )
            };
            format!(
                "{} {}= weight{};\n",
                format_element(0),
                if is_odd { "-" } else { "+" },
                String::from_iter((1..order).map(|index| format!(" * {}", format_element(index))))
            )
        },
    ));
    let body = format!(
        "{transform}
        {FOR_EACH_ELEMENT} work[slot] = 0;
        synchronize();
        const Extended factor = multiply_pivots(n - {order}) * f64({});
        if (n >= {order} && !is_zero(factor)) {FOR_EACH_LINE} {{
            I rows[{order}] = {{i}};
            auto is_taken = [&](const I candidate, const I count) {{ bool is_found = false; for (I k = 0; k < count; k++) is_found |= rows[k] == candidate; return is_found; }};
            {loops}{{
                Extended ratio = 1;
                for (I k = 0; k < {order}; k++) {{
                    if (!is_taken(n - 1 - k, {order})) ratio = ratio * get_pivot(n - 1 - k);
                    if (rows[k] < n - {order}) ratio = ratio / get_pivot(rows[k]);
                }}
                const f64 weight = widen(ratio);
                {terms}
            }}
        }}
        synchronize();
        {FOR_EACH_LINE} solve_backward(work + i, n, true);
        synchronize();
        {FOR_EACH_LINE} solve_backward(work + i * n, 1, false);
        synchronize();
        {FOR_EACH_ELEMENT} {{
            const I target_row = row_order[i], target_column = column_order[j];
            {}
        }}",
        batch.load(&operation.inputs[1], &[]),
        batch.store(&["target_row", "target_column"], "factor * work[slot] * make_power_of_two(-get_scale(target_row, target_column))"),
    );
    batch.launch(false, order * batch.n * batch.n, &body);
}
