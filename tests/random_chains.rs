//! Random chains of ops on random layouts, against naive loops in `f64`.
//!
//! This is a separate binary, because it changes the thread count and the SIMD level.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use shapewise::prelude::*;
use shapewise::{SimdLevel, limit_simd_level, set_num_threads, simd_level};

type Index = [usize; 3];
type Tensor3d<T> = Tensor<(Dyn, Dyn, Dyn), T>;

/// The reference: a row-major array.
struct Naive {
    sizes: Index,
    values: Vec<f64>,
}

fn list_indices([a, b, c]: Index) -> impl Iterator<Item = Index> {
    (0..a).flat_map(move |i| (0..b).flat_map(move |j| (0..c).map(move |k| [i, j, k])))
}

fn replace_axis(mut index: Index, axis: usize, value: usize) -> Index {
    index[axis] = value;
    index
}

impl Naive {
    fn new(sizes: Index, value: impl Fn(Index) -> f64) -> Self {
        Self {
            sizes,
            values: list_indices(sizes).map(value).collect(),
        }
    }

    fn from_tensor<T: Real>(x: &Tensor3d<T>) -> Self {
        Self::new(x.sizes()[..].try_into().unwrap(), |index| x[index].cast())
    }

    /// An axis of size 1 broadcasts.
    fn get(&self, index: Index) -> f64 {
        let [i, j, k] = [0, 1, 2].map(|axis| index[axis].min(self.sizes[axis] - 1));
        self.values[(i * self.sizes[1] + j) * self.sizes[2] + k]
    }

    fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self::new(self.sizes, |index| f(self.get(index)))
    }

    fn zip(&self, other: &Self, f: impl Fn(f64, f64) -> f64) -> Self {
        Self::new(self.sizes, |index| f(self.get(index), other.get(index)))
    }

    fn reduce(&self, axes: &[usize], f: impl Fn(&[f64]) -> f64) -> Self {
        let part = |reduced| {
            [0, 1, 2].map(|axis| {
                if axes.contains(&axis) == reduced {
                    self.sizes[axis]
                } else {
                    1
                }
            })
        };
        Self::new(part(false), |kept| {
            let lane = list_indices(part(true))
                .map(|along| self.get([0, 1, 2].map(|axis| kept[axis] + along[axis])));
            f(&lane.collect::<Vec<_>>())
        })
    }
}

/// Pairwise, or the reference would be the less exact side in `f64`.
fn sum(lane: &[f64]) -> f64 {
    match lane.len() {
        0..=8 => lane.iter().sum(),
        len => sum(&lane[..len / 2]) + sum(&lane[len / 2..]),
    }
}

