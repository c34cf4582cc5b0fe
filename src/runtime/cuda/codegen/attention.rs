//! Attention, its gradient, and rotary embeddings. No score is stored.
//!
//! A warp takes one query, or in the gradient also one key. Its lanes score 32 partners at a time, and then share out
//! the depth to add those partners' weighted vectors.

use super::generator::{Generator, get_native_type, get_wide_type};
use super::operation::Operation;
use super::rows::Rows;
use crate::cpu::BufferRef;
use crate::element::DType;

const WARP_LEN: usize = 32;

/// In C, `b`, `head`, `query`, `key_head` and `key` index the operands, and `d` their depth.
struct Attention<'a> {
    generator: &'a Generator<'a>,
    /// The queries, the keys, the values, and then the biases and any position of the first query.
    inputs: &'a [BufferRef],
    is_causal: bool,
}

const QUERY_AXES: [&str; 4] = ["b", "head", "query", "d"];
const KEY_AXES: [&str; 4] = ["b", "key_head", "key", "d"];

impl Attention<'_> {
    fn get_size(&self, operand: usize, axis: usize) -> usize {
        self.inputs[operand].layout.shape()[axis]
    }

    fn format_size(&self, operand: usize, axis: usize) -> String {
        self.generator.format_size(self.get_size(operand, axis))
    }

    /// The number of query heads that share a key head.
    fn format_group(&self) -> String {
        self.generator
            .format_size(self.get_size(0, 1) / self.get_size(1, 1).max(1))
    }

    /// Declares `Native`, `scale`, `first_position`, and `get_score(head, query, key)`, which is an `f64` so that a
    /// product that overflows can be recomputed.
    fn declare_scores(&self) -> String {
        let generator = self.generator;
        let (starts, biases): (Vec<_>, Vec<_>) = self.inputs[3..]
            .iter()
            .partition(|input| input.layout.rank() == 0);
        let first_position = starts.first().map_or("0".into(), |start| {
            format!(
                "maximum<i64>(0, minimum<i64>({}, {}))",
                generator.load(start, "0"),
                self.format_size(1, 2)
            )
        });
        let bias = String::from_iter(biases.iter().map(|bias| {
            format!(
                " + {}",
                generator.load_coordinates(bias, &["b", "head", "query", "key"])
            )
        }));
        format!(
            "typedef {} Native;
            typedef {} Wide;
            const f64 scale = {}, masked = get_lowest<f64>();
            const I first_position = {first_position};
            auto get_score = [&](const I head, const I query, const I key) -> f64 {{
                const f64 bias = 0.0{bias};
                if (bias == masked || ({} && key > first_position + query)) return masked;
                Native dot = 0;
                for (I d = 0; d < {depth}; d++) dot = multiply_add({query}, {key}, dot);
                if (isfinite(dot)) return dot * scale + bias;
                Wide wide = 0;
                #pragma unroll 1
                for (I d = 0; d < {depth}; d++) wide = wide + Wide({query}) * Wide({key});
                return widen(wide * scale) + bias;
            }};",
            get_native_type(&self.inputs[0]),
            get_wide_type(&self.inputs[0]),
            generator.format_float((self.get_size(0, 3).max(1) as f64).sqrt().recip()),
            self.is_causal,
            depth = self.format_size(0, 3),
            query = generator.load_coordinates(&self.inputs[0], &QUERY_AXES),
            key = generator.load_coordinates(&self.inputs[1], &KEY_AXES),
        )
    }

    /// Declares the coordinates of the query `row`, and `key_count`, the keys that it can see.
    fn declare_query(&self) -> String {
        let axes = [0, 1, 2].map(|axis| (QUERY_AXES[axis], self.get_size(0, axis)));
        format!(
            "{} const I key_head = head / {};
            {}
            const I key_count = {};",
            self.generator.declare_coordinates("row", &axes),
            self.format_group(),
            self.declare_scores(),
            if self.is_causal {
                "minimum(len, first_position + query + 1)"
            } else {
                "len"
            },
        )
    }

    /// One warp for each query, whose row is the keys.
    fn make_query_rows(&self) -> Rows {
        Rows::with_lanes(
            self.inputs[0].layout.shape()[..3].iter().product(),
            self.get_size(1, 2),
            WARP_LEN,
        )
    }
}

/// A vector of which each lane holds every 32nd element.
struct Accumulator<'a> {
    generator: &'a Generator<'a>,
    name: &'a str,
    len: usize,
}

