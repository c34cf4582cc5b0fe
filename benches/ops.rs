//! Every op at a small and a large size, beside ndarray or else a naive loop, on one thread:
//! `cargo bench --bench ops`.

mod versus;

use ndarray::{Array1, Array2, Axis as Nd, Zip, concatenate, s};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use shapewise::prelude::*;
use shapewise::{Complex32, f16};
use versus::Versus;

type Tensor2d<T = f32> = Tensor<(Dyn, Dyn), T>;

fn to_ndarray<T: Element>(x: &Tensor2d<T>) -> Array2<T> {
    Array2::from_shape_vec((x.sizes()[0], x.sizes()[1]), x.to_vec()).unwrap()
}

/// `"name" => shapewise expression, peer expression;` for each row, against `$peer`.
macro_rules! rows {
    ($versus:ident, $side:expr, $peer:literal; $($name:expr => $shapewise_run:expr, $peer_run:expr;)*) => {$(
        $versus.row(&format!("{} {}", $name, $side), || $shapewise_run, $peer, || $peer_run);
    )*};
}

fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn bench_elementwise(versus: &mut Versus, side: usize) {
    let (x, y) = (uniform([side, side], 1), randn([side, side], 2));
    let (above_one, a, b) = (&x + 1.0, to_ndarray(&x), to_ndarray(&y));
    let nd_above_one = to_ndarray(&above_one);
    macro_rules! unary {
        ($($name:ident $f:expr,)*) => { rows! { versus, side, "ndarray"; $(stringify!($name) => x.$name(), a.mapv($f);)* } };
    }
    unary! {
        abs f32::abs, sign f32::signum, square |x| x * x, reciprocal f32::recip, rsqrt |x| x.sqrt().recip(),
        floor f32::floor, ceil f32::ceil, trunc f32::trunc, round f32::round_ties_even,
        expm1 f32::exp_m1, log1p f32::ln_1p, log2 f32::log2, log10 f32::log10,
        sin f32::sin, cos f32::cos, tan f32::tan, asin f32::asin, acos f32::acos, atan f32::atan,
        sinh f32::sinh, cosh f32::cosh, asinh f32::asinh, atanh f32::atanh, erf libm::erff,
        sigmoid sigmoid, silu |x| x * sigmoid(x), softplus |x| x.exp().ln_1p(),
        gelu |x| 0.5 * x * (1.0 + libm::erff(x / 2f32.sqrt())),
        gelu_tanh |x| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh()),
        isnan f32::is_nan, isinf f32::is_infinite, isfinite f32::is_finite, signbit f32::is_sign_negative,
    }
    macro_rules! binary {
        ($($name:ident $f:expr,)*) => {
            rows! { versus, side, "ndarray"; $(stringify!($name) => x.$name(&y), Zip::from(&a).and(&b).map_collect(|&a, &b| $f(a, b));)* }
        };
    }
    binary! {
        maximum f32::max, minimum f32::min, pow f32::powf, atan2 f32::atan2, hypot f32::hypot, copysign f32::copysign,
        remainder f32::rem_euclid, floor_divide |a: f32, b: f32| (a / b).floor(),
        logaddexp |a: f32, b: f32| a.max(b) + (-(a - b).abs()).exp().ln_1p(),
    }
    let (mask, z) = (y.gt(0.0), x.zip_map(&y, Complex32::new));
    let (nd_mask, nd_z) = (to_ndarray(&mask), to_ndarray(&z));
    rows! { versus, side, "ndarray";
        "acosh" => above_one.acosh(), nd_above_one.mapv(f32::acosh);
        "%" => &x % &y, &a % &b;
        "clamp" => y.clamp(-1.0, 1.0), b.clamp(-1.0, 1.0);
        "leaky_relu" => y.leaky_relu(0.1), b.mapv(|x| if x < 0.0 { 0.1 * x } else { x });
        "where" => mask.where_(&x, &y), Zip::from(&nd_mask).and(&a).and(&b).map_collect(|&mask, &a, &b| if mask { a } else { b });
        "masked_fill" => x.masked_fill(&mask, 0.0), Zip::from(&nd_mask).and(&a).map_collect(|&mask, &a| if mask { 0.0 } else { a });
        "masked_select" => x.masked_select(&mask), Array1::from_iter(a.iter().zip(&nd_mask).filter(|pair| *pair.1).map(|pair| *pair.0));
        "map" => x.map(|x| x * x + 1.0), a.mapv(|x| x * x + 1.0);
        "zip_map" => x.zip_map(&y, |x, y| x * y + 1.0), Zip::from(&a).and(&b).map_collect(|a, b| a * b + 1.0);
        "zip_map3" => x.zip_map3(&y, &x, |a, b, c| shapewise::math::tanh(a * b + c)), Zip::from(&a).and(&b).and(&a).map_collect(|a, b, c| (a * b + c).tanh());
        "cast to f16" => x.cast::<f16>(), a.mapv(f16::from_f32);
        "conj" => z.conj(), nd_z.mapv(|z| z.conj());
        "real" => z.real(), nd_z.mapv(|z| z.re);
        "angle" => z.angle(), nd_z.mapv(|z| z.arg());
    }
    let (i, j) = ((&x * 1e6).cast::<i32>(), (&x * 20.0).cast::<i32>());
    let (nd_i, nd_j) = (to_ndarray(&i), to_ndarray(&j));
    rows! { versus, side, "ndarray";
        "&" => &i & &j, &nd_i & &nd_j;
        "|" => &i | &j, &nd_i | &nd_j;
        "^" => &i ^ &j, &nd_i ^ &nd_j;
        "!" => !&i, !&nd_i;
        "<<" => &i << &j, &nd_i << &nd_j;
        ">>" => &i >> &j, &nd_i >> &nd_j;
    }
}

