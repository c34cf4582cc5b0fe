//! Each fast path at the sizes where it begins and ends, against naive loops, at every SIMD level.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use shapewise::prelude::*;
use shapewise::{
    Complex32, Complex64, Primitive, SimdLevel, bf16, f16, limit_simd_level, set_num_threads,
    simd_level,
};

type Tensor2d<T> = Tensor<(Dyn, Dyn), T>;
type Traced<T> = Tensor<(Dyn, Dyn), T, Graph>;

/// Small integers, so that every sum is exact in any order.
fn make_integers<T: Primitive>(rng: &mut SmallRng, sizes: [usize; 2]) -> Tensor2d<T> {
    Tensor2d::<i32>::from_fn_of(sizes, |_| rng.random_range(-3..=3)).cast()
}

/// The same elements, row-major, column-major, with gaps between the rows, or backwards.
fn randomize_layout<T: Element>(rng: &mut SmallRng, x: &Tensor2d<T>) -> Tensor2d<T> {
    let (rows, columns) = x.shape();
    match rng.random_range(0..6) {
        0 | 1 => x.t().contiguous().t(),
        2 => {
            let wide = Tensor2d::from_fn_of([rows.0, columns.0 + 3], |[i, j]| {
                x[[i, j.saturating_sub(1).min(columns.0 - 1)]]
            });
            wide.slice::<Axis<1>>(1, columns)
        }
        3 => x.flip::<Axis<0>>().contiguous().flip::<Axis<0>>(),
        _ => x.clone(),
    }
}

fn check_matmul<T: Number>(rng: &mut SmallRng, a: Tensor2d<T>, b: Tensor2d<T>) {
    let (m, k, n) = (a.sizes()[0], a.sizes()[1], b.sizes()[1]);
    let (left, right) = (a.to_vec(), b.to_vec());
    let expected = Tensor2d::from_fn_of([m, n], |[i, j]| {
        (0..k).fold(T::zero(), |sum, index| {
            sum + left[i * k + index] * right[index * n + j]
        })
    });
    for _ in 0..3 {
        let (a, b) = (randomize_layout(rng, &a), randomize_layout(rng, &b));
        assert!(
            a.matmul(&b) == expected,
            "{:?} by {:?}",
            a.layout(),
            b.layout()
        );
    }
}

fn check_narrow_rows(rng: &mut SmallRng) {
    for (rows, width) in [1, 33, 40_001]
        .into_iter()
        .flat_map(|rows| (2..=8).map(move |width| (rows, width)))
    {
        let (mut x, column) = (
            make_integers::<f32>(rng, [rows, width]),
            make_integers::<f32>(rng, [rows, 1]),
        );
        let sums = Tensor2d::from_fn_of([rows, width], |[i, j]| x[[i, j]] + column[[i, 0]]);
        assert!(&x + column.with_shape::<(Dyn, One)>() == sums);
        let elements = x.to_vec();
        assert!(
            x.sum::<Axis<1>>()
                .iter()
                .copied()
                .eq(elements.chunks(width).map(|row| row.iter().sum::<f32>()))
        );
        let find_first_max = |row: &[f32]| {
            row.iter()
                .position(|x| row.iter().all(|other| x >= other))
                .unwrap() as i64
        };
        assert!(
            x.argmax::<Axis<1>>()
                .iter()
                .copied()
                .eq(elements.chunks(width).map(find_first_max))
        );
        x[[0, 1]] = f32::NAN;
        assert!(x.max::<Axis<1>>()[[0]].is_nan() && x.argmin::<Axis<1>>()[[0]] == 1);
    }
}

fn check_syrk(rng: &mut SmallRng) {
    for sizes in [[256, 64], [300, 65], [257, 200]] {
        let x = make_integers::<f32>(rng, sizes);
        let expected = Tensor2d::from_fn_of([sizes[1]; 2], |[i, j]| {
            (0..sizes[0])
                .map(|index| x[[index, i]] * x[[index, j]])
                .sum()
        });
        for x in [x.t().contiguous().t(), randomize_layout(rng, &x), x] {
            assert!(x.t().matmul(&x) == expected, "{:?}", x.layout());
        }
    }
}