fn max(lane: &[f64]) -> f64 {
    lane.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// Binds `$name` to the type of an axis, or of a set of axes, that is chosen at run time.
macro_rules! on_axis {
    ($axis:expr, $name:ident => $body:expr) => {
        on_axis!(@match $axis, $name, $body, 0 => Axis<0>, 1 => Axis<1>, _ => Axis<2>)
    };
    (@match $choice:expr, $name:ident, $body:expr, $($pattern:pat => $type:ty),*) => {
        match $choice {$($pattern => { type $name = $type; $body })*}
    };
}

macro_rules! on_axes {
    ($axes:expr, $name:ident => $body:expr) => {
        on_axis!(@match $axes, $name, $body, [0] => Axis<0>, [1] => Axis<1>, [2] => Axis<-1>,
            [0, 1] => Axes2<1, 0>, [0, 2] => Axes2<0, 2>, [1, 2] => Axes2<1, 2>, _ => Axes3<0, 1, 2>)
    };
}

/// Random values in a random layout: permuted, reversed, stepped, offset or broadcast.
fn make_random<T: Float>(rng: &mut SmallRng, sizes: Index) -> Tensor3d<T> {
    let axis = rng.random_range(0..3);
    match rng.random_range(0..9) {
        0 => make_random(rng, [sizes[0], sizes[2], sizes[1]]).t(),
        1 => make_random(rng, [sizes[2], sizes[0], sizes[1]]).permute::<Axes3<1, 2, 0>>(),
        2 => on_axis!(axis, Ax => make_random(rng, sizes).flip::<Ax>()),
        3 if sizes.iter().product::<usize>() < 1 << 20 => {
            let step = rng.random_range(1..3);
            let larger = make_random(rng, replace_axis(sizes, axis, sizes[axis] * step + 1));
            on_axis!(axis, Ax => larger.slice_step::<Ax>(1, Dyn(sizes[axis]), step as isize))
        }
        4 => {
            on_axis!(axis, Ax => make_random(rng, replace_axis(sizes, axis, 1)).select::<Ax>(0).broadcast_along::<Ax>(sizes))
        }
        // Multiples of 1/16, so that there are ties.
        _ => Tensor::from_fn_of(sizes, |_| {
            T::from_f64(f64::from(rng.random_range(-32..32)) / 16.0)
        }),
    }
}

/// Applies one random op. Returns its name, our result and the reference's.
fn apply_random_op<T: Float>(
    rng: &mut SmallRng,
    mut x: Tensor3d<T>,
) -> (&'static str, Tensor3d<T>, Naive) {
    let naive = Naive::from_tensor(&x);
    let (sizes, axis) = (naive.sizes, rng.random_range(0..3));
    let axes =
        [&[0][..], &[1], &[2], &[0, 1], &[0, 2], &[1, 2], &[0, 1, 2]][rng.random_range(0..7)];
    let two = T::from_f64(2.0);
    match rng.random_range(0..20) {
        0 => ("exp", x.tanh().exp(), naive.map(|x| x.tanh().exp())),
        1 => (
            "log",
            (x.square() + two).log().sqrt(),
            naive.map(|x| (x * x + 2.0).ln().sqrt()),
        ),
        2 => ("relu", x.relu() / two, naive.map(|x| x.max(0.0) / 2.0)),
        choice @ 3..=7 => {
            let y = make_random(rng, sizes);
            let other = Naive::from_tensor(&y);
            match choice {
                3 => ("add", &x + &y, naive.zip(&other, |x, y| x + y)),
                4 => ("mul", x * &y, naive.zip(&other, |x, y| x * y)),
                5 => ("sub", &x - y, naive.zip(&other, |x, y| x - y)),
                6 => (
                    "lt",
                    x.lt(y).cast(),
                    naive.zip(&other, |x, y| f64::from(x < y)),
                ),
                _ => {
                    x -= y;
                    ("sub_assign", x, naive.zip(&other, |x, y| x - y))
                }
            }
        }
        8 => {
            let expected = naive.zip(
                &naive.reduce(axes, |lane| sum(lane) / lane.len() as f64),
                |x, mean| mean - x,
            );
            (
                "centre",
                on_axes!(axes, Ax => x.mean_keepdim::<Ax>() - &x),
                expected,
            )
        }
        9 => (
            "sum",
            on_axes!(axes, Ax => x.sum_keepdim::<Ax>().to_dyn()),
            naive.reduce(axes, sum),
        ),
        10 => (
            "max",
            on_axes!(axes, Ax => x.max_keepdim::<Ax>().to_dyn()),
            naive.reduce(axes, max),
        ),
        11 if !x.is_empty() => {
            let first = |lane: &[f64]| {
                let best = max(lane);
                lane.iter().position(|&x| x == best).unwrap() as f64
            };
            (
                "argmax",
                on_axes!(axes, Ax => x.argmax_keepdim::<Ax>().to_dyn().cast()),
                naive.reduce(axes, first),
            )
        }
        12 => {
            let powers = naive.zip(&naive.reduce(axes, max), |x, maximum| (x - maximum).exp());
            let expected = powers.zip(&powers.reduce(axes, sum), |power, total| power / total);
            ("softmax", on_axes!(axes, Ax => x.softmax::<Ax>()), expected)
        }
        13 | 14 if sizes[0] * sizes[2] < 1 << 14 => {
            let (columns, is_shared) = ([1, 3, 21][axis], rng.random());
            let y = make_random(
                rng,
                [if is_shared { 1 } else { sizes[0] }, sizes[2], columns],
            );
            let other = Naive::from_tensor(&y);
            let dot = |[b, i, j]: Index| {
                (0..sizes[2])
                    .map(|k| naive.get([b, i, k]) * other.get([b, k, j]))
                    .sum()
            };
            let product = if is_shared {
                x.matmul(y.select::<Axis<0>>(0))
            } else {
                x.matmul(y)
            };
            (
                "matmul",
                product,
                Naive::new(replace_axis(sizes, 2, columns), dot),
            )
        }
        15 if x.len() < 1 << 16 => {
            let added = rng.random_range(0..3);
            let y = make_random(rng, replace_axis(sizes, axis, added));
            let other = Naive::from_tensor(&y);
            let expected =
                Naive::new(
                    replace_axis(sizes, axis, sizes[axis] + added),
                    |index| match index[axis].checked_sub(sizes[axis]) {
                        None => naive.get(index),
                        Some(rest) => other.get(replace_axis(index, axis, rest)),
                    },
                );
            ("concat", on_axis!(axis, Ax => x.concat::<Ax>(y)), expected)
        }
        16 => {
            let size = sizes[axis] as i64;
            let selected_indices: Tensor<_, i64> =
                (0..size).map(|_| rng.random_range(-size..size)).collect();
            let expected = Naive::new(sizes, |index| {
                naive.get(replace_axis(
                    index,
                    axis,
                    selected_indices[[index[axis]]].rem_euclid(size) as usize,
                ))
            });
            (
                "index_select",
                on_axis!(axis, Ax => x.index_select::<Ax>(&selected_indices)),
                expected,
            )
        }
        17 => {
            let sizes = [sizes[1], sizes[2], sizes[0]];
            ("reshape", x.reshape_dyn(sizes), Naive { sizes, ..naive })
        }
        18 => ("contiguous", x.contiguous(), naive),
        _ => (
            "permute",
            x.permute::<Axes3<2, 0, 1>>(),
            Naive::new([sizes[2], sizes[0], sizes[1]], |[k, i, j]| {
                naive.get([i, j, k])
            }),
        ),
    }
}

/// Checks a chain, and returns a hash of every bit of its results.
fn check_chain<T: Float>(seed: u64, sizes: Index, steps: usize) -> u64 {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let (mut x, mut hash) = (make_random::<T>(rng, sizes), 0u64);
    for _ in 0..steps {
        let (layout, before) = (*x.layout(), Naive::from_tensor(&x).map(f64::abs));
        let (op, result, expected) = apply_random_op(rng, x);
        let actual = Naive::from_tensor(&result);
        assert_eq!(actual.sizes, expected.sizes, "{op} on {layout:?}");
        // The error of a sum is proportional to the magnitude of its terms, even if they cancel.
        let terms = if matches!(op, "sum" | "matmul") {
            before.values.len() as f64 / expected.values.len() as f64 * 21.0
        } else {
            1.0
        };
        let scale = max(&before.values).max(1.0) * terms.max(1.0).sqrt();
        for (&actual, &expected) in actual.values.iter().zip(&expected.values) {
            let tolerance = 64.0
                * T::epsilon().cast::<f64>()
                * (expected.abs() + if op == "softmax" { 1e-6 } else { scale });
            let tolerance = tolerance * if op == "softmax" { 64.0 } else { 1.0 };
            assert!(
                actual == expected || (actual - expected).abs() <= tolerance,
                "{op} on {layout:?} (seed {seed}): expected {expected}, got {actual}"
            );
            hash = hash.rotate_left(7) ^ actual.to_bits();
        }
        // A reduction leaves too few elements for the next op, and an empty reduction leaves infinities.
        let needs_new_input = result.len() * 4 < before.values.len()
            || actual
                .values
                .iter()
                .any(|value| !value.is_finite() || value.abs() > 1e6);
        x = if needs_new_input {
            make_random(rng, sizes)
        } else {
            result
        };
    }
    hash
}

fn check_small_chains() {
    let rng = &mut SmallRng::seed_from_u64(0);
    for seed in 0..250 {
        let sizes = [(); 3]
            .map(|()| [0, 1, 1, 2, 3, 3, 4, 7, 8, 9, 16, 17, 33, 40][rng.random_range(0..14)]);
        let sizes = if seed % 5 == 0 {
            replace_axis(
                sizes.map(|size| size.min(4)),
                seed as usize % 3,
                rng.random_range(100..5000),
            )
        } else {
            sizes
        };
        check_chain::<f32>(seed, sizes, 8);
        check_chain::<f64>(seed + 1000, sizes, 4);
    }
}

/// Large enough for two threads.
fn check_large_chains() -> Vec<u64> {
    let shapes = [
        [1, 733, 801],
        [190_001, 1, 3],
        [37, 129, 131],
        [2, 3, 100_003],
    ];
    (0..)
        .zip(shapes)
        .map(|(seed, sizes)| check_chain::<f32>(seed, sizes, 16))
        .collect()
}

/// A matmul is partitioned among threads according to its sizes. These sizes cover each strategy.
fn check_large_matmuls() -> Vec<Tensor3d<f32>> {
    let sizes = [
        [1, 300, 700, 40],
        [1, 20, 1100, 333],
        [1, 1, 3000, 2000],
        [1, 2000, 3000, 1],
        [9, 70, 600, 65],
    ];
    let make_operand = |sizes: Index| {
        Tensor3d::from_fn_of(sizes, |[b, i, j]| ((b + 31 * i + 17 * j) as f32).sin())
    };
    let products = sizes.map(|[batch, m, k, n]| {
        let (a, b): (Tensor3d<f32>, Tensor3d<f32>) =
            (make_operand([batch, m, k]), make_operand([batch, k, n]));
        let products = [
            a.matmul(&b),
            a.t().contiguous().t().matmul(b.t().contiguous().t()),
        ];
        let last: f64 = (0..k)
            .map(|inner| f64::from(a[[batch - 1, m - 1, inner]] * b[[batch - 1, inner, n - 1]]))
            .sum();
        assert!(products.iter().all(|product| {
            (f64::from(product[[batch - 1, m - 1, n - 1]]) - last).abs() < 1e-2
        }));
        products
    });
    products.concat()
}

#[test]
fn random_chains_agree_with_naive_loops_at_every_simd_level_on_one_thread_and_two() {
    let max_level = simd_level();
    for level in [SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx512]
        .into_iter()
        .filter(|&level| level <= max_level)
    {
        limit_simd_level(level);
        let [one, two] = [1, 2].map(|threads| {
            set_num_threads(threads);
            check_small_chains();
            (check_large_chains(), check_large_matmuls())
        });
        assert!(
            one == two,
            "the bits depend on the number of threads at {level:?}"
        );
    }
}
