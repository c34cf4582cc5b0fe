//! Reductions and norms over the whole range of each float type, eagerly, compiled and differentiated.
//!
//! A row is `(sample + offset) * 2^exponent`, with small integers as the sample, so every type holds it
//! exactly. Each op is homogeneous, so its definition on the sample in `f64` gives the expected values.

use shapewise::nn::{BatchNorm, mse_loss};
use shapewise::prelude::*;
use shapewise::{Primitive, bf16, f16};

type Tensor2d<T, B = Heap> = Tensor<(Dyn, Dyn), T, B>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Op {
    Sum,
    Mean,
    Var,
    Std,
    Norm,
    LayerNorm,
    RmsNorm,
    BatchNorm,
    AveragePool,
    Cumsum,
}

impl Op {
    const ALL: [Self; 10] = [
        Self::Sum,
        Self::Mean,
        Self::Var,
        Self::Std,
        Self::Norm,
        Self::LayerNorm,
        Self::RmsNorm,
        Self::BatchNorm,
        Self::AveragePool,
        Self::Cumsum,
    ];

    /// Applies the op to each row.
    fn apply<T: Float, B: Backend>(self, x: &Tensor2d<T, B>) -> Tensor2d<T, B> {
        let (rows, len) = x.shape();
        let to_column = |y: Tensor<(Dyn,), T, B>| y.reshape_dyn((rows, Dyn(1)));
        let ones = Tensor::ones_of((len,));
        match self {
            Self::Sum => to_column(x.sum::<Axis<1>>()),
            Self::Mean => to_column(x.mean::<Axis<1>>()),
            Self::Var => to_column(x.var::<Axis<1>>()),
            Self::Std => to_column(x.t().std_with::<Axis<0>>(1)),
            Self::Norm => to_column(x.norm::<Axis<1>>()),
            Self::LayerNorm => x.layer_norm(&ones, &Tensor::zeros_of((len,)), 0.0),
            Self::RmsNorm => x.rms_norm(&ones, 0.0),
            Self::BatchNorm => {
                let mut layer = BatchNorm::new_of(rows);
                layer.eps = 0.0;
                layer.forward(&x.t()).t()
            }
            Self::AveragePool => x.avg_pool1d::<3, 2>(),
            Self::Cumsum => x.cumsum::<Axis<1>>(),
        }
    }

    fn apply_definition(self, row: &[f64]) -> Vec<f64> {
        let len = row.len() as f64;
        let sum: f64 = row.iter().sum();
        let norm = row.iter().map(|x| x * x).sum::<f64>().sqrt();
        let squares: f64 = row.iter().map(|x| (x - sum / len).powi(2)).sum();
        let accumulate = |total: &mut f64, x| {
            *total += x;
            Some(*total)
        };
        match self {
            Self::Sum => vec![sum],
            Self::Mean => vec![sum / len],
            Self::Var => vec![squares / len],
            Self::Std => vec![(squares / (len - 1.0)).sqrt()],
            Self::Norm => vec![norm],
            Self::LayerNorm | Self::BatchNorm => {
                Vec::from_iter(row.iter().map(|x| (x - sum / len) / (squares / len).sqrt()))
            }
            Self::RmsNorm => Vec::from_iter(row.iter().map(|x| x * len.sqrt() / norm)),
            Self::AveragePool => Vec::from_iter(
                row.windows(3)
                    .step_by(2)
                    .map(|x| (x[0] + x[1] + x[2]) / 3.0),
            ),
            Self::Cumsum => row.iter().scan(0.0, accumulate).collect(),
        }
    }

    /// Scaling the input by `c` scales the result by `c^degree`.
    fn get_degree(self) -> i32 {
        match self {
            Self::LayerNorm | Self::RmsNorm | Self::BatchNorm => 0,
            Self::Var => 2,
            _ => 1,
        }
    }

    fn ignores_offset(self) -> bool {
        matches!(
            self,
            Self::Var | Self::Std | Self::LayerNorm | Self::BatchNorm
        )
    }
}

/// Integers in `-7..=7`. The second half negates the first, so sums are small but partial sums are not.
fn make_sample(len: usize) -> Vec<f64> {
    let get_magnitude = |index: usize| [7.0, 6.0, 2.0, 5.0, 1.0, 7.0, 3.0][index % 7];
    let get_element = |index: usize| match index.checked_sub(len.div_ceil(2)) {
        None => get_magnitude(index),
        Some(0) => -4.0,
        Some(index) => -get_magnitude(index),
    };
    (0..len).map(get_element).collect()
}

/// The weight of each result in the loss.
fn get_weight(index: usize) -> f64 {
    [1.0, -0.5, 0.25, 2.0, 0.75][index % 5]
}

