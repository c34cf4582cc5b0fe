//! The affine map of batch norm, with coefficients for each channel.

use crate::cpu::elementwise::Map;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::math::Ieee;
use crate::element::{Float, Number};
use crate::storage::Strided;
use crate::storage::uninit::map_into;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// `(a - b) / 2`, which cannot overflow.
#[derive(Debug)]
pub struct HalfDifference;

impl<T: Float> Map<T, T::Native> for HalfDifference {
    type Out = T::Native;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, a: T, b: T::Native, (): ()) -> T::Native {
        a.widen() * Ieee::of(0.5) - b * Ieee::of(0.5)
    }
}

/// `x * scale + shift`, rounded to `T`.
#[derive(Debug)]
pub struct Affine<T>(pub PhantomData<T>);

impl<T: Float> Map<T::Native, T::Native, T::Native> for Affine<T> {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T::Native, scale: T::Native, shift: T::Native) -> T {
        T::narrow(shift.add_product::<FMA>(x, scale))
    }
}

/// `(x - mean) / 2 * scale + shift` in one pass. The first three auxiliary inputs are `mean`, `scale`
/// and `shift`. Folding `mean` into `shift` would cancel where it is large.
///
/// A graph decomposes it into `HalfDifference` and `Affine`, which can be fused. Any further operands
/// are for the gradient in training.
#[derive(Clone, Copy, Debug)]
pub struct BatchNorm {
    pub axis: usize,
}

impl<T: Float> Kernel<T, T::Native> for BatchNorm {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        coefficients: &[Strided<T::Native>],
    ) -> Result<&'o mut [T], KernelError> {
        let [_, channels, inner] = out.sizes.count_around(self.axis..self.axis + 1);
        let row_len = if inner == 1 { channels } else { inner };
        let run = |x: &[T], coefficients: [&[T::Native]; 3]| {
            out.write_rows::<M>(row_len, x.len(), |first_row, out| {
                let x = &x[first_row * row_len..][..out.len()];
                dispatch!(|_, FMA| normalize_rows::<T, FMA>(out, x, coefficients, first_row, inner))
            })
        };
        Ok(M::contiguous(values[0], |x| {
            M::contiguous(coefficients[0], |mean| {
                M::contiguous(coefficients[1], |scale| {
                    M::contiguous(coefficients[2], |shift| run(x, [mean, scale, shift]))
                })
            })
        }))
    }
}

/// A row is `inner` elements of one channel or, if `inner` is 1, one element of each channel.
#[inline(always)]
fn normalize_rows<'o, T: Float, const FMA: bool>(
    out: &'o mut [MaybeUninit<T>],
    x: &[T],
    [mean, scale, shift]: [&[T::Native]; 3],
    first_row: usize,
    inner: usize,
) -> &'o mut [T] {
    let channels = mean.len();
    let scale = &scale[..channels];
    let shift = &shift[..channels];
    let normalize = core::convert::identity(
        #[inline(always)]
        |x: T, mean, scale, shift| {
            let deviation = HalfDifference.apply::<FMA>(x, mean, ());
            Affine(PhantomData::<T>).apply::<FMA>(deviation, scale, shift)
        },
    );
    assert!(out.len() == x.len());
    if inner == 1 {
        for (out, x) in out.chunks_mut(channels).zip(x.chunks(channels)) {
            let out = &mut out[..channels];
            let x = &x[..channels];
            for index in 0..channels {
                out[index].write(normalize(x[index], mean[index], scale[index], shift[index]));
            }
        }
    } else {
        let mut channel = first_row % channels;
        for (out, x) in out.chunks_mut(inner).zip(x.chunks(inner)) {
            let mean = mean[channel];
            let scale = scale[channel];
            let shift = shift[channel];
            map_into(
                out,
                x,
                #[inline(always)]
                |x| normalize(x, mean, scale, shift),
            );
            channel = if channel + 1 == channels {
                0
            } else {
                channel + 1
            };
        }
    }
    // SAFETY: the chunks cover the slots, and each was written in full.
    unsafe { out.assume_init_mut() }
}
