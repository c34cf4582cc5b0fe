use shapewise::num_traits::{One as Unit, Zero};
use shapewise::prelude::*;
use shapewise::{Complex32, Complex64, CustomNumber, bf16, f16};
use std::ops::{Add, Div, Mul, Sub};

/// A value and its derivative, padded and over-aligned to test the kernels that copy bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(32))]
struct Dual(f64, f32);

macro_rules! operators {
    ($($trait:ident $name:ident |$a:ident, $b:ident| $value:expr;)*) => {$(
        impl $trait for Dual {
            type Output = Self;
            fn $name(self, $b: Self) -> Self {
                let $a = self;
                $value
            }
        }
    )*};
}

operators! {
    Add add |a, b| Dual(a.0 + b.0, a.1 + b.1);
    Sub sub |a, b| Dual(a.0 - b.0, a.1 - b.1);
    Mul mul |a, b| Dual(a.0 * b.0, a.1 * b.0 as f32 + a.0 as f32 * b.1);
    Div div |a, b| Dual(a.0 / b.0, (a.1 * b.0 as f32 - a.0 as f32 * b.1) / (b.0 * b.0) as f32);
}

impl Zero for Dual {
    fn zero() -> Self {
        Dual(0.0, 0.0)
    }
    fn is_zero(&self) -> bool {
        *self == Self::zero()
    }
}

impl Unit for Dual {
    fn one() -> Self {
        Dual(1.0, 0.0)
    }
}

impl CustomNumber for Dual {}

#[test]
fn a_dual_number_differentiates_through_sums_and_products() {
    // Every element is t = 3, so each of the 40 * 40 results is 20 t², and the sum is 32000 t².
    let x = Tensor::<shape![40, 20], Dual>::full(Dual(3.0, 1.0));
    assert_eq!(
        x.matmul(x.t()).sum_all().item(),
        Dual(32_000.0 * 9.0, 32_000.0 * 6.0)
    );
    assert_eq!(
        ((&x.t() * x.t().contiguous() - Dual::one()) / Dual(2.0, 0.0)).sum::<Axis<0>>(),
        [Dual(80.0, 60.0); 40]
    );
    let small = Matrix::<2, 2, Dual>::eye() * Dual(3.0, 1.0);
    assert_eq!(small.matmul(small).trace().to_string(), "Dual(18.0, 12.0)");
}

#[test]
fn half_conversions_agree_with_the_half_crate() {
    let is_identical = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    let halves: Tensor<_, f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    assert!(
        halves
            .cast::<f32>()
            .iter()
            .zip(&halves)
            .all(|(&actual, half)| is_identical(actual, half.to_f32()))
    );
    // These hit every tie, and both of its neighbours.
    let singles: Tensor<_> = (0..1 << 20)
        .flat_map(|high: u32| [0, 1, 0xfff].map(|low| f32::from_bits(high << 12 | low)))
        .collect();
    assert!(
        singles
            .cast::<f16>()
            .iter()
            .zip(&singles)
            .all(|(actual, &x)| is_identical(actual.to_f32(), f16::from_f32(x).to_f32()))
    );
    assert!(
        singles
            .cast::<bf16>()
            .iter()
            .zip(&singles)
            .all(|(actual, &x)| is_identical(actual.to_f32(), bf16::from_f32(x).to_f32()))
    );
}

#[test]
fn a_double_is_rounded_to_a_half_only_once() {
    let above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(
        tensor![above_a_tie, 1e300].cast::<f16>().cast::<f64>(),
        [1.0 + 2f64.powi(-10), f64::INFINITY]
    );
}

#[test]
fn halves_accumulate_in_f32() {
    let x = Tensor::<shape![4096, 2], bf16>::ones();
    let [sum, mean] = [x.sum::<Axis<0>>(), x.mean::<Axis<0>>()].map(|total| total.cast::<f32>());
    assert_eq!([sum, mean], [[4096.0; 2], [1.0; 2]]);
    assert_eq!(x.t().matmul(&x).cast::<f32>(), [[4096.0; 2]; 2]);
    assert_eq!(
        x.select::<Axis<1>>(0)
            .dot(x.select::<Axis<1>>(1))
            .item()
            .to_f32(),
        4096.0
    );
    assert_eq!(x.cumsum::<Axis<0>>()[[4095, 0]].to_f32(), 4096.0);
    for softmax in [x.softmax::<Axis<0>>(), x.t().softmax::<Axis<1>>().t()] {
        assert_eq!(softmax[[7, 1]].to_f32(), 1.0 / 4096.0);
    }
    assert_eq!(
        tensor![300.0, -300.0]
            .cast::<f16>()
            .std_all()
            .item()
            .to_f32(),
        300.0
    );
}

#[test]
fn complex_numbers_multiply_average_and_divide() {
    let a = Tensor::<shape![20, 30], Complex64>::from_fn(|[i, j]| {
        Complex64::new(i as f64, j as f64 - 9.0)
    });
    let expected = Tensor::<shape![20, 20], _>::from_fn(|[i, j]| {
        (0..30).map(|k| a[[i, k]] * a[[j, k]].conj()).sum()
    });
    assert_eq!(a.matmul(a.t().conj()), expected);
    assert_eq!(a.mean_all().item(), Complex64::new(9.5, 5.5));
    let huge = tensor![Complex32::new(3e30, 4e30)];
    assert!(
        (&huge / &huge - Complex32::ONE)
            .abs()
            .allclose(&tensor![0.0], 1e-6)
    );
    assert!((huge.abs() / 5e30).allclose(&tensor![1.0], 1e-6));
}