fn check_matmuls(rng: &mut SmallRng) {
    let boundary_sizes = [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 31, 33, 48, 65, 130];
    let mut sizes = vec![
        [1, 900, 700],
        [5, 300, 5000],
        [700, 900, 1],
        [9, 9000, 30],
        [20, 1100, 300],
        [300, 70, 70],
        [3, 9000, 2],
    ];
    sizes.extend(
        (0..120)
            .map(|_| [(); 3].map(|()| boundary_sizes[rng.random_range(0..boundary_sizes.len())])),
    );
    for [m, k, n] in sizes {
        let [a, b, c, d] =
            [[m, k], [k, n], [m, k], [k, n]].map(|sizes| make_integers::<f32>(rng, sizes));
        check_matmul(rng, a.clone(), b.clone());
        check_matmul::<f64>(rng, a.cast(), b.cast());
        if m * k * n < 100_000 {
            let (x, y) = (a.zip_map(c, Complex32::new), b.zip_map(d, Complex32::new));
            check_matmul::<Complex64>(rng, x.cast(), y.cast());
            check_matmul(rng, x, y);
            assert!(a.cast::<bf16>().matmul(b.cast::<bf16>()) == a.matmul(b).cast::<bf16>());
        }
    }
}

fn check_small_batched_matmuls(rng: &mut SmallRng) {
    for side in 1..=6 {
        let [a, b] = [(); 2].map(|()| {
            make_integers::<f32>(rng, [5000, side * side]).reshape_dyn([5000, side, side])
        });
        let expected = Tensor::<_>::from_fn_of(a.shape(), |[index, i, j]| {
            (0..side).map(|k| a[[index, i, k]] * b[[index, k, j]]).sum()
        });
        assert!(a.matmul(&b) == expected, "side {side}");
        assert!(a.cast::<f64>().matmul(b.cast::<f64>()) == expected.cast::<f64>());
    }
}

fn check_inline_matmul<const M: usize, const K: usize, const N: usize>(rng: &mut SmallRng) {
    let (a, b) = (
        Matrix::<M, K>::from_fn(|_| rng.random_range(-3..=3) as f32),
        Matrix::<K, N>::from_fn(|_| rng.random_range(-3..=3) as f32),
    );
    assert_eq!(
        a.matmul(b),
        Matrix::<M, N>::from_fn(|[i, j]| (0..K).map(|k| a[[i, k]] * b[[k, j]]).sum())
    );
}

fn check_transposes<T: Primitive>(rng: &mut SmallRng) {
    let boundary_sizes = [2, 3, 4, 5, 7, 8, 9, 17, 131, 256, 300];
    for (rows, columns) in boundary_sizes
        .into_iter()
        .flat_map(|rows| boundary_sizes.map(|columns| (rows, columns)))
        .chain([(3, 9000), (9000, 2), (9000, 5)])
    {
        let x =
            Tensor2d::<i32>::from_fn_of([rows, columns], |_| rng.random_range(0..1000)).cast::<T>();
        let expected = Tensor2d::from_fn_of([columns, rows], |[i, j]| x[[j, i]]);
        assert!(
            x.t().contiguous().as_slice() == expected.as_slice(),
            "{rows} by {columns}"
        );
        assert!(
            expected
                .zip_map(x.t(), |a, b| a == b)
                .iter()
                .all(|&is_identical| is_identical)
        );
    }
}

fn check_extrema<T: Float>(rng: &mut SmallRng) {
    for len in [2, 3, 5, 23, 24, 31, 32, 33, 64, 65, 200, 17000] {
        let special_values = [T::nan(), T::infinity(), T::neg_infinity()];
        let x = Tensor2d::<T>::from_fn_of([if len < 1000 { 300 } else { 9 }, len], |_| {
            match rng.random_range(0..3 * len) {
                index @ 0..3 => special_values[index],
                _ => T::from_f64(rng.random_range(0..len / 2 + 2) as f64),
            }
        });
        let find_first_max = |row: usize| {
            let is_better = |index: usize, best: usize| {
                !x[[row, best]].is_nan()
                    && (x[[row, index]].is_nan() || x[[row, index]] > x[[row, best]])
            };
            (0..len).fold(
                0,
                |best, index| if is_better(index, best) { index } else { best },
            )
        };
        for y in [
            x.clone(),
            x.t().contiguous().t(),
            x.flip::<Axis<1>>().contiguous().flip::<Axis<1>>(),
        ] {
            let (argmax_indices, maxima, minima) = (
                y.argmax::<Axis<1>>(),
                y.max::<Axis<1>>(),
                y.neg().min::<Axis<1>>(),
            );
            assert!(argmax_indices == y.neg().argmin::<Axis<1>>());
            for row in 0..x.sizes()[0] {
                let (index, is_identical) = (find_first_max(row), |a: T, b: T| {
                    a == b || a.is_nan() && b.is_nan()
                });
                assert_eq!(argmax_indices[[row]], index as i64, "length {len}");
                assert!(
                    is_identical(maxima[[row]], x[[row, index]])
                        && is_identical(minima[[row]], -x[[row, index]])
                );
            }
        }
    }
}

