//! The tensor type.

use crate::backend::{Backend, Heap, Inline, Storage};
use crate::element::Element;
use crate::layout::{AxisSet, Sizes};
use crate::shape::factor_sizes::FactorTable;
use crate::shape::{NamedSizes, Shape, Size};

/// An array with the shape `S` and elements of type `T`, held by the backend `B`.
///
/// Tensors are values: a write is never visible through a clone or a view. Ops that take an axis
/// are on the traits of the [prelude](crate::prelude), such as [`ReduceOps`](crate::ReduceOps) and
/// [`ViewOps`](crate::ViewOps).
///
/// ```
/// # use shapewise::prelude::*;
/// let x: Tensor<shape![2, 3]> = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!(x.matmul(x.t()), [[14.0, 32.0], [32.0, 77.0]]);
/// ```
// The second field is `()` unless a dim is a `DimProduct`.
#[repr(C)]
pub struct Tensor<S: Shape, T: Element = f32, B: Storage = Heap>(
    pub(crate) B::Data<S, T>,
    pub(crate) S::FactorTable,
);

/// An [`Inline`] matrix.
pub type Matrix<const ROWS: usize, const COLUMNS: usize, T = f32> =
    Tensor<(Size<ROWS>, Size<COLUMNS>), T, Inline>;

/// An [`Inline`] vector.
pub type Vector<const LEN: usize, T = f32> = Tensor<(Size<LEN>,), T, Inline>;

impl<S: Shape, T: Element, B: Backend> Clone for Tensor<S, T, B> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(B::share::<S, T>(&self.0), self.1)
    }
}

impl<S: Shape, T: Element> Copy for Tensor<S, T, Inline> {}

impl<S: Shape, T: Element, B: Storage> Tensor<S, T, B> {
    /// The dims, with the sizes of the run-time ones.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch }
    /// let (batch, _) = zeros((Batch(8), Size::<3>)).shape();
    /// assert_eq!(batch, Batch(8));
    /// ```
    #[inline]
    #[track_caller]
    pub fn shape(&self) -> S {
        let shape = S::from_sizes(self.read_sizes(AxisSet::ALL))
            .expect("the sizes of a tensor match its shape type");
        if const { S::HAS_PRODUCT } {
            self.note_factors_read(AxisSet::ALL);
            return shape.with_factor_sizes(self.1.as_slice());
        }
        shape
    }

    /// The size of each axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3]].sizes(), [1, 3]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn sizes(&self) -> Sizes {
        *self.read_sizes(AxisSet::ALL)
    }

    /// The number of elements on all axes together. Python's `len(x)` is [`size`](crate::SizeOps::size) of
    /// the first.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2, 3]).len(), 6);
    /// ```
    #[doc(alias = "nelement", alias = "numel")]
    #[inline(always)]
    #[track_caller]
    pub fn len(&self) -> usize {
        self.read_sizes(AxisSet::ALL).count()
    }

    /// Whether some axis has size 0.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(zeros([2, 0]).is_empty());
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The sizes, for code whose behaviour depends on those of `axes`. A trace then holds only for these values.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn read_sizes(&self, axes: AxisSet) -> &Sizes {
        B::note_read::<S, T>(&self.0, axes);
        self.named().sizes
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn read_size(&self, axis: usize) -> usize {
        self.read_sizes(AxisSet::NONE.with(axis))[axis]
    }

    /// The sizes, for checks and result sizes that the type inference of a trace repeats.
    #[inline(always)]
    pub(crate) fn named(&self) -> NamedSizes<'_> {
        let sizes = if const { S::IS_STATIC } {
            const { &S::SIZES }
        } else {
            B::sizes::<S, T>(&self.0)
        };
        S::named(sizes)
    }
}
