//! Array notation for the values of a builder, in which decompositions and gradient rules are written.

use super::elementwise::*;
use super::{
    CompositeOp, CompositeReduce, DimExpr, Dims, GradientRoute, Literal, Op, ReduceOp, Var, ViewOp,
};
use crate::element::DType;
use crate::layout::{AxisSet, Sizes};
use std::ops;

/// A value, or a number that becomes a constant with the element type of `like`.
pub(crate) trait IntoVar<'a> {
    fn into_var(self, like: Var<'a>) -> Var<'a>;
}

impl<'a> IntoVar<'a> for Var<'a> {
    fn into_var(self, _: Var<'a>) -> Var<'a> {
        self
    }
}

impl<'a> IntoVar<'a> for f64 {
    fn into_var(self, like: Var<'a>) -> Var<'a> {
        like.make_scalar(self)
    }
}

impl<'a> IntoVar<'a> for &Literal {
    fn into_var(self, like: Var<'a>) -> Var<'a> {
        like.emit(Op::Constant(self.clone()), &[])
            .cast(like.dtype())
    }
}

impl<'a> IntoVar<'a> for DimExpr {
    fn into_var(self, like: Var<'a>) -> Var<'a> {
        match self {
            Self::Constant(size) => like.make_scalar(size as f64),
            _ => like.emit(Op::Size(self, like.dtype()), &[]),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident => $op:ident;)*) => {$(
        impl<'a, Rhs: IntoVar<'a>> ops::$trait<Rhs> for Var<'a> {
            type Output = Self;

            fn $method(self, other: Rhs) -> Self {
                self.apply($op, &[other.into_var(self)])
            }
        }

        impl<'a> ops::$trait<Var<'a>> for f64 {
            type Output = Var<'a>;

            fn $method(self, other: Var<'a>) -> Var<'a> {
                self.into_var(other).apply($op, &[other])
            }
        }
    )*};
}

operators! {
    Add add => Add; Sub sub => Sub; Mul mul => Mul; Div div => Div; Rem rem => Rem;
    BitAnd bitand => Bitand; BitOr bitor => Bitor; BitXor bitxor => Bitxor;
}

impl ops::Neg for Var<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Neg, &[])
    }
}

impl ops::Not for Var<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(BitwiseNot, &[])
    }
}

macro_rules! methods {
    (unary: $($unary:ident)*; binary: $($binary:ident)*;) => { paste::paste! {
        impl<'a> Var<'a> {
            $(pub(crate) fn $unary(self) -> Self {
                self.apply([<$unary:camel>], &[])
            })*

            $(pub(crate) fn $binary(self, other: impl IntoVar<'a>) -> Self {
                self.apply([<$binary:camel>], &[other.into_var(self)])
            })*
        }
    } };
}

methods! {
    unary: abs signbit floor ceil round exp log log1p sqrt rsqrt erf sin cos tan atan sinh cosh tanh square sign isnan isinf isfinite sigmoid sigmoid_derivative;
    binary: eq ne lt le gt ge pow maximum minimum remainder floor_divide hypot copysign zero_where guarded_product;
}

impl<'a> Var<'a> {
    /// A constant with this element type.
    pub(crate) fn make_scalar(self, value: f64) -> Self {
        self.emit(Op::Constant(Literal::from_f64(value, self.dtype())), &[])
    }

    /// A broadcast constant with this element type.
    pub(crate) fn make_full(self, dims: &[DimExpr], value: f64) -> Self {
        self.make_scalar(value).broadcast_to(dims)
    }

    /// The `i64` indices below `len`, along an axis that `trailing_rank` axes of size 1 follow.
    pub(crate) fn make_iota(self, len: DimExpr, trailing_rank: usize) -> Self {
        let mut dims = vec![DimExpr::ONE; 1 + trailing_rank];
        dims[0] = len.clone();
        self.emit(Op::Iota(len), &[]).reshape(&dims)
    }

    /// The number of elements over `axes`, as an `f64` scalar.
    pub(crate) fn make_count(self, axes: AxisSet) -> Self {
        let like = self.emit(Op::Constant(Literal::scalar(0f64)), &[]);
        self.count_over(axes).into_var(like)
    }