fn accumulate(a: &Array2<f32>, axis: usize, step: impl Fn(&f32, &mut f32)) -> Array2<f32> {
    let mut out = a.clone();
    out.accumulate_axis_inplace(Nd(axis), step);
    out
}

fn map_rows<T>(a: &Array2<f32>, row: impl Fn(&[f32], &mut Vec<T>)) -> Vec<T> {
    let mut out = Vec::with_capacity(a.len());
    a.as_slice()
        .unwrap()
        .chunks(a.ncols())
        .for_each(|elements| row(elements, &mut out));
    out
}

fn log_sum_exp(row: &[f32]) -> f32 {
    let maximum = row.iter().copied().fold(f32::MIN, f32::max);
    maximum + row.iter().map(|x| (x - maximum).exp()).sum::<f32>().ln()
}

fn standardize(row: &[f32], is_centred: bool, weight: &[f32], out: &mut Vec<f32>) {
    let mean = if is_centred {
        row.iter().sum::<f32>() / row.len() as f32
    } else {
        0.0
    };
    let scale = (row.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>() / row.len() as f32
        + 1e-5)
        .sqrt()
        .recip();
    out.extend(
        row.iter()
            .zip(weight)
            .map(|(x, weight)| (x - mean) * scale * weight + weight),
    );
}

fn argsort_row(row: &[f32], count: usize, out: &mut Vec<usize>) {
    let mut indices: Vec<_> = (0..row.len()).collect();
    indices.sort_by(|&i, &j| row[i].total_cmp(&row[j]));
    out.extend(&indices[..count]);
}

