//! A heap tensor without its shape type. Nothing here is monomorphised for a new shape.

use super::arg::Arg;
use crate::cpu::{self, Flipped, Kernel, KernelError, Map, OnHeap, Output};
use crate::element::{Element, Input};
use crate::layout::{Layout, Sizes, View};
use crate::storage::memory::Memory;
use crate::storage::{Strided, StridedMut};
use std::convert::Infallible;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

/// Its invariant:
///
/// 1. `base.add(offset)` is an initialised element for every offset of the layout.
/// 2. `memory` keeps those alive. Without one, they are borrowed, and the buffer is only ever
///    exposed by shared reference, for no longer than that borrow.
/// 3. They are written only while `memory` is exclusive and the layout does not overlap.
// With the layout first, a move reads it back in the same 16-byte pieces that it was written in.
#[repr(C)]
pub struct Buffer<T> {
    pub(super) layout: Layout,
    pub(super) memory: Option<Memory>,
    pub(super) base: NonNull<T>,
}

// SAFETY: by invariant 3 it behaves as an `Arc<[T]>` does.
unsafe impl<T: Element> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Buffer<T> {}
impl<T: std::panic::RefUnwindSafe> std::panic::UnwindSafe for Buffer<T> {}
impl<T: std::panic::RefUnwindSafe> std::panic::RefUnwindSafe for Buffer<T> {}

impl<T: Element> Buffer<T> {
    #[inline]
    #[track_caller]
    fn try_create<E>(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> Result<&'o mut [T], E>,
    ) -> Result<Self, E> {
        let layout = Layout::dense(sizes);
        let (memory, base) = Memory::allocate::<T>(layout.len());
        // SAFETY: the memory is new, and has the capacity for `layout.len()` elements.
        let slots = unsafe { std::slice::from_raw_parts_mut(base.as_ptr().cast(), layout.len()) };
        Output::write_all(slots, sizes, write)?;
        Ok(Self {
            memory: Some(memory),
            base,
            layout,
        })
    }

    #[inline]
    #[track_caller]
    pub(crate) fn create(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> Self {
        let Ok(buffer) = Self::try_create::<Infallible>(sizes, |out| Ok(write(out)));
        buffer
    }

    /// Takes ownership of `elements`. Panics if the layout reaches outside it.
    pub(crate) fn from_vec(mut elements: Vec<T>, layout: Layout) -> Self {
        assert!(layout.min_buffer_len() <= elements.len());
        let base = NonNull::new(elements.as_mut_ptr()).expect("a vector's pointer is not null");
        let bytes = elements.capacity() * size_of::<T>();
        Self {
            memory: Some(Memory::with_owner(Arc::new(elements), bytes, true)),
            base,
            layout,
        }
    }

    /// Shares the elements that `select_elements` selects in `owner`, and never writes to them.
    pub(crate) fn from_owner<Owner: Send + Sync + 'static, E>(
        owner: Arc<Owner>,
        select_elements: impl FnOnce(&Owner) -> Result<(&[T], Layout), E>,
    ) -> Result<Self, E> {
        let (elements, layout) = select_elements(&owner)?;
        let base = get_base_pointer(Strided::new(elements, &layout));
        let bytes = size_of_val(elements);
        Ok(Self {
            memory: Some(Memory::with_owner(owner, bytes, false)),
            base,
            layout,
        })
    }

    /// # Safety
    ///
    /// The result must not outlive the elements' borrow, and safe code must receive only shared
    /// references to it.
    #[inline]
    pub(crate) unsafe fn borrowing(elements: Strided<T>) -> Self {
        Self {
            memory: None,
            base: get_base_pointer(elements),
            layout: *elements.layout(),
        }
    }

