//! The rows in shapewise, as a user would write them. Heap tensors have run-time sizes.

mod graphs;
mod models;
mod small;

use shapewise::prelude::*;
use shapewise::{IntoShape, Primitive, SimdLevel, math};
use worker::{Case, Job, Scalar};

fn input<S: Shape, T: Float + Scalar>(
    case: &Case,
    index: usize,
    shape: impl IntoShape<Shape = S>,
) -> Tensor<S, T> {
    let buffer = case.buffer(index);
    let whole = Tensor::<_, T>::from_slice([buffer.len()], &buffer).unwrap();
    whole
        .slice::<Axis<0>>(case.skip, Dyn(buffer.len() - case.skip))
        .reshape_dyn(shape)
}

fn read<S: Shape, T: Primitive, B: Host>(x: Tensor<S, T, B>) -> Vec<f64> {
    Tensor::<(Dyn,), T>::from(x.to_vec()).cast::<f64>().to_vec()
}

/// `job!(case, |a: 2, b: 1| work)` names each input, with its rank.
macro_rules! job {
    ($case:ident, |$($name:ident: $rank:literal),*| $work:expr) => {{
        let mut index = 0..;
        let inputs = ($({
            let index = index.next().unwrap();
            input($case, index, $case.sizes::<$rank>(index))
        },)*);
        Job::new(inputs, |($($name,)*): &mut ($(Tensor<<[usize; $rank] as IntoShape>::Shape, T>,)*)| {
            $(let $name = &*$name;)*
            $work
        }, read)
    }};
}

fn products<T: Float + Scalar>(case: &Case) -> Option<Job> {
    match &*case.op {
        "matmul" => job!(case, |a: 2, b: 2| a.matmul(b)),
        "matmul_transposed" => job!(case, |a: 2, b: 2| a.matmul(b.t())),
        "matvec" => job!(case, |a: 2, b: 1| a.matmul(b)),
        "batched" => job!(case, |a: 3, b: 3| a.matmul(b)),
        _ => None,
    }
}

fn prepare(case: &Case) -> Option<Job> {
    type T = f32;
    match &*case.op {
        _ if ["compiled", "training", "models"].contains(&&*case.group) => {
            graphs::prepare(case).or_else(|| models::prepare(case))
        }
        _ if case.double => products::<f64>(case),
        "add" | "small_add" => job!(case, |a: 2, b: 2| a + b),
        "add_row" => job!(case, |a: 2, b: 1| a + b),
        "add_column" => {
            let column = input::<_, T>(case, 1, (Dyn(case.shapes[1][0]), One));
            Job::new(
                (input::<_, T>(case, 0, case.sizes::<2>(0)), column),
                |(a, b)| &*a + &*b,
                read,
            )
        }
        "add_transposed" => job!(case, |a: 2, b: 2| a + b.t()),
        "exp" => job!(case, |a: 2| a.exp()),
        "tanh" => job!(case, |a: 2| a.tanh()),
        "gelu" => job!(case, |a: 2| a.gelu()),
        "fused" => {
            job!(case, |a: 2, b: 2, c: 2| a.zip_map3(b, c, |a, b, c| math::tanh(a * b + c) * 0.5))
        }
        "sum" => job!(case, |a: 2| a.sum_all()),
        "sum_0" => job!(case, |a: 2| a.sum::<Axis<0>>()),
        "sum_1" => job!(case, |a: 2| a.sum::<Axis<1>>()),
        "max_1" => job!(case, |a: 2| a.max::<Axis<1>>()),
        "argmax_1" => job!(case, |a: 2| a.argmax::<Axis<1>>()),
        "sum_0_2" => job!(case, |a: 3| a.sum::<Axes2<0, 2>>()),
        "softmax" => job!(case, |a: 2| a.softmax::<Axis<1>>()),
        "layer_norm" => job!(case, |a: 2, weight: 1, bias: 1| a.layer_norm(weight, bias, 1e-5)),
        "transpose" => job!(case, |a: 2| a.t().contiguous()),
        "channels_last" => job!(case, |a: 4| a.permute::<Axes4<0, 2, 3, 1>>().contiguous()),
        "conv3" => job!(case, |x: 4, weight: 4| x.conv2d::<1, 1>(weight)),
        "conv1" => job!(case, |x: 4, weight: 4| x.conv2d::<1, 0>(weight)),
        "chain" => job!(case, |a: 2, b: 2| {
            let sum = a + b;
            let product = &sum * a;
            &product - b
        }),
        "small_view" => job!(case, |a: 2| a.t()),
        "small_borrow" => {
            let a: &'static Tensor<_> = Box::leak(Box::new(input(case, 0, case.sizes::<2>(0))));
            Job::new(a, |a| (*a).view().t(), |x| read(x.contiguous()))
        }
        "small_write" => Job::new(
            (input::<_, T>(case, 0, case.sizes::<2>(0)), [1, 2]),
            |(a, index)| {
                a[*index] = 7.0;
                a[*index]
            },
            |x| vec![x.into()],
        ),
        _ => products::<T>(case).or_else(|| small::prepare(case)),
    }
}

fn main() {
    if std::env::args().any(|arg| arg == "--avx2") {
        shapewise::limit_simd_level(SimdLevel::Avx2);
    }
    worker::serve(prepare);
}
