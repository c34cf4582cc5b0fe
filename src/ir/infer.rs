//! Type inference: the result types of an op, and the guards that its operands must satisfy.

use super::elementwise::{self, CompositeElementwise};
use super::*;
use crate::element::DType;
use crate::layout::{AxisSet, Einsum, INDICES, Window};

/// Returns the result types, and appends the guards. It panics if the operands have the wrong ranks or count.
pub(super) fn infer_types(
    op: &Op,
    inputs: &[&TensorType],
    guards: &mut Vec<Guard>,
) -> Vec<TensorType> {
    let mut checker = Checker(guards);
    match op {
        Op::Composite(op) => checker.infer_composite(op, inputs),
        Op::Fusion(body) => body
            .outputs
            .iter()
            .map(|&value| body.get_type(value).clone())
            .collect(),
        _ => vec![checker.infer_primitive(op, inputs)],
    }
}

struct Checker<'a>(&'a mut Vec<Guard>);

impl Checker<'_> {
    fn require(&mut self, guard: Guard) {
        if !guard.is_trivial() {
            self.0.push(guard);
        }
    }

    fn require_at_most(&mut self, low: impl Into<DimExpr>, high: impl Into<DimExpr>) {
        self.require(Guard::AtMost(low.into(), high.into()));
    }

    /// Returns the constant one, if there is one, since a static dim of a type must stay constant.
    fn unify(&mut self, left: &DimExpr, right: &DimExpr) -> DimExpr {
        if left != right {
            self.require(Guard::Equal(left.clone(), right.clone()));
        }
        if right.is_constant() { right } else { left }.clone()
    }

    fn require_equal(&mut self, left: &[DimExpr], right: &[DimExpr]) {
        assert_eq!(left.len(), right.len(), "the ranks of two operands differ");
        left.iter()
            .zip(right)
            .for_each(|(left, right)| _ = self.unify(left, right));
    }

    fn require_equal_except(&mut self, left: &[DimExpr], right: &[DimExpr], axis: usize) {
        self.require_equal(&left[..axis], &right[..axis]);
        self.require_equal(&left[axis + 1..], &right[axis + 1..]);
    }

    fn require_multiple(&mut self, dim: &DimExpr, divisor: &DimExpr) {
        self.unify(dim, &(dim / divisor * divisor));
    }

    fn require_square(&mut self, matrices: &TensorType) {
        self.unify(
            &matrices.dims[matrices.rank() - 2],
            &matrices.dims[matrices.rank() - 1],
        );
    }

    fn broadcast_dim(&mut self, left: &DimExpr, right: &DimExpr) -> DimExpr {
        match (left.is_one(), right.is_one()) {
            (true, _) => right.clone(),
            (_, true) => left.clone(),
            _ => self.unify(left, right),
        }
    }

    fn broadcast(&mut self, left: &[DimExpr], right: &[DimExpr]) -> Vec<DimExpr> {
        let (mut dims, shorter) = if left.len() < right.len() {
            (right.to_vec(), left)
        } else {
            (left.to_vec(), right)
        };
        for (dim, other) in dims.iter_mut().rev().zip(shorter.iter().rev()) {
            *dim = self.broadcast_dim(dim, other);
        }
        dims
    }

    /// The broadcast dims of all operands, with the element type of the first.
    fn infer_elementwise(&mut self, inputs: &[&TensorType]) -> TensorType {
        inputs[1..].iter().fold(inputs[0].clone(), |result, input| {
            match input.rank() == 0 || input.dims == result.dims {
                true => result,
                false => result.with_dims(self.broadcast(&result.dims, &input.dims)),
            }
        })
    }

    fn infer_view(&mut self, view: &ViewOp, x: &TensorType) -> TensorType {
        match view {
            ViewOp::Reshape(dims) => {
                // Factors that both sides share need no polynomial arithmetic.
                let mut source = x.dims.to_vec();
                let mut target = dims.to_vec();
                source.retain(|dim| {
                    target
                        .iter()
                        .position(|other| other == dim)
                        .map(|index| target.swap_remove(index))
                        .is_none()
                });
                let guard = Guard::Equal(DimExpr::product(&source), DimExpr::product(&target));
                if !guard.is_trivial() {
                    self.unify(&x.count(), &DimExpr::product(dims));
                }
                x.with_dims(dims.clone())
            }
            ViewOp::Broadcast { dims, added } => {
                assert_eq!(x.rank() + added.len(), dims.len());
                let kept = (0..dims.len()).filter(|&axis| !added.has(axis));
                for (source, axis) in x
                    .dims
                    .iter()
                    .zip(kept)
                    .filter(|(source, _)| !source.is_one())
                {
                    self.unify(source, &dims[axis]);
                }
                x.with_dims(dims.clone())
            }
            ViewOp::Permute(order) => x.with_dims(Dims::from_iter(
                order.iter().map(|&axis| x.dims[axis].clone()),
            )),
            &ViewOp::Slice {
                axis,
                ref start,
                ref len,
                step,
            } => {
                // An empty slice may start at the end of the axis.
                let is_occupied = len.minimum(1);
                let extent = (len - &is_occupied) * step.unsigned_abs();
                self.require_at_most(0, len);
                if step > 0 {
                    self.require_at_most(0, start);
                    self.require_at_most(start + extent + is_occupied, &x.dims[axis]);
                } else {
                    self.require_at_most(extent, start);
                    self.require_at_most(start + is_occupied, &x.dims[axis]);
                }
                x.with_dim(axis, len.clone())
            }
            ViewOp::Select { axis, index } => {
                self.require_at_most(0, index);
                self.require_at_most(index + 1, &x.dims[*axis]);
                reduce_dims(x, AxisSet::NONE.with(*axis), false)
            }
            ViewOp::Diagonals { sets, rank } => {
                x.with_dims(Dims::from_iter(sets[..*rank].iter().map(|set| {
                    let dims = (0..x.rank())
                        .filter(|&axis| set.has(axis))
                        .map(|axis| x.dims[axis].clone());
                    dims.reduce(|shortest, dim| shortest.minimum(dim))
                        .unwrap_or(DimExpr::ONE)
                })))
            }
        }
    }

    fn infer_matmul(&mut self, left: &TensorType, right: &TensorType) -> TensorType {
        let (left_batch, left_matrix) = left.dims.split_at(left.rank().saturating_sub(2));
        let (right_batch, right_matrix) = right.dims.split_at(right.rank().saturating_sub(2));
        let (depth, rows) = left_matrix.split_last().expect("a factor is not a scalar");
        self.unify(depth, &right_matrix[0]);
        let mut dims = self.broadcast(left_batch, right_batch);
        dims.extend(rows.iter().chain(&right_matrix[1..]).cloned());
        left.with_dims(dims)
    }

    fn infer_einsum(&mut self, equation: &Einsum, inputs: &[&TensorType]) -> TensorType {
        let mut extents = [DimExpr::ONE; INDICES];
        let mut ellipsis_rank = 0;
        for (term, input) in equation.inputs.iter().zip(inputs) {
            ellipsis_rank = ellipsis_rank.max(input.rank() - term.indices.len());
            for (&index, dim) in term.of_axes(input.rank()).iter().zip(&*input.dims) {
                extents[index] = self.broadcast_dim(&extents[index], dim);
            }
        }
        let rank =
            equation.output.indices.len() + equation.output.ellipsis.map_or(0, |_| ellipsis_rank);
        inputs[0].with_dims(Dims::from_iter(
            equation
                .output
                .of_axes(rank)
                .iter()
                .map(|&index| extents[index].clone()),
        ))
    }

    /// Replaces each of the last axes by the number of positions of its window.
    fn infer_windows(&mut self, x: &TensorType, windows: &[Window]) -> TensorType {
        let mut dims = x.dims.to_vec();
        for (dim, window) in dims.iter_mut().rev().zip(windows.iter().rev()) {
            let extent = (window.width - 1) * window.dilation + 1;
            let padded = &*dim + window.before + window.after;
            self.require_at_most(extent, &padded);
            *dim = (padded - extent) / window.stride + 1;
        }
        x.with_dims(dims)
    }

    fn infer_primitive(&mut self, op: &Op, inputs: &[&TensorType]) -> TensorType {
        let make_type = |dtype: DType, dims: &[DimExpr]| TensorType {
            element: dtype.into(),
            dims: dims.into(),
        };
        match (op, inputs) {
            (Op::Constant(literal), []) => TensorType {
                element: literal.element(),
                dims: literal
                    .layout()
                    .shape()
                    .iter()
                    .map(|&size| size.into())
                    .collect(),
            },
            (Op::Iota(len), []) => make_type(DType::I64, std::slice::from_ref(len)),
            (Op::Size(_, dtype), []) => make_type(*dtype, &[]),
            (Op::Identity(_) | Op::Copy, &[x, ..]) => x.clone(),
            (Op::View(view), [x]) => self.infer_view(view, x),

            (Op::Unary(UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag), [x]) => to_real(x),
            (Op::Unary(UnaryOp::Signbit), [x]) => x.with_dtype(DType::Bool),
            (Op::Unary(_), &[x]) => x.clone(),
            (Op::Binary(_), [left, right]) if left.element == right.element => {
                self.infer_elementwise(inputs)
            }
            (Op::Compare(_), [left, right]) if left.element == right.element => {
                self.infer_elementwise(inputs).with_dtype(DType::Bool)
            }
            (Op::Select, &[mask, if_true, if_false]) if if_true.element == if_false.element => {
                self.infer_elementwise(&[if_true, if_false, mask])
            }
            (Op::Cast(dtype), [x]) => x.with_dtype(*dtype),

            (&Op::Reduce { op, axes, keepdim }, [x]) => {
                let result = reduce_dims(x, axes, keepdim);
                match op {
                    ReduceOp::Sum | ReduceOp::Prod => to_total(&result),
                    ReduceOp::Max | ReduceOp::Min => result,
                    ReduceOp::ArgMax | ReduceOp::ArgMin => {
                        self.require_at_most(1, reduce_dims(x, axes.complement(), false).count());
                        result.with_dtype(DType::I64)
                    }
                }
            }
            (Op::Cumulative { .. }, [x]) => to_total(x),
            (Op::ArgSort { axis, count, .. }, [x]) => {
                let count = count.as_ref().unwrap_or(&x.dims[*axis]);
                self.require_at_most(count, &x.dims[*axis]);
                x.with_dim(*axis, count.clone()).with_dtype(DType::I64)
            }

            (&Op::Concat { axis, is_new }, [first, rest @ ..]) => {
                let mut dims = first.dims.to_vec();
                for part in rest {
                    for (index, (dim, other)) in dims.iter_mut().zip(&*part.dims).enumerate() {
                        *dim = if index == axis && !is_new {
                            &*dim + other
                        } else {
                            self.unify(dim, other)
                        };
                    }
                }
                if is_new {
                    dims.insert(axis, inputs.len().into());
                }
                first.with_dims(dims)
            }
            (&Op::IndexSelect { axis }, [x, indices]) => {
                x.with_dims([&x.dims[..axis], &indices.dims, &x.dims[axis + 1..]].concat())
            }
            (&Op::Gather { axis }, [x, indices]) => {
                self.require_equal_except(&x.dims, &indices.dims, axis);
                x.with_dims(indices.dims.clone())
            }
            (
                &Op::Scatter {
                    axis, by_slices, ..
                },
                &[x, source, indices],
            ) => {
                self.require_equal_except(&x.dims, &source.dims, axis);
                self.require_equal(
                    if by_slices {
                        &source.dims[axis..=axis]
                    } else {
                        &source.dims
                    },
                    &indices.dims,
                );
                x.clone()
            }
            (&Op::UpdateSlice { axis }, &[x, source, _]) => {
                self.require_equal_except(&x.dims, &source.dims, axis);
                x.clone()
            }

            (Op::MatMul, [left, right]) => self.infer_matmul(left, right),
            (Op::Einsum(equation), _) => self.infer_einsum(equation, inputs),
            (Op::Conv { windows, groups }, [x, weight]) => {
                let windows = &windows[4 - x.rank()..];
                self.unify(&x.dims[1], &(&weight.dims[1] * *groups));
                self.require_multiple(&weight.dims[0], &(*groups).into());
                self.require_equal(
                    &weight.dims[2..],
                    &Vec::from_iter(windows.iter().map(|window| window.width.into())),
                );
                self.infer_windows(x, windows)
                    .with_dim(1, weight.dims[0].clone())
            }
            (Op::Pool(pooling), [x]) => {
                // A window must not cover only padding.
                x.dims[x.rank() - pooling.axis_count..]
                    .iter()
                    .for_each(|dim| self.require_at_most(1, dim));
                self.infer_windows(x, &pooling.windows[2 - pooling.axis_count..])
            }

            (Op::Solve, [matrices, sides]) => {
                self.require_square(matrices);
                self.infer_matmul(matrices, sides)
            }
            (Op::Det, [matrices]) => {
                self.require_square(matrices);
                matrices.with_dims(&matrices.dims[..matrices.rank() - 2])
            }
            (Op::Cofactor | Op::Cholesky, &[matrices, ..]) => {
                self.require_square(matrices);
                matrices.clone()
            }
            (Op::Random { dtype, .. }, [seed]) => seed.with_dtype(*dtype),
            _ => panic!("cannot infer the type of {op:?} on {inputs:?}"),
        }
    }

    /// Returns the type of the result.
    fn check_attention(&mut self, inputs: &[&TensorType]) -> TensorType {
        let [queries, keys, values] = [0, 1, 2].map(|index| &inputs[index].dims);
        self.unify(&queries[0], &keys[0]);
        self.unify(&queries[3], &keys[3]);
        self.require_equal(&keys[..3], &values[..3]);
        self.require_multiple(&queries[1], &keys[1]);
        for bias in inputs[3..].iter().filter(|bias| bias.rank() > 0) {
            self.require_equal(&bias.dims, &inputs[0].with_dim(3, keys[2].clone()).dims);
        }
        swap_heads(&inputs[0].with_dim(3, values[3].clone()))
    }

    fn infer_composite(&mut self, op: &CompositeOp, inputs: &[&TensorType]) -> Vec<TensorType> {
        let x = inputs[0];
        let result = match *op {
            CompositeOp::Elementwise(ref op) => {
                infer_composite_element(op, self.infer_elementwise(inputs))
            }
            CompositeOp::Reduce { op, axes, keepdim } => {
                let result = reduce_dims(x, axes, keepdim);
                match op {
                    CompositeReduce::Mean | CompositeReduce::Norm => result,
                    CompositeReduce::WideMean | CompositeReduce::LogSum => result.to_native(),
                    CompositeReduce::WideNorm => result.with_dtype(DType::F64),
                    CompositeReduce::Any | CompositeReduce::All => result.with_dtype(DType::Bool),
                    CompositeReduce::CountNonzero => result.with_dtype(DType::I64),
                }
            }
            CompositeOp::Statistic {
                statistic: Statistic::MeanSquare,
                ..
            } => inputs[2].clone(),
            CompositeOp::Statistic { .. } => inputs[1].clone(),

            CompositeOp::Pad {
                axis,
                repeats,
                padding,
                ..
            } => x.with_dim(axis, &x.dims[axis] * repeats + padding),
            CompositeOp::OneHot {
                ref classes,
                element,
            } => TensorType {
                element,
                dims: x.dims.iter().chain([classes]).cloned().collect(),
            },
            CompositeOp::AddToView(ref view) => {
                let region = self.infer_view(view, x);
                self.require_equal(&region.dims, &inputs[1].dims);
                x.clone()
            }

            CompositeOp::Cross => {
                self.require_equal(&x.dims, &inputs[1].dims);
                self.unify(&x.dims[x.rank() - 1], &3.into());
                x.clone()
            }
            CompositeOp::Inverse => {
                self.require_square(x);
                x.clone()
            }
            CompositeOp::WideningMatMul => self.infer_matmul(x, inputs[1]),

            CompositeOp::Unfold {
                windows,
                ref positions,
                ..
            } => x.with_dims(
                [
                    &x.dims[..1],
                    positions,
                    &windows.map(|window| window.width.into()),
                    &x.dims[3..],
                ]
                .concat(),
            ),
            CompositeOp::Fold { ref image, .. } => {
                x.with_dims([&x.dims[..1], image, &x.dims[5..]].concat())
            }
            CompositeOp::ConvGradient { .. } => return vec![x.clone(), inputs[1].clone()],

            CompositeOp::Standardize { axis_count, .. } => {
                inputs[1..].iter().for_each(|weight| {
                    self.require_equal(&x.dims[x.rank() - axis_count..], &weight.dims)
                });
                x.clone()
            }
            CompositeOp::BatchNorm { axis } => {
                inputs[1..]
                    .iter()
                    .for_each(|channels| self.require_equal(&x.dims[axis..=axis], &channels.dims));
                if inputs.len() > 4 {
                    self.require_at_most(2, x.with_dim(axis, DimExpr::ONE).count());
                }
                x.clone()
            }
            CompositeOp::Attention { .. } => self.check_attention(inputs),
            CompositeOp::AttentionGradient { .. } => {
                self.check_attention(&inputs[1..]);
                return inputs[1..4].iter().map(|input| swap_heads(input)).collect();
            }
            CompositeOp::Rope => {
                self.unify(&x.dims[1], &inputs[1].dims[0]);
                self.unify(&x.dims[3], &(&inputs[1].dims[1] * 2));
                x.clone()
            }
            CompositeOp::Optimizer(OptimizerOp::Sgd { .. } | OptimizerOp::Adam { .. }) => {
                let (targets, gradient) = (&inputs[..inputs.len() - 2], inputs[inputs.len() - 2]);
                self.require_equal(&x.dims, &gradient.dims);
                targets[1..]
                    .iter()
                    .for_each(|state| self.require_equal(&state.dims, &[x.count()]));
                return targets.iter().map(|&target| target.clone()).collect();
            }

            CompositeOp::Sort { .. }
            | CompositeOp::Triangle { .. }
            | CompositeOp::PoolGradient(_)
            | CompositeOp::Softmax { .. }
            | CompositeOp::Check(_)
            | CompositeOp::SoftmaxGradient { .. }
            | CompositeOp::StandardizeGradient { .. }
            | CompositeOp::CumprodGradient
            | CompositeOp::Optimizer(OptimizerOp::IncrementStep { .. }) => x.clone(),
        };
        vec![result]
    }
}

