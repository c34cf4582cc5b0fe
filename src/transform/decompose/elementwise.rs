//! The definitions of the composite elementwise ops.

use crate::element::math::{GELU_CUBIC, GELU_LINEAR, NORMAL_PEAK, SATURATION_LIMIT};
use crate::ir::elementwise::*;
use crate::ir::{IntoVar, Var};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LOG2_E, LOG10_E, PI};

const INFINITY: f64 = f64::INFINITY;

pub(super) fn decompose<'a>(op: &CompositeElementwise, inputs: &[Var<'a>]) -> Var<'a> {
    // Operands that the op lacks repeat its last one.
    let [x, y, z] = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
    // It keeps the powers of an activation's input finite where they meet a factor of 0.
    let saturate = || x.clamp(-SATURATION_LIMIT, SATURATION_LIMIT);
    match op {
        Square => x * x,
        Sign => x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, x)),
        Isnan => x.ne(x),
        Isinf => x.abs().eq(INFINITY),
        Isfinite => x.abs().lt(INFINITY),
        Ceil => -(-x).floor(),
        Trunc => x.lt(0.0).select(x.ceil(), x.floor()),
        Angle => x.apply(Imag, &[]).apply(Atan2, &[x.apply(Real, &[])]),

        Rsqrt => 1.0 / x.sqrt(),
        Reciprocal => 1.0 / x,
        Expm1 => {
            let tangent = (x * 0.5).tanh();
            x.abs()
                .lt(0.5)
                .select(tangent * 2.0 / (1.0 - tangent), x.exp() - 1.0)
        }
        // The quotient cancels the rounding error of the sum.
        Log1p => {
            let sum = x + 1.0;
            (sum.eq(1.0) | sum.eq(INFINITY)).select(x, sum.log() * (x / (sum - 1.0)))
        }
        Log2 => x.log() * LOG2_E,
        Log10 => x.log() * LOG10_E,

        Relu => x.zero_where(x.lt(0.0)),
        LeakyRelu(slope) => x.lt(0.0).select(x * slope, x),
        Sigmoid => {
            let tail = (-x.abs()).exp();
            x.ge(0.0).select(1.0, tail) / (tail + 1.0)
        }
        Silu => x.maximum(-SATURATION_LIMIT) * x.sigmoid(),
        Softplus => x.apply(Logaddexp, &[x.make_scalar(0.0)]),
        Gelu => x.maximum(-SATURATION_LIMIT) * compute_normal_cdf(x),
        GeluTanh => x.maximum(-SATURATION_LIMIT) * compute_gelu_logit(saturate()).sigmoid(),

        Clamp([low, high]) => x.maximum(low).minimum(high),
        MaskedFill(value) => y.select(value.into_var(x), x),
        ZeroWhere => y.select(0.0, x),
        Remainder => has_opposite_sign(x % y, y).select(x % y + y, x % y),
        FloorDivide if x.get_type().element.is_float() => {
            let quotient = ((x - x % y) / y).round();
            y.eq(0.0).select(
                x / y,
                has_opposite_sign(x % y, y).select(quotient - 1.0, quotient),
            )
        }
        FloorDivide => has_opposite_sign(x % y, y).select(x / y - 1.0, x / y),
        Atan2 => {
            let acute = (x.isinf() & y.isinf()).select(
                FRAC_PI_4,
                (x / y).abs().atan().zero_where(x.eq(0.0) & y.eq(0.0)),
            );
            y.signbit().select(PI - acute, acute).copysign(x)
        }
        Hypot => {
            let larger = x.abs().maximum(y.abs());
            let ratio = (x.abs().minimum(y.abs()) / larger).zero_where(larger.eq(0.0));
            (x.isinf() | y.isinf()).select(INFINITY, larger * (ratio * ratio + 1.0).sqrt())
        }
        Copysign => (x.signbit() ^ y.signbit()).select(-x, x),
        Logaddexp => x.maximum(y) + (-(x - y).abs().zero_where(x.eq(y))).exp().log1p(),

        SquaredDifference => (x - y).square(),
        ExpShifted => (x - y.zero_where(!y.isfinite())).exp(),
        AddMaximum => x.zero_where(!x.isfinite()) + y,
        HalfDifference => x * 0.5 - y * 0.5,
        Affine(_) => x * y + z,
        NormScale(eps) => x / (y + eps.get()).sqrt(),
        LogLoss => 0.0 - y * x.log().maximum(-100.0) - (1.0 - y) * (-x).log1p().maximum(-100.0),
        LogisticLoss => x.gt(0.0).select(1.0 - y, -y).guarded_product(x) + (-x.abs()).exp().log1p(),
        ScaleTwice => x * y * y,

        SigmoidDerivative => x.sigmoid() * (-x).sigmoid(),
        TanhDerivative => (x * 2.0).sigmoid_derivative() * 4.0,
        SiluDerivative => x.sigmoid() + saturate() * x.sigmoid_derivative(),
        GeluDerivative => compute_normal_cdf(x) + saturate() * (x * x * -0.5).exp() * NORMAL_PEAK,
        GeluTanhDerivative => {
            let x = saturate();
            let logit = compute_gelu_logit(x);
            logit.sigmoid()
                + x * logit.sigmoid_derivative() * (x * x * (3.0 * GELU_CUBIC) + GELU_LINEAR)
        }
        MulDiv => x * y / z,
        ReluBackward => x.zero_where(y.le(0.0)),
        ExtremumMask => (x.eq(y) | x.isnan()).cast(x.dtype()),
        GuardedProduct => (x * y).zero_where(x.eq(0.0)),
        LogSoftmaxGradient => x - y.exp() * z,
        Discard(_) => x.zero_where(y.eq(0.0) & !x.isfinite()),
    }
}

fn compute_normal_cdf(x: Var) -> Var {
    ((x * FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

fn compute_gelu_logit(x: Var) -> Var {
    x * (x * x * GELU_CUBIC + GELU_LINEAR)
}

fn has_opposite_sign<'a>(remainder: Var<'a>, divisor: Var<'a>) -> Var<'a> {
    remainder.ne(0.0) & (remainder.lt(0.0) ^ divisor.lt(0.0))
}
