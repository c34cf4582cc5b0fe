//! Convolution as in neural networks: cross-correlation, in which the weight is not flipped.

mod geometry;
#[cfg(feature = "std")]
mod im2col;
pub(crate) mod pool;
#[cfg(feature = "std")]
mod unfold;
pub(crate) mod window;
#[cfg(feature = "std")]
mod winograd;

#[cfg(feature = "std")]
pub use unfold::{FoldWindows, UnfoldWindows};

use crate::cpu::error::KernelError;
#[cfg(feature = "std")]
use crate::cpu::kernel::FusionContext;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
#[cfg(feature = "std")]
use crate::cpu::output::OnHeap;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::Number;
use crate::layout::{Sizes, Window};
use crate::storage::Strided;
#[cfg(feature = "std")]
use core::mem::MaybeUninit;
use geometry::Geometry;
use num_traits::Zero;
use window::{get_plane_sizes, zip_strided};

/// The number of output columns that the direct convolution accumulates at a time.
const CHUNK_LEN: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Convolve {
    pub windows: [Window; 2],
    pub groups: usize,
}

impl<T: Number> Kernel<T> for Convolve {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        #[cfg(feature = "std")]
        if const { !M::INLINE } {
            return self.run_with(out, values, &[], &FusionContext::default());
        }
        Ok(self.run_direct::<T, M>(out, values))
    }

    #[cfg(feature = "std")]
    fn run_with<'o>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
        context: &FusionContext,
    ) -> Result<&'o mut [T], KernelError> {
        let [x, weight] = [values[0], values[1]];
        let positions = out.sizes[2..].iter().product();
        if const { size_of::<T>() < size_of::<T::Wide>() } {
            let result = OnHeap::in_wide(out, [x, weight], |out, values| {
                self.run::<OnHeap>(out, values, &[])
            })?;
            return Ok(context.run_epilogue(result, positions));
        }
        let geometry = self.make_geometry(x.sizes(), weight.sizes(), out.sizes);
        if winograd::should_use_winograd(geometry, self.groups, x.sizes()[0])
            && OnHeap::contiguous(x, |x| try_winograd(out.slots, x, weight, geometry, context))
        {
            // SAFETY: `try_winograd` returned true, so it initialised the whole output.
            return Ok(unsafe { out.slots.assume_init_mut() });
        }
        // The GEMM needs several filters to amortise the im2col packing.
        if crate::cpu::matmul::gemm::supports::<T>()
            && geometry.filters >= 2
            && !x.layout().is_empty()
            && !out.slots.is_empty()
            && let Some(padded) = im2col::PaddedImage::new(geometry)
        {
            return Ok(OnHeap::contiguous(x, |x| {
                OnHeap::contiguous(weight, |weight| {
                    im2col::convolve(out, x, weight, &padded, context.epilogue)
                })
            }));
        }
        Ok(context.run_epilogue(self.run_direct::<T, OnHeap>(out, values), positions))
    }
}

/// Calls `winograd::convolve` if `T` is `f32` or `f64`, and otherwise returns false.
#[cfg(feature = "std")]
fn try_winograd<T: Number>(
    out: &mut [MaybeUninit<T>],
    x: &[T],
    weight: Strided<T>,
    geometry: Geometry,
    context: &FusionContext,
) -> bool {
    use crate::cpu::simd::vector::{cast_slice, cast_slice_mut};
    use crate::element::DType;
    macro_rules! convolve_as {
        ($float:ty) => {{
            let x = cast_slice::<T, $float>(x);
            let out = cast_slice_mut::<_, MaybeUninit<$float>>(out);
            // SAFETY: `cast_slice` asserted that `T` is this float type.
            let weight = unsafe { Strided::from_raw(weight.base().cast(), weight.layout()) };
            winograd::convolve(out, x, weight, geometry, context)
        }};
    }
    if const { matches!(T::DTYPE, Some(DType::F32)) } {
        convolve_as!(f32)
    } else if const { matches!(T::DTYPE, Some(DType::F64)) } {
        convolve_as!(f64)
    } else {
        false
    }
}

impl Convolve {
    fn make_geometry(self, x: &Sizes, weight: &Sizes, out: &Sizes) -> Geometry {
        let axes = out.rank() - 2;
        Geometry {
            windows: self.windows,
            channels: weight[1],
            filters: weight[0] / self.groups,
            input: get_plane_sizes(x, axes),
            output: get_plane_sizes(out, axes),
        }
    }

    fn run_direct<'o, T: Number, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
    ) -> &'o mut [T] {
        let x = values[0];
        let weight = values[1];
        if x.layout().is_empty() || out.slots.is_empty() {
            return out.fill(T::zero());
        }
        let geometry = self.make_geometry(x.sizes(), weight.sizes(), out.sizes);
        M::contiguous(x, |x| {
            M::contiguous(weight, |weight| {
                convolve_direct::<T, M>(out, x, weight, geometry)
            })
        })
    }
}

fn convolve_direct<'o, T: Number, M: Mode>(
    out: Output<'o, T>,
    x: &[T],
    weight: &[T],
    geometry: Geometry,
) -> &'o mut [T] {
    let Geometry {
        channels,
        filters,
        input,
        output: [rows, columns],
        windows,
    } = geometry;
    let work = out.slots.len().saturating_mul(geometry.depth());
    let depth = geometry.depth();
    out.by_rows::<M>(columns, work, |first_row, out| {
        dispatch!(
            |_, FMA| for (row_index, out) in (first_row..).zip(out.chunks_mut(columns)) {
                let plane = row_index / rows;
                let row = row_index % rows;
                let image = &x[plane / filters * channels * input[0] * input[1]..];
                let filter = &weight[plane * depth % weight.len()..];
                for (start, out) in (0..).step_by(CHUNK_LEN).zip(out.chunks_mut(CHUNK_LEN)) {
                    let mut sums = [T::Wide::zero(); CHUNK_LEN];
                    geometry.for_each_tap(
                        image,
                        row,
                        start..start + out.len(),
                        #[inline(always)]
                        |tap, positions, x| {
                            let factor = filter[tap].widen();
                            zip_strided(&mut sums[positions], x, windows[1].stride, |sum, x| {
                                *sum = sum.add_product::<FMA>(factor, x.widen())
                            });
                        },
                    );
                    out.iter_mut()
                        .zip(sums)
                        .for_each(|(out, sum)| *out = T::narrow(sum));
                }
            }
        )
    })
}
