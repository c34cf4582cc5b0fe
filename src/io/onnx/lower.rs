//! Translates each op of the IR to ONNX nodes.

use super::builder::{GraphBuilder, Value, is_float};
use super::proto::Attribute;
use super::reduction::{list_axes, make_window_attributes};
use crate::element::DType;
use crate::io::error::{Result, fail};
use crate::ir::{
    CompositeElementwise, CompositeOp, CompositeReduce, DimExpr, Function, Node, Op, TensorType,
    ViewOp,
};
use crate::layout::{AxisSet, Einsum};

/// The element type, if ONNX computes with it.
pub(super) fn get_real_dtype(ty: &TensorType) -> Option<DType> {
    ty.element
        .dtype
        .filter(|dtype| !matches!(dtype, DType::Complex32 | DType::Complex64))
}

/// Fails if ONNX cannot express `node`.
pub(super) fn check_node(function: &Function, node: &Node) -> Result<()> {
    let mut types = node
        .inputs
        .iter()
        .copied()
        .chain(node.outputs())
        .map(|value| function.get_type(value));
    let element = function.get_type(node.output()).element;
    let reason = match (&node.op, types.find(|ty| get_real_dtype(ty).is_none())) {
        // The error names the op that reads it.
        (Op::Input(_), _) => return Ok(()),
        (_, Some(ty)) => format!("ONNX has no arithmetic on {}", ty.element),
        (Op::Solve | Op::Cofactor | Op::Cholesky | Op::Composite(CompositeOp::Inverse), _) => {
            "ONNX has no such op".into()
        }
        (Op::Random { .. }, _) => "ONNX cannot reproduce the random numbers of a seed".into(),
        (Op::Conv { .. } | Op::Det, _) if !element.is_float() => {
            format!("ONNX has no such op on {element}")
        }
        // Pooling of integers goes through `f64`.
        (Op::Pool(_), _) if !element.is_float() && element.size == 8 => {
            format!("ONNX has no such op on {element}")
        }
        _ => return Ok(()),
    };
    fail!(
        Unsupported,
        "cannot export the op `{}` at {}: {reason}",
        node.op.name(),
        node.origin.location
    )
}

/// The ONNX op with the semantics of a composite `node`. Engines optimise these, mostly for `f32` alone.
pub(super) fn find_fused_op(
    function: &Function,
    node: &Node,
) -> Option<(&'static str, Vec<Attribute>)> {
    use CompositeElementwise::*;
    let Op::Composite(op) = &node.op else {
        return None;
    };
    let x = function.get_type(*node.inputs.first()?);
    if x.to_native().element.dtype != Some(DType::F32) || x.count() == DimExpr::ZERO {
        return None;
    }
    Some(match *op {
        CompositeOp::Elementwise(Relu) => ("Relu", vec![]),
        CompositeOp::Elementwise(Sigmoid) => ("Sigmoid", vec![]),
        CompositeOp::Elementwise(Ceil) => ("Ceil", vec![]),
        CompositeOp::Elementwise(Isnan) => ("IsNaN", vec![]),
        CompositeOp::Elementwise(Isinf) => ("IsInf", vec![]),
        CompositeOp::Elementwise(Gelu) => ("Gelu", vec![]),
        CompositeOp::Elementwise(GeluTanh) => {
            ("Gelu", vec![Attribute::from_string("approximate", "tanh")])
        }
        CompositeOp::Softmax {
            is_log,
            axis_count: 1,
        } => (if is_log { "LogSoftmax" } else { "Softmax" }, vec![]),
        // With an `eps` of 0, ONNX gives NaN for a constant row.
        CompositeOp::Standardize {
            is_centred: true,
            eps,
            axis_count: axis_count @ 1..,
        } if node.inputs.len() == 3 && eps.get() as f32 > 0.0 => (
            "LayerNormalization",
            vec![
                Attribute::from_axis(x.rank() - axis_count),
                Attribute::from_float("epsilon", eps.get() as f32),
            ],
        ),
        CompositeOp::Triangle { keeps_upper, .. } => (
            "Trilu",
            vec![Attribute::from_int("upper", keeps_upper.into())],
        ),
        CompositeOp::BatchNorm { axis: 1 } if node.inputs.len() == 4 => (
            "BatchNormalization",
            vec![Attribute::from_float("epsilon", 0.0)],
        ),
        // ONNX leaves the mean of no elements undefined.
        CompositeOp::Reduce {
            op: CompositeReduce::Mean,
            axes,
            keepdim,
        } if list_axes(axes, x.rank())
            .iter()
            .all(|&axis| x.dims[axis].is_constant()) =>
        {
            (
                "ReduceMean",
                vec![Attribute::from_int("keepdims", keepdim.into())],
            )
        }
        _ => return None,
    })
}