fn check_row_ops(rng: &mut SmallRng) {
    for (rows, len) in [3, 16, 77]
        .into_iter()
        .flat_map(|rows| [1, 2, 3, 8, 10, 31, 32, 45].map(|len| (rows, len)))
    {
        let x = make_integers::<f32>(rng, [rows, len]);
        let [weight, bias] =
            [(); 2].map(|()| make_integers::<f32>(rng, [1, len]).select::<Axis<0>>(0));
        let sum_row = |i: usize, term: &dyn Fn(f64) -> f64| {
            (0..len).map(|j| term(x[[i, j]].into())).sum::<f64>()
        };
        let softmax = Tensor2d::from_fn_of([rows, len], |[i, j]| {
            (f64::from(x[[i, j]]).exp() / sum_row(i, &f64::exp)) as f32
        });
        assert!(
            x.softmax::<Axis<1>>().allclose(&softmax, 1e-6),
            "length {len}"
        );
        assert!(
            x.log_softmax::<Axis<1>>()
                .allclose(&softmax.map(f32::ln), 1e-5)
        );
        let norm = Tensor2d::from_fn_of([rows, len], |[i, j]| {
            let mean = sum_row(i, &|x| x) / len as f64;
            let deviation = (sum_row(i, &|x| (x - mean).powi(2)) / len as f64 + 1e-5).sqrt();
            ((f64::from(x[[i, j]]) - mean) / deviation) as f32 * weight[[j]] + bias[[j]]
        });
        assert!(
            x.layer_norm(&weight, &bias, 1e-5).allclose(&norm, 1e-5),
            "length {len}"
        );
    }
}

type Images<B = Heap> = Tensor<(Dyn, Dyn, Dyn, Dyn), f32, B>;

fn check_random_convolutions(
    rng: &mut SmallRng,
    [stride, pad, dilation]: [usize; 3],
    convolve: fn(&Images, &Images) -> Images,
) {
    for _ in 0..12 {
        let [images, channels, filters, height, width] =
            [3, 70, 14, 12, 40].map(|max_size| rng.random_range(1..=max_size));
        let taps = [(); 2].map(|()| rng.random_range(1..=3));
        let (height, width) = (
            height + (taps[0] - 1) * dilation,
            width + (taps[1] - 1) * dilation,
        );
        let x = make_integers::<f32>(rng, [images * channels, height * width])
            .reshape_dyn([images, channels, height, width]);
        let weight = make_integers::<f32>(rng, [filters * channels, taps[0] * taps[1]])
            .reshape_dyn([filters, channels, taps[0], taps[1]]);
        check_convolution(&x, &weight, [stride, pad, dilation], convolve(&x, &weight));
    }
}

fn check_convolution(x: &Images, weight: &Images, [stride, pad, dilation]: [usize; 3], y: Images) {
    let (_, Dyn(channels), Dyn(height), Dyn(width)) = weight.shape();
    let expected = Tensor::<_>::from_fn_of(y.shape(), |[image, filter, row, column]| {
        let get_input_index =
            |position: usize, tap: usize| (position * stride + tap * dilation).wrapping_sub(pad);
        let terms = (0..channels * height * width).map(|index| {
            [
                index / width / height,
                index / width % height,
                index % width,
            ]
        });
        terms
            .filter_map(|[c, i, j]| {
                Some(
                    x.get([
                        image,
                        c,
                        get_input_index(row, i),
                        get_input_index(column, j),
                    ])? * weight[[filter, c, i, j]],
                )
            })
            .sum()
    });
    assert!(y == expected, "{:?} with {:?}", x.sizes(), weight.sizes());
}

