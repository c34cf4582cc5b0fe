//! The optimisers' updates. Each reads a parameter and its state once, and follows PyTorch's formula.
//!
//! Their auxiliary input is the schedule: `f64`s that each step computes once for all parameters.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Update;
use crate::cpu::mode::Mode;
use crate::cpu::simd::dispatch;
use crate::element::Float;
use crate::layout::Sizes;
use crate::parallel::partition::{self, SharedPtr};
use crate::storage::Strided;
use std::array::from_fn;
use std::mem::MaybeUninit;

/// The indices of the elements of a schedule.
pub(crate) mod schedule {
    pub const RATE: usize = 0;
    pub const STEPS: usize = 1;
    /// The first of the two bias correction factors of Adam's moving averages.
    pub const CORRECTIONS: usize = 2;
    pub const LEN: usize = 4;
}

/// Increments the step count and updates the bias corrections, given the decay rate of each average.
#[derive(Clone, Copy, Debug)]
pub struct IncrementStep(pub [f64; 2]);

impl Update<f64> for IncrementStep {
    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [f64]],
        _: &Sizes,
        _: &[Strided<f64>],
        _: &[Strided<f64>],
    ) -> Result<(), KernelError> {
        targets[0][schedule::STEPS] += 1.0;
        let steps = targets[0][schedule::STEPS] as i32;
        // A power that is negligible relative to 1 is skipped, as it would pass through slow subnormal
        // numbers.
        let [first_correction, second_correction] = self.0.map(|decay| {
            let is_negligible = f64::from(steps) * (1.0 - decay) > 40.0;
            1.0 - if is_negligible { 0.0 } else { decay }.powi(if is_negligible {
                1
            } else {
                steps
            })
        });
        targets[0][schedule::CORRECTIONS..]
            .copy_from_slice(&[first_correction.recip(), second_correction.sqrt().recip()]);
        Ok(())
    }
}

/// The update of one element of a parameter and of its state.
trait Step<T, const N: usize>: Copy + Sync {
    fn step<const FMA: bool>(&self, targets: [T; N], gradient: T) -> [T; N];

    /// Whether an intermediate of `step` would be out of range. A branch there would keep it from
    /// vectorising.
    #[inline(always)]
    fn needs_slow_path(&self, _targets: [T; N], _gradient: T) -> bool {
        false
    }

    fn step_exception(&self, _targets: [T; N], _gradient: T) -> [T; N] {
        unreachable!("`step_exception` must be implemented if `needs_slow_path` can return true")
    }
}

#[inline(always)]
fn update_elements<T: Float, const N: usize>(
    rule: impl Step<T, N>,
    targets: &mut [&mut [T]],
    gradients: &[T],
) {
    /// Separate slice parameters tell the compiler that the targets do not alias.
    ///
    /// # Safety
    ///
    /// The first `N` of `a`, `b` and `c` must be as long as `gradients`.
    #[inline(always)]
    unsafe fn update_chunk<T: Float, const N: usize, const FMA: bool>(
        rule: impl Step<T, N>,
        a: &mut [T],
        b: &mut [T],
        c: &mut [T],
        gradients: &[T],
    ) {
        assert!(gradients.len() <= CHUNK_LEN);
        let mut targets = [a, b, c];
        // Saving the old elements is cheaper than a search for exceptions before the loop, whose loads
        // would not overlap its divisions.
        let mut saved = [[MaybeUninit::uninit(); CHUNK_LEN]; N];
        let mut has_exceptions = false;
        for (index, &gradient) in gradients.iter().enumerate() {
            let mut old = [gradient; N];
            for ((old, target), saved) in old.iter_mut().zip(&targets).zip(&mut saved) {
                // SAFETY: the first `N` targets are as long as the gradients, and `saved` is no shorter.
                // A bounds check would leave the last vector of each chunk to a scalar loop.
                *old = unsafe {
                    *saved
                        .get_unchecked_mut(index)
                        .write(*target.get_unchecked(index))
                };
            }
            has_exceptions |= rule.needs_slow_path(old, gradient);
            for (new, target) in rule
                .step::<FMA>(old, gradient)
                .into_iter()
                .zip(&mut targets)
            {
                // SAFETY: the first `N` targets are as long as `gradients`.
                unsafe { *target.get_unchecked_mut(index) = new };
            }
        }
        if has_exceptions {
            for (index, &gradient) in gradients.iter().enumerate() {
                // SAFETY: the loop above has saved an element for each gradient.
                let old =
                    from_fn(|target_index| unsafe { saved[target_index][index].assume_init() });
                if rule.needs_slow_path(old, gradient) {
                    for (new, target) in rule
                        .step_exception(old, gradient)
                        .into_iter()
                        .zip(&mut targets)
                    {
                        target[index] = new;
                    }
                }
            }
        }
    }

    const CHUNK_LEN: usize = 256;
    let len = gradients.len();
    assert!(targets.len() == N && targets.iter().all(|target| target.len() == len));
    let target_ptrs: [_; N] = from_fn(|target_index| SharedPtr(targets[target_index].as_mut_ptr()));
    let run = |chunks: std::ops::Range<usize>| {
        dispatch!(
            |_, FMA| for start in chunks.map(|chunk| chunk * CHUNK_LEN) {
                let gradients = &gradients[start..len.min(start + CHUNK_LEN)];
                let get_chunk = |target_index: usize| match target_ptrs.get(target_index) {
                    // SAFETY: the targets are as long as the gradients, and the ranges are disjoint.
                    Some(target_ptr) => unsafe {
                        std::slice::from_raw_parts_mut(target_ptr.get().add(start), gradients.len())
                    },
                    None => &mut [],
                };
                let [a, b, c] = [get_chunk(0), get_chunk(1), get_chunk(2)];
                // SAFETY: `get_chunk` gives each of the first `N` targets the length of `gradients`.
                unsafe { update_chunk::<T, N, FMA>(rule, a, b, c, gradients) };
            }
        )
    };
    partition::split(len.div_ceil(CHUNK_LEN), len.saturating_mul(2 * N), &run);
}