fn bench_axis_ops(versus: &mut Versus, side: usize) {
    let (x, weight) = (randn([side, side], 1) * 0.01 + 1.0, uniform([side], 2));
    let (all_false, all_true) = (x.lt(0.0), x.gt(0.0));
    let (a, w, nd_all_false, nd_all_true) = (
        to_ndarray(&x),
        Array1::from(weight.to_vec()),
        to_ndarray(&all_false),
        to_ndarray(&all_true),
    );
    rows! { versus, side, "ndarray";
        "prod axis 0" => x.prod::<Axis<0>>(), a.product_axis(Nd(0));
        "prod axis 1" => x.prod::<Axis<1>>(), a.product_axis(Nd(1));
        "any" => all_false.any::<Axis<1>>(), nd_all_false.map_axis(Nd(1), |row| row.iter().any(|&x| x));
        "all" => all_true.all::<Axis<1>>(), nd_all_true.map_axis(Nd(1), |row| row.iter().all(|&x| x));
        "count_nonzero" => x.count_nonzero::<Axis<1>>(), a.map_axis(Nd(1), |row| row.iter().filter(|&&x| x != 0.0).count());
        "var axis 0" => x.var::<Axis<0>>(), a.var_axis(Nd(0), 0.0);
        "std axis 1" => x.std::<Axis<1>>(), a.std_axis(Nd(1), 0.0);
        "norm" => x.norm::<Axis<1>>(), a.map_axis(Nd(1), |row| row.dot(&row).sqrt());
        "cumsum axis 0" => x.cumsum::<Axis<0>>(), accumulate(&a, 0, |last, x| *x += last);
        "cumprod axis 1" => x.cumprod::<Axis<1>>(), accumulate(&a, 1, |last, x| *x *= last);
        "batch_norm" => x.batch_norm::<Axis<1>>([&weight; 2], [&weight; 2], 1e-5), (&a - &w) * (&w / (&w + 1e-5).sqrt()) + &w;
        "roll" => x.roll::<Axis<1>>(3), concatenate![Nd(1), a.slice(s![.., -3..]), a.slice(s![.., ..-3])];
    }
    let weights = w.as_slice().unwrap();
    rows! { versus, side, "loop";
        "logsumexp" => x.logsumexp::<Axis<1>>(), map_rows(&a, |row, out| out.push(log_sum_exp(row)));
        "log_softmax" => x.log_softmax::<Axis<1>>(), map_rows(&a, |row, out| out.extend(row.iter().zip(std::iter::repeat(log_sum_exp(row))).map(|(x, total)| x - total)));
        "layer_norm" => x.layer_norm(&weight, &weight, 1e-5), map_rows(&a, |row, out| standardize(row, true, weights, out));
        "rms_norm" => x.rms_norm(&weight, 1e-5), map_rows(&a, |row, out| standardize(row, false, weights, out));
        "sort" => x.sort::<Axis<1>>(), map_rows(&a, |row, out| {
            let start = out.len();
            out.extend(row);
            out[start..].sort_by(f32::total_cmp);
        });
        "argsort" => x.argsort::<Axis<1>>(), map_rows(&a, |row, out| argsort_row(row, side, out));
        "topk" => x.topk_smallest::<Axis<1>>(Size::<5>), map_rows(&a, |row, out| argsort_row(row, 5, out));
    }
}

fn bench_indexing(versus: &mut Versus, side: usize) {
    let (x, indices) = (
        randn([side, side], 1),
        (uniform([side, side], 2) * side as f32).cast::<i64>(),
    );
    let (vector, index_vector) = (x.select::<Axis<0>>(0), indices.select::<Axis<0>>(0));
    let (a, nd_indices, v, classes) = (
        to_ndarray(&x),
        to_ndarray(&indices),
        Array1::from(vector.to_vec()),
        index_vector.to_vec(),
    );
    let scatter = |merge: fn(&mut f32, f32)| {
        let mut out = a.clone();
        Zip::indexed(&nd_indices)
            .and(&a)
            .for_each(|(i, _), &j, &x| merge(&mut out[[i, j as usize]], x));
        out
    };
    let (mut target, mut nd_target, rng) = (
        zeros([side, side]),
        a.clone(),
        &mut SmallRng::seed_from_u64(1),
    );
    rows! { versus, side, "ndarray";
        "gather" => x.gather::<Axis<1>>(&indices), Zip::indexed(&nd_indices).map_collect(|(i, _), &j| a[[i, j as usize]]);
        "scatter" => x.scatter::<Axis<1>>(&indices, &x), scatter(|old, new| *old = new);
        "scatter_add" => x.scatter_add::<Axis<1>>(&indices, &x), scatter(|old, new| *old += new);
        "index_add" => x.index_add::<Axis<0>>(&index_vector, &x), {
            let mut out = a.clone();
            classes.iter().zip(a.rows()).for_each(|(&i, row)| out.row_mut(i as usize).scaled_add(1.0, &row));
            out
        };
        "one_hot" => index_vector.one_hot::<f32>(Dyn(side)), {
            let mut out = Array2::<f32>::zeros((side, side));
            classes.iter().enumerate().for_each(|(i, &j)| out[[i, j as usize]] = 1.0);
            out
        };
        "pad" => x.pad::<Axis<1>, 2, 2>(Pad::Constant(0.0)), {
            let mut out = Array2::<f32>::zeros((side, side + 4));
            out.slice_mut(s![.., 2..side + 2]).assign(&a);
            out
        };
        "tril" => x.tril(0), a.tril(0);
        "triu" => x.triu(1), a.triu(1);
        "diagonal" => x.diagonal().contiguous(), a.diag().to_owned();
        "trace" => x.trace(), a.diag().sum();
        "dot" => vector.dot(&vector), v.dot(&v);
        "outer" => vector.outer(&vector), &v.view().insert_axis(Nd(1)) * &v;
        "linspace" => Tensor::<_>::linspace_of([side * side], 0.0, 1.0), Array1::linspace(0f32, 1.0, side * side);
        "rand" => uniform([side, side], 1), Array2::from_shape_simple_fn((side, side), || rng.random::<f32>());
        "randn" => randn([side, side], 1), Array2::from_shape_simple_fn((side, side), || rng.sample::<f32, _>(shapewise::rand_distr::StandardNormal));
        "assign" => target.assign(x.t()), nd_target.assign(&a.t());
        "fill" => target.fill(1.0), nd_target.fill(1.0);
    }
    let triples = randn([side * side / 3, 3], 3);
    let flat = triples.to_vec();
    let cross = |(a, b): (&[f32; 3], &[f32; 3])| {
        [
            a[1] * b[2] - a[2] * b[1],
            a[2] * b[0] - a[0] * b[2],
            a[0] * b[1] - a[1] * b[0],
        ]
    };
    rows! { versus, side, "loop";
        "cross" => triples.cross(&triples), flat.as_chunks().0.iter().zip(std::hint::black_box(&flat).as_chunks().0).map(cross).collect::<Vec<_>>();
    }
}