/// 3x3 filters with enough channels and output positions for Winograd's method.
fn check_winograd(rng: &mut SmallRng) {
    fn convolve_padded<B: Backend>(x: &Images<B>, weight: &Images<B>) -> Images<B> {
        x.conv2d_with::<Slide<1, 1, 1>, Slide<1, 1, 1>, 1>(weight)
    }
    for [images, channels, filters, height, width] in [
        [1, 16, 16, 18, 18],
        [2, 19, 70, 13, 15],
        [1, 17, 21, 5, 131],
    ] {
        let mut x = make_integers::<f32>(rng, [images * channels, height * width])
            .reshape_dyn([images, channels, height, width]);
        let weight = make_integers::<f32>(rng, [filters * channels, 9])
            .reshape_dyn([filters, channels, 3, 3]);
        let unpadded = x.conv2d_with::<Slide<1, 0, 1>, Slide<1, 0, 1>, 1>(&weight);
        check_convolution(&x, &weight, [1, 0, 1], unpadded);
        let y = convolve_padded(&x, &weight);
        check_convolution(&x, &weight, [1, 1, 1], y.clone());

        let compiled = compile(|x: &Images<Graph>, weight: &Images<Graph>| {
            (convolve_padded(x, weight) + 1.0).relu()
        });
        // The filters are packed once they are unchanged between runs.
        (0..3).for_each(|_| assert!(compiled.run(&x, &weight) == (&y + 1.0).relu()));

        // Winograd's method subtracts adjacent elements, which must not turn an infinity into NaN.
        x[[0, 3, 2, 2]] = f32::INFINITY;
        let weight = weight.abs() + 1.0;
        check_convolution(&x, &weight, [1, 1, 1], convolve_padded(&x, &weight));
    }
}

/// A compiled matmul with cached packed weights or 16-bit weights, and a fused epilogue.
fn check_compiled_matmuls<W: Primitive>(rng: &mut SmallRng) {
    for [m, k, n] in [[1, 70, 130], [3, 300, 33], [16, 65, 200], [50, 600, 70]] {
        let [x, weight, bias] =
            [[m, k], [k, n], [1, n]].map(|sizes| make_integers::<f32>(rng, sizes));
        let expected = Tensor2d::from_fn_of([m, n], |[i, j]| {
            (0..k)
                .fold(bias[[0, j]], |sum, index| {
                    sum + x[[i, index]] * weight[[index, j]]
                })
                .max(0.0)
        });
        let layer = compile(
            |x: &Traced<f32>, weight: &Traced<W>, bias: &Tensor<(Dyn,), f32, Graph>| {
                (x.matmul(weight.cast::<f32>()) + bias).relu()
            },
        );
        let (weight, bias) = (weight.cast::<W>(), bias.select::<Axis<0>>(0));
        for weight in [weight.t().contiguous().t(), weight] {
            (0..3)
                .for_each(|_| assert!(layer.run(&x, &weight, &bias) == expected, "{m}, {k}, {n}"));
        }
    }
}

#[test]
fn fast_paths_agree_with_naive_loops_at_every_simd_level() {
    let (rng, max_level) = (&mut SmallRng::seed_from_u64(0), simd_level());
    set_num_threads(3);
    for level in [SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx512]
        .into_iter()
        .filter(|&level| level <= max_level)
    {
        limit_simd_level(level);
        check_matmuls(rng);
        check_syrk(rng);
        check_narrow_rows(rng);
        check_small_batched_matmuls(rng);
        check_inline_matmul::<3, 3, 3>(rng);
        check_inline_matmul::<5, 4, 6>(rng);
        check_inline_matmul::<9, 11, 19>(rng);
        check_transposes::<f32>(rng);
        check_transposes::<f64>(rng);
        check_extrema::<f32>(rng);
        check_extrema::<f64>(rng);
        check_row_ops(rng);
        check_compiled_matmuls::<f32>(rng);
        check_compiled_matmuls::<bf16>(rng);
        check_compiled_matmuls::<f16>(rng);
        check_winograd(rng);
        check_random_convolutions(rng, [1, 0, 1], |x, weight| {
            x.conv2d_with::<Slide<1, 0, 1>, Slide<1, 0, 1>, 1>(weight)
        });
        check_random_convolutions(rng, [1, 1, 1], |x, weight| {
            x.conv2d_with::<Slide<1, 1, 1>, Slide<1, 1, 1>, 1>(weight)
        });
        check_random_convolutions(rng, [2, 3, 1], |x, weight| {
            x.conv2d_with::<Slide<2, 3, 1>, Slide<2, 3, 1>, 1>(weight)
        });
        check_random_convolutions(rng, [3, 2, 2], |x, weight| {
            x.conv2d_with::<Slide<3, 2, 2>, Slide<3, 2, 2>, 1>(weight)
        });
    }
}