/// Flushes a subnormal `x` to zero. A decaying average would otherwise stay subnormal, and slow every
/// later step.
#[inline(always)]
fn flush_subnormal<T: Float>(x: T) -> T {
    if x.abs() < T::min_positive_value() {
        T::zero()
    } else {
        x
    }
}

/// Adds `weight_decay * parameter` to the gradient before `rule` uses it.
#[derive(Clone, Copy)]
struct WithDecay<T, Rule> {
    rule: Rule,
    weight_decay: T,
}

impl<T: Float, Rule> WithDecay<T, Rule> {
    #[inline(always)]
    fn add_decay<const FMA: bool>(&self, parameter: T, gradient: T) -> T {
        gradient.add_product::<FMA>(self.weight_decay, parameter)
    }
}

impl<T: Float, const N: usize, Rule: Step<T, N>> Step<T, N> for WithDecay<T, Rule> {
    #[inline(always)]
    fn step<const FMA: bool>(&self, targets: [T; N], gradient: T) -> [T; N] {
        self.rule
            .step::<FMA>(targets, self.add_decay::<FMA>(targets[0], gradient))
    }

    #[inline(always)]
    fn needs_slow_path(&self, targets: [T; N], gradient: T) -> bool {
        self.rule
            .needs_slow_path(targets, self.add_decay::<false>(targets[0], gradient))
    }

    fn step_exception(&self, targets: [T; N], gradient: T) -> [T; N] {
        self.rule
            .step_exception(targets, self.add_decay::<false>(targets[0], gradient))
    }
}

/// A zero `weight_decay` must be skipped, as an infinite parameter would give NaN. Testing for it inside
/// the loop would make Adam take 1.5 times as long.
#[inline(always)]
fn update_with_decay<T: Float, const N: usize>(
    rule: impl Step<T, N>,
    weight_decay: T,
    targets: &mut [&mut [T]],
    gradients: &[T],
) {
    if weight_decay.is_zero() {
        update_elements(rule, targets, gradients)
    } else {
        update_elements(WithDecay { rule, weight_decay }, targets, gradients)
    }
}

/// The settings of stochastic gradient descent. With momentum, its state is the velocity.
#[derive(Clone, Copy, Debug, Default)]
pub struct SgdRule {
    pub(crate) momentum: f64,
    pub(crate) is_nesterov: bool,
    pub(crate) weight_decay: f64,
}

#[derive(Clone, Copy)]
struct SgdStep<T> {
    rate: T,
    momentum: T,
    is_nesterov: bool,
}

impl<T: Float, const N: usize> Step<T, N> for SgdStep<T> {
    #[inline(always)]
    fn step<const FMA: bool>(&self, mut targets: [T; N], gradient: T) -> [T; N] {
        let mut direction = gradient;
        if let Some(velocity) = targets.get_mut(1) {
            *velocity = flush_subnormal(direction.add_product::<FMA>(self.momentum, *velocity));
            direction = if self.is_nesterov {
                direction.add_product::<FMA>(self.momentum, *velocity)
            } else {
                *velocity
            };
        }
        targets[0] = targets[0].add_product::<FMA>(-self.rate, direction);
        targets
    }
}

#[inline(always)]
fn read_schedule(auxiliary_inputs: &[Strided<f64>]) -> [f64; schedule::LEN] {
    *auxiliary_inputs[0]
        .as_slice()
        .and_then(<[_]>::first_chunk)
        .expect("the schedule must be contiguous, with `schedule::LEN` elements")
}

