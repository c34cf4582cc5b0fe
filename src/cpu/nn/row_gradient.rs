//! The gradients of ops on rows, each computed while its row is in the cache.

use super::normalize::RowMoments;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::reduce::moments::Moments;
use crate::cpu::simd::{dispatch, lanes};
use crate::element::math::Ieee;
use crate::element::{Extended, Float, Primitive};
use crate::storage::Strided;
use core::fmt::Debug;

/// The VJP of an op on one row.
pub trait RowGradient: Copy + Debug + Send + Sync + 'static {
    /// `out`, `gradient` and `row` have the same length. `weight` has that length too, or is empty.
    fn apply<F: Float + Ieee, const FMA: bool>(
        self,
        out: &mut [F],
        gradient: &[F],
        row: &[F],
        weight: &[F],
    );
}

/// Applies a VJP to each row of the last `axes` axes. The operands are the gradient of the op's result,
/// the op's input or result, and optionally its weight.
#[derive(Clone, Copy, Debug)]
pub struct GradientByRows<Op> {
    pub op: Op,
    pub axes: usize,
}

impl<F: Float + Ieee, Op: RowGradient> Kernel<F> for GradientByRows<Op> {
    type Out = F;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, F>,
        values: &[Strided<F>],
        _: &[Strided<F>],
    ) -> Result<&'o mut [F], KernelError> {
        let len = out.sizes[out.sizes.rank() - self.axes..].iter().product();
        let run = |gradient: &[F], x: &[F], weight: &[F]| {
            out.by_rows::<M>(len, x.len().saturating_mul(4), |first_row, out| {
                dispatch!(
                    |_, FMA| for (index, out) in (first_row..).zip(out.chunks_exact_mut(len)) {
                        let gradient = &gradient[index * len..][..len];
                        let row = &x[index * len..][..len];
                        self.op.apply::<F, FMA>(out, gradient, row, weight);
                    }
                )
            })
        };
        Ok(M::contiguous(values[0], |gradient| {
            M::contiguous(values[1], |x| match values.get(2) {
                Some(&weight) => M::contiguous(weight, |weight| run(gradient, x, weight)),
                None => run(gradient, x, &[]),
            })
        }))
    }
}

#[inline(always)]
pub(crate) fn are_all_finite<F: Float>(elements: &[F]) -> bool {
    let mut are_finite = true;
    for element in elements {
        are_finite &= element.abs() < F::infinity();
    }
    are_finite
}

pub(crate) fn are_all_zero<F: Float>(elements: &[F]) -> bool {
    elements.iter().all(F::is_zero)
}

/// Replaces the gradient of a softmax's `probabilities` by that of its input, times `scale`.
///
/// The weighted mean is subtracted twice. For a probability near 1, the first subtraction leaves only
/// rounding error, and the second replaces that by the contribution of the other elements.
#[inline(always)]
pub(crate) fn apply_softmax_vjp<F: Float, const FMA: bool>(
    gradient: &mut [F],
    probabilities: &[F],
    scale: F,
) {
    let mean = F::narrow(lanes::dots::<F, F, FMA, false>([gradient, gradient], probabilities)[0]);
    for gradient in &mut *gradient {
        *gradient = *gradient - mean;
    }
    let mean = F::narrow(lanes::dots::<F, F, FMA, false>([gradient, gradient], probabilities)[0]);
    for (gradient, &probability) in gradient.iter_mut().zip(probabilities) {
        *gradient = (*gradient - mean) * probability * scale;
    }
}

/// The VJP of `softmax`. `row` is its result.
#[derive(Clone, Copy, Debug)]
pub struct SoftmaxGradient;

impl RowGradient for SoftmaxGradient {
    #[inline(always)]
    fn apply<F: Float + Ieee, const FMA: bool>(
        self,
        out: &mut [F],
        gradient: &[F],
        probabilities: &[F],
        _: &[F],
    ) {
        out.copy_from_slice(gradient);
        apply_softmax_vjp::<F, FMA>(out, probabilities, F::one());
        // A difference that overflows reaches every element through the second mean.
        if !out[0].is_finite() {
            Self::recompute(out, gradient, probabilities);
        }
    }
}

impl SoftmaxGradient {
    #[cold]
    #[inline(never)]
    fn recompute<F: Float + Ieee>(out: &mut [F], gradient: &[F], probabilities: &[F]) {
        for (out, &gradient) in out.iter_mut().zip(gradient) {
            *out = gradient * F::of(0.25);
        }
        if !are_all_zero(gradient) {
            apply_softmax_vjp::<F, false>(out, probabilities, F::of(4.0));
        }
    }
}

