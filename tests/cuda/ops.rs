//! Eager ops, at sizes that reach each kernel's strategies.

use crate::{assert_close, compare, run_on_gpu};
use shapewise::nn::{Mask, attention};
use shapewise::prelude::*;
use shapewise::{Primitive, bf16, f16};

type Grid<T = f32> = Tensor<(Dyn, Dyn), T>;
type Cube<T = f32> = Tensor<(Dyn, Dyn, Dyn), T>;
type Images<T = f32> = Tensor<(Dyn, Dyn, Dyn, Dyn), T>;

type Column<T> = Tensor<(Dyn, One), T>;

/// Each pair of the values, as a column and a row.
fn make_pairs<T: Primitive>(values: &[T]) -> (Column<T>, Tensor<(Dyn,), T>) {
    let row = Tensor::from_slice([values.len()], values).unwrap();
    (row.unsqueeze::<Axis<1>>(), row)
}

macro_rules! check_integers {
    ($($integer:ty)*) => {$({
        let (x, y) = make_pairs::<$integer>(&[<$integer>::MIN, <$integer>::MAX, !0, 0, 1, 2, 3, 7, 8, 33, 64, 100]);
        let divisors = y.masked_fill(y.eq(0), 5);
        compare! { 0.0, |x, y, divisors|
            x + y; x * y; x / divisors; x % divisors; x.remainder(divisors); x.floor_divide(divisors); divisors.pow(x);
            x << y; x >> y; !x ^ y; x.maximum(y); x.lt(y); y.abs(); y.sign(); y.sum_all(); y.cumprod::<Axis<0>>();
            y.sort::<Axis<0>>(); y.min_all(); x.matmul(x.t()); y.cast::<f32>();
        }
    })*};
}

#[test]
fn integer_ops_are_exact_at_the_extremes() {
    run_on_gpu(|| {
        check_integers!(i8 u32 i64 u64);
        let (x, y) = make_pairs(&[false, true, true]);
        compare! { 0.0, |x, y| x & !y; x.lt(y); y.sum_all(); y.max_all(); y.all_all(); y.argmax_all(); }
    });
}

#[test]
fn special_floats_and_casts_follow_the_cpu() {
    run_on_gpu(|| {
        let (x, y) = make_pairs(&[
            f32::NEG_INFINITY,
            -3e38,
            -300.7,
            -2.5,
            -0.0,
            0.0,
            1e-40,
            0.5,
            1.0,
            255.5,
            7e4,
            3e9,
            1e19,
            f32::INFINITY,
            f32::NAN,
        ]);
        compare! { 0.0, |x, y|
            x + y; x / y; x % y; x.maximum(y); x.minimum(y); x.copysign(y); y.round(); y.relu(); y.signbit(); y.argsort::<Axis<0>>();
            (x * y).argmax::<Axis<1>>(); (x * y).argmin::<Axis<0>>(); y.argsort_descending::<Axis<0>>();
            y.cast::<u8>(); y.cast::<i16>(); y.cast::<i32>(); y.cast::<u64>(); y.cast::<i64>(); y.cast::<bool>();
            y.cast::<f16>(); y.cast::<bf16>(); x.cast::<bf16>() * y.cast::<bf16>(); x.cast::<f16>() + y.cast::<f16>();
        }
    });
}

#[test]
fn reductions_scans_and_sorts_agree_for_long_and_short_rows() {
    run_on_gpu(|| {
        for sizes in [[3, 5], [700, 3], [37, 301], [2, 40_000], [40_000, 2]] {
            let x = <Grid>::randn_of(sizes, 1);
            compare! { 1e-5, |x|
                x.sum::<Axis<0>>(); x.mean::<Axis<1>>(); x.t().norm_all(); x.var::<Axis<1>>(); x.flip::<Axis<0>>().max::<Axis<0>>();
                x.softmax::<Axis<1>>(); x.log_softmax::<Axis<0>>(); x.cumsum::<Axis<1>>(); (x * 0.01 + 1.0).cumprod::<Axis<0>>();
            }
            let x = (x * 20.0).round();
            compare! { 0.0, |x| x.argmax::<Axis<1>>(); x.argmin_all(); x.argsort::<Axis<1>>(); x.topk::<Axis<0>>(Size::<2>).1; }
        }
        let x = <Grid>::zeros_of([0, 3]);
        compare! { 0.0, |x| x.sum::<Axis<0>>(); x.mean::<Axis<0>>(); x.max::<Axis<0>>(); x.t().matmul(x); x.softmax::<Axis<1>>(); }
    });
}

#[test]
fn products_agree_in_every_layout() {
    run_on_gpu(|| {
        for [batch, rows, depth, columns] in [
            [500, 3, 3, 3],
            [2, 1, 700, 90],
            [1, 70, 3000, 2],
            [3, 70, 130, 90],
            [1, 20, 6000, 24],
        ] {
            let x = <Cube>::randn_of([batch, rows, depth], 1);
            let y = <Cube>::randn_of([batch, depth, columns], 2);
            let weight = <Grid>::randn_of([columns, depth], 3);
            compare! { 1e-5, |x, y, weight|
                x.matmul(y); x.matmul(weight.t()); x.t().contiguous().t().matmul(y); x.flip::<Axis<2>>().matmul(y);
                x.matmul(weight.select::<Axis<0>>(1)); einsum!("bik,bkj,jk->ib", x, y, weight);
            }
            compare! { 1e-12, |x, y| x.cast::<f64>().matmul(y.cast::<f64>()); }
            compare! { 8e-3, |x, weight| x.cast::<bf16>().matmul(weight.cast::<bf16>().t()); x.cast::<f16>().matmul(weight.cast::<f16>().t()); }
            compare! { 0.0, |x, y| (x * 1e4).cast::<i32>().matmul((y * 1e4).cast::<i32>()); }
        }
    });
}

