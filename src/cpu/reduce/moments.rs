//! Statistics that are derived from a mean and a sum of squares, and their slow path.

use super::group::Group;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::element::math::{Ieee, select};
use crate::element::{Extended, Float, Primitive};
use crate::layout::AxisSet;
use crate::storage::Strided;
use core::fmt::Debug;
use num_traits::Zero;

/// The mean and the sum of squared deviations of some elements, at any scale and offset.
pub struct Moments {
    /// The mean is `pivot + offset`. With an element as the pivot, equal elements deviate by exactly 0.
    pivot: Extended,
    offset: Extended,
    squares: Extended,
    len: Extended,
    count: usize,
}

impl Moments {
    /// Unless `is_centred`, the mean is taken to be 0. `len` must not be 0.
    pub(crate) fn new(len: usize, is_centred: bool, get_element: &dyn Fn(usize) -> f64) -> Self {
        let pivot = if is_centred { get_element(0) } else { 0.0 };
        let mut moments = Self {
            pivot: Extended::new(pivot),
            offset: Extended::ZERO,
            squares: Extended::ZERO,
            len: Extended::new(len as u64),
            count: len,
        };
        if (0..len).all(|index| get_element(index) - pivot == 0.0) {
            return moments;
        }
        if is_centred {
            moments.offset =
                Extended::sum(0..len, &|index| moments.subtract_mean(get_element(index)))
                    / moments.len;
        }
        moments.squares = Extended::sum(0..len, &|index| {
            let deviation = moments.subtract_mean(get_element(index));
            deviation * deviation
        });
        moments
    }

    pub(crate) fn subtract_mean(&self, element: f64) -> Extended {
        Extended::new(element) - self.pivot - self.offset
    }

    /// `1 / sqrt(variance + eps)`, or 0 in place of a division by zero.
    pub(crate) fn get_inverse_std(&self, eps: f64) -> Extended {
        match self.squares / self.len + Extended::new(eps) {
            Extended::ZERO => Extended::ZERO,
            variance => Extended::ONE / variance.sqrt(),
        }
    }
}

/// Whether no square in `variance` has overflowed, or has lost significant bits to underflow.
#[inline(always)]
pub(crate) fn is_in_range<F: Ieee>(variance: F) -> bool {
    (variance >= F::min_positive_value()) & (variance < F::infinity())
}

/// The rounded mean of `len` elements, and the sum of their squared distances from it.
#[derive(Clone, Copy)]
pub struct Estimate<F> {
    mean: F,
    squares: F,
    len: F,
    /// `len`, exactly.
    count: usize,
}

impl<F: Ieee> Estimate<F> {
    /// `max_offset` bounds the mean in standard deviations, and so the effect of its rounding error.
    #[inline(always)]
    fn is_reliable(self, eps: f64, max_offset: F) -> bool {
        let variance = self.squares * self.len.recip();
        let offset = self.mean * max_offset.recip();
        is_in_range(variance + F::of(eps)) & (offset * offset <= variance)
    }

    /// The rounding error of the mean enters a variance squared. Squares that underflow matter only to
    /// its root.
    #[inline(always)]
    fn has_reliable_variance(self, needs_root: bool) -> bool {
        let eps = if needs_root {
            0.0
        } else {
            F::min_positive_value().as_f64()
        };
        self.is_reliable(eps, F::of(0.25) / F::epsilon().sqrt())
    }
}

/// A function of the first two moments.
pub trait Statistic: Copy + Debug + Send + Sync + 'static {
    /// The value, and whether it is reliable.
    fn estimate<F: Ieee>(self, estimate: Estimate<F>) -> (F, bool);
    fn recompute<F: Float>(self, moments: &Moments) -> Extended;
}

/// The sum of squared deviations over `(len - correction) / factor`, or if `ROOT` the square root of that.
#[derive(Clone, Copy, Debug)]
pub struct Variance<const ROOT: bool> {
    pub correction: usize,
    pub factor: f64,
}

impl<const ROOT: bool> Variance<ROOT> {
    #[inline(always)]
    fn get_divisor(self, len: usize) -> f64 {
        len.saturating_sub(self.correction) as f64 / self.factor
    }
}

impl<const ROOT: bool> Statistic for Variance<ROOT> {
    #[inline(always)]
    fn estimate<F: Ieee>(self, estimate: Estimate<F>) -> (F, bool) {
        let variance = estimate.squares / F::of(self.get_divisor(estimate.count));
        let value = if ROOT { variance.sqrt() } else { variance };
        (value, estimate.has_reliable_variance(ROOT))
    }

