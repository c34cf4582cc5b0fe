//! Instantiates in this crate the hot `f32` and `f64` kernels.
//!
//! A crate links to a generic function that is `#[inline(never)]` if a dependency has compiled it
//! already. So users' rebuilds skip these, and get them optimised in a debug build with
//! `[profile.dev.package."*"] opt-level = 3`. Every other kernel is compiled where it is used.

use super::{NormalizeOps, ReduceOps, Tensor, ViewOps};
use crate::element::Float;
use crate::shape::{Axis, Dyn};

type Sample<T> = Tensor<(Dyn, Dyn), T>;

fn instantiate_hot_kernels<T: Float>(x: &Sample<T>, y: &Sample<T>) -> impl Sized + use<T> {
    let arithmetic = [x + y, x - y, x * y, x / y, x.matmul(y)];
    let math = [
        x.exp(),
        x.log(),
        x.tanh(),
        x.sqrt(),
        x.relu(),
        x.square(),
        x.softmax::<Axis<1>>(),
    ];
    let reductions = [x.sum::<Axis<0>>(), x.mean::<Axis<0>>(), x.max::<Axis<0>>()];
    (arithmetic, math, reductions, x.flip::<Axis<0>>())
}

#[used]
static HOT_KERNELS: fn(&Sample<f32>, &Sample<f64>) = |x_f32, x_f64| {
    drop((
        instantiate_hot_kernels(x_f32, x_f32),
        instantiate_hot_kernels(x_f64, x_f64),
    ))
};
