//! The promises of `docs/numbers.md`.

use crate::{compare, run_on_gpu};
use shapewise::bf16;
use shapewise::nn::{BatchNorm, cross_entropy};
use shapewise::prelude::*;

type Grid<T = f32, B = Heap> = Tensor<(Dyn, Dyn), T, B>;

#[test]
fn intermediates_leave_the_range_without_harm() {
    run_on_gpu(|| {
        for scale in [3e37, 1e-30] {
            let x = Grid::<f32>::randn_of([3, 50], 1) * scale;
            let weight = Tensor::<(Dyn,)>::ones_of([50]);
            compare! { 1e-5, |x, weight|
                x.abs().mean::<Axis<1>>(); x.std::<Axis<1>>(); x.norm_all(); x.layer_norm(weight, weight, 0.0); x.rms_norm(weight, 0.0);
            }
        }
        for scale in [1e307, 1e-300] {
            let x = Grid::<f64>::randn_of([3, 50], 1) * scale;
            let weight = Tensor::<(Dyn,), f64>::ones_of([50]);
            compare! { 1e-13, |x, weight| x.abs().mean::<Axis<1>>(); x.std::<Axis<1>>(); x.norm_all(); x.layer_norm(weight, weight, 0.0); }
        }
        let x = tensor![1e300f64, 1e300, 1e-300, 1e-299].to::<Cuda>();
        assert!((x.prod_all().item() - 10.0).abs() < 1e-13);
        assert_eq!(full([768], 17000.3).to::<Cuda>().var_all().item(), 0.0);
        let x = Grid::<f32>::randn_of([200, 3], 2) + 1e5;
        compare! { 1e-4, |x| BatchNorm::new_of(Dyn(3)).forward(x); }
    });
}

#[test]
fn sums_are_accurate() {
    run_on_gpu(|| {
        let len = 1 << 20;
        assert_eq!(
            full([len], 0.1).to::<Cuda>().sum_all().item(),
            0.1 * len as f32
        );
        let tenths = Grid::<f64, Cuda>::full_of([len / 4, 2], 0.1)
            .sum::<Axis<0>>()
            .to_vec();
        assert!((tenths[0] / (0.1 * (len / 4) as f64) - 1.0).abs() < 1e-14);
        assert_eq!(
            ones([4096]).cast::<bf16>().to::<Cuda>().sum_all().item(),
            bf16::from_f32(4096.0)
        );
        let loss = cross_entropy(&tensor![[0.0, -30.0]].to::<Cuda>(), &tensor![0i64].to()).item();
        assert!((loss / (-30f32).exp() - 1.0).abs() < 1e-5, "{loss}");
    });
}

#[test]
fn f32_products_keep_all_their_bits_unless_tf32_is_chosen() {
    run_on_gpu(|| {
        let multiply = |x: &Grid<f32, Graph>, y: &Grid<f32, Graph>| x.matmul(y);
        let x = Grid::<f32>::randn_of([256, 256], 1);
        let identity = Grid::<f32, Cuda>::eye_of(Dyn(256));
        assert_eq!(
            compile(multiply)
                .on::<Cuda>()
                .run(&x.to(), &identity)
                .to::<Heap>(),
            x
        );
        let rounded = compile(multiply)
            .on::<Cuda>()
            .with_tf32()
            .run(&x.to(), &identity)
            .to::<Heap>();
        assert!(rounded.allclose(&x, 5e-3));
        assert!(rounded != x || Cuda::open().unwrap() == "emulator");
    });
}

#[test]
fn math_functions_are_within_four_ulp() {
    run_on_gpu(|| {
        // Every 100,003rd bit pattern covers all exponents and both signs.
        let x = Tensor::<(Dyn,)>::from_fn_of([42_000], |[index]| {
            f32::from_bits(index as u32 * 100_003)
        });
        let on_gpu = x.to::<Cuda>();
        macro_rules! check {
            ($($function:ident)*) => {$(
                let exact = x.cast::<f64>().$function();
                for ((actual, &exact), input) in on_gpu.$function().to_vec().into_iter().zip(&exact).zip(&x) {
                    let rounded = exact as f32;
                    let ulp = f64::from(rounded.abs().next_up() - rounded.abs());
                    let is_close = actual == rounded || actual.is_nan() && exact.is_nan() || (f64::from(actual) - exact).abs() <= 4.0 * ulp;
                    assert!(is_close, "{}({input:e}) is {actual:e}, expected {exact:e}", stringify!($function));
                }
            )*};
        }
        check!(exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh sigmoid silu softplus erf);
    });
}