    fn recompute<F: Float>(self, moments: &Moments) -> Extended {
        let variance = moments.squares / Extended::new(self.get_divisor(moments.count));
        if ROOT { variance.sqrt() } else { variance }
    }
}

/// The mean of the squares. Squares that underflow change it by less than a subnormal's ULP
/// each.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug)]
pub struct MeanSquare;

#[cfg(feature = "std")]
impl Statistic for MeanSquare {
    #[inline(always)]
    fn estimate<F: Ieee>(self, estimate: Estimate<F>) -> (F, bool) {
        let value = estimate.squares / estimate.len;
        (value, value.is_finite())
    }

    fn recompute<F: Float>(self, moments: &Moments) -> Extended {
        moments.squares / moments.len
    }
}

/// One of the terms of `(x - mean - residual) * inverse_std`.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug)]
pub enum BatchTerm {
    Mean,
    /// The rounding error of `Mean`, or 0 where it is negligible.
    Residual,
    InverseStd,
}

#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug)]
pub struct BatchStatistic {
    pub term: BatchTerm,
    pub eps: f64,
}

#[cfg(feature = "std")]
impl Statistic for BatchStatistic {
    #[inline(always)]
    fn estimate<F: Ieee>(self, estimate: Estimate<F>) -> (F, bool) {
        let value = match self.term {
            BatchTerm::Mean => estimate.mean,
            BatchTerm::Residual => F::zero(),
            BatchTerm::InverseStd => (estimate.squares / estimate.len + F::of(self.eps))
                .sqrt()
                .recip(),
        };
        (value, estimate.is_reliable(self.eps, F::of(32.0)))
    }

    fn recompute<F: Float>(self, moments: &Moments) -> Extended {
        let mean = moments.pivot + moments.offset;
        match self.term {
            BatchTerm::Mean => mean,
            BatchTerm::Residual => {
                Extended::ZERO - moments.subtract_mean(f64::from_primitive(mean.to_float::<F>()))
            }
            BatchTerm::InverseStd => moments.get_inverse_std(self.eps),
        }
    }
}

/// Computes a statistic over `axes`. The auxiliary inputs are the sums of squared deviations and, if
/// those are centred, the means. The elements are read only where these are unreliable. A second
/// operand is subtracted from the first.
#[derive(Clone, Copy, Debug)]
pub struct FromMoments<S> {
    pub statistic: S,
    pub axes: AxisSet,
}

impl<T: Float, S: Statistic> Kernel<T, T::Native> for FromMoments<S> {
    type Out = T::Native;

    #[inline(always)]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T::Native>,
        values: &[Strided<T>],
        sums: &[Strided<T::Native>],
    ) -> Result<&'o mut [T::Native], KernelError> {
        let x = values[0];
        let len = x.sizes().without(self.axes.complement()).count();
        let float_len: T::Native = Ieee::of(len as f64);
        let is_centred = sums.len() > 1;
        let run = |squares: &[T::Native], means: &[T::Native]| {
            let results = out.fill(Zero::zero());
            let squares = &squares[..results.len()];
            let means = &means[..results.len()];
            let estimates = squares.iter().zip(means).map(|(&squares, &mean)| {
                let mean = select(is_centred, mean, Zero::zero());
                self.statistic.estimate(Estimate {
                    mean,
                    squares,
                    len: float_len,
                    count: len,
                })
            });
            let mut are_all_reliable = true;
            for (result, (value, is_reliable)) in results.iter_mut().zip(estimates.clone()) {
                *result = value;
                are_all_reliable &= is_reliable;
            }
            if !are_all_reliable && len > 0 {
                for (index, (_, is_reliable)) in estimates.enumerate() {
                    if !is_reliable {
                        results[index] = self.recompute(values, is_centred, index);
                    }
                }
            }
            results
        };
        Ok(M::contiguous(sums[0], |squares| {
            M::contiguous(sums[sums.len() - 1], |means| run(squares, means))
        }))
    }
}

impl<S: Statistic> FromMoments<S> {
    #[cold]
    #[inline(never)]
    fn recompute<T: Float>(
        self,
        values: &[Strided<T>],
        is_centred: bool,
        index: usize,
    ) -> T::Native {
        let group = Group::new(values[0], self.axes, index);
        let subtrahend = values.get(1).map(|&x| Group::new(x, self.axes, index));
        let get_element = |index| {
            f64::from_primitive(group.get(index))
                - subtrahend
                    .as_ref()
                    .map_or(0.0, |group| group.get(index).cast())
        };
        let moments = Moments::new(group.len, is_centred, &get_element);
        self.statistic.recompute::<T::Native>(&moments).to_float()
    }
}
