//! Stacking and concatenation of tensors of one type, from an array or a slice.

use super::checks::{self, result_sizes};
use super::operand::OperandRef;
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::Concat;
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::Sizes;
use crate::shape::rules::{ArrayLen, NewAxisOf, StacksInto};
use crate::shape::{Dim, DimInfo, Shape, Size, op};

/// A tensor, or a reference to one.
pub trait Item {
    type Shape: Shape;
    type Element: Element;
    type Backend: Backend;

    fn tensor(&self) -> &Tensor<Self::Shape, Self::Element, Self::Backend>;
}

macro_rules! items {
    ($($item:ty),*) => {$(
        impl<S: Shape, T: Element, B: Backend> Item for $item {
            type Shape = S;
            type Element = T;
            type Backend = B;

            #[inline(always)]
            fn tensor(&self) -> &Tensor<S, T, B> {
                self
            }
        }
    )*};
}
items!(Tensor<S, T, B>, &Tensor<S, T, B>);

/// An array of tensors or of references to them, or with `std` a slice of those.
pub trait TensorList<S: Shape, T: Element, B: Backend> {
    /// Their number: static for an array, and `Dyn` for a slice.
    type Len: Dim;

    #[doc(hidden)]
    fn map_operands<'a, X>(
        &'a self,
        convert: impl Fn(OperandRef<'a, T, B>) -> X,
    ) -> impl AsRef<[X]>;
}

impl<I: Item, Len: Dim, const N: usize> TensorList<I::Shape, I::Element, I::Backend> for [I; N]
where
    Size<N>: ArrayLen<Dim = Len>,
{
    type Len = Len;

    #[inline(always)]
    fn map_operands<'a, X>(
        &'a self,
        convert: impl Fn(OperandRef<'a, I::Element, I::Backend>) -> X,
    ) -> impl AsRef<[X]> {
        self.each_ref()
            .map(|item| convert(item.tensor().as_operand()))
    }
}

#[cfg(feature = "std")]
impl<I: Item> TensorList<I::Shape, I::Element, I::Backend> for [I] {
    type Len = crate::shape::Dyn;

    fn map_operands<'a, X>(
        &'a self,
        convert: impl Fn(OperandRef<'a, I::Element, I::Backend>) -> X,
    ) -> impl AsRef<[X]> {
        self.iter()
            .map(|item| convert(item.tensor().as_operand()))
            .collect::<Vec<_>>()
    }
}

#[inline(always)]
#[track_caller]
fn apply_concat<S: Shape, O: Shape, T: Element, B: Backend>(
    op: &str,
    parts: &(impl TensorList<S, T, B> + ?Sized),
    kernel: Concat,
) -> Tensor<O, T, B> {
    let sizes = result_sizes!(O, [], {
        let named = parts.map_operands(|part| part.named);
        let axis = kernel.axis;
        let sizes = checks::concat(
            op,
            named.as_ref().iter().copied(),
            (!kernel.is_new).then_some(axis),
        );
        sizes.and_then(|sizes| {
            if kernel.is_new {
                Sizes::checked(op, &sizes.splice(axis..axis, &[named.as_ref().len()]))
            } else {
                Ok(sizes)
            }
        })
    });
    let data = B::run::<S, O, T, T, _>(
        kernel,
        parts.map_operands(|part| part.data).as_ref(),
        &[],
        sizes,
    );
    let result = Tensor::from_data(data.expect("the `Concat` kernel is infallible"));
    if const { O::HAS_PRODUCT } {
        return result.inherit_factors(parts.map_operands(|part| part.factor_source()).as_ref());
    }
    result
}

/// Stacking of a [`TensorList`] along a new axis.
pub trait StackOps<S: Shape, T: Element, B: Backend, Len, O: Shape>: TensorList<S, T, B> {
    /// Stacks the tensors along a new axis, at a position of the result.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!([tensor![1, 2], tensor![3, 4]].stack::<Axis<1>>(), [[1, 3], [2, 4]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If their run-time sizes differ, or if a slice is empty.
    #[inline(always)]
    #[track_caller]
    fn stack<Ax: NewAxisOf<S, Len, op::stack, Out = O>>(&self) -> Tensor<O, T, B> {
        apply_concat(
            "stack",
            self,
            Concat {
                axis: Ax::INDEX,
                is_new: true,
            },
        )
    }
}

impl<
    S: Shape,
    T: Element,
    B: Backend,
    Len,
    O: Shape,
    Parts: TensorList<S, T, B, Len = Len> + ?Sized,
> StackOps<S, T, B, Len, O> for Parts
{
}

/// [`stack`](StackOps::stack), where the caller names the dim of the new axis.
pub trait StackAsOps<S: Shape, T: Element, B: Backend, Len, O: Shape>: TensorList<S, T, B> {
    /// Stacks the tensors along a new axis with the dim `New`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Step }
    /// let states = vec![tensor![1, 2], tensor![3, 4], tensor![5, 6]];
    /// assert_eq!(states.stack_as::<Axis<0>, Step>().shape(), (Step(3), Size::<2>));
    /// ```
    ///
    /// # Panics
    ///
    /// Where `stack` does, and if a slice does not have the static size of `New`.
    #[inline(always)]
    #[track_caller]
    fn stack_as<Ax: NewAxisOf<S, New, op::stack, Out = O>, New: Dim>(&self) -> Tensor<O, T, B>
    where
        Len: StacksInto<New>,
    {
        let count = self.map_operands(|_| ()).as_ref().len();
        if New::from_size(count).is_none() {
            return Tensor::from_error(ShapeError::new(format_args!(
                "stack: {count} tensors do not make an axis of {}",
                DimInfo::pattern(&[New::INFO])
            )));
        }
        apply_concat(
            "stack",
            self,
            Concat {
                axis: Ax::INDEX,
                is_new: true,
            },
        )
    }
}

impl<
    S: Shape,
    T: Element,
    B: Backend,
    Len,
    O: Shape,
    Parts: TensorList<S, T, B, Len = Len> + ?Sized,
> StackAsOps<S, T, B, Len, O> for Parts
{
}

/// Concatenation of a [`TensorList`] along an axis that its tensors have.
#[cfg(feature = "std")]
pub trait ConcatAllOps<S: Shape, T: Element, B: Backend, W, O>: TensorList<S, T, B> {
    /// [`concat`](super::ConcatOps::concat) for any number of tensors of one type.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(vec![ones([1]), zeros([2])].concat_all::<Axis<0>>(), [1.0, 0.0, 0.0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim other than that of the concatenation axis differs, or if there are no
    /// tensors.
    #[track_caller]
    fn concat_all<Ax: crate::shape::rules::AxisOf<S, W, op::concat, With<crate::shape::Dyn> = O>>(
        &self,
    ) -> Tensor<O, T, B>
    where
        O: Shape,
    {
        apply_concat(
            "concat",
            self,
            Concat {
                axis: Ax::INDEX,
                is_new: false,
            },
        )
    }
}

#[cfg(feature = "std")]
impl<S: Shape, T: Element, B: Backend, W, O, Parts: TensorList<S, T, B> + ?Sized>
    ConcatAllOps<S, T, B, W, O> for Parts
{
}
