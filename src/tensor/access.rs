//! Reading, writing and comparing elements.

use super::tensor::Tensor;
use crate::backend::{Backend, Host, HostMut, Readable, Storage};
use crate::element::{Element, Float};
use crate::layout::Layout;
use crate::shape::rules::ElementCount;
use crate::shape::{Dim, NamedSizes, Shape, Size};
use crate::storage::{Iter, IterMut, Strided, StridedMut};
use core::ops::{Index, IndexMut};
use generic_array::{ArrayLength, GenericArray};

impl<S: Shape, T: Element, B: Host> Tensor<S, T, B> {
    #[inline(always)]
    pub(crate) fn read(&self) -> Strided<'_, T> {
        B::read::<S, T>(&self.0)
    }

    /// The sizes, strides and offset of the elements in their buffer.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2, 3]).t().layout().strides(), [1, 3]);
    /// ```
    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        self.read().layout()
    }

    /// One element, or `None` if `index` is out of bounds.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2]].get([0, 1]), Some(&2));
    /// assert_eq!(tensor![[1, 2]].get([1, 0]), None);
    /// ```
    #[inline(always)]
    pub fn get(&self, index: S::Index) -> Option<&T> {
        self.read().get(index.as_ref())
    }

    /// The elements in row-major order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(tensor![[1, 2], [3, 4]].t().iter().eq(&[1, 3, 2, 4]));
    /// ```
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        self.read().iter()
    }

    /// The elements as a slice, if they are contiguous in row-major order, as they are after `contiguous`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let x = tensor![[1, 2], [3, 4]];
    /// assert_eq!(x.as_slice(), Some(&[1, 2, 3, 4][..]));
    /// assert_eq!(x.t().as_slice(), None);
    /// ```
    #[inline(always)]
    pub fn as_slice(&self) -> Option<&[T]> {
        self.read().as_slice()
    }

    /// Copies the elements, in row-major order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().to_vec(), [1, 3, 2, 4]);
    /// ```
    #[doc(alias = "tolist")]
    #[cfg(feature = "std")]
    pub fn to_vec(&self) -> Vec<T> {
        crate::cpu::OnHeap::to_vec(self.read())
    }

    /// Copies the elements into a flat array, whose length the compiler computes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let flat: [i32; 4] = tensor![[1, 2], [3, 4]].to_flat().into_array();
    /// assert_eq!(flat, [1, 2, 3, 4]);
    /// ```
    pub fn to_flat<Len: ArrayLength>(&self) -> GenericArray<T, Len>
    where
        S: ElementCount<Len = Len>,
    {
        self.iter().copied().collect()
    }

    /// Copies the tensor to another backend.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let small: Vector<2> = tensor![1.0, 2.0].to::<Inline>();
    /// assert_eq!(small.to::<Heap>(), [1.0, 2.0]);
    /// ```
    #[inline]
    pub fn to<Other: Backend>(&self) -> Tensor<S, T, Other> {
        Tensor::create(self.named().sizes, |out| match self.as_slice() {
            Some(elements) => out.copy_from_slice(elements),
            None => out.copy::<B::Mode<S>>(self.read()),
        })
        .inherit_factors(&[self.factor_source()])
    }

    /// Whether the sizes are equal, and no two elements differ by more than `tolerance`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(tensor![1.0, 2.0].allclose(&tensor![1.0, 2.001], 0.01));
    /// ```
    pub fn allclose<Other: Host>(&self, other: &Tensor<S, T, Other>, tolerance: T) -> bool
    where
        T: Float,
    {
        are_all_pairs(self.read(), other.read(), |a, b| {
            (a == b) | (a.wrapping_sub(b).magnitude() <= tolerance)
        })
    }
}

pub(crate) fn are_all_pairs<T: Element>(
    left: Strided<T>,
    right: Strided<T>,
    predicate: impl Fn(T, T) -> bool,
) -> bool {
    // Within a chunk there is no early exit, so it vectorises.
    let check_chunk = |(a, b): (&[T], &[T])| {
        a.iter()
            .zip(b)
            .fold(true, |all, (&a, &b)| all & predicate(a, b))
    };
    left.sizes() == right.sizes()
        && match (left.as_slice(), right.as_slice()) {
            (Some(a), Some(b)) => a.chunks(256).zip(b.chunks(256)).all(check_chunk),
            _ => left
                .iter()
                .zip(right.iter())
                .all(|(&a, &b)| predicate(a, b)),
        }
}

