//! Einsum: sums of products over named indices.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::element::Number;
use crate::layout::{Einsum, INDICES, Sizes};
use crate::storage::Strided;
use num_traits::{One, Zero};

impl<T: Number> Kernel<T> for Einsum {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        operands: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let extents = self.extents(operands.iter().map(|x| x.sizes()));
        if extents.contains(&0) {
            return Ok(out.fill(T::zero()));
        }
        #[cfg(feature = "std")]
        if const { !M::INLINE }
            && let Some(contraction) =
                super::contraction::Contraction::plan(self, operands, out.sizes.rank(), extents)
        {
            return Ok(contraction.run(out));
        }
        Ok(self.run_nested_loops(out, operands, extents))
    }
}

impl Einsum {
    /// One loop for each index. Used for inline tensors, and when a pairwise contraction would
    /// exceed `MAX_RANK`.
    fn run_nested_loops<'o, T: Number>(
        self,
        out: Output<'o, T>,
        operands: &[Strided<T>],
        extents: [usize; INDICES],
    ) -> &'o mut [T] {
        let output_indices = self.output.of_axes(out.sizes.rank());
        let summed_indices =
            (0..INDICES).filter(|index| extents[*index] > 1 && !output_indices.contains(index));
        // Advances the `counters` of `indices` as a mixed-radix number. Returns false when all of
        // them wrap to 0.
        let increment = |counters: &mut [usize; INDICES],
                         mut indices: &mut dyn Iterator<Item = usize>| {
            Iterator::any(&mut indices, |index| {
                counters[index] = (counters[index] + 1) % extents[index];
                counters[index] > 0
            })
        };
        let mut counters = [0; INDICES];
        out.fill_with(|| {
            let mut total = T::Wide::zero();
            loop {
                let factors = self.inputs.iter().zip(operands).map(|(term, x)| {
                    let indices = term.of_axes(x.sizes().rank());
                    let index = indices
                        .iter()
                        .zip(x.sizes().iter())
                        .map(|(&index, &size)| counters[index].min(size - 1));
                    x.get(&Sizes::collect(index))
                        .expect("the index is clamped to the operand's sizes")
                        .widen()
                });
                total = total.wrapping_add(
                    factors
                        .reduce(Number::wrapping_mul)
                        .unwrap_or_else(One::one),
                );
                if !increment(&mut counters, &mut summed_indices.clone()) {
                    increment(&mut counters, &mut output_indices.iter().rev().copied());
                    return T::narrow(total);
                }
            }
        })
    }
}