impl Accumulator<'_> {
    fn declare(&self) -> String {
        format!(
            "Native {}[{}] = {{}};",
            self.name,
            self.len.div_ceil(WARP_LEN).max(1)
        )
    }

    /// Runs `statement` with `d` and `sum` for each of this lane's elements.
    fn for_each(&self, statement: &str) -> String {
        format!(
            "\n#pragma unroll
            for (i32 part = 0; part < {}; part++) {{ const I d = lane + part * {WARP_LEN}; Native &sum = {}[part]; if (d < {}) {{ {statement} }} }}",
            self.len.div_ceil(WARP_LEN),
            self.name,
            self.generator.format_size(self.len),
        )
    }

    /// Adds the vector of each lane's partner, which is `start` plus the lane, times that lane's `weight`.
    fn add_weighted(&self, weight: &str, partner: &str, element: &str) -> String {
        format!(
            "for (i32 source = 0; source < {WARP_LEN}; source++) {{
                const Native factor = __shfl_sync(~0u, Native({weight}), source);
                const I {partner} = start + source;
                if (factor != 0) {{ {}
                }}
            }}",
            self.for_each(&format!("sum = multiply_add(factor, {element}, sum);"))
        )
    }
}

/// Scores the keys from `start`, and updates `largest` and `total`. Of the new total, this lane's key has the share
/// `probability`, and the earlier keys together have `retained`. So no weighted sum can overflow.
const ONLINE_SOFTMAX: &str = "
    const I key = start + lane;
    const f64 score = key < key_count ? get_score(head, query, key) : masked;
    const f64 previous_largest = largest;
    largest = maximum(largest, merge_row(score, Maximum()));
    const Native power = score == masked ? 0 : exp(Native(score - largest));
    const Native earlier = total == 0 ? 0 : total * exp(Native(previous_largest - largest));
    total = earlier + merge_row(power, Add());
    const Native probability = power == 0 ? 0 : power / total, retained = total == 0 ? 0 : earlier / total;";

pub(super) fn generate_attention(generator: &Generator, operation: &Operation, is_causal: bool) {
    let attention = Attention {
        generator,
        inputs: &operation.inputs,
        is_causal,
    };
    let result = &operation.outputs[0];
    let sums = Accumulator {
        generator,
        name: "sums",
        len: attention.get_size(2, 3),
    };
    let body = format!(
        "{}
        {}
        f64 largest = masked;
        Native total = 0;
        for (I start = 0; start < key_count; start += {WARP_LEN}) {{
            {ONLINE_SOFTMAX}
            {}
            {}
        }}
        {}",
        attention.declare_query(),
        sums.declare(),
        sums.for_each("sum *= retained;"),
        sums.add_weighted(
            "probability",
            "key",
            &generator.load_coordinates(&operation.inputs[2], &KEY_AXES)
        ),
        sums.for_each(&generator.store(
            result,
            &generator.locate_coordinates(result, &["b", "query", "head", "d"]),
            "sum"
        )),
    );
    attention.make_query_rows().launch(generator, &body);
}

