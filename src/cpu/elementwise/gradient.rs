//! The elementwise kernels that only gradients use, where their decompositions would lose range, digits or time.

use super::Map;
use crate::element::Float;
use crate::element::math::{self, Ieee, exp, select};

macro_rules! maps {
    ($($(#[$doc:meta])* $name:ident: $cost:literal, |$($operand:ident: $type:ty),*| $value:expr;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl<F: Float + Ieee> Map<$($type),*> for $name {
            type Out = F;
            const COST: usize = $cost;

            #[inline(always)]
            fn apply<const FMA: bool>(&self, $($operand: $type),*) -> F {
                $value
            }
        }
    )*};
}

maps! {
    SigmoidDerivative: 5, |x: F, _b: (), _c: ()| math::sigmoid_derivative::<_, FMA>(x);
    TanhDerivative: 5, |x: F, _b: (), _c: ()| math::tanh_derivative::<_, FMA>(x);
    SiluDerivative: 5, |x: F, _b: (), _c: ()| math::silu_derivative::<_, FMA>(x);
    GeluDerivative: 5, |x: F, _b: (), _c: ()| math::gelu_derivative::<_, FMA>(x);
    GeluTanhDerivative: 5, |x: F, _b: (), _c: ()| math::gelu_tanh_derivative::<_, FMA>(x);
    /// `a * b / c`, even where `a * b` overflows or underflows.
    MulDiv: 3, |a: F, b: F, c: F| math::mul_div(a, b, c);
    /// The gradient where `x` is positive.
    ReluBackward: 1, |gradient: F, x: F, _c: ()| select(x <= F::zero(), F::zero(), gradient);
    /// 1 where an element is the extremum, as a NaN always is, and otherwise 0.
    ExtremumMask: 1, |x: F, extremum: F, _c: ()| select((x == extremum) | x.is_nan(), F::one(), F::zero());
    /// The product, but 0 where `gradient` is 0, even if `factor` is infinite or NaN.
    GuardedProduct: 1, |gradient: F, factor: F, _c: ()| select(gradient.is_zero(), F::zero(), gradient * factor);
    /// The term, but 0 where it is not finite and its support is 0.
    Discard: 1, |term: F, support: F, _c: ()| select((support != F::zero()) | (term.abs() < F::infinity()), term, F::zero());
    /// `gradient - exp(y) * total`. Near `y = 0` it uses `expm1(y)`, which keeps the gradient of a confident prediction.
    LogSoftmaxGradient: 4, |gradient: F, y: F, total: F| {
        // Taylor's series, which costs less than a second exponential.
        let mut series = F::one();
        let mut degree = if F::IS_SINGLE { 5 } else { 9 };
        while degree > 1 {
            series = F::one().add_product::<FMA>(series, y * F::of(1.0 / f64::from(degree)));
            degree -= 1;
        }
        let is_confident = y > F::of(-1.0 / 16.0);
        let base = select(is_confident, gradient - total, gradient);
        let factor = select(is_confident, y * series, exp::<_, FMA>(y));
        select(total.is_zero(), gradient, base - factor * total)
    };
}