    pub(crate) fn count_over(self, axes: AxisSet) -> DimExpr {
        DimExpr::product(&self.keep_dims(axes.complement()))
    }

    /// The dims, with 1 on `axes`.
    pub(crate) fn keep_dims(self, axes: AxisSet) -> Vec<DimExpr> {
        let dims = self.dims();
        (0..dims.len())
            .map(|axis| {
                if axes.has(axis) {
                    DimExpr::ONE
                } else {
                    dims[axis].clone()
                }
            })
            .collect()
    }

    pub(crate) fn last_axes(self, count: usize) -> AxisSet {
        AxisSet::range(self.rank() - count..self.rank())
    }

    /// The size of an axis, counted from 1 at the last.
    pub(crate) fn dim_from_end(self, offset: usize) -> DimExpr {
        self.dim(self.rank() - offset)
    }

    pub(crate) fn cast(self, dtype: DType) -> Self {
        if self.dtype() == dtype {
            self
        } else {
            self.apply(Op::Cast(dtype), &[])
        }
    }

    pub(crate) fn to_native(self) -> Self {
        self.get_type()
            .to_native()
            .element
            .dtype
            .map_or(self, |dtype| self.cast(dtype))
    }

    pub(crate) fn detach(self) -> Self {
        self.apply(Op::Identity(GradientRoute::Stop), &[])
    }

    pub(crate) fn contiguous(self) -> Self {
        self.apply(Op::Copy, &[])
    }

    /// `self` is the mask.
    pub(crate) fn select(self, if_true: impl IntoVar<'a>, if_false: Self) -> Self {
        self.apply(Op::Select, &[if_true.into_var(if_false), if_false])
    }

    pub(crate) fn clamp(self, low: f64, high: f64) -> Self {
        self.apply(
            Clamp([low, high].map(|bound| Literal::from_f64(bound, self.dtype()))),
            &[],
        )
    }

    pub(crate) fn reshape(self, dims: &[DimExpr]) -> Self {
        if *self.dims() == *dims {
            self
        } else {
            self.apply(ViewOp::Reshape(dims.into()), &[])
        }
    }

    pub(crate) fn flatten(self) -> Self {
        self.reshape(&[self.get_type().count()])
    }

    /// NumPy's broadcast.
    pub(crate) fn broadcast_to(self, dims: &[DimExpr]) -> Self {
        if *self.dims() == *dims {
            return self;
        }
        self.apply(
            ViewOp::Broadcast {
                dims: dims.into(),
                added: AxisSet::range(0..dims.len() - self.rank()),
            },
            &[],
        )
    }

    pub(crate) fn permute(self, order: &[usize]) -> Self {
        self.apply(ViewOp::Permute(Sizes::new(order)), &[])
    }

    pub(crate) fn unpermute(self, order: &[usize]) -> Self {
        self.permute(&Sizes::collect(
            (0..order.len()).filter_map(|axis| order.iter().position(|&source| source == axis)),
        ))
    }

    /// Swaps the last two axes.
    pub(crate) fn transpose(self) -> Self {
        let rank = self.rank();
        self.permute(&Sizes::collect((0..rank - 2).chain([rank - 1, rank - 2])))
    }

    pub(crate) fn flip(self, axis: usize) -> Self {
        self.apply(ViewOp::flip(axis, self.dim(axis)), &[])
    }

    pub(crate) fn narrow(
        self,
        axis: usize,
        start: impl Into<DimExpr>,
        len: impl Into<DimExpr>,
    ) -> Self {
        self.apply(
            ViewOp::Slice {
                axis,
                start: start.into(),
                len: len.into(),
                step: 1,
            },
            &[],
        )
    }

    pub(crate) fn concat(parts: &[Self], axis: usize) -> Self {
        match parts {
            &[only] => only,
            _ => parts[0].emit(
                Op::Concat {
                    axis,
                    is_new: false,
                },
                parts,
            ),
        }
    }

