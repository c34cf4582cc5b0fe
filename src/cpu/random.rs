//! Random elements.

use super::error::KernelError;
use super::kernel::Kernel;
use super::mode::Mode;
use super::output::Output;
use crate::element::{Float, Primitive};
use crate::parallel::partition;
use crate::storage::Strided;
use core::fmt::Debug;
use core::marker::PhantomData;
use rand::distr::Distribution;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// Draws only as many bits as the type has, so that no rounding gives 1.
#[derive(Clone, Copy, Debug)]
pub struct UnitInterval;

impl<T: Float> Distribution<T> for UnitInterval {
    #[inline(always)]
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> T {
        let step = T::epsilon().cast::<f64>() / 2.0;
        let bits = 1023 - (step.to_bits() >> 52);
        T::narrow(
            T::Native::from_i64((rng.next_u64() >> (64 - bits)) as i64) * T::Native::from_f64(step),
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Normal;

impl<T: Float> Distribution<T> for Normal {
    #[inline(always)]
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> T {
        T::from_f64(rand_distr::StandardNormal.sample(rng))
    }
}

/// The number of elements per generator. Chunks are seeded independently, so threads can fill them
/// in parallel.
pub(crate) const CHUNK_LEN: usize = 4096;

/// The seed increment per draw, which reserves one seed for each chunk.
pub(crate) const SEEDS_PER_DRAW: u64 = (1 << 24) + 1;

/// Samples from the seed that is its operand.
#[derive(Clone, Copy, Debug)]
pub struct RandomSample<D, T>(pub D, pub PhantomData<T>);

impl<T: Float, D: Distribution<T> + Copy + Debug + Send + Sync + 'static> Kernel<u64>
    for RandomSample<D, T>
{
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<u64>],
        _: &[Strided<u64>],
    ) -> Result<&'o mut [T], KernelError> {
        let seed = values[0].iter().next().copied().unwrap_or_default();
        let len = out.slots.len();
        let fill = |first_chunk: usize, slots: &mut [core::mem::MaybeUninit<T>]| {
            for (chunk_index, chunk) in (first_chunk as u64..).zip(slots.chunks_mut(CHUNK_LEN)) {
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_add(chunk_index));
                chunk
                    .iter_mut()
                    .for_each(|slot| _ = slot.write(self.0.sample(&mut rng)));
            }
        };
        let (full_chunks, remainder) = out.slots.split_at_mut(len / CHUNK_LEN * CHUNK_LEN);
        partition::split_slice(full_chunks, CHUNK_LEN, len.saturating_mul(8), fill);
        fill(len / CHUNK_LEN, remainder);
        // SAFETY: `full_chunks` and `remainder` cover `out.slots`, and `fill` initialised both.
        Ok(unsafe { out.slots.assume_init_mut() })
    }
}
