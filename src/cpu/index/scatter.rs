//! Ops that change some elements of a tensor in place.

use super::gather::Indices;
use crate::cpu::elementwise::{Map, copy, update};
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Update;
use crate::cpu::mode::Mode;
use crate::cpu::simd::dispatch;
use crate::element::{Element, Number};
use crate::layout::{Layout, Sizes, View};
use crate::storage::{Strided, StridedMut};

/// Combines a new element with the existing one.
pub trait Merge<T>: Copy + core::fmt::Debug + Send + Sync + 'static {
    fn merge(old: T, new: T) -> T;
}

#[derive(Clone, Copy, Debug)]
pub struct Replace;

impl<T> Merge<T> for Replace {
    #[inline(always)]
    fn merge(_: T, new: T) -> T {
        new
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Accumulate;

impl<T: Number> Merge<T> for Accumulate {
    #[inline(always)]
    fn merge(old: T, new: T) -> T {
        old.wrapping_add(new)
    }
}

impl<T: Number> Map<T, T> for Accumulate {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, old: T, new: T, (): ()) -> T {
        Self::merge(old, new)
    }
}

/// Merges its operand into the target at the indices. There is one index for each element of the operand
/// or, if `by_slices`, for each of its slices along `axis`.
#[derive(Clone, Copy, Debug)]
pub struct Scatter<With> {
    pub axis: usize,
    pub by_slices: bool,
    #[expect(dead_code, reason = "only its type is used")]
    pub merge: With,
}

impl<T: Element, With: Merge<T>> Update<T, i64> for Scatter<With> {
    /// The slices from the lowest index to the highest.
    fn locate_region(
        self,
        sizes: &Sizes,
        _: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<Layout, KernelError> {
        locate_indexed_slices(sizes, self.axis, auxiliary_inputs[0])
    }

    #[inline]
    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [T]],
        sizes: &Sizes,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<(), KernelError> {
        let [_, size, inner] = sizes.count_around(self.axis..self.axis + 1);
        let count = values[0].sizes()[self.axis];
        M::contiguous(auxiliary_inputs[0], |indices| {
            let indices = Indices::check(indices, size)?;
            if values[0].layout().is_empty() {
                return Ok(());
            }
            // In order and on one thread, so that repeated indices always give the same result.
            M::contiguous(values[0], |source| {
                for (outer_index, (target, source)) in targets[0]
                    .chunks_mut(size * inner)
                    .zip(source.chunks(count * inner))
                    .enumerate()
                {
                    let indices = indices.iter_from(if self.by_slices {
                        0
                    } else {
                        outer_index * count * inner
                    });
                    self.merge_into(target, source, indices, inner);
                }
            });
            Ok(())
        })
    }
}

fn locate_indexed_slices(
    sizes: &Sizes,
    axis: usize,
    indices: Strided<i64>,
) -> Result<Layout, KernelError> {
    let mut start = sizes[axis];
    let mut end = 0;
    for index in indices.iter().map(core::slice::from_ref) {
        for index in Indices::check(index, sizes[axis])?.iter_from(0) {
            (start, end) = (start.min(index), end.max(index + 1));
        }
    }
    let start = start.min(end);
    let region = Layout::dense(sizes).view(&View::Slice {
        axis,
        start,
        len: end - start,
        step: 1,
    });
    Ok(region.expect("checked indices must be within `axis`"))
}

impl<With> Scatter<With> {
    #[inline(always)]
    fn merge_into<T: Copy>(
        &self,
        target: &mut [T],
        source: &[T],
        mut indices: impl Iterator<Item = usize>,
        inner: usize,
    ) where
        With: Merge<T>,
    {
        let merge = |target: &mut T, new: &T| *target = With::merge(*target, *new);
        if inner == 1 {
            source
                .iter()
                .zip(indices)
                .for_each(|(new, index)| merge(&mut target[index], new));
        } else if self.by_slices {
            dispatch!(
                |_, FMA| for (slice, index) in source.chunks_exact(inner).zip(indices) {
                    target[index * inner..]
                        .iter_mut()
                        .zip(slice)
                        .for_each(|(target, new)| merge(target, new));
                }
            );
        } else {
            for slice in source.chunks_exact(inner) {
                for (inner_index, (new, index)) in slice.iter().zip(&mut indices).enumerate() {
                    merge(&mut target[index * inner + inner_index], new);
                }
            }
        }
    }
}

/// Overwrites a range of `axis`. The auxiliary input is the start of the range.
#[derive(Clone, Copy, Debug)]
pub struct UpdateSlice {
    pub axis: usize,
}

impl<T: Element> Update<T, i64> for UpdateSlice {
    #[inline]
    fn locate_region(
        self,
        sizes: &Sizes,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<Layout, KernelError> {
        let axis = self.axis;
        let &start = auxiliary_inputs[0]
            .get(&[])
            .expect("the start index must be a scalar");
        let len = values[0].sizes()[axis];
        let region = usize::try_from(start).ok().and_then(|start| {
            Layout::dense(sizes).view(&View::Slice {
                axis,
                start,
                len,
                step: 1,
            })
        });
        region.ok_or(KernelError::Range {
            start,
            len,
            size: sizes[axis],
        })
    }

    #[inline]
    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [T]],
        sizes: &Sizes,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<i64>],
    ) -> Result<(), KernelError> {
        let region = self.locate_region(sizes, values, auxiliary_inputs)?;
        // SAFETY: `copy` writes only initialised values.
        copy::<M, T>(
            unsafe { StridedMut::new(targets[0], &region).into_uninit() },
            values[0],
        );
        Ok(())
    }
}

/// Adds its operand to a non-overlapping view of the target.
#[derive(Clone, Copy, Debug)]
pub struct AddToView(pub View);

impl<T: Number> Update<T> for AddToView {
    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [T]],
        sizes: &Sizes,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<(), KernelError> {
        let region = Layout::dense(sizes)
            .view(&self.0)
            .expect("the view must be valid for the sizes of the target");
        update::<M, T, T, _>(&Accumulate, StridedMut::new(targets[0], &region), values[0]);
        Ok(())
    }
}