impl<S: Shape, T: Element, B: HostMut> Tensor<S, T, B> {
    #[inline(always)]
    pub(crate) fn write(&mut self) -> StridedMut<'_, T> {
        B::write::<S, T>(&mut self.0)
    }

    /// A mutable reference to one element, or `None` if `index` is out of bounds.
    ///
    /// Like every write, it first copies a heap tensor that is shared or broadcast.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut x = tensor![1, 2];
    /// *x.get_mut([0]).unwrap() = 5;
    /// assert_eq!(x, [5, 2]);
    /// ```
    #[inline(always)]
    pub fn get_mut(&mut self, index: S::Index) -> Option<&mut T> {
        self.write().get(index.as_ref())
    }

    /// Mutable references to the elements, in row-major order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut x = tensor![1, 2];
    /// x.iter_mut().for_each(|element| *element *= 10);
    /// assert_eq!(x, [10, 20]);
    /// ```
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        self.write().iter_mut()
    }

    /// The elements as a mutable slice, if they are contiguous in row-major order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut x = tensor![2, 1];
    /// x.as_mut_slice().unwrap().sort();
    /// assert_eq!(x, [1, 2]);
    /// ```
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        self.write().into_slice()
    }
}

impl<T: Element, B: Storage> Tensor<(), T, B> {
    /// The one element of a tensor of rank 0.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0].sum_all().item(), 3.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn item(&self) -> T
    where
        B: Readable,
    {
        B::read_scalar::<T>(&self.0)
    }
}

impl<'a, S: Shape, T: Element, B: Host> IntoIterator for &'a Tensor<S, T, B> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, S: Shape, T: Element, B: HostMut> IntoIterator for &'a mut Tensor<S, T, B> {
    type Item = &'a mut T;
    type IntoIter = IterMut<'a, T>;

    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
    }
}

#[cold]
#[track_caller]
fn panic_out_of_bounds(index: impl AsRef<[usize]>, shape: NamedSizes) -> ! {
    let index = index.as_ref();
    panic!("index: {index:?} is outside the shape {shape}")
}

impl<S: Shape, T: Element, B: Host> Index<S::Index> for Tensor<S, T, B> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: S::Index) -> &T {
        match self.get(index) {
            Some(element) => element,
            None => panic_out_of_bounds(index, self.named()),
        }
    }
}

impl<S: Shape, T: Element, B: HostMut> IndexMut<S::Index> for Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: S::Index) -> &mut T {
        let elements = self.write();
        let sizes = elements.layout().sizes();
        match elements.get(index.as_ref()) {
            Some(element) => element,
            None => panic_out_of_bounds(index, S::named(sizes)),
        }
    }
}

impl<S: Shape, T: Element, B: Host, Other: Host> PartialEq<Tensor<S, T, Other>>
    for Tensor<S, T, B>
{
    fn eq(&self, other: &Tensor<S, T, Other>) -> bool {
        are_all_pairs(self.read(), other.read(), |a, b| a == b)
    }
}

impl<S: Shape, T: Element + Eq, B: Host> Eq for Tensor<S, T, B> {}

/// Compares with nested arrays, whatever the dims are called.
macro_rules! compare_with_arrays {
    ($($array:ty => $($len:ident $dim:ident),*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element, B: Host, $(const $len: usize, $dim: Dim),*> PartialEq<$array> for Tensor<($($dim,)*), T, B> {
            fn eq(&self, array: &$array) -> bool {
                type Exact<$(const $len: usize),*> = ($(Size<$len>,)*);
                let other = Strided::new(Exact::<$($len),*>::flat(array), const { &Exact::<$($len),*>::LAYOUT });
                are_all_pairs(self.read(), other, |a, b| a == b)
            }
        }
    )*};
}

compare_with_arrays! {
    [T; I] => I U;
    [[T; J]; I] => I U, J V;
    [[[T; K]; J]; I] => I U, J V, K W;
    [[[[T; L]; K]; J]; I] => I U, J V, K W, L X;
    [[[[[T; M]; L]; K]; J]; I] => I U, J V, K W, L X, M Y;
    [[[[[[T; N]; M]; L]; K]; J]; I] => I U, J V, K W, L X, M Y, N Z;
}
