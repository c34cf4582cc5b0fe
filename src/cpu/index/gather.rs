//! Ops that take their indices from a tensor.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::{Element, Integer};
use crate::layout::{Offsets, Plan, Step};
use crate::storage::Strided;
use crate::storage::uninit::map_into;
use core::marker::PhantomData;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

/// Indices that all lie in `-size..size`.
#[derive(Clone, Copy)]
pub(crate) struct Indices<'a> {
    values: &'a [i64],
    size: usize,
}

impl<'a> Indices<'a> {
    #[inline]
    pub(crate) fn check(values: &'a [i64], size: usize) -> Result<Self, KernelError> {
        // `index ^ index >> 63` maps `-size..0` onto `0..size`, so one comparison checks both bounds.
        let is_out_of_bounds = |&&index: &&i64| (index ^ index >> 63) as u64 >= size as u64;
        if dispatch!(|_, FMA| values
            .iter()
            .fold(false, |has_invalid_index, index| has_invalid_index
                | is_out_of_bounds(&index)))
            && let Some(&index) = values.iter().find(is_out_of_bounds)
        {
            return Err(KernelError::Index { index, size });
        }
        Ok(Self { values, size })
    }

    /// Converts a negative `index` to its non-negative equivalent.
    #[inline(always)]
    fn resolve(self, index: i64) -> usize {
        (index + (index >> 63 & self.size as i64)) as usize
    }

    /// The resolved indices, starting at position `first`.
    #[inline(always)]
    pub(crate) fn iter_from(self, first: usize) -> impl Iterator<Item = usize> {
        self.values[first..]
            .iter()
            .map(move |&index| self.resolve(index))
    }
}

/// Selects whole slices along `axis`. It reads only those slices, whatever the input's layout.
#[derive(Clone, Copy, Debug)]
pub struct IndexSelect {
    pub axis: usize,
}

impl<T: Element> Kernel<T, i64> for IndexSelect {
    type Out = T;

    #[inline]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<&'o mut [T], KernelError> {
        let x = values[0];
        let layout = values[0].layout();
        M::contiguous(auxiliary_inputs[0], |indices| {
            let indices = Indices::check(indices, layout.shape()[self.axis])?;
            let count = indices.values.len();
            let stride = layout.strides()[self.axis];
            let outer = Plan::in_order(layout.steps().take(self.axis));
            let inner = Plan::in_order(layout.steps().skip(self.axis + 1));
            let len = inner.len();
            let work = out.slots.len();
            assert!(work == outer.len() * count * len);
            let is_slice_contiguous = inner.steps().len() == 1 && inner.innermost().strides == [1];

            Ok(out.by_rows::<M>(len, work, |first_row, mut out| {
                let mut outer_index = first_row / count;
                let mut skipped = first_row % count;
                while !out.is_empty() {
                    let part = out
                        .split_off_mut(..out.len().min((count - skipped) * len))
                        .expect("the length is at most `out.len()`");
                    let [start] = outer.offsets(outer_index);
                    let starts = indices
                        .iter_from(skipped)
                        .map(|index| start + index as isize * stride);
                    // SAFETY: the index was checked, and the plans give the other axes' offsets.
                    unsafe {
                        if len == 1 {
                            let input_ptr = x.first();
                            part.iter_mut()
                                .zip(starts)
                                .for_each(|(out, start)| *out = *input_ptr.offset(start));
                        } else if is_slice_contiguous {
                            for (out, start) in part.chunks_exact_mut(len).zip(starts) {
                                out.copy_from_slice(core::slice::from_raw_parts(
                                    x.first().offset(start),
                                    len,
                                ));
                            }
                        } else {
                            for (out, start) in part.chunks_exact_mut(len).zip(starts) {
                                out.iter_mut()
                                    .zip(Offsets::new(inner, 0..len))
                                    .for_each(|(out, [offset])| *out = *x.at(start + offset));
                            }
                        }
                    }
                    (outer_index, skipped) = (outer_index + 1, 0);
                }
            }))
        })
    }
}

/// Selects one element along `axis` for each index, at that index's position on the other axes.
#[derive(Clone, Copy, Debug)]
pub struct Gather {
    pub axis: usize,
}

impl<T: Element> Kernel<T, i64> for Gather {
    type Out = T;

    #[inline]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<&'o mut [T], KernelError> {
        let x = values[0];
        let sizes = out.sizes;
        let axis = self.axis;
        assert!(x.sizes().with(axis, 0) == sizes.with(axis, 0));
        let stride = x.layout().strides()[axis];
        // The input offset of each result. `axis` has stride 0, as the index supplies that part.
        let steps = x.layout().steps().enumerate().map(|(input_axis, step)| {
            if input_axis == axis {
                Step {
                    size: sizes[axis],
                    strides: [0],
                }
            } else {
                step
            }
        });
        let mut rows = Plan::in_order(steps);
        let Step {
            size: len,
            strides: [column_stride],
        } = rows.take(0);
        M::contiguous(auxiliary_inputs[0], |indices| {
            // A separate pass to check the indices would take a third of the time.
            let size = x.sizes()[axis];
            let has_invalid_index = AtomicBool::new(false);
            if size == 0 {
                return Indices::check(indices, size).map(|_| out.fill(T::from_bool(false)));
            }
            let written = out.write_rows::<M>(len, 4 * sizes.count(), |first_row, slots| {
                for (row, out) in (first_row..).zip(slots.chunks_mut(len)) {
                    let mut input_ptr = x.first().wrapping_offset(rows.offsets(row)[0]);
                    let has_invalid_index = &has_invalid_index;
                    map_into(out, &indices[row * len..][..len], move |index| {
                        let mut resolved_index = index as usize;
                        if resolved_index >= size {
                            core::hint::cold_path();
                            resolved_index = resolved_index.wrapping_add(size);
                            if resolved_index >= size {
                                has_invalid_index.store(true, Relaxed);
                                resolved_index = 0;
                            }
                        }
                        // SAFETY: `resolved_index` is inside the axis, and the plan gives the other
                        // axes' offset.
                        let element =
                            unsafe { *input_ptr.offset(resolved_index as isize * stride) };
                        input_ptr = input_ptr.wrapping_offset(column_stride);
                        element
                    });
                }
                // SAFETY: each row was written.
                unsafe { slots.assume_init_mut() }
            });
            if has_invalid_index.into_inner() {
                Indices::check(indices, size).map(|_| written)
            } else {
                Ok(written)
            }
        })
    }
}

/// The one-hot encoding of each class index.
#[derive(Clone, Copy, Debug)]
pub struct OneHot<U>(pub PhantomData<U>);

impl<T: Integer, U: Element> Kernel<T> for OneHot<U> {
    type Out = U;

    #[inline]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, U>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [U], KernelError> {
        let size = out.sizes[out.sizes.rank() - 1];
        let work = out.slots.len();
        M::contiguous(values[0], |classes| {
            // A negative class usually marks a missing label, so it does not count from the end.
            if let Some(class) = classes
                .iter()
                .find(|class| class.cast::<u64>() >= size as u64)
            {
                return Err(KernelError::Index {
                    index: class.cast(),
                    size,
                });
            }
            Ok(out.by_rows::<M>(size, work, |first_row, rows| {
                for (row, class) in rows.chunks_exact_mut(size).zip(&classes[first_row..]) {
                    row[class.cast::<u64>() as usize] = U::from_bool(true);
                }
            }))
        })
    }
}
