//! Dispatch of views, elementwise ops and kernels to a backend.

use super::checks::{self, result_sizes};
use super::operand::{Operand, OperandRef};
use super::tensor::Tensor;
use crate::backend::{Backend, Operands, Recordable, ToOp};
use crate::cpu::{Kernel, Update};
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::{AxisSet, SizeRule, Sizes, View};
use crate::shape::factor_sizes::FactorSource;
use crate::shape::{DimInfo, NamedSizes, Shape};

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn from_error(error: ShapeError) -> Self {
        Self::from_data(B::fail::<S, T>(error))
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_view<O: Shape>(&self, op: &str, view: &View) -> Tensor<O, T, B> {
        self.apply_view_by(op, view, SizeRule::Given)
    }

    /// `apply_view`, for a view whose sizes `rule` derives from those of `self`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_view_by<O: Shape>(
        &self,
        op: &str,
        view: &View,
        rule: SizeRule,
    ) -> Tensor<O, T, B> {
        match B::view::<S, O, T>(&self.0, view, rule) {
            Some(data) if DimInfo::matches_sizes(O::DIMS, B::sizes::<O, T>(&data)) => {
                Tensor::from_data(data).inherit_factors(&[self.factor_source()])
            }
            _ => Tensor::from_error(checks::make_view_error(op, self.named(), view, O::DIMS)),
        }
    }

    /// Adds the axes `added`, with the sizes that `like` has on them.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn broadcast_like<O: Shape, R: Shape, U: Element>(
        &self,
        like: &Tensor<R, U, B>,
        added: AxisSet,
    ) -> Tensor<O, T, B> {
        let mut source_sizes = self.named().sizes.iter().copied();
        let sizes = like
            .named()
            .sizes
            .iter()
            .enumerate()
            .filter_map(|(axis, &size)| {
                if added.has(axis) {
                    Some(size)
                } else {
                    source_sizes.next()
                }
            });
        let sizes = &checks::or_fail!(Sizes::checked("broadcast", &Sizes::collect(sizes)));
        Tensor::from_data(B::broadcast_like::<S, R, O, T, U>(
            &self.0, &like.0, added, sizes,
        ))
        .inherit_factors(&[self.factor_source(), like.factor_source()])
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_unary<Op: Recordable<T>>(&self, op: Op) -> Tensor<S, Op::Out, B> {
        let unused = B::scalar_operand(&());
        let inputs = (self.as_operand().data, unused, unused);
        Tensor(
            B::map::<S, T, (), (), Op>(op, inputs, self.named().sizes),
            self.1,
        )
    }

    /// An elementwise op with an operand of the shape `R`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_binary<R: Shape, O: Shape, U: Element, Op: Recordable<T, U>>(
        &self,
        name: &str,
        op: Op,
        other: OperandRef<U, B>,
    ) -> Tensor<O, Op::Out, B> {
        let sizes = result_sizes!(
            O,
            [S, R],
            checks::broadcast(name, self.named(), other.named)
        );
        let inputs = (self.as_operand().data, other.data, B::scalar_operand(&()));
        Tensor::from_data(B::map::<O, T, U, (), Op>(op, inputs, sizes))
            .inherit_factors(&[self.factor_source(), other.factor_source()])
    }

    /// An elementwise op with operands of the shapes `Second` and `Third`. `Both` is the broadcast
    /// of `S` and `Second`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_ternary<
        Second: Shape,
        Third: Shape,
        Both: Shape,
        O: Shape,
        U: Element,
        V: Element,
        Op: Recordable<T, U, V>,
    >(
        &self,
        name: &str,
        op: Op,
        second: OperandRef<U, B>,
        third: OperandRef<V, B>,
    ) -> Tensor<O, Op::Out, B> {
        let broadcast_pair = NamedSizes {
            sizes: result_sizes!(
                Both,
                [S, Second],
                checks::broadcast(name, self.named(), second.named)
            ),
            dims: Both::DIMS,
        };
        let sizes = result_sizes!(
            O,
            [Both, Third],
            checks::broadcast(name, broadcast_pair, third.named)
        );
        let inputs = (self.as_operand().data, second.data, third.data);
        Tensor::from_data(B::map::<O, T, U, V, Op>(op, inputs, sizes)).inherit_factors(&[
            self.factor_source(),
            second.factor_source(),
            third.factor_source(),
        ])
    }

    /// An elementwise op whose result may reuse the buffer of an owned operand.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_operator<L: Operand<T, B>, R: Operand<T, B>>(
        name: &str,
        op: impl Recordable<T, T, Out = T>,
        mut left: L,
        mut right: R,
    ) -> Self {
        let (left_arg, left_table) = left.arg();
        let (right_arg, right_table) = right.arg();
        let sizes = result_sizes!(S, [L::Shape, R::Shape], {
            let left = NamedSizes {
                sizes: left_arg.sizes::<L::Shape, B>(),
                dims: L::Shape::DIMS,
            };
            checks::broadcast(
                name,
                left,
                NamedSizes {
                    sizes: right_arg.sizes::<R::Shape, B>(),
                    dims: R::Shape::DIMS,
                },
            )
        });
        let data = B::combine::<L::Shape, R::Shape, S, T, _>(op, left_arg, right_arg, sizes);
        Self::from_data(data).inherit_factors(&[
            FactorSource {
                dims: L::Shape::DIMS,
                table: left_table,
            },
            FactorSource {
                dims: R::Shape::DIMS,
                table: right_table,
            },
        ])
    }

    /// An elementwise op in place, with an operand of the shape `R` that broadcasts into `S`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn update<R: Shape>(
        &mut self,
        name: &str,
        op: impl Recordable<T, T, Out = T>,
        other: OperandRef<T, B>,
    ) {
        if const { !(S::IS_STATIC && R::IS_STATIC) }
            && let Err(error) = checks::broadcast(name, self.named(), other.named)
        {
            *self = Self::from_error(error);
        } else {
            B::update::<S, T, _>(op, &mut self.0, other.data);
        }
    }

    /// Runs a kernel whose first operand is `self`. If the result has dims of another, call `inherit_factors` on it.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_kernel<O: Shape, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        &self,
        name: &str,
        kernel: K,
        (values, auxiliary_inputs): (Operands<'_, '_, B, T>, Operands<'_, '_, B, Aux>),
        sizes: &Sizes,
    ) -> Tensor<O, K::Out, B> {
        let make_error = |error| checks::make_kernel_error(name, self.named(), error);
        let data =
            B::compute::<S, O, T, Aux, K>(kernel, (values, auxiliary_inputs), sizes, make_error);
        Tensor::from_data(data).inherit_factors(&[self.factor_source()])
    }

    /// Runs an update whose only target is `self`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn modify<Aux: Element>(
        &mut self,
        name: &str,
        update: impl Update<T, Aux> + ToOp,
        (values, auxiliary_inputs): (Operands<'_, '_, B, T>, Operands<'_, '_, B, Aux>),
    ) {
        if let Err(error) =
            B::modify::<S, (), T, Aux, _, 0>(update, &mut self.0, [], values, auxiliary_inputs)
        {
            *self = Self::from_error(checks::make_kernel_error(name, self.named(), error));
        }
    }

    /// Runs a kernel whose only operand is `self`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_unary_kernel<O: Shape, K: Kernel<T> + ToOp>(
        &self,
        name: &str,
        kernel: K,
        sizes: &Sizes,
    ) -> Tensor<O, K::Out, B> {
        self.apply_kernel::<O, T, K>(name, kernel, (&[self.as_operand().data], &[]), sizes)
    }
}

/// Gives the methods of an extension trait access to the tensor.
///
/// An op that takes an axis is on such a trait. The axis's witness and the result's shape are
/// parameters of the trait, so they are inferred and the turbofish needs no `_`.
pub trait AsTensor<S: Shape, T: Element, B: Backend> {
    fn tensor(&self) -> &Tensor<S, T, B>;
}

impl<S: Shape, T: Element, B: Backend> AsTensor<S, T, B> for Tensor<S, T, B> {
    #[inline(always)]
    fn tensor(&self) -> &Self {
        self
    }
}
