//! The output buffer of a kernel, and the heap execution mode.

use super::elementwise::copy;
#[cfg(feature = "std")]
use super::elementwise::{Map, map};
use super::error::KernelError;
use super::mode::Mode;
use crate::element::{Element, Number, Primitive};
use crate::layout::{Layout, Sizes};
use crate::parallel::partition;
#[cfg(feature = "std")]
use crate::storage::Scratch;
use crate::storage::uninit::fill_slots;
#[cfg(feature = "std")]
use crate::storage::uninit::map_into;
use crate::storage::{Strided, StridedMut};
use core::convert::identity;
use core::mem::MaybeUninit;

/// The mode for tensors of any size, which may use threads and allocate.
#[cfg(feature = "std")]
pub struct OnHeap;

#[cfg(feature = "std")]
impl OnHeap {
    /// Allocates a vector for `sizes`, which `write` initialises.
    pub(crate) fn collect<T: Element>(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> Vec<T> {
        let len = Layout::dense(sizes).len();
        let mut elements = crate::storage::pool::allocate_vec(len);
        let Ok(()) = Output::write_all(&mut elements.spare_capacity_mut()[..len], sizes, |out| {
            Ok::<_, core::convert::Infallible>(write(out))
        });
        // SAFETY: `write_all` checked that the first `len` elements are initialised.
        unsafe { elements.set_len(len) };
        elements
    }

    pub(crate) fn to_vec<T: Element>(x: Strided<T>) -> Vec<T> {
        Self::collect(x.sizes(), |out| out.copy::<Self>(x))
    }

    /// Runs a kernel on `f32` copies of two 16-bit operands, and rounds its result once.
    pub(crate) fn in_wide<'o, T: Number>(
        out: Output<'o, T>,
        values: [Strided<T>; 2],
        run: impl for<'w> FnOnce(
            Output<'w, T::Wide>,
            &[Strided<T::Wide>],
        ) -> Result<&'w mut [T::Wide], KernelError>,
    ) -> Result<&'o mut [T], KernelError> {
        let layouts = values.map(|x| Layout::dense(x.sizes()));
        let [mut left, mut right, mut wide] =
            [layouts[0].len(), layouts[1].len(), out.slots.len()].map(Scratch::new);
        let widen_operand = |scratch, index: usize| {
            Strided::new(
                Self::contiguous(values[index], |x| &*map_into(scratch, x, T::widen)),
                &layouts[index],
            )
        };
        let wide = run(
            Output {
                slots: &mut wide,
                sizes: out.sizes,
            },
            &[widen_operand(&mut left, 0), widen_operand(&mut right, 1)],
        )?;
        Ok(map_into(out.slots, wide, T::narrow))
    }
}

#[cfg(feature = "std")]
impl Mode for OnHeap {
    const INLINE: bool = false;

    fn scratch<X: Copy + Send + Sync, R>(len: usize, fill: X, f: impl FnOnce(&mut [X]) -> R) -> R {
        f(Scratch::new(len).fill_all(fill))
    }

    #[inline]
    fn contiguous<T: Element, R>(x: Strided<T>, f: impl FnOnce(&[T]) -> R) -> R {
        let mut scratch;
        f(match x.as_slice() {
            Some(elements) => elements,
            None => {
                scratch = Scratch::new(x.layout().len());
                Output {
                    slots: &mut scratch,
                    sizes: x.sizes(),
                }
                .copy::<Self>(x)
            }
        })
    }
}

/// An uninitialised buffer for a row-major result. Returning it as `&mut [T]` proves that it is
/// initialised.
pub struct Output<'o, T> {
    pub(crate) slots: &'o mut [MaybeUninit<T>],
    pub(crate) sizes: &'o Sizes,
}

impl<'o, T: Element> Output<'o, T> {
    /// Calls `write` to initialise `slots`. If this returns `Ok`, all of them are initialised.
    #[inline(always)]
    pub(crate) fn write_all<E>(
        slots: &'o mut [MaybeUninit<T>],
        sizes: &'o Sizes,
        write: impl FnOnce(Self) -> Result<&'o mut [T], E>,
    ) -> Result<(), E> {
        assert!(slots.len() == sizes.count());
        let expected: *const [MaybeUninit<T>] = slots;
        let written: *const [T] = write(Self { slots, sizes })?;
        assert!(core::ptr::eq(written, expected as *const [T]));
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn fill(self, value: T) -> &'o mut [T] {
        fill_slots(self.slots, value)
    }

