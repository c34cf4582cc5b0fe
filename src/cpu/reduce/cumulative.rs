//! Cumulative sums and products.

use super::recompute::is_real_float;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::{DType, Extended, Number, Primitive};
use crate::storage::Strided;
use core::array::from_fn;

/// The number of lanes that are interleaved to hide the latency of each lane's dependency chain.
const UNROLL_FACTOR: usize = 4;
/// The number of lanes in one batch when the lanes are adjacent in memory.
const LANES_PER_BATCH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Cumulative<const PRODUCT: bool> {
    pub axis: usize,
}

impl<T: Primitive<Total: Primitive>, const PRODUCT: bool> Kernel<T> for Cumulative<PRODUCT> {
    type Out = T::Total;

    #[inline]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T::Total>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T::Total], KernelError> {
        let [_, len, inner] = out.sizes.count_around(self.axis..self.axis + 1);
        Ok(M::contiguous(values[0], |x| {
            let lanes_per_block = if inner == 1 && x.len().is_multiple_of(UNROLL_FACTOR * len) {
                UNROLL_FACTOR
            } else {
                1
            };
            let block_len = lanes_per_block * len * inner;
            out.by_rows::<M>(block_len, 4 * x.len(), |first_block, out| {
                let x = &x[first_block * block_len..][..out.len()];
                // A scan cannot use pairwise summation. An `f32` sum would stall at 2^24, so it
                // accumulates in `f64`.
                if const { matches!(T::DTYPE, Some(DType::F16 | DType::Bf16 | DType::F32)) } {
                    Self::scan::<T, f64>(out, x, len, inner);
                } else {
                    Self::scan::<T, T::Total>(out, x, len, inner);
                }
                // Sums of narrower floats stay in the range of `f64`.
                if const { is_real_float::<T>() && (PRODUCT || size_of::<T>() == 8) }
                    && Self::is_unreliable(out, len, inner)
                {
                    Self::recompute(out, x, len, inner);
                }
            })
        }))
    }
}

impl<const PRODUCT: bool> Cumulative<PRODUCT> {
    /// Whether an intermediate overflowed or underflowed. An overflow propagates to the end of its lane,
    /// so a sum checks only the last row. A product can recover from a subnormal value, so it checks
    /// all.
    fn is_unreliable<T: Primitive>(out: &[T], len: usize, inner: usize) -> bool {
        if const { !PRODUCT } {
            let mut last_rows = out
                .chunks(len * inner)
                .flat_map(|block| &block[(len - 1) * inner..]);
            return last_rows.any(|&sum| !f64::from_primitive(sum).is_finite());
        }
        dispatch!(|_, FMA| {
            let mut are_normal = true;
            for &product in out {
                let magnitude = f64::from_primitive(product).abs();
                are_normal &= (f64::MIN_POSITIVE..f64::INFINITY).contains(&magnitude);
            }
            !are_normal
        })
    }

    #[cold]
    #[inline(never)]
    fn recompute<T: Primitive, Out: Primitive>(out: &mut [Out], x: &[T], len: usize, inner: usize) {
        for (out, x) in out.chunks_mut(len * inner).zip(x.chunks(len * inner)) {
            for lane in 0..inner {
                let mut total = Extended::new(PRODUCT);
                for index in (lane..len * inner).step_by(inner) {
                    let term = Extended::new(x[index]);
                    total = if PRODUCT { total * term } else { total + term };
                    out[index] = Out::from_f64(total.to_float());
                }
            }
        }
    }

    fn scan<T: Primitive<Total: Primitive>, Acc: Number + Primitive>(
        out: &mut [T::Total],
        x: &[T],
        len: usize,
        inner: usize,
    ) {
        let identity = Acc::from_bool(PRODUCT);
        let accumulate = |acc: &mut Acc, x: T| {
            *acc = if PRODUCT {
                acc.wrapping_mul(x.cast())
            } else {
                acc.wrapping_add(x.cast())
            };
            acc.cast()
        };
        dispatch!(|_, FMA| if inner > 1 {
            for (out, x) in out.chunks_mut(len * inner).zip(x.chunks(len * inner)) {
                for first_lane in (0..inner).step_by(LANES_PER_BATCH) {
                    let mut accs = [identity; LANES_PER_BATCH];
                    for (out, x) in out.chunks_exact_mut(inner).zip(x.chunks_exact(inner)) {
                        for ((out, &x), acc) in out[first_lane..]
                            .iter_mut()
                            .zip(&x[first_lane..])
                            .zip(&mut accs)
                        {
                            *out = accumulate(acc, x);
                        }
                    }
                }
            }
        } else {
            let mut output_lanes = out.chunks_exact_mut(len);
            let mut input_lanes = x.chunks_exact(len);
            while output_lanes.len() >= UNROLL_FACTOR {
                let mut lanes: [_; UNROLL_FACTOR] = from_fn(|_| {
                    (
                        &mut output_lanes
                            .next()
                            .expect("the loop condition leaves an output lane")[..len],
                        &input_lanes
                            .next()
                            .expect("each output lane has an input lane")[..len],
                        identity,
                    )
                });
                for index in 0..len {
                    for (out, x, acc) in &mut lanes {
                        out[index] = accumulate(acc, x[index]);
                    }
                }
            }
            for (out, x) in output_lanes.zip(input_lanes) {
                let mut acc = identity;
                out.iter_mut()
                    .zip(x)
                    .for_each(|(out, &x)| *out = accumulate(&mut acc, x));
            }
        })
    }
}