impl GraphBuilder {
    /// Returns the only result of `node`, which has passed `check_node`.
    pub fn lower_node(&mut self, function: &Function, node: &Node, inputs: &[&Value]) -> Value {
        let ty = function.get_type(node.output());
        let dtype = ty.element.dtype.expect("the element type is built in");
        let get_dims = |index: usize| &*function.get_type(node.inputs[index]).dims;
        let result = match node.op {
            Op::Constant(ref elements) => self.make_constant(elements),
            Op::Iota(ref len) => self.make_iota(len),
            Op::Size(ref dim, _) => self.make_size(dim),
            Op::Identity(_) | Op::Copy => inputs[0].clone(),
            Op::View(ref view) => self.lower_view(view, inputs[0], get_dims(0), &ty.dims),

            Op::Unary(op) => self.lower_unary(op, inputs[0]),
            Op::Binary(op) => self.lower_binary(op, inputs[0], inputs[1]),
            Op::Compare(op) => self.lower_compare(op, inputs[0], inputs[1]),
            Op::Select => self.select(inputs[0], inputs[1], inputs[2]),
            Op::Cast(_) => self.lower_cast(inputs[0], dtype),

            Op::Reduce { op, axes, keepdim } => {
                self.lower_reduce(op, inputs[0], get_dims(0), axes, keepdim)
            }
            Op::Cumulative { op, axis } => self.lower_cumulative(op, inputs[0], get_dims(0), axis),
            Op::ArgSort {
                axis, descending, ..
            } => self.lower_argsort(
                inputs[0],
                axis,
                descending,
                &get_dims(0)[axis],
                &ty.dims[axis],
            ),

            Op::Concat { axis, is_new } => {
                let new_axes = if is_new { &[axis][..] } else { &[] };
                let parts = Vec::from_iter(
                    inputs
                        .iter()
                        .map(|part| self.emit_on_axes("Unsqueeze", part, new_axes, vec![])),
                );
                self.emit_with(
                    "Concat",
                    &Vec::from_iter(&parts),
                    vec![Attribute::from_axis(axis)],
                )
            }
            Op::IndexSelect { axis } => {
                self.emit_with("Gather", inputs, vec![Attribute::from_axis(axis)])
            }
            Op::Gather { axis } => {
                self.emit_with("GatherElements", inputs, vec![Attribute::from_axis(axis)])
            }
            Op::Scatter {
                axis,
                by_slices,
                accumulates,
            } => {
                let indices = if by_slices {
                    self.broadcast_indices(inputs[2], get_dims(1), axis)
                } else {
                    inputs[2].clone()
                };
                self.scatter(inputs[0], inputs[1], &indices, axis, accumulates)
            }
            Op::UpdateSlice { axis } => {
                let offsets = self.make_iota(&get_dims(1)[axis]);
                let indices = self.emit("Add", &[&offsets, inputs[2]]);
                let indices = self.broadcast_indices(&indices, get_dims(1), axis);
                self.scatter(inputs[0], inputs[1], &indices, axis, false)
            }

            Op::MatMul => self.emit_widened("MatMul", inputs, vec![]),
            Op::Einsum(equation) => {
                let dims = Vec::from_iter((0..inputs.len()).map(get_dims));
                self.lower_einsum(equation, inputs, &dims, &ty.dims)
            }
            Op::Conv {
                ref windows,
                groups,
            } => {
                let mut attributes = make_window_attributes(&windows[4 - ty.rank()..]);
                attributes.push(Attribute::from_int("group", groups as i64));
                self.emit_widened("Conv", inputs, attributes)
            }
            Op::Pool(ref pooling) => self.lower_pool(pooling, inputs[0], get_dims(0), &ty.dims),
            Op::Det => self.emit_widened("Det", inputs, vec![]),

            Op::Composite(ref op) => {
                let (name, attributes) =
                    find_fused_op(function, node).expect("other composites are decomposed");
                let x = self.widen(inputs[0]);
                match *op {
                    CompositeOp::Reduce { axes, .. } => {
                        self.emit_on_axes(name, &x, &list_axes(axes, get_dims(0).len()), attributes)
                    }
                    CompositeOp::Triangle { offset, .. } => {
                        let offset = self.make_size(&DimExpr::Constant(offset as i64));
                        self.emit_with(name, &[&x, &offset], attributes)
                    }
                    // `scale` includes the variance, and is doubled.
                    CompositeOp::BatchNorm { .. } => {
                        let [mean, scale, shift] = [1, 2, 3].map(|index| self.widen(inputs[index]));
                        let scale = self.emit_with_scalar("Mul", &scale, 0.5);
                        let one = self.make_scalar(1.0, x.dtype);
                        let variance = self.expand(&one, get_dims(1));
                        self.emit_with(name, &[&x, &scale, &shift, &mean, &variance], attributes)
                    }
                    _ if !is_float(dtype) => self.emit_predicate(name, &[&x]),
                    _ => self.emit_widened(name, &[&[&x], &inputs[1..]].concat(), attributes),
                }
            }
            Op::Solve | Op::Cofactor | Op::Cholesky | Op::Random { .. } => {
                unreachable!("`check_node` rejects the op")
            }
            Op::Input(_) => unreachable!("the caller binds the inputs"),
            Op::Fusion(_) => unreachable!("an export does not run the fusion pass"),
        };
        self.cast(&result, dtype)
    }