    /// Calls `next` for each element, in order.
    #[inline(always)]
    pub(crate) fn fill_with(self, mut next: impl FnMut() -> T) -> &'o mut [T] {
        for slot in self.slots.iter_mut() {
            slot.write(next());
        }
        // SAFETY: the loop wrote every slot.
        unsafe { self.slots.assume_init_mut() }
    }

    /// Writes `0, 1, ..` in row-major order.
    #[inline(always)]
    pub(crate) fn fill_with_indices(self) -> &'o mut [T]
    where
        T: Primitive,
    {
        let mut index = -1;
        self.fill_with(|| {
            index += 1;
            T::from_i64(index)
        })
    }

    #[inline(always)]
    pub(crate) fn copy_from_slice(self, elements: &[T]) -> &'o mut [T] {
        self.slots.write_copy_of_slice(elements)
    }

    /// Copies the elements of `source` in logical order, whatever its shape.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn copy<M: Mode>(self, source: Strided<T>) -> &'o mut [T] {
        if let Some(elements) = source
            .as_slice()
            .filter(|elements| M::INLINE || size_of_val(*elements) <= 1024)
        {
            return self.copy_from_slice(elements);
        }
        let layout = Layout::dense(source.sizes());
        assert!(layout.len() == self.slots.len());
        copy::<M, T>(StridedMut::new(self.slots, &layout), source);
        // SAFETY: `copy` wrote every element of a layout that covers the slots.
        unsafe { self.slots.assume_init_mut() }
    }

    /// Applies `op` to `a` and `b`, broadcast to `sizes`, which must have the element count of the
    /// output.
    #[cfg(feature = "std")]
    pub(crate) fn zip(
        self,
        sizes: &Sizes,
        op: &impl Map<T, T, Out = T>,
        a: Strided<T>,
        b: Strided<T>,
    ) -> &'o mut [T] {
        let layout = Layout::dense(sizes);
        assert!(layout.len() == self.slots.len());
        map::<OnHeap, T, T, (), _>(
            op,
            StridedMut::new(self.slots, &layout),
            (a, b, Strided::UNUSED),
        );
        // SAFETY: `map` wrote every element of a layout that covers the slots.
        unsafe { self.slots.assume_init_mut() }
    }

    /// Distributes rows of `len` elements among the threads. `write` receives a row index and the slots
    /// of a batch of rows from that index, and must return them initialised.
    #[inline(always)]
    pub(crate) fn write_rows<M: Mode>(
        self,
        len: usize,
        work: usize,
        write: impl Fn(usize, &mut [MaybeUninit<T>]) -> &mut [T] + Sync,
    ) -> &'o mut [T] {
        let write = identity(
            #[inline(always)]
            |first_row, slots: &mut [MaybeUninit<T>]| {
                let expected = slots as *const [MaybeUninit<T>] as *const [T];
                assert!(core::ptr::eq(write(first_row, slots), expected));
            },
        );
        if self.slots.is_empty() {
            return self.fill(T::from_bool(false));
        } else if const { M::INLINE }
            || self.slots.len() <= 2048 && partition::choose_thread_count(work) == 1
        {
            write(0, self.slots);
        } else {
            let rows_per_batch = (2048 / len).max(1);
            partition::split_slice(self.slots, len, work, |first_row, slots| {
                for (batch_index, slots) in slots.chunks_mut(rows_per_batch * len).enumerate() {
                    write(first_row + batch_index * rows_per_batch, slots);
                }
            });
        }
        // SAFETY: the batches cover the slots, and `write` returned each one initialised.
        unsafe { self.slots.assume_init_mut() }
    }

    /// Like `write_rows`, but zeroes each batch first. That costs little, as it also loads the batch
    /// into the cache.
    #[inline(always)]
    pub(crate) fn by_rows<M: Mode>(
        self,
        len: usize,
        work: usize,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> &'o mut [T] {
        self.write_rows::<M>(len, work, |first_row, slots| {
            let rows = fill_slots(slots, T::from_bool(false));
            write(first_row, rows);
            rows
        })
    }
}