/// `result` has the element type of the first operand.
fn infer_composite_element(op: &CompositeElementwise, result: TensorType) -> TensorType {
    use elementwise::*;
    match op {
        Isnan | Isinf | Isfinite => result.with_dtype(DType::Bool),
        Angle => to_real(&result),
        SquaredDifference | ExpShifted | HalfDifference | NormScale(_) => result.to_native(),
        Affine(dtype) => result.with_dtype(*dtype),
        _ => result,
    }
}

fn reduce_dims(x: &TensorType, axes: AxisSet, keepdim: bool) -> TensorType {
    x.with_dims(Dims::from_iter(x.dims.iter().enumerate().filter_map(
        |(axis, dim)| match axes.has(axis) {
            true => keepdim.then_some(DimExpr::ONE),
            false => Some(dim.clone()),
        },
    )))
}

fn swap_heads(x: &TensorType) -> TensorType {
    x.with_dims([0, 2, 1, 3].map(|axis| x.dims[axis].clone()))
}

fn to_real(x: &TensorType) -> TensorType {
    match x.element.dtype {
        Some(DType::Complex32) => x.with_dtype(DType::F32),
        Some(DType::Complex64) => x.with_dtype(DType::F64),
        _ => x.clone(),
    }
}

fn to_total(x: &TensorType) -> TensorType {
    use DType::*;
    match x.element.dtype {
        Some(Bool | I8 | I16 | I32) => x.with_dtype(I64),
        Some(U8 | U16 | U32) => x.with_dtype(U64),
        _ => x.clone(),
    }
}
