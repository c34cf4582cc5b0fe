//! The rules of elementwise ops.
//!
//! A rule that needs the digits or the range of the result computes it again, as a 16-bit result has been
//! rounded. For other types, CSE merges the two.

use super::step::Step;
use crate::element::DType;
use crate::element::math::{GELU_CUBIC, GELU_LINEAR, NORMAL_PEAK, SATURATION_LIMIT};
use crate::ir::Var;
use crate::ir::elementwise::*;
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E};

/// Accumulates the gradients of the first operands, each evaluated only if it is required.
macro_rules! gradients {
    ($step:ident: $($gradient:expr),*) => {{
        let mut indices = 0..;
        $($step.accumulate(indices.next().unwrap_or_default(), || $gradient);)*
    }};
}

pub(super) fn differentiate_unary(step: &mut Step, op: UnaryOp) {
    if matches!(op, Floor | Round) {
        return;
    }
    let x = step.input(0);
    let g = step.gradient;
    step.accumulate(0, || match op {
        Neg => -g,
        Abs => g * x.sign(),
        Exp => g * x.exp(),
        Log => g / x,
        Sqrt => g / (x.sqrt() * 2.0),
        Erf => g * ((-(x * x)).exp() * FRAC_2_SQRT_PI),
        Sin => g * x.cos(),
        Cos => -(g * x.sin()),
        Tan => g * (x.tan().square() + 1.0),
        Asin => g * one_minus_square(x).rsqrt(),
        Acos => -(g * one_minus_square(x).rsqrt()),
        Atan => g / x.hypot(1.0) / x.hypot(1.0),
        Sinh => g * x.cosh(),
        Cosh => g * x.sinh(),
        Tanh => g * x.apply(TanhDerivative, &[]),
        Asinh => g / x.hypot(1.0),
        Acosh => g * (x - 1.0).rsqrt() * (x + 1.0).rsqrt(),
        Atanh => g / one_minus_square(x),
        Floor | Round | BitwiseNot | Signbit | Real | Imag | Conj => {
            unreachable!("{op:?} is not a differentiable op on real floats")
        }
    });
}

pub(super) fn differentiate_binary(step: &mut Step, op: BinaryOp) {
    let [a, b, y, g] = [step.input(0), step.input(1), step.output(), step.gradient];
    let halve_ties = || a.eq(b).select(g * 0.5, g);
    match op {
        Add => gradients!(step: g, g),
        Sub => gradients!(step: g, -g),
        Mul => gradients!(step: g * b, g * a),
        Div => gradients!(step: g / b, -mul_div(g, a / b, b)),
        Rem => gradients!(step: g, -(g * ((a - y) / b).round())),
        Pow => gradients!(step: differentiate_base(g, a, b), differentiate_exponent(g, a, b)),
        Maximum => {
            gradients!(step: halve_ties().zero_where(a.lt(b)), halve_ties().zero_where(b.lt(a)))
        }
        Minimum => {
            gradients!(step: halve_ties().zero_where(b.lt(a)), halve_ties().zero_where(a.lt(b)))
        }
        Bitand | Bitor | Bitxor | Shl | Shr => unreachable!("{op:?} is not an op on floats"),
    }
}

pub(super) fn differentiate_select(step: &mut Step) {
    let mask = step.get_operand(0);
    let g = step.gradient;
    step.accumulate(1, || g.zero_where(!mask));
    step.accumulate(2, || g.zero_where(mask));
}

