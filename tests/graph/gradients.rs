//! Each differentiable op against central differences of its eager form, in `f64`: the gradient, and the
//! gradient of that along a direction.

use shapewise::nn::{self, Mask};
use shapewise::prelude::*;
use shapewise::{Complex64, Frozen, bf16};

type Flat<B = Heap> = Tensor<(Dyn,), f64, B>;

/// An op on a flat vector, eagerly and traced.
struct Case {
    name: &'static str,
    len: usize,
    eager: fn(&Flat) -> Flat,
    traced: fn(&Flat<Graph>) -> Flat<Graph>,
}

/// Splits a flat vector into consecutive operands.
struct OperandSplitter<'a, B: Backend>(&'a Flat<B>, usize);

impl<B: Backend> OperandSplitter<'_, B> {
    fn next<S: StaticShape>(&mut self) -> Tensor<S, f64, B> {
        let len = S::default().sizes().iter().product();
        self.1 += len;
        self.0
            .slice::<Axis<0>>(self.1 - len, Dyn(len))
            .reshape_dyn(S::default())
    }
}

macro_rules! cases {
    ($(|$($x:ident: $sizes:tt),*| $body:expr;)*) => {[$({
        fn op<B: Backend>(flat: &Flat<B>) -> Flat<B> {
            let mut splitter = OperandSplitter(flat, 0);
            $(let $x = &splitter.next::<shape! $sizes>();)*
            let y = $body;
            y.reshape_dyn([y.len()])
        }
        Case { name: stringify!($body), len: 0 $(+ <shape! $sizes>::default().sizes().iter().product::<usize>())*, eager: op, traced: op }
    }),*]};
}

fn make_weights<B: Backend>(len: usize) -> Flat<B> {
    Tensor::randn_of([len], 2)
}

fn find_gradient_error(
    Case {
        name,
        len,
        eager,
        traced,
    }: Case,
) -> Option<String> {
    const STEP: f64 = 1e-6;
    let (x, direction) = (
        Flat::rand_of([len], 1) * 1.8 - 0.9,
        Flat::randn_of([len], 3),
    );
    let differentiate = compile(move |x: &Flat<Graph>, direction: &Flat<Graph>| {
        let y = traced(x);
        // The square makes the second gradient pass through a linear op too.
        let first = (y.square() * make_weights(y.len())).sum_all().grad(x);
        ((&first * direction).sum_all().grad(x), first)
    });
    let loss = |x: &Flat| {
        let y = eager(x);
        (y.square() * make_weights(y.len())).sum_all().item()
    };
    let (second, first) = differentiate.run(&x, &direction);
    let numeric = Flat::from_fn_of([len], |[index]| {
        let step = Flat::from_fn_of(
            [len],
            |[position]| if position == index { STEP } else { 0.0 },
        );
        (loss(&(&x + &step)) - loss(&(&x - &step))) / (2.0 * STEP)
    });
    let [above, below] =
        [STEP, -STEP].map(|step| differentiate.run(&(&x + &direction * step), &direction).1);
    let is_close = |actual: &Flat, expected: &Flat| {
        actual.allclose(expected, 1e-6 * (1.0 + expected.abs().max_all().item()))
    };
    match (
        is_close(&first, &numeric),
        is_close(&second, &((above - below) / (2.0 * STEP))),
    ) {
        (false, _) => Some(format!("{name}: expected {numeric:.4}, got {first:.4}")),
        (_, false) => Some(format!("{name}: the second gradient is wrong")),
        _ => None,
    }
}