pub(super) fn generate_attention_gradient(
    generator: &Generator,
    operation: &Operation,
    is_causal: bool,
) {
    let gradient = &operation.inputs[0];
    let attention = Attention {
        generator,
        inputs: &operation.inputs[1..],
        is_causal,
    };
    let [queries, keys, values] = [0, 1, 2].map(|index| &attention.inputs[index]);
    let query_rows = attention.make_query_rows();
    // For each query: its largest score, the sum of its powers, and the mean of `get_product` under its softmax.
    let statistics = generator.allocate(query_rows.count.saturating_mul(3), DType::F64);
    let declare_product = || {
        format!(
            "auto get_product = [&](const I head, const I query, const I key) {{
                Native dot = 0;
                for (I d = 0; d < {}; d++) dot = multiply_add({}, {}, dot);
                return dot;
            }};",
            attention.format_size(2, 3),
            generator.load_coordinates(gradient, &QUERY_AXES),
            generator.load_coordinates(values, &KEY_AXES),
        )
    };
    const SCORE_GRADIENT: &str = "
        const Native probability = score == masked ? 0 : exp(Native(score - largest)) / total;
        const Native score_gradient = score == masked ? 0 : probability * (get_product(head, query, key) - mean_product) * Native(scale);";
    let store = |sums: &Accumulator, output: usize, [position, head]: [&str; 2]| {
        let result = &operation.outputs[output];
        sums.for_each(&generator.store(
            result,
            &generator.locate_coordinates(result, &["b", position, head, "d"]),
            "sum",
        ))
    };

    let query_sums = Accumulator {
        generator,
        name: "query_sums",
        len: attention.get_size(0, 3),
    };
    let body = format!(
        "{}
        {}
        f64 largest = masked;
        Native total = 0, mean_product = 0;
        for (I start = 0; start < key_count; start += {WARP_LEN}) {{
            {ONLINE_SOFTMAX}
            mean_product = mean_product * retained + merge_row(score == masked ? 0 : probability * get_product(head, query, key), Add());
        }}
        if (lane < 3) {}
        {}
        for (I start = 0; start < key_count; start += {WARP_LEN}) {{
            const I key = start + lane;
            const f64 score = key < key_count ? get_score(head, query, key) : masked;
            {SCORE_GRADIENT}
            {}
        }}
        {}",
        attention.declare_query(),
        declare_product(),
        generator.store(&statistics, "3 * row + lane", "lane == 0 ? largest : lane == 1 ? total : mean_product"),
        query_sums.declare(),
        query_sums.add_weighted("score_gradient", "key", &generator.load_coordinates(keys, &KEY_AXES)),
        store(&query_sums, 0, ["query", "head"]),
    );
    query_rows.launch(generator, &body);

    let key_sums = Accumulator {
        generator,
        name: "key_sums",
        len: attention.get_size(1, 3),
    };
    let value_sums = Accumulator {
        generator,
        name: "value_sums",
        len: attention.get_size(2, 3),
    };
    let [largest, total, mean_product] =
        [0, 1, 2].map(|index| generator.load(&statistics, &format!("3 * query_row + {index}")));
    let body = format!(
        "{}
        {}
        {}
        {} {}
        for (I head = key_head * {group}; head < (key_head + 1) * {group}; head++)
            for (I start = {}; start < len; start += {WARP_LEN}) {{
                const I query = start + lane, query_row = (b * {} + head) * len + minimum(query, len - 1);
                const f64 score = query < len ? get_score(head, query, key) : masked, largest = {largest};
                const Native total = {total}, mean_product = {mean_product};
                {SCORE_GRADIENT}
                {}
                {}
            }}
        {}
        {}",
        generator.declare_coordinates("row", &[0, 1, 2].map(|axis| (KEY_AXES[axis], attention.get_size(1, axis)))),
        attention.declare_scores(),
        declare_product(),
        key_sums.declare(),
        value_sums.declare(),
        if is_causal { "maximum<I>(0, key - first_position)" } else { "0" },
        attention.format_size(0, 1),
        key_sums.add_weighted("score_gradient", "query", &generator.load_coordinates(queries, &QUERY_AXES)),
        value_sums.add_weighted("probability", "query", &generator.load_coordinates(gradient, &QUERY_AXES)),
        store(&key_sums, 1, ["key", "key_head"]),
        store(&value_sums, 2, ["key", "key_head"]),
        group = attention.format_group(),
    );
    Rows::with_lanes(
        keys.layout.shape()[..3].iter().product(),
        attention.get_size(0, 2),
        WARP_LEN,
    )
    .launch(generator, &body);
}

pub(super) fn generate_rope(generator: &Generator, operation: &Operation) {
    let x = &operation.inputs[0];
    let &[batch, positions, heads, depth] = x.layout.shape() else {
        unreachable!("`Rope` takes four axes")
    };
    let half = generator.format_size(depth / 2);
    let [cosine, sine] = [1, 2]
        .map(|index| generator.load_coordinates(&operation.inputs[index], &["position", "d"]));
    let [element, partner] = ["side", "(1 - side)"].map(|side| {
        generator.load_coordinates(
            x,
            &["b", "position", "head", &format!("{side} * {half} + d")],
        )
    });
    let coordinates = generator.declare_coordinates(
        "i",
        &[
            ("b", batch),
            ("position", positions),
            ("head", heads),
            ("side", 2),
            ("d", depth / 2),
        ],
    );
    let value = format!("{element} * {cosine} + {partner} * (side == 0 ? -{sine} : {sine})");
    generator.launch_each(
        x.layout.len(),
        &(coordinates + &generator.store(&operation.outputs[0], "i", &value)),
    );
}
