//! The size of one axis.

use super::tensor::Tensor;
use crate::backend::Storage;
use crate::element::Element;
use crate::shape::factor_sizes::FactorSizes;

use crate::shape::rules::{AxisOf, AxisParts};
use crate::shape::{Dim, Shape, op};

/// The size or dim of one axis, selected by name or by position.
pub trait SizeOps<S: Shape, W> {
    #[doc(hidden)]
    #[track_caller]
    fn read_axis_size(&self, axis: usize) -> usize;
    #[doc(hidden)]
    #[track_caller]
    fn read_axis_factors(&self, axis: usize) -> FactorSizes;

    /// The size of an axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch; Hidden = 4 }
    /// let x = zeros((Batch(8), Hidden));
    /// assert_eq!((x.size::<Batch>(), x.size::<Axis<-1>>()), (8, 4));
    /// ```
    #[inline(always)]
    #[track_caller]
    fn size<Ax: AxisOf<S, W, op::size>>(&self) -> usize {
        self.read_axis_size(Ax::INDEX)
    }

    /// The dim of an axis, to build another shape from.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch; Hidden = 4 }
    /// assert_eq!(arange((zeros((Batch(2), Hidden)).dim::<Batch>(),)), [0.0, 1.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn dim<Ax: AxisOf<S, W, op::size>>(&self) -> W::Dim
    where
        W: AxisParts<S, Ax, op::size>,
    {
        W::Dim::from_size(self.size::<Ax>())
            .expect("the sizes of a tensor match its shape type")
            .with_factor_sizes(self.read_axis_factors(Ax::INDEX))
    }

    /// The position of a named axis, to pass to a function that is generic over an axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch; Hidden = 4 }
    /// let _: Axis<1> = zeros((Batch(2), Hidden)).axis::<Hidden>();
    /// ```
    #[inline(always)]
    fn axis<Ax: AxisOf<S, W, op::size>>(&self) -> W::Position
    where
        W: AxisParts<S, Ax, op::size, Position: Default>,
    {
        Default::default()
    }
}

impl<S: Shape, T: Element, B: Storage, W> SizeOps<S, W> for Tensor<S, T, B> {
    #[inline(always)]
    fn read_axis_size(&self, axis: usize) -> usize {
        self.read_size(axis)
    }

    #[inline(always)]
    fn read_axis_factors(&self, axis: usize) -> FactorSizes {
        self.read_factors(axis)
    }
}
