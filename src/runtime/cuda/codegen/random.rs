//! Random elements from the CPU's generators, so that a seed gives the same values on both.
//!
//! A thread fills one chunk from a xoshiro256++ generator, which SplitMix64 seeds. Normal samples use the ziggurat method
//! of Marsaglia and Tsang, with the layers and the bits that `rand_distr` uses.

use super::generator::{Generator, get_dtype};
use super::operation::Operation;
use crate::backend::Buffer;
use crate::cpu::RANDOM_CHUNK_LEN;
use crate::element::DType;
use crate::ir::{Distribution, Literal};
use crate::layout::{Layout, Sizes};
use crate::storage::UntypedBuffer;

const LAYER_COUNT: usize = 256;

/// Where the tail starts, and the area of each layer.
const TAIL_START: f64 = 3.654152885361009;
const LAYER_AREA: f64 = 0.00492867323399;

/// The right edge of each layer, from the bottom, and a last 0.
fn compute_layer_edges() -> Literal {
    let get_density = |x: f64| (-x * x / 2.0).exp();
    let inner = std::iter::successors(Some(TAIL_START), |&edge| {
        Some((-2.0 * (LAYER_AREA / edge + get_density(edge)).ln()).sqrt())
    });
    let edges = Vec::from_iter(
        [LAYER_AREA / get_density(TAIL_START)]
            .into_iter()
            .chain(inner.take(LAYER_COUNT - 1))
            .chain([0.0]),
    );
    Literal::new(UntypedBuffer::new(&Buffer::from_vec(
        edges,
        Layout::dense(&Sizes::new(&[LAYER_COUNT + 1])),
    )))
}

pub(super) fn generate_random(
    generator: &Generator,
    operation: &Operation,
    distribution: Distribution,
) {
    let result = &operation.outputs[0];
    let sample = match distribution {
        Distribution::Uniform => {
            let digits = match get_dtype(result) {
                DType::Bf16 => half::bf16::MANTISSA_DIGITS,
                DType::F16 => half::f16::MANTISSA_DIGITS,
                DType::F32 => f32::MANTISSA_DIGITS,
                _ => f64::MANTISSA_DIGITS,
            };
            format!("return (draw() >> (64 - {digits})) * 0x1p-{digits};")
        }
        Distribution::Normal => format!(
            "auto get_density = [](f64 x) {{ return exp(-x * x / 2); }};
            auto draw_log = [&] {{ return log((draw() >> 12) * 0x1p-52 + 0x1p-53); }};
            while (true) {{
                const u64 bits = draw();
                const f64 *edges = {} + bits % {LAYER_COUNT}, unit = (bits >> 12) * 0x1p-51 - 1, x = unit * edges[0];
                if (fabs(x) < edges[1]) return x;
                if (bits % {LAYER_COUNT} == 0) while (true) {{
                    const f64 excess = draw_log() / {TAIL_START};
                    if (-2 * draw_log() >= excess * excess) return unit < 0 ? excess - {TAIL_START} : {TAIL_START} - excess;
                }}
                const f64 top = get_density(edges[1]);
                if (top + (get_density(edges[0]) - top) * ((draw() >> 11) * 0x1p-53) < get_density(x)) return x;
            }}",
            generator.format_pointer(&generator.add_constant(compute_layer_edges()), false)
        ),
    };
    let len = result.layout.len();
    let body = format!(
        "u64 seed = {} + i, state[4];
        for (u64 &word : state) {{
            word = seed += 0x9e3779b97f4a7c15;
            word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
            word = (word ^ word >> 27) * 0x94d049bb133111eb;
            word ^= word >> 31;
        }}
        auto draw = [&] {{
            const u64 sum = state[0] + state[3], bits = (sum << 23 | sum >> 41) + state[0], shifted = state[1] << 17;
            state[2] ^= state[0], state[3] ^= state[1], state[1] ^= state[2], state[0] ^= state[3], state[2] ^= shifted;
            state[3] = state[3] << 45 | state[3] >> 19;
            return bits;
        }};
        auto sample = [&]() -> f64 {{ {sample} }};
        const I end = minimum({}, (i + 1) * {RANDOM_CHUNK_LEN});
        for (I index = i * {RANDOM_CHUNK_LEN}; index < end; index++) {}",
        generator.load(&operation.inputs[0], "0"),
        generator.format_size(len),
        generator.store(result, "index", "sample()"),
    );
    generator.launch_each(len.div_ceil(RANDOM_CHUNK_LEN), &body);
}
