//! Stable sorts along an axis.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::element::{Element, Ordered};
use crate::storage::Strided;
use num_traits::{AsPrimitive, PrimInt};

/// Returns the first `k` elements in sorted order along `axis`, where `k` is the output's size on that
/// axis.
#[derive(Clone, Copy, Debug)]
pub struct Sort<P> {
    pub axis: usize,
    pub descending: bool,
    /// Whether the caller chose `k`.
    pub is_partial: bool,
    #[expect(dead_code, reason = "only its type is used")]
    pub pick: P,
}

/// Selects the output of a sort: the value or the index of each element.
pub trait Pick<T>: Copy + core::fmt::Debug + Send + Sync + 'static {
    type Out: Element;

    fn pick(x: T, index: usize) -> Self::Out;
}

#[derive(Clone, Copy, Debug)]
pub struct SortedValues;

impl<T: Element> Pick<T> for SortedValues {
    type Out = T;

    #[inline(always)]
    fn pick(x: T, _: usize) -> T {
        x
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SortedIndices;

impl<T> Pick<T> for SortedIndices {
    type Out = i64;

    #[inline(always)]
    fn pick(_: T, index: usize) -> i64 {
        index as i64
    }
}

impl<T: Ordered, Out: Element, P: Pick<T, Out = Out>> Kernel<T> for Sort<P> {
    type Out = Out;

    #[inline]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, Out>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [Out], KernelError> {
        let [_, len, inner] = values[0].sizes().count_around(self.axis..self.axis + 1);
        let count = out.sizes[self.axis];
        Ok(M::contiguous(values[0], |x| {
            out.by_rows::<M>(
                count * inner,
                x.len().saturating_mul(32),
                |first_block, out| {
                    let x = &x[first_block * len * inner..];
                    match const { size_of::<T>() <= 4 } && u32::try_from(len).is_ok() {
                        true => self.sort::<M, T, Out, u64>(out, x, [len, count, inner]),
                        false => self.sort::<M, T, Out, u128>(out, x, [len, count, inner]),
                    }
                },
            )
        }))
    }
}

impl<P> Sort<P> {
    /// Packs each sort key into the upper half of an integer and its index into the lower half. No two
    /// are equal, so a fast unstable sort of the integers is a stable sort of the elements.
    fn sort<M: Mode, T: Ordered, Out, Packed>(
        &self,
        out: &mut [Out],
        x: &[T],
        [len, count, inner]: [usize; 3],
    ) where
        P: Pick<T, Out = Out>,
        Packed: PrimInt + From<u64> + AsPrimitive<usize> + Send + Sync,
    {
        let half_bits = 4 * size_of::<Packed>();
        let order_mask = if self.descending { u64::MAX } else { 0 };
        let pack = <Packed as From<u64>>::from;
        M::scratch(len, Packed::zero(), |keys| {
            for (out, x) in out.chunks_mut(count * inner).zip(x.chunks(len * inner)) {
                for lane in 0..inner {
                    for (index, (key, x)) in keys.iter_mut().zip(x.chunks_exact(inner)).enumerate()
                    {
                        *key =
                            pack(x[lane].sort_key() ^ order_mask) << half_bits | pack(index as u64);
                    }
                    if count < len {
                        keys.select_nth_unstable(count);
                    }
                    keys[..count].sort_unstable();
                    for (out, &key) in out.chunks_exact_mut(inner).zip(&*keys) {
                        let index = (key << half_bits >> half_bits).as_();
                        out[lane] = P::pick(x[index * inner + lane], index);
                    }
                }
            }
        })
    }
}