fn check(cases: impl IntoIterator<Item = Case>) {
    let errors: Vec<_> = cases.into_iter().filter_map(find_gradient_error).collect();
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

macro_rules! unary {
    ($($name:ident)*) => { cases! { $(|x: [7]| x.$name();)* } };
}

macro_rules! of_positive {
    ($($name:ident)*) => { cases! { $(|x: [7]| (x + 2.0).$name();)* } };
}

macro_rules! binary {
    ($($name:ident)*) => { cases! { $(|a: [2, 1, 3], b: [4, 1]| (a * 3.0).$name(b);)* } };
}

fn make_indices<S: StaticShape, B: Backend>(elements: &[i64]) -> Tensor<S, i64, B> {
    Tensor::from_slice(S::default(), elements).unwrap()
}

#[test]
fn elementwise_ops() {
    use std::ops::{Add, Div, Mul, Rem, Sub};
    check(
        unary!(neg square abs relu sign exp tanh reciprocal expm1 log1p floor ceil trunc round sin cos tan asin acos atan sinh cosh asinh atanh erf sigmoid silu softplus gelu gelu_tanh),
    );
    check(of_positive!(log sqrt rsqrt log2 log10 acosh));
    check(
        binary!(add sub mul div rem remainder floor_divide maximum minimum atan2 hypot copysign logaddexp),
    );
    check(cases! {
        |a: [2, 3], b: [3]| (a + 2.0).pow(b);
        |a: [5]| a.pow(3.0);
        |a: [5]| a * a + a;
        |a: [7]| a.clamp(-0.4, 0.5);
        |a: [7]| a.leaky_relu(0.1);
        |a: [2, 3], b: [3]| a.gt(0.0).where_(a * 2.0, b);
        |a: [2, 3]| a.masked_fill(a.lt(0.0), 4.0);
    });
}

macro_rules! reductions {
    ($($name:ident)*) => { cases! { $(|x: [2, 3, 4]| x.$name::<Axes2<0, 2>>(); |x: [3, 4]| x.$name::<Axis<1>>();)* } };
}

#[test]
fn reductions_and_norms() {
    check(reductions!(sum mean max min prod norm var std logsumexp softmax log_softmax));
    check(cases! {
        |x: [2, 5]| x.cumsum::<Axis<1>>();
        |x: [5, 2]| x.cumprod::<Axis<0>>();
        |x: [7]| x.relu().cumprod::<Axis<0>>();
        |x: [3, 4]| x.std_with::<Axis<0>>(1);
        |x: [2, 2, 3], w: [2, 3], b: [2, 3]| x.layer_norm(w, b, 1e-3);
        |x: [2, 5], w: [5]| x.rms_norm(w, 1e-3);
        |x: [2, 3, 2], m: [3], v: [3], w: [3], b: [3]| x.batch_norm::<Axis<1>>([m, &(v + 1.0)], [w, b], 1e-3);
        |x: [3, 2, 2], w: [2], b: [2]| nn::BatchNorm { weight: w.clone(), bias: b.clone(), ..nn::BatchNorm::new() }.forward(x);
        |x: [4]| { let mut clipped = x.clone(); nn::clip_grad_norm(&mut clipped, 0.1) + clipped };
        |x: [3, 4]| nn::cross_entropy(x, &make_indices(&[3, -100, 0]));
        |x: [4], y: [4]| nn::mse_loss(x, y) + nn::binary_cross_entropy(&x.abs(), &y.abs()) + nn::binary_cross_entropy_with_logits(x, y);
    });
}

#[test]
fn views_and_indexing() {
    check(cases! {
        |x: [2, 3, 4]| x.permute::<Axes3<2, 0, 1>>();
        |x: [3, 4]| x.flip::<Axis<0>>().step_by::<Axis<1>, 2>().contiguous();
        |x: [3, 4]| x.select::<Axis<1>>(2).unsqueeze::<Axis<0>>().squeeze::<Axis<0>>();
        |x: [2, 3, 3]| x.diagonal() + x.trace().unsqueeze::<Axis<1>>();
        |x: [3, 1]| x.expand(<shape![2, 3, 4]>::default());
        |x: [2, 3]| x.repeat_interleave::<Axis<1>, 2>();
        |x: [2, 3]| x.repeat::<Axis<0>, 2>().roll::<Axis<1>>(1);
        |x: [2, 3]| x.pad::<Axis<1>, 2, 1>(Pad::Constant(1.0)) + x.pad::<Axis<1>, 2, 1>(Pad::Reflect) + x.pad::<Axis<1>, 1, 2>(Pad::Replicate);
        |x: [2, 3], y: [2, 2]| x.concat::<Axis<1>>((y, x));
        |x: [2, 3], y: [2, 3]| [x, y].stack::<Axis<1>>();
        |x: [3, 3]| x.tril(0) * 2.0 + x.triu(1);
        |x: [2, 5]| x.sort_descending::<Axis<1>>();
        |x: [2, 5]| x.topk::<Axis<1>>(Size::<2>).0;
        |x: [2, 3, 2]| x.index_select::<Axis<1>>(make_indices::<shape![2, 2], B>(&[2, 0, -1, 2]));
        |x: [2, 3]| x.gather::<Axis<1>>(make_indices::<shape![2, 2], B>(&[2, 2, 0, 1]));
        |x: [2, 3], y: [2, 2]| x.scatter::<Axis<1>>(make_indices::<shape![2, 2], B>(&[2, 2, 0, 1]), y);
        |x: [2, 3], y: [2, 2]| x.scatter_add::<Axis<1>>(make_indices::<shape![2, 2], B>(&[2, 2, 0, 1]), y);
        |x: [3, 2], y: [2, 2]| x.index_add::<Axis<0>>(make_indices::<shape![2], B>(&[1, 1]), y);
        |x: [2, 4], y: [2, 2]| x.update_slice::<Axis<1>>(1, y);
    });
}

#[test]
fn matmul_and_linear_algebra() {
    check(cases! {
        |a: [2, 3], b: [3, 4]| a.matmul(b);
        |a: [2, 2, 3], b: [4, 3]| a.matmul(b.t());
        |a: [2, 1, 2, 3], b: [3, 3, 2]| a.matmul(b);
        |a: [3], b: [2, 3, 4], c: [4]| a.matmul(b).matmul(c);
        |a: [3], b: [3]| a.outer(b) * a.dot(b) + a.cross(b);
        |a: [2, 3], b: [3, 4], c: [4]| einsum!("ij,jk,k->i", a, b, c);
        |a: [3, 3], b: [2, 4]| einsum!("ii,jk->ij", a, b);
        |a: [2, 1, 3], b: [4, 3]| einsum!("...i,...i->...", a, b);
        |a: [2, 3, 3], b: [3, 2]| (a + Tensor::<shape![3, 3], _, B>::eye() * 3.0).solve(b);
        |a: [3, 3], b: [3]| (a + Tensor::<shape![3, 3], _, B>::eye() * 3.0).solve(b);
        |a: [2, 3, 3]| (a + Tensor::<shape![3, 3], _, B>::eye() * 3.0).inverse();
        |a: [2, 3, 3]| a.det();
        |a: [2, 3, 3]| (a + Tensor::<shape![3, 3], _, B>::eye() * 3.0).cholesky();
    });
}

#[test]
fn windows_and_attention() {
    check(cases! {
        |x: [2, 2, 5, 4], w: [3, 2, 3, 3]| x.conv2d::<2, 1>(w);
        |x: [1, 4, 5, 5], w: [4, 2, 2, 2]| x.conv2d_with::<Slide<1, 1, 2, 0>, Slide<2, 0, 3>, 2>(w);
        |x: [2, 2, 6], w: [3, 2, 3]| x.conv1d::<1, 2>(w);
        |x: [2, 2, 4, 4]| x.max_pool2d_with::<3, 3, Slide<2, 1>, Slide<2, 1>>();
        |x: [4, 5]| x.avg_pool2d_with::<2, 3, Slide<1, 1>, Slide<2, 1>>(false);
        |x: [2, 6]| x.avg_pool1d::<2, 2>() + x.max_pool1d::<2, 2>();
        |q: [2, 2, 3, 2], k: [2, 1, 4, 2], v: [2, 1, 4, 3]| nn::attention(q, k, v, &Mask::none());
        |q: [1, 2, 3, 2]| nn::attention(q, q, q, &Mask::causal().keys(&make_indices::<shape![1, 3], B>(&[0, 1, 1]).gt(0)));
        |x: [2, 2, 3, 4]| nn::rotary_from(x, 100.0, &Tensor::scalar(5));
        |q: [1, 1, 2, 2], k: [1, 1, 2, 2]| {
            let mut cache = nn::KvCache::new((One, One, Size::<2>), 5);
            cache.attend(k, q, k) + cache.attend(q, k, q)
        };
    });
}

/// The gradient of the sum of an op on a vector.
fn compute_gradient(op: fn(&Flat<Graph>) -> Flat<Graph>, x: &[f64]) -> Vec<f64> {
    compile(move |x: &Flat<Graph>| op(x).sum_all().grad(x))
        .run(&x.to_vec().into())
        .to_vec()
}

#[test]
fn edge_cases_are_as_specified() {
    assert_eq!(
        compute_gradient(|x| x.max_all().expand([1]), &[2.0, 5.0, 5.0]),
        [0.0, 0.5, 0.5]
    );
    assert_eq!(compute_gradient(|x| x.relu() + x.abs(), &[0.0]), [0.0]);
    assert_eq!(
        compute_gradient(|x| x.softplus(), &[100.0, 1e4]),
        [1.0, 1.0]
    );
    assert_eq!(
        compute_gradient(|x| x.sigmoid(), &[-2000.0, 2000.0]),
        [0.0, 0.0]
    );
    assert_eq!(
        compute_gradient(|x| x.prod_all().expand([1]), &[2.0, 0.0, 3.0]),
        [0.0, 6.0, 0.0]
    );
    assert_eq!(
        compute_gradient(|x| (x.norm_all() + x.std_all()).expand([1]), &[0.0, 0.0]),
        [0.0, 0.0]
    );
    assert_eq!(compute_gradient(|x| x.pow(0.0) + x.pow(2.0), &[0.0]), [0.0]);
    assert!(compute_gradient(|x| x.exp(), &[]).is_empty());
    assert_eq!(compute_gradient(|x| x.detach() * x, &[3.0]), [3.0]);
}

#[test]
fn a_gradient_has_the_type_of_its_parameter() {
    type Pair<T> = Tensor<shape![2], T, Graph>;
    let differentiate = compile(|model: &(Pair<bf16>, Frozen<Pair<f64>>, Pair<i64>)| {
        (model.0.square().cast::<f64>() * &*model.1 * model.2.cast::<f64>())
            .sum_all()
            .grad(model)
    });
    let (half, frozen, counts) = differentiate.run(&(
        tensor![1.0, 2.0].cast(),
        Frozen(tensor![3.0f64, 5.0]),
        tensor![1, 2],
    ));
    assert_eq!(
        (
            half.cast::<f64>().to_vec(),
            frozen.to_vec(),
            counts.to_vec()
        ),
        (vec![6.0, 40.0], vec![0.0; 2], vec![0; 2])
    );
}

#[test]
fn a_gradient_with_a_custom_rule_can_have_two_inputs_and_nests() {
    let differentiate = compile(|a: &Flat<Graph>, b: &Flat<Graph>| {
        let product = (a * b)
            .detach()
            .with_gradient(&(a.clone(), b.clone()), |(a, b), g| (g * b, g * a * 10.0));
        let (a_gradient, b_gradient) = product.sum_all().grad(&(a.clone(), b.clone()));
        [b_gradient.sum_all().grad(a), a_gradient, b_gradient]
    });
    assert_eq!(
        differentiate.run(&vec![2.0].into(), &vec![3.0].into()),
        [[10.0], [3.0], [20.0]]
    );
}

#[test]
fn an_op_without_a_gradient_is_an_error_and_not_a_zero() {
    let compute_gradient =
        compile(|x: &Flat<Graph>| x.cast::<Complex64>().real().sum_all().grad(x));
    let error = compute_gradient
        .try_run(&vec![1.0].into())
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("grad: real has no gradient for Complex64 tensors"),
        "{error}"
    );
}

#[test]
fn a_large_convolution_gives_the_gradient_of_its_images_one_by_one() {
    type Images<B = Heap> = Tensor<(Dyn, Dyn, Dyn, Dyn), f64, B>;
    let differentiate = compile(|operands: &[Images<Graph>; 2]| {
        operands[0]
            .conv2d::<1, 1>(&operands[1])
            .square()
            .sum_all()
            .grad(operands)
    });
    let (x, weight) = (
        Images::randn_of([7, 8, 24, 24], 1),
        Images::randn_of([4, 8, 3, 3], 2),
    );
    let [x_gradient, mut total_weight_gradient] = differentiate.run(&[x.clone(), weight.clone()]);
    for index in 0..7 {
        let [image_gradient, weight_gradient] =
            differentiate.run(&[x.slice::<Axis<0>>(index, Dyn(1)), weight.clone()]);
        assert!(image_gradient.allclose(&x_gradient.slice::<Axis<0>>(index, Dyn(1)), 1e-9));
        total_weight_gradient -= weight_gradient;
    }
    assert!(total_weight_gradient.abs().max_all().item() < 1e-7);
}