    #[inline(always)]
    pub(crate) fn read(&self) -> Strided<'_, T> {
        // SAFETY: the elements are initialised and alive (invariants 1 and 2), and writing requires
        // `&mut self`.
        unsafe { Strided::from_raw(self.base.as_ptr(), &self.layout) }
    }

    #[inline(always)]
    fn is_writable(&mut self) -> bool {
        self.memory.as_mut().is_some_and(Memory::acquire_exclusive) && !self.layout.may_overlap()
    }

    /// Copies first if the memory is shared or borrowed, or if the layout overlaps.
    #[inline(always)]
    pub(crate) fn write(&mut self) -> StridedMut<'_, T> {
        if !self.is_writable() {
            self.detach();
        }
        // SAFETY: the memory is exclusive, and no offset occurs twice.
        unsafe { StridedMut::from_raw(self.base.as_ptr(), &self.layout) }
    }

    /// `write`, as one row-major slice.
    #[inline]
    pub(crate) fn write_slice(&mut self) -> &mut [T] {
        if !self.layout.is_contiguous() {
            self.detach();
        }
        self.write().into_slice().expect("a copy is contiguous")
    }

    #[cold]
    fn detach(&mut self) {
        *self = Self::copy_of(self.read());
    }

    #[inline(never)]
    pub(crate) fn copy_of(source: Strided<T>) -> Self {
        Self::create(source.sizes(), |out| out.copy::<OnHeap>(source))
    }

    #[inline(never)]
    pub(crate) fn contiguous(&self) -> Self {
        if self.layout.is_contiguous() {
            self.clone()
        } else {
            Self::copy_of(self.read())
        }
    }

    /// A permutation is a constant, so when inlined it folds to a few moves.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn view(&self, view: &View) -> Option<Self> {
        let View::Permute(_) = view else {
            return self.view_or_copy(view);
        };
        let copy;
        let source = match self.memory {
            Some(_) => self,
            None => {
                copy = Self::copy_of(self.read());
                &copy
            }
        };
        source.shared_view(view)
    }

    #[inline(never)]
    fn view_or_copy(&self, view: &View) -> Option<Self> {
        self.shared_view(view).or_else(|| self.view_of_copy(view))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shared_view(&self, view: &View) -> Option<Self> {
        Some(Self {
            layout: self.layout.view(view)?,
            memory: Some(self.memory.as_ref()?.clone()),
            base: self.base,
        })
    }

    /// For a reshape that the strides do not allow, and for a result that would outlive a borrow.
    #[cold]
    #[inline(never)]
    fn view_of_copy(&self, view: &View) -> Option<Self> {
        if view.sizes(self.layout.sizes())?.count() < self.layout.len() {
            return self.read().with_view(view, Self::copy_of);
        }
        Self::copy_of(self.read()).view_or_copy(view)
    }

    /// The result has the memory order of the first full-sized input, so an op on a transpose
    /// accesses both sequentially.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn map<X: Input, Y: Input, Z: Input, Op: Map<X, Y, Z, Out = T>>(
        op: Op,
        inputs: (Strided<X>, Strided<Y>, Strided<Z>),
        sizes: &Sizes,
    ) -> Self {
        Self::map_inputs(op, sizes, inputs.0, inputs.1, inputs.2)
    }

    /// The inputs are separate arguments, so that they are passed in registers.
    #[inline(never)]
    #[track_caller]
    fn map_inputs<X: Input, Y: Input, Z: Input, Op: Map<X, Y, Z, Out = T>>(
        op: Op,
        sizes: &Sizes,
        a: Strided<X>,
        b: Strided<Y>,
        c: Strided<Z>,
    ) -> Self {
        let computed_layout;
        let layout = if a.layout().is_contiguous()
            && (std::ptr::eq(a.sizes(), sizes) || a.sizes() == sizes)
            && a.layout().offset() == 0
        {
            a.layout()
        } else {
            computed_layout = choose_result_layout(sizes, a.layout(), b.layout(), c.layout());
            &computed_layout
        };
        let (memory, base) = Memory::allocate::<T>(layout.len());
        // SAFETY: the memory is new, and the layout starts at 0, has no gaps and does not overlap.
        let out = unsafe { StridedMut::<MaybeUninit<T>>::from_raw(base.as_ptr().cast(), layout) };
        cpu::map::<OnHeap, X, Y, Z, Op>(&op, out, (a, b, c));
        Self {
            memory: Some(memory),
            base,
            layout: *layout,
        }
    }

    #[inline(never)]
    #[track_caller]
    pub(crate) fn combine<Op: Map<T, T, Out = T>>(
        op: Op,
        mut left: Arg<Self, T>,
        mut right: Arg<Self, T>,
        sizes: &Sizes,
    ) -> Self {
        if let Some(mut out) = Self::try_reuse(&mut left, sizes) {
            out.update(op, Self::read_arg(&right));
            out
        } else if let Some(mut out) = Self::try_reuse(&mut right, sizes) {
            out.update(Flipped(op), Self::read_arg(&left));
            out
        } else {
            Self::map(
                op,
                (
                    Self::read_arg(&left),
                    Self::read_arg(&right),
                    Strided::UNUSED,
                ),
                sizes,
            )
        }
    }

    /// Takes the buffer of an owned operand for the result, if it has `sizes`, has no gaps and is
    /// writable.
    #[inline]
    fn try_reuse(arg: &mut Arg<Self, T>, sizes: &Sizes) -> Option<Self> {
        let Arg::Owned(owned) = arg else { return None };
        let has_result_layout =
            owned.layout.sizes() == sizes && owned.layout.min_buffer_len() == owned.layout.len();
        (has_result_layout && owned.is_writable()).then(|| {
            let empty = Self {
                memory: None,
                base: owned.base,
                layout: const { Layout::dense(&Sizes::new(&[0])) },
            };
            std::mem::replace(*owned, empty)
        })
    }

    #[inline]
    fn read_arg<'a>(arg: &'a Arg<Self, T>) -> Strided<'a, T> {
        match arg {
            Arg::Borrowed(buffer) => buffer.read(),
            Arg::Owned(buffer) => buffer.read(),
            Arg::Scalar(value) => Strided::scalar(value),
        }
    }

    #[inline(never)]
    pub(crate) fn update<Op: Map<T, T, Out = T>>(&mut self, op: Op, other: Strided<T>) {
        if self.is_writable() {
            cpu::update::<OnHeap, T, T, Op>(&op, self.write(), other);
        } else {
            // One pass, where copying first would take two.
            let sizes = *self.layout.sizes();
            *self = Self::map(op, (self.read(), other, Strided::UNUSED), &sizes);
        }
    }

    #[inline(never)]
    #[track_caller]
    pub(crate) fn run<X, Aux, K: Kernel<X, Aux, Out = T>>(
        kernel: K,
        values: &[Strided<X>],
        auxiliary_inputs: &[Strided<Aux>],
        sizes: &Sizes,
    ) -> Result<Self, KernelError> {
        Self::try_create(sizes, |out| {
            cpu::run_on_heap(kernel, out, values, auxiliary_inputs)
        })
    }
}

#[inline]
fn get_base_pointer<T>(elements: Strided<T>) -> NonNull<T> {
    NonNull::new(elements.base().cast_mut())
        .expect("the base pointer of borrowed elements is not null")
}

#[inline(never)]
#[track_caller]
fn choose_result_layout(sizes: &Sizes, a: &Layout, b: &Layout, c: &Layout) -> Layout {
    let mut full_sized = [a, b, c].into_iter().filter(|input| input.sizes() == sizes);
    match full_sized.next() {
        Some(first) if !first.is_contiguous() && !full_sized.any(Layout::is_contiguous) => {
            first.compacted()
        }
        _ => Layout::dense(sizes),
    }
}

impl<T: Element> Clone for Buffer<T> {
    #[inline]
    fn clone(&self) -> Self {
        match &self.memory {
            Some(memory) => Self {
                memory: Some(memory.clone()),
                base: self.base,
                layout: self.layout,
            },
            None => Self::copy_of(self.read()),
        }
    }
}