/// Gauss-Jordan with partial pivoting on `[a | sides]`. Returns that matrix and the determinant.
fn eliminate(a: &Array2<f32>, right_sides: &Array2<f32>) -> (Vec<Vec<f32>>, f32) {
    let mut rows: Vec<Vec<f32>> = a
        .rows()
        .into_iter()
        .zip(right_sides.rows())
        .map(|(a, b)| a.iter().chain(b).copied().collect())
        .collect();
    let mut determinant = 1.0;
    for k in 0..rows.len() {
        let pivot_row = (k..rows.len())
            .max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs()))
            .unwrap();
        rows.swap(k, pivot_row);
        determinant *= if pivot_row == k {
            rows[k][k]
        } else {
            -rows[k][k]
        };
        let pivot: Vec<f32> = rows[k].iter().map(|x| x / rows[k][k]).collect();
        for row in &mut rows[if right_sides.is_empty() { k } else { 0 }..] {
            let factor = row[k];
            row[k..]
                .iter_mut()
                .zip(&pivot[k..])
                .for_each(|(x, pivot)| *x -= factor * pivot);
        }
        rows[k] = pivot;
    }
    (rows, determinant)
}

fn cholesky(a: &Array2<f32>) -> Array2<f32> {
    let mut lower = Array2::<f32>::zeros(a.dim());
    for (i, j) in (0..a.nrows()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let rest = a[[i, j]] - lower.slice(s![i, ..j]).dot(&lower.slice(s![j, ..j]));
        lower[[i, j]] = if i == j {
            rest.sqrt()
        } else {
            rest / lower[[j, j]]
        };
    }
    lower
}

fn bench_linear_algebra(versus: &mut Versus, side: usize) {
    let root = randn([side, 2 * side], 1);
    let (x, right_sides) = (root.matmul(root.t()), randn([side, 1], 2));
    let (a, b, identity, no_right_sides) = (
        to_ndarray(&x),
        to_ndarray(&right_sides),
        Array2::eye(side),
        Array2::zeros((side, 0)),
    );
    rows! { versus, side, "loop";
        "solve" => x.solve(&right_sides), eliminate(&a, &b);
        "inverse" => x.inverse(), eliminate(&a, &identity);
        "det" => x.det(), eliminate(&a, &no_right_sides);
        "cholesky" => x.cholesky(), cholesky(&a);
    }
}

fn main() {
    let mut versus = Versus::new(100);
    for side in [16, 1000] {
        bench_elementwise(&mut versus, side);
        bench_axis_ops(&mut versus, side);
        bench_indexing(&mut versus, side);
        bench_linear_algebra(&mut versus, side.min(300));
    }
    versus.report();
}