/// The derivative of the loss by central differences.
fn differentiate(op: Op, row: &[f64], index: usize) -> f64 {
    const STEP: f64 = 1.0 / 8192.0;
    let [above, below] = [STEP, -STEP].map(|step| {
        let mut row = row.to_vec();
        row[index] += step;
        op.apply_definition(&row)
    });
    let terms = above.iter().zip(below).enumerate();
    terms
        .map(|(index, (above, below))| (above - below) * get_weight(index))
        .sum::<f64>()
        / (2.0 * STEP)
}

/// Whether `actual` is `expected * 2^exponent`, within `error * 2^exponent` and two subnormal ULP.
fn is_close<T: Float>(actual: T, expected: f64, error: f64, exponent: i32) -> bool {
    let subnormal =
        f64::from_primitive(T::min_positive_value()) * f64::from_primitive(T::epsilon());
    let [low, high] = [-1.0, 1.0].map(|sign| {
        T::from_f64(libm::scalbn(expected + sign * error, exponent) + sign * 2.0 * subnormal)
    });
    low <= actual && actual <= high
}

fn sweep<T: Float>() {
    let get_exponent = |x: T| libm::ilogb(f64::from_primitive(x));
    let precision = -get_exponent(T::epsilon());
    let (lowest, highest) = (
        get_exponent(T::min_positive_value()),
        get_exponent(T::max_value()),
    );
    let epsilon = f64::from_primitive(T::epsilon());
    // Each is an exponent and an offset. With the largest offset, the elements differ by a few ULP.
    let mut scales = vec![(lowest - precision, 0.0), (lowest - 4, 0.0)];
    for step in 0..=8 {
        scales.push((lowest + (highest - 2 - lowest) * step / 8, 0.0));
    }
    for bits in [precision, precision * 2 / 3, precision / 2 + 2] {
        let offset = libm::scalbn(1.5, bits);
        scales.extend([(lowest, offset), (0, -offset), (highest - bits, offset)]);
    }

    let compiled = compile(|x: &Tensor2d<T, Graph>, op_index: &usize| {
        // The product gives the reduction a map to fuse with.
        let y = Op::ALL[*op_index].apply(&(x * T::one()));
        let weights = Tensor2d::<T, Graph>::from_fn_of(y.shape(), |[_, index]| {
            T::from_f64(get_weight(index))
        });
        let gradient = (&y * weights).sum_all().grad(x);
        [y, gradient]
    });
    let mut failures = vec![];
    for (len, is_column_major) in [(3, false), (20, false), (37, true), (700, false)] {
        let sample = make_sample(len);
        let x = Tensor2d::<T>::from_fn_of([scales.len(), len], |[row, index]| {
            T::from_f64(libm::scalbn(sample[index] + scales[row].1, scales[row].0))
        });
        let x = if is_column_major {
            x.t().contiguous().t()
        } else {
            x
        };
        for (op_index, op) in Op::ALL.into_iter().enumerate() {
            let eager = op.apply(&x);
            let [fused, gradient] = compiled.run(&x, &op_index);
            for (row, &(exponent, offset)) in scales.iter().enumerate() {
                // With `eps` 0, the scale of a subnormal channel overflows.
                if op == Op::BatchNorm && exponent < lowest.min(-126) {
                    continue;
                }
                let shift = if op.ignores_offset() { 0.0 } else { offset };
                let input = Vec::from_iter(sample.iter().map(|x| x + shift));
                let expected = op.apply_definition(&input);
                let largest = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
                let error = largest * epsilon * if size_of::<T>() == 2 { 1.0 } else { 32.0 };
                let mut report = |kind: &str, index: usize, actual: T, expected: f64| {
                    failures.push(format!("{op:?} {kind}[{index}] of {len} at 2^{exponent} with offset {offset:e}: got {actual:?}, expected {expected:e} before scaling"));
                };
                for (kind, y) in [("eager", &eager), ("compiled", &fused)] {
                    let is_wrong = |&index: &usize| {
                        !is_close(
                            y[[row, index]],
                            expected[index],
                            error,
                            exponent * op.get_degree(),
                        )
                    };
                    if let Some(index) = (0..expected.len()).find(is_wrong) {
                        report(kind, index, y[[row, index]], expected[index]);
                    }
                }
                // Central differences cannot resolve a step beside a large offset.
                if shift.abs() > 1e4 {
                    continue;
                }
                let indices = [0, 1, len - 1];
                let expected = indices.map(|index| differentiate(op, &input, index));
                let largest = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
                let error = largest * (4.0 * epsilon).max(2e-5);
                for (index, expected) in indices.into_iter().zip(expected) {
                    let actual = gradient[[row, index]];
                    if !is_close(actual, expected, error, exponent * (op.get_degree() - 1)) {
                        report("gradient", index, actual, expected);
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn f16_reductions_are_accurate_at_every_scale() {
    sweep::<f16>();
}

#[test]
fn bf16_reductions_are_accurate_at_every_scale() {
    sweep::<bf16>();
}

#[test]
fn f32_reductions_are_accurate_at_every_scale() {
    sweep::<f32>();
}

#[test]
fn f64_reductions_are_accurate_at_every_scale() {
    sweep::<f64>();
}

#[test]
fn constant_rows_have_zero_variance() {
    let constants = [17000.3, 0.1, -3e38, 1e-42, 0.0, 7.7e20];
    for len in [7, 768] {
        let x = Tensor2d::<f32>::from_fn_of([18, len], |[row, _]| constants[row % 6]);
        let results = [
            Op::Var.apply(&x),
            Op::Std.apply(&x),
            x.layer_norm(&ones([len]), &zeros([len]), 1e-5),
            BatchNorm::new_of(Dyn(18)).forward(&x.t()),
        ];
        for y in results {
            assert!(y.eq(0.0).all_all().item(), "{y}");
        }
    }
}

#[test]
fn an_outlier_does_not_reduce_the_accuracy_of_the_other_elements() {
    let x = Tensor2d::<f32>::from_fn_of([1, 4096], |[_, index]| if index == 0 { 0.3 } else { 0.0 });
    let y = Op::LayerNorm.apply(&x);
    assert!((y[[0, 1]] * 4095f32.sqrt() + 1.0).abs() < 4e-6, "{y}");
}

#[test]
fn fused_partial_sums_may_overflow() {
    let reduce = compile(|x: &Tensor2d<f32, Graph>| {
        let mse = mse_loss(&(x * 1e-19), &Tensor::zeros_of(x.shape()));
        (
            (x * 0.5).sum::<Axis<0>>(),
            x.abs().mean::<Axis<0>>(),
            (-x.abs()).mean_all(),
            mse,
        )
    });
    let huge = 2f32.powi(127);
    let x = Tensor2d::from_fn_of([12_001, 2], |[row, column]| match column {
        0 if row <= 6000 => huge,
        0 => -huge,
        _ => 1.0,
    });
    let (sums, means, mean, mse) = reduce.run(&x);
    assert_eq!(sums, [huge / 2.0, 6000.5]);
    assert_eq!(means, [huge, 1.0]);
    assert_eq!(mean.item(), -huge / 2.0);
    assert!((mse.item() / ((huge * 1e-19).powi(2) / 2.0) - 1.0).abs() < 1e-6);

    // One block of rows sums to infinity, and another to NaN.
    let x = Tensor2d::from_fn_of([12_001, 2], |[row, _]| match row {
        0 | 11_999 => f32::INFINITY,
        12_000 => f32::NEG_INFINITY,
        _ => 0.0,
    });
    assert!(reduce.run(&x).0[[0]].is_nan());
}

#[test]
fn inline_and_complex_reductions_do_not_overflow() {
    let x = Vector::new([3e38f32, 3e38, -3e38]);
    assert_eq!(x.sum_all().item(), 3e38);
    assert_eq!(x.mean_all().item(), 1e38);
    assert!((x.std_all().item() / 2.828_427e38 - 1.0).abs() < 1e-6);
    let y = x.layer_norm(&Vector::new([1.0; 3]), &Vector::new([0.0; 3]), 1e-5);
    assert!((y[[2]] + 2f32.sqrt()).abs() < 1e-6);
    assert!((Vector::new([3e-200, 4e-200]).norm_all().item() / 5e-200f64 - 1.0).abs() < 1e-15);
    let z = shapewise::Complex32::new(1.0, 3e38);
    assert_eq!(tensor![z, z].mean_all().item(), z);
}

#[test]
fn infinities_and_nan_still_propagate() {
    let inf = f32::INFINITY;
    let x = tensor![
        [inf, 1.0],
        [inf, -inf],
        [f32::NAN, 1.0],
        [0.0, inf],
        [3e38, 3e38]
    ];
    let format = |y: Tensor<shape![5]>| format!("{:?}", y.to_vec());
    assert_eq!(format(x.sum::<Axis<1>>()), "[inf, NaN, NaN, inf, inf]");
    assert_eq!(format(x.prod::<Axis<1>>()), "[inf, -inf, NaN, NaN, inf]");
    assert_eq!(format(x.var::<Axis<1>>()), "[NaN, NaN, NaN, NaN, 0.0]");
}