    /// Moves the elements toward the end of an axis by at most its size, and puts `fill` before them.
    pub(crate) fn shift(self, axis: usize, distance: impl Into<DimExpr>, fill: f64) -> Self {
        let distance = self.dim(axis).minimum(distance);
        let front = self.make_full(&self.get_type().with_dim(axis, distance.clone()).dims, fill);
        Self::concat(
            &[front, self.narrow(axis, 0, self.dim(axis) - distance)],
            axis,
        )
    }

    pub(crate) fn index_select(self, axis: usize, indices: Self) -> Self {
        self.apply(Op::IndexSelect { axis }, &[indices])
    }

    /// Adds the slices of `source` at a vector of indices.
    pub(crate) fn index_add(self, axis: usize, indices: Self, source: Self) -> Self {
        self.apply(
            Op::Scatter {
                axis,
                by_slices: true,
                accumulates: true,
            },
            &[source, indices],
        )
    }

    /// Zeroes each matrix above a diagonal.
    pub(crate) fn tril(self, offset: isize) -> Self {
        self.apply(
            CompositeOp::Triangle {
                keeps_upper: false,
                offset,
            },
            &[],
        )
    }

    pub(crate) fn matmul(self, other: Self) -> Self {
        self.apply(Op::MatMul, &[other])
    }

    /// It keeps the axes, as `max` and `mean` do.
    pub(crate) fn sum(self, axes: AxisSet) -> Self {
        match self.count_over(axes).is_one() && self.get_type().element.is_float() {
            true => self,
            false => self.apply(
                Op::Reduce {
                    op: ReduceOp::Sum,
                    axes,
                    keepdim: true,
                },
                &[],
            ),
        }
    }

    pub(crate) fn max(self, axes: AxisSet) -> Self {
        self.apply(
            Op::Reduce {
                op: ReduceOp::Max,
                axes,
                keepdim: true,
            },
            &[],
        )
    }

    pub(crate) fn mean(self, axes: AxisSet) -> Self {
        self.apply(
            CompositeOp::Reduce {
                op: CompositeReduce::Mean,
                axes,
                keepdim: true,
            },
            &[],
        )
    }

    /// The transpose of a broadcast from `dims`.
    pub(crate) fn sum_to(self, dims: &[DimExpr]) -> Self {
        let added = self.rank() - dims.len();
        let axes = (0..self.rank()).filter(|&axis| axis < added || dims[axis - added].is_one());
        let total = self.sum(axes.fold(AxisSet::NONE, AxisSet::with));
        total.reshape(&total.dims()[added..])
    }

    /// Divides `gradient` equally among the elements that equal `extremum`, their maximum or minimum over `axes`.
    pub(crate) fn share_among_extrema(self, extremum: Self, gradient: Self, axes: AxisSet) -> Self {
        let mask = self.apply(ExtremumMask, &[extremum]);
        (gradient / mask.sum(axes)).apply(ReluBackward, &[mask])
    }

    /// A vector of coefficients, reshaped to broadcast along `axis` of `x`.
    pub(crate) fn align_channels(self, x: Self, axis: usize) -> Self {
        self.reshape(&x.keep_dims(AxisSet::NONE.with(axis).complement()))
    }

    /// A matrix whose rows run over `axes`.
    pub(crate) fn to_rows(self, axes: AxisSet) -> Self {
        self.permute(&move_axes_last(self.rank(), axes))
            .reshape(&[axes.complement(), axes].map(|axes| self.count_over(axes)))
    }

    /// The inverse of `to_rows`, for a tensor with these dims.
    pub(crate) fn restore_axes(self, dims: &[DimExpr], axes: AxisSet) -> Self {
        let order = move_axes_last(dims.len(), axes);
        self.reshape(&Dims::from_iter(
            order.iter().map(|&axis| dims[axis].clone()),
        ))
        .unpermute(&order)
    }
}

fn move_axes_last(rank: usize, axes: AxisSet) -> Sizes {
    Sizes::collect(
        [false, true]
            .into_iter()
            .flat_map(|is_last| (0..rank).filter(move |&axis| axes.has(axis) == is_last)),
    )
}