    fn emit_widened(&mut self, op: &str, inputs: &[&Value], attributes: Vec<Attribute>) -> Value {
        let inputs = Vec::from_iter(inputs.iter().map(|input| self.widen(input)));
        self.emit_with(op, &Vec::from_iter(&inputs), attributes)
    }

    /// Reshapes a vector so that it broadcasts along `axis` of `dims`.
    fn align_vector(&mut self, vector: &Value, dims: &[DimExpr], axis: usize) -> Value {
        self.emit_on_axes(
            "Unsqueeze",
            vector,
            &list_axes(AxisSet::NONE.with(axis).complement(), dims.len()),
            vec![],
        )
    }

    fn broadcast_indices(&mut self, indices: &Value, dims: &[DimExpr], axis: usize) -> Value {
        let indices = self.align_vector(indices, dims, axis);
        self.expand(&indices, dims)
    }

    fn scatter(
        &mut self,
        x: &Value,
        source: &Value,
        indices: &Value,
        axis: usize,
        accumulates: bool,
    ) -> Value {
        let [x, source] = [x, source].map(|value| {
            if accumulates {
                self.widen(value)
            } else {
                value.clone()
            }
        });
        let reduction =
            Attribute::from_string("reduction", if accumulates { "add" } else { "none" });
        self.emit_with(
            "ScatterElements",
            &[&x, indices, &source],
            vec![Attribute::from_axis(axis), reduction],
        )
    }

    /// The vector `0, step, ..` of `len` elements.
    fn make_offsets(&mut self, len: &DimExpr, step: &DimExpr) -> Value {
        let iota = self.make_iota(len);
        let step = self.make_size(step);
        self.emit("Mul", &[&iota, &step])
    }