#[test]
fn gathers_and_scatters_keep_the_order_of_repeated_indices() {
    run_on_gpu(|| {
        let x = <Grid>::randn_of([50, 7], 1);
        let source = <Grid>::randn_of([300, 7], 2);
        let indices = Grid::<i64>::from_fn_of([300, 7], |[row, column]| {
            ((row * row + 13 * column) % 100) as i64 - 50
        });
        let rows = indices.select::<Axis<1>>(0);
        compare! { 0.0, |x, source, indices, rows|
            x.index_select::<Axis<0>>(rows); x.index_select::<Axis<0>>(indices); x.gather::<Axis<0>>(indices);
            x.scatter::<Axis<0>>(indices, source); x.scatter_add::<Axis<0>>(indices, source); x.index_add::<Axis<0>>(rows, source);
            source.update_slice::<Axis<0>>(250, x); x.pad::<Axis<1>, 9, 2>(Pad::Reflect); [x, x].stack::<Axis<1>>();
        }
    });
}

#[test]
fn convolutions_and_their_gradients_agree_on_tiles() {
    run_on_gpu(|| {
        type Pair<B = Heap> = [Tensor<(Dyn, Dyn, Dyn, Dyn), f32, B>; 2];
        let differentiate = |inputs: &Pair<Graph>| {
            let y = inputs[0].conv2d::<2, 1>(&inputs[1]).relu();
            let [first, second] = y.max_pool2d::<2, 2>().square().sum_all().grad(inputs);
            [y, first, second]
        };
        for (image, filters) in [
            ([2, 3, 7, 9], [4, 3, 3, 2]),
            ([4, 12, 41, 38], [20, 12, 3, 3]),
        ] {
            let inputs = [<Images>::randn_of(image, 1), <Images>::randn_of(filters, 2)];
            let actual = compile(differentiate)
                .on::<Cuda>()
                .run(&inputs.to::<Cuda>());
            for (actual, expected) in actual.iter().zip(compile(differentiate).run(&inputs)) {
                assert_close(actual, &expected, 2e-5, "conv2d");
            }
        }
    });
}

#[test]
fn attention_agrees_with_many_keys_and_shared_heads() {
    run_on_gpu(|| {
        let q = <Images>::randn_of([2, 4, 70, 40], 1);
        let k = <Images>::randn_of([2, 2, 70, 40], 2);
        let v = <Images>::randn_of([2, 2, 70, 33], 3);
        // The second batch has no visible key.
        let keys = Grid::<bool>::from_fn_of([2, 70], |[batch, key]| batch == 0 && key % 3 > 0);
        compare! { 1e-5, |q, k, v, keys|
            attention(q, k, v, &Mask::causal()); attention(q, k, v, &Mask::none().keys(keys));
            attention(&(q * 1e20), &(k * 1e20), &(v * 5e37), &Mask::none());
        }
    });
}

#[test]
fn linear_algebra_agrees_for_small_and_large_matrices() {
    run_on_gpu(|| {
        for [batch, order] in [[300, 3], [2, 8], [2, 19]] {
            let noise = Cube::<f64>::randn_of([batch, order, order], 1);
            let x = noise.matmul(noise.t()) + Grid::<f64>::eye_of(Dyn(order));
            let sides = Grid::<f64>::randn_of([order, 2], 2);
            compare! { 1e-9, |x, noise, sides| noise.inverse(); noise.solve(sides); noise.solve(sides.select::<Axis<1>>(0)); noise.det(); x.cholesky(); }
            compare! { 1e-4, |x| x.cast::<f32>().inverse(); }
            let differentiate = |x: &Tensor<(Dyn, Dyn, Dyn), f64, Graph>| {
                let first = x.det().sum_all().grad(x);
                [(&first * x.sin()).sum_all().grad(x), first]
            };
            let singular = noise.update_slice::<Axis<1>>(0, &noise.slice::<Axis<1>>(1, Dyn(1)));
            for x in [noise, singular] {
                for (actual, expected) in compile(differentiate)
                    .on::<Cuda>()
                    .run(&x.to())
                    .iter()
                    .zip(compile(differentiate).run(&x))
                {
                    assert_close(actual, &expected, 1e-9, "the derivatives of det");
                }
            }
        }
    });
}

#[test]
fn a_seed_gives_the_same_samples() {
    run_on_gpu(|| {
        let random = Random::new(7);
        let on_gpu = random.to::<Cuda>();
        assert_close(
            &on_gpu.rand::<_, f32>([10_000]),
            &random.rand([10_000]),
            0.0,
            "f32",
        );
        assert_close(
            &on_gpu.rand::<_, bf16>([100]),
            &random.rand([100]),
            0.0,
            "bf16",
        );
        // So many reach the tail of the ziggurat.
        assert_close(
            &on_gpu.randn::<_, f64>([50_000]),
            &random.randn([50_000]),
            1e-13,
            "normal",
        );
    });
}