/// Returns whether the op has a direct rule.
pub(super) fn differentiate_composite(step: &mut Step, op: &CompositeElementwise) -> bool {
    // Operands that the op lacks repeat its last one.
    let [x, b, c] = [0, 1, 2].map(|index| step.input(index.min(step.node.inputs.len() - 1)));
    let y = step.output();
    let g = step.gradient;
    // It keeps the powers of an activation's input finite where they meet a factor of 0.
    let saturate = || x.clamp(-SATURATION_LIMIT, SATURATION_LIMIT);
    match op {
        Sign | Ceil | Trunc | FloorDivide | ExtremumMask => {}
        Square => gradients!(step: x * g * 2.0),
        Rsqrt => gradients!(step: mul_div(g, x.rsqrt() * -0.5, x)),
        Reciprocal => gradients!(step: -(g / x / x)),
        Expm1 => gradients!(step: g * x.exp()),
        Log1p => gradients!(step: g / (x + 1.0)),
        Log2 => gradients!(step: mul_div(g, g.make_scalar(LOG2_E), x)),
        Log10 => gradients!(step: mul_div(g, g.make_scalar(LOG10_E), x)),

        Relu => gradients!(step: g.apply(ReluBackward, &[y])),
        LeakyRelu(slope) => gradients!(step: x.gt(0.0).select(g, g * slope)),
        Sigmoid => gradients!(step: g * x.sigmoid_derivative()),
        Silu => gradients!(step: g * x.apply(SiluDerivative, &[])),
        Softplus => gradients!(step: g * x.sigmoid()),
        Gelu => gradients!(step: g * x.apply(GeluDerivative, &[])),
        GeluTanh => gradients!(step: g * x.apply(GeluTanhDerivative, &[])),

        Clamp([low, high]) => gradients!(step: g.zero_where(x.lt(low) | x.gt(high))),
        MaskedFill(_) | ZeroWhere => gradients!(step: g.zero_where(b)),
        Remainder => gradients!(step: g, -(g * x.floor_divide(b))),
        Atan2 => gradients!(step: differentiate_angle(g, b, x), -differentiate_angle(g, x, b)),
        Hypot => gradients!(step: g * compute_cosine(x, b), g * compute_cosine(b, x)),
        Copysign => gradients!(step: g * x.sign() * y.sign()),
        Logaddexp => {
            gradients!(step: g * subtract_logarithms(x, b).sigmoid(), g * subtract_logarithms(b, x).sigmoid())
        }

        // The gradients for the maximum are omitted from these two: they cancel within `logsumexp`.
        ExpShifted => gradients!(step: g.guarded_product(y)),
        AddMaximum => step.accumulate(1, || g),
        HalfDifference => gradients!(step: g * 0.5, g * -0.5),
        Affine(_) => gradients!(step: g * b, g * x, g),
        NormScale(eps) => {
            gradients!(step: g * (b + eps.get()).rsqrt(), g * y * -0.5 / (b + eps.get()))
        }
        LogLoss => {
            gradients!(step: differentiate_log_loss(g, x, b), g * ((-x).log1p().maximum(MIN_LOG) - x.log().maximum(MIN_LOG)))
        }
        LogisticLoss => {
            gradients!(step: g.guarded_product(subtract_from_sigmoid(x, b)), g.guarded_product(-x))
        }
        ScaleTwice => gradients!(step: g * b * b, x * b * (g + g)),

        SigmoidDerivative => gradients!(step: -(g * y * (x * 0.5).tanh())),
        TanhDerivative => gradients!(step: g * (y * x.tanh() * -2.0)),
        SiluDerivative => gradients!(step: {
            let x = saturate();
            g * (x.sigmoid_derivative() * (2.0 - x * (x * 0.5).tanh()))
        }),
        GeluDerivative => gradients!(step: {
            let square = saturate().square();
            g * ((square * -0.5).exp() * ((2.0 - square) * NORMAL_PEAK))
        }),
        GeluTanhDerivative => gradients!(step: {
            let x = saturate();
            let cubic = x * x * GELU_CUBIC;
            let logit = x * (cubic + GELU_LINEAR);
            let slope = cubic * 3.0 + GELU_LINEAR;
            g * (logit.sigmoid_derivative() * (slope * (2.0 - x * slope * (logit * 0.5).tanh()) + cubic * 6.0))
        }),
        MulDiv => gradients!(step: mul_div(g, b, c), mul_div(g, x, c), -mul_div(g, y, c)),
        ReluBackward => gradients!(step: g.apply(ReluBackward, &[b])),
        GuardedProduct => gradients!(step: g.guarded_product(b), x.guarded_product(g)),
        // A gradient that stands for its support can be 0 at a selected element, as at a minimum, and the second
        // derivative there must stay.
        Discard(selection) => {
            gradients!(step: g.zero_where(if selection.has_support { b.eq(0.0) } else { b.eq(0.0) & !x.isfinite() }))
        }

        _ => return false,
    }
    true
}

/// The lower bound of the logarithms in `LogLoss`.
const MIN_LOG: f64 = -100.0;

fn get_largest(x: Var) -> f64 {
    if x.dtype() == DType::F64 {
        f64::MAX
    } else {
        f32::MAX.into()
    }
}