    fn lower_view(
        &mut self,
        view: &ViewOp,
        x: &Value,
        dims: &[DimExpr],
        result_dims: &[DimExpr],
    ) -> Value {
        match *view {
            ViewOp::Reshape(_) => self.reshape(x, result_dims),
            ViewOp::Broadcast { added, .. } => {
                let x =
                    self.emit_on_axes("Unsqueeze", x, &list_axes(added, result_dims.len()), vec![]);
                self.expand(&x, result_dims)
            }
            ViewOp::Permute(ref order) => self.permute(x, &Vec::from_iter(order.iter().copied())),
            ViewOp::Slice {
                axis,
                ref start,
                ref len,
                step,
            } => {
                let step_dim = DimExpr::Constant(step as i64);
                if step > 0 {
                    let end = start + len * &step_dim;
                    let [start, end, axis, step] =
                        [start, &end, &axis.into(), &step_dim].map(|dim| self.make_dim(dim));
                    return self.emit("Slice", &[x, &start, &end, &axis, &step]);
                }
                // With a negative step, `Slice` would wrap an end below 0, and clamp the start of an empty slice.
                let offsets = self.make_offsets(len, &step_dim);
                let start = self.make_size(start);
                let indices = self.emit("Add", &[&offsets, &start]);
                self.emit_with("Gather", &[x, &indices], vec![Attribute::from_axis(axis)])
            }
            ViewOp::Select { axis, ref index } => {
                let index = self.make_size(index);
                self.emit_with("Gather", &[x, &index], vec![Attribute::from_axis(axis)])
            }
            ViewOp::Diagonals { ref sets, rank } => {
                let mut terms = vec![self.make_size(&DimExpr::ZERO)];
                for (axis, &set) in sets[..rank].iter().enumerate() {
                    let sources = list_axes(set, dims.len());
                    let stride = sources.iter().fold(DimExpr::ZERO, |sum, source| {
                        sum + DimExpr::product(&dims[source + 1..])
                    });
                    let offsets = self.make_offsets(&result_dims[axis], &stride);
                    terms.push(self.align_vector(&offsets, result_dims, axis));
                }
                let indices = self.fold("Add", terms);
                let flat = self.reshape(x, &[DimExpr::product(dims)]);
                self.emit("Gather", &[&flat, &indices])
            }
        }
    }

    /// ONNX does not broadcast a labelled axis of size 1, so the equation omits those axes, and scalar operands.
    fn lower_einsum(
        &mut self,
        equation: Einsum,
        inputs: &[&Value],
        dims: &[&[DimExpr]],
        result_dims: &[DimExpr],
    ) -> Value {
        let get_labels = |indices: &[usize], dims: &[DimExpr]| -> String {
            let kept = indices.iter().zip(dims).filter(|(_, dim)| !dim.is_one());
            kept.filter_map(|(&index, _)| ('a'..='z').chain('A'..='Z').nth(index))
                .collect()
        };
        // ONNX Runtime crashes on a sum of no terms.
        if dims
            .iter()
            .any(|dims| self.get_static_size(&DimExpr::product(dims)) == Some(0))
        {
            let zero = self.make_scalar(0.0, inputs[0].dtype);
            return self.expand(&zero, result_dims);
        }
        let mut factors = vec![];
        let mut operands = vec![];
        let mut terms = vec![];
        for ((term, input), dims) in equation.inputs.iter().zip(inputs).zip(dims) {
            let unit_axes = Vec::from_iter((0..dims.len()).filter(|&axis| dims[axis].is_one()));
            let wide = self.widen(input);
            let operand = self.emit_on_axes("Squeeze", &wide, &unit_axes, vec![]);
            if unit_axes.len() == dims.len() {
                factors.push(operand);
            } else {
                operands.push(operand);
                terms.push(get_labels(
                    &Vec::from_iter(term.of_axes(dims.len()).iter().copied()),
                    dims,
                ));
            }
        }
        if !operands.is_empty() {
            let output = get_labels(
                &Vec::from_iter(equation.output.of_axes(result_dims.len()).iter().copied()),
                result_dims,
            );
            let text =
                Attribute::from_string("equation", &format!("{}->{output}", terms.join(",")));
            factors.push(self.emit_with("Einsum", &Vec::from_iter(&operands), vec![text]));
        }
        let product = self.fold("Mul", factors);
        self.reshape(&product, result_dims)
    }
}