/// The VJP of layer norm if `CENTRED`, and otherwise of RMS norm. `row` is its input.
#[derive(Clone, Copy, Debug)]
pub struct StandardizeGradient<const CENTRED: bool> {
    pub eps: f64,
}

impl<const CENTRED: bool> RowGradient for StandardizeGradient<CENTRED> {
    #[inline(always)]
    fn apply<F: Float + Ieee, const FMA: bool>(
        self,
        out: &mut [F],
        gradient: &[F],
        row: &[F],
        weight: &[F],
    ) {
        let len = out.len();
        let gradient = &gradient[..len];
        let row = &row[..len];
        let weight = &weight[..len];
        let moments = RowMoments::<_, 1, CENTRED>::new::<F, FMA>(row.as_chunks().0, self.eps);
        let average = core::convert::identity(
            #[inline(always)]
            |terms: &[F]| {
                lanes::fold(terms, F::zero(), F::wrapping_add, F::wrapping_add) / F::of(len as f64)
            },
        );
        let standardize = core::convert::identity(
            #[inline(always)]
            |x: F| F::narrow(moments.standardize::<FMA>(x.widen(), 0)),
        );
        let mut mean = F::zero();
        if CENTRED {
            for index in 0..len {
                out[index] = gradient[index] * weight[index];
            }
            mean = average(out);
        }
        for index in 0..len {
            out[index] = (gradient[index] * weight[index] - mean) * standardize(row[index]);
        }
        let projection = average(out);
        for index in 0..len {
            let radial = standardize(row[index]) * projection;
            out[index] = (gradient[index] * weight[index] - mean - radial)
                * F::narrow(moments.inverse_std[0]);
        }
        if !(moments.is_reliable[0] && are_all_finite(out)) {
            self.recompute(out, gradient, row, weight);
        }
    }
}

impl<const CENTRED: bool> StandardizeGradient<CENTRED> {
    #[cold]
    #[inline(never)]
    fn recompute<F: Float + Ieee>(self, out: &mut [F], gradient: &[F], row: &[F], weight: &[F]) {
        if are_all_zero(gradient) {
            return out.fill(F::zero());
        }
        let get_element = |index: usize| f64::from_primitive(row[index]);
        let moments = Moments::new(row.len(), CENTRED, &get_element);
        let inverse_std = moments.get_inverse_std(self.eps);
        let average = |term: &dyn Fn(usize) -> Extended| {
            Extended::sum(0..row.len(), term) / Extended::new(row.len() as u64)
        };
        let standardize = |index| moments.subtract_mean(get_element(index)) * inverse_std;
        let get_weighted_gradient =
            |index: usize| Extended::new(gradient[index]) * Extended::new(weight[index]);
        let mean = if CENTRED {
            average(&get_weighted_gradient)
        } else {
            Extended::ZERO
        };
        let projection =
            average(&|index| (get_weighted_gradient(index) - mean) * standardize(index));
        for (index, out) in out.iter_mut().enumerate() {
            let tangential = get_weighted_gradient(index) - mean - standardize(index) * projection;
            *out = (tangential * inverse_std).to_float();
        }
    }
}

/// The VJP of `cumprod`. `row` is its input. It does not divide, so zeros need no special case.
#[derive(Clone, Copy, Debug)]
pub struct CumprodGradient;

impl RowGradient for CumprodGradient {
    #[inline(always)]
    fn apply<F: Float + Ieee, const FMA: bool>(
        self,
        out: &mut [F],
        gradient: &[F],
        row: &[F],
        _: &[F],
    ) {
        Self::compute(out, gradient, row);
    }
}

impl CumprodGradient {
    #[inline(never)]
    fn compute<F: Float + Ieee>(out: &mut [F], gradient: &[F], row: &[F]) {
        // A zero gradient stays zero, whatever the factor.
        let multiply = |gradient, factor| match gradient {
            Extended::ZERO => gradient,
            _ => gradient * factor,
        };
        let mut prefixes = crate::storage::pool::allocate_vec(row.len());
        row.iter().fold(Extended::ONE, |prefix, &x| {
            prefixes.push(prefix);
            prefix * Extended::new(x)
        });
        let mut suffix = Extended::ZERO;
        for index in (0..row.len()).rev() {
            suffix = suffix + Extended::new(gradient[index]);
            out[index] = multiply(suffix, prefixes[index]).to_float();
            suffix = multiply(suffix, Extended::new(row[index]));
        }
    }
}