/// `a * b / c`, even where `a * b` overflows or underflows.
fn mul_div<'a>(a: Var<'a>, b: Var<'a>, c: Var<'a>) -> Var<'a> {
    a.apply(MulDiv, &[b, c])
}

/// It does not cancel near 1.
fn one_minus_square(x: Var) -> Var {
    (1.0 - x) * (1.0 + x)
}

/// `a - b`, but 0 for equal infinities.
fn subtract_logarithms<'a>(a: Var<'a>, b: Var<'a>) -> Var<'a> {
    (a - b).zero_where(a.eq(b) & a.isinf())
}

/// `sigmoid(logit) - target`, from the side on which the sigmoid is small.
fn subtract_from_sigmoid<'a>(logit: Var<'a>, target: Var<'a>) -> Var<'a> {
    let is_positive = logit.gt(0.0);
    let tail = is_positive.select(-logit, logit).sigmoid();
    is_positive.select(1.0 - target - tail, tail - target)
}

fn differentiate_log_loss<'a>(g: Var<'a>, probability: Var<'a>, target: Var<'a>) -> Var<'a> {
    // A logarithm that is clamped has no slope, which leaves only the term of the other.
    let is_low = probability.log().lt(MIN_LOG);
    let is_high = (-probability).log1p().lt(MIN_LOG);
    let numerator = is_low.select(1.0 - target, is_high.select(-target, probability - target));
    let denominator = (is_low | is_high).select(1.0, probability * (1.0 - probability));
    // Beside a subnormal probability the slope overflows, though that of its logit is finite.
    (g * numerator / denominator).clamp(-get_largest(g), get_largest(g))
}

/// `g * b * a^(b - 1)`. Where `b - 1` would be rounded, the power is `a^b / a`.
fn differentiate_base<'a>(g: Var<'a>, a: Var<'a>, b: Var<'a>) -> Var<'a> {
    let epsilon = if g.dtype() == DType::F64 {
        f64::EPSILON
    } else {
        f32::EPSILON.into()
    };
    let exact_range = 0.5..=epsilon.recip();
    if b.get_constant().is_some_and(|b| exact_range.contains(&b)) {
        return g * a.pow(b - 1.0) * b;
    }
    let is_rounded = b.lt(*exact_range.start()) | b.gt(*exact_range.end());
    let subtracts = !(is_rounded & a.isfinite() & a.ne(0.0));
    let exponent = b - b.make_scalar(1.0).zero_where(!subtracts | b.eq(0.0));
    let divisor = a.zero_where(subtracts) + subtracts.cast(a.dtype());
    // A factor above 1 goes in last, so that only the result can overflow.
    let scale = b.abs().maximum(1.0).detach();
    mul_div(g, a.pow(exponent) * (b / scale), divisor) * scale
}

/// `g * a^b * log(a)`. The power goes in as two factors, as the others can bring it back into range.
fn differentiate_exponent<'a>(g: Var<'a>, a: Var<'a>, b: Var<'a>) -> Var<'a> {
    let root = a.pow(b * 0.5);
    (g * (a.log() * root) * root).zero_where(root.eq(0.0) | a.eq(0.0) & b.eq(0.0))
}

/// Divides a point by its larger coordinate. Returns the new `a`, the new squared radius, and the divisor.
/// The origin has the radius 1 and an infinite divisor, so its gradients are 0.
fn normalize_point<'a>(a: Var<'a>, b: Var<'a>) -> [Var<'a>; 3] {
    // The callers' results do not depend on the divisor.
    let largest = a.abs().maximum(b.abs()).detach();
    let is_origin = largest.eq(0.0);
    let divisor = is_origin.select(f64::INFINITY, largest);
    let to_finite = |x: Var<'a>| x.clamp(-get_largest(x), get_largest(x));
    let [a, b] = [a, b].map(|x| to_finite(x) / to_finite(divisor));
    [a, a * a + b * b + is_origin.cast(a.dtype()), divisor]
}

/// `a / hypot(a, b)`.
fn compute_cosine<'a>(a: Var<'a>, b: Var<'a>) -> Var<'a> {
    let [a, squared_radius, _] = normalize_point(a, b);
    a * squared_radius.rsqrt()
}

/// `g * a / (a^2 + b^2)`.
fn differentiate_angle<'a>(g: Var<'a>, a: Var<'a>, b: Var<'a>) -> Var<'a> {
    let [a, squared_radius, divisor] = normalize_point(a, b);
    mul_div(g, a / squared_radius, divisor)
}