impl<T: Float> Update<T, f64> for SgdRule {
    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [T]],
        _: &Sizes,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<f64>],
    ) -> Result<(), KernelError> {
        let [rate, momentum, weight_decay] = [
            read_schedule(auxiliary_inputs)[schedule::RATE],
            self.momentum,
            self.weight_decay,
        ]
        .map(T::from_f64);
        let rule = SgdStep {
            rate,
            momentum,
            is_nesterov: self.is_nesterov,
        };
        M::contiguous(values[0], |gradients| match targets.len() {
            1 => update_with_decay::<T, 1>(rule, weight_decay, targets, gradients),
            _ => update_with_decay::<T, 2>(rule, weight_decay, targets, gradients),
        });
        Ok(())
    }
}

/// The settings of Adam. Its state is the moving averages of the gradient and of its square. If the
/// second is out of the range of its type, the state holds its negated square root.
#[derive(Clone, Copy, Debug)]
pub struct AdamRule<const DECOUPLED: bool> {
    pub(crate) betas: [f64; 2],
    pub(crate) eps: f64,
    pub(crate) weight_decay: f64,
}

#[derive(Clone, Copy)]
struct AdamStep<T> {
    /// `1 - beta` for both averages.
    one_minus_betas: [T; 2],
    beta: T,
    rate: T,
    correction: T,
    eps: T,
    decay_factor: T,
    /// The range of squared gradients that `step` can average.
    square_range: [T; 2],
}

impl<T: Float> Step<T, 3> for AdamStep<T> {
    #[inline(always)]
    fn step<const FMA: bool>(&self, [parameter, mean, square]: [T; 3], gradient: T) -> [T; 3] {
        let mean =
            flush_subnormal(mean.add_product::<FMA>(gradient - mean, self.one_minus_betas[0]));
        let square = flush_subnormal(
            (square * self.beta).add_product::<FMA>(self.one_minus_betas[1] * gradient, gradient),
        );
        let denominator = self.eps.add_product::<FMA>(square.sqrt(), self.correction);
        [
            (parameter * self.decay_factor).add_product::<FMA>(-self.rate, mean / denominator),
            mean,
            square,
        ]
    }

    #[inline(always)]
    fn needs_slow_path(&self, [_, _, square]: [T; 3], gradient: T) -> bool {
        let [lowest, highest] = self.square_range;
        let gradient_square = gradient * gradient;
        (gradient_square > highest) | (square < T::zero()) | (square + gradient_square < lowest)
    }

    /// Computes the second average from square roots, which are in range if the gradients are.
    #[cold]
    #[inline(never)]
    fn step_exception(&self, [parameter, mean, square]: [T; 3], gradient: T) -> [T; 3] {
        let mean = mean * (T::one() - self.one_minus_betas[0]) + gradient * self.one_minus_betas[0];
        let old_root = if square < T::zero() {
            -square
        } else {
            square.sqrt()
        };
        let root = (old_root * self.beta.sqrt()).hypot(gradient * self.one_minus_betas[1].sqrt());
        let ratio = match mean.is_zero() {
            true => mean,
            false => mean / self.correction / (root + self.eps / self.correction),
        };
        let square = root * root;
        let is_stored = square.is_normal() || !root.is_normal();
        [
            parameter * self.decay_factor - self.rate * ratio,
            mean,
            if is_stored { square } else { -root },
        ]
    }
}

impl<T: Float, const DECOUPLED: bool> Update<T, f64> for AdamRule<DECOUPLED> {
    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [T]],
        _: &Sizes,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<f64>],
    ) -> Result<(), KernelError> {
        let [rate, _, first_correction, second_correction] = read_schedule(auxiliary_inputs);
        let smallest_root = T::min_positive_value().sqrt();
        // With a larger `eps`, the underflow of an average does not affect the update.
        let is_eps_tiny = T::from_f64(self.eps / 512.0) < smallest_root;
        let rule = AdamStep {
            square_range: [
                if is_eps_tiny {
                    smallest_root
                } else {
                    T::zero()
                },
                T::max_value() * T::from_f64(0.25),
            ],
            one_minus_betas: self.betas.map(|beta| T::from_f64(1.0 - beta)),
            beta: T::from_f64(self.betas[1]),
            rate: T::from_f64(rate * first_correction),
            correction: T::from_f64(second_correction),
            eps: T::from_f64(self.eps),
            decay_factor: T::from_f64(if DECOUPLED {
                1.0 - rate * self.weight_decay
            } else {
                1.0
            }),
        };
        M::contiguous(values[0], |gradients| {
            if const { DECOUPLED } {
                update_elements::<T, 3>(rule, targets, gradients)
            } else {
                update_with_decay::<T, 3>(rule, T::from_f64(self.weight_decay), targets, gradients)
            }
        });
        Ok(())
    }
}
