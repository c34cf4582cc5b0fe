//! Reductions, scans, sorting and pooling. ONNX leaves their order of NaN open, so each handles NaN explicitly.

use super::builder::{GraphBuilder, Value, is_float};
use super::proto::{self, Attribute, ValueInfo};
use crate::element::DType::*;
use crate::ir::{CumulativeOp, DimExpr, PoolOp, Pooling, ReduceOp};
use crate::layout::{AxisSet, Window};

pub(super) fn list_axes(axes: AxisSet, rank: usize) -> Vec<usize> {
    (0..rank).filter(|&axis| axes.has(axis)).collect()
}

pub(super) fn make_window_attributes(windows: &[Window]) -> Vec<Attribute> {
    let collect = |get: fn(&Window) -> usize| windows.iter().map(get);
    vec![
        Attribute::from_sizes("kernel_shape", collect(|window| window.width)),
        Attribute::from_sizes("strides", collect(|window| window.stride)),
        Attribute::from_sizes("dilations", collect(|window| window.dilation)),
        Attribute::from_sizes(
            "pads",
            collect(|window| window.before).chain(collect(|window| window.after)),
        ),
    ]
}

impl GraphBuilder {
    pub fn reduce(&mut self, op: &str, x: &Value, axes: &[usize], keepdim: bool) -> Value {
        self.emit_on_axes(
            op,
            x,
            axes,
            vec![Attribute::from_int("keepdims", keepdim.into())],
        )
    }

    /// 1 for each NaN, and otherwise 0.
    fn flag_nans(&mut self, x: &Value) -> Value {
        let is_nan = self.emit_predicate("IsNaN", &[x]);
        self.cast(&is_nan, F32)
    }

    /// Merges `axes` into one last axis, and returns the result with its dims.
    fn flatten_to_rows(
        &mut self,
        x: &Value,
        dims: &[DimExpr],
        axes: AxisSet,
    ) -> (Value, Vec<DimExpr>) {
        let [kept, merged] = [axes.complement(), axes].map(|set| list_axes(set, dims.len()));
        let get_dims = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| dims[axis].clone()));
        let row_dims = [get_dims(&kept), vec![DimExpr::product(&get_dims(&merged))]].concat();
        let permuted = self.permute(x, &[kept, merged].concat());
        (self.reshape(&permuted, &row_dims), row_dims)
    }

    /// Appends one slice of `fill` along each of `axes`, and updates `dims`.
    fn append_slices(
        &mut self,
        x: &Value,
        dims: &mut [DimExpr],
        axes: &[usize],
        fill: f64,
    ) -> Value {
        let fill = self.make_scalar(fill, x.dtype);
        axes.iter().fold(x.clone(), |x, &axis| {
            let len = std::mem::replace(&mut dims[axis], DimExpr::ONE);
            let slice = self.expand(&fill, dims);
            dims[axis] = len + 1;
            self.emit_with("Concat", &[&x, &slice], vec![Attribute::from_axis(axis)])
        })
    }

    pub fn lower_reduce(
        &mut self,
        op: ReduceOp,
        x: &Value,
        dims: &[DimExpr],
        axis_set: AxisSet,
        keepdim: bool,
    ) -> Value {
        let axes = &list_axes(axis_set, dims.len());
        match op {
            ReduceOp::Sum | ReduceOp::Prod if is_float(x.dtype) => {
                let wide = self.widen(x);
                self.reduce(
                    if op == ReduceOp::Sum {
                        "ReduceSum"
                    } else {
                        "ReduceProd"
                    },
                    &wide,
                    axes,
                    keepdim,
                )
            }
            // ONNX Runtime reduces integers in `f64`. The last element of a scan is exact, and wraps.
            ReduceOp::Sum | ReduceOp::Prod => {
                let (op, identity) = if op == ReduceOp::Sum {
                    (CumulativeOp::Sum, 0.0)
                } else {
                    (CumulativeOp::Prod, 1.0)
                };
                let wide = self.cast(x, I64);
                let (rows, mut row_dims) = self.flatten_to_rows(&wide, dims, axis_set);
                let axis = row_dims.len() - 1;
                let rows = self.append_slices(&rows, &mut row_dims, &[axis], identity);
                let totals = self.lower_cumulative(op, &rows, &row_dims, axis);
                let last = self.make_scalar(-1.0, I64);
                let result = self.emit_with(
                    "Gather",
                    &[&totals, &last],
                    vec![Attribute::from_axis(axis)],
                );
                self.emit_on_axes(
                    "Unsqueeze",
                    &result,
                    if keepdim { axes } else { &[] },
                    vec![],
                )
            }
            ReduceOp::Max | ReduceOp::Min => {
                let (name, bound, identity) = match op {
                    ReduceOp::Max => ("ReduceMax", "Max", f64::NEG_INFINITY),
                    _ => ("ReduceMin", "Min", f64::INFINITY),
                };
                let key = self.encode_ordered(x);
                let result = self.reduce(name, &key, axes, keepdim);
                if is_float(x.dtype) {
                    let flags = self.flag_nans(&key);
                    let nan_count = self.reduce("ReduceSum", &flags, axes, keepdim);
                    let has_nan = self.cast(&nan_count, Bool);
                    return self.fill_where(&has_nan, f64::NAN, &result);
                }
                // An empty reduction gives the limit of the wide type, which must become that of `x`.
                let limit = self.make_scalar(
                    if x.dtype == Bool {
                        identity.max(0.0)
                    } else {
                        identity
                    },
                    x.dtype,
                );
                let limit = self.encode_ordered(&limit);
                let result = self.emit(bound, &[&result, &limit]);
                self.flip_top_bit(result, x.dtype)
            }
            ReduceOp::ArgMax | ReduceOp::ArgMin => {
                let key = self.encode_ordered(x);
                let (rows, row_dims) = self.flatten_to_rows(&key, dims, axis_set);
                let axis = row_dims.len() - 1;
                let attributes = || {
                    vec![
                        Attribute::from_axis(axis),
                        Attribute::from_int("keepdims", 0),
                    ]
                };
                let name = if op == ReduceOp::ArgMax {
                    "ArgMax"
                } else {
                    "ArgMin"
                };
                let mut indices = self.emit_typed(name, &[&rows], attributes(), I64);
                if is_float(x.dtype) {
                    let flags = self.flag_nans(&rows);
                    let first_nan = self.emit_typed("ArgMax", &[&flags], attributes(), I64);
                    let nan_count = self.reduce("ReduceSum", &flags, &[axis], false);
                    let has_nan = self.cast(&nan_count, Bool);
                    indices = self.select(&has_nan, &first_nan, &indices);
                }
                self.emit_on_axes(
                    "Unsqueeze",
                    &indices,
                    if keepdim { axes } else { &[] },
                    vec![],
                )
            }
        }
    }

    pub fn lower_cumulative(
        &mut self,
        op: CumulativeOp,
        x: &Value,
        dims: &[DimExpr],
        axis: usize,
    ) -> Value {
        let x = if is_float(x.dtype) {
            self.widen(x)
        } else {
            self.cast(x, I64)
        };
        if self.get_static_size(&DimExpr::product(dims)) == Some(0) {
            return x;
        }
        if op == CumulativeOp::Sum {
            let axis = self.make_size(&axis.into());
            return self.emit("CumSum", &[&x, &axis]);
        }
        // Opset 23 has no `CumProd`. ONNX Runtime crashes on a `Scan` of no elements, so symbolic axes are padded.
        let symbolic_axes = Vec::from_iter((0..dims.len()).filter(|&axis| {
            self.get_static_size(&dims[axis])
                .is_none_or(|size| size == 0)
        }));
        let mut padded_dims = dims.to_vec();
        let x = self.append_slices(&x, &mut padded_dims, &symbolic_axes, 1.0);
        let one = self.make_scalar(1.0, x.dtype);
        let initial = self.expand(
            &one,
            &[&padded_dims[..axis], &padded_dims[axis + 1..]].concat(),
        );
        let [state, slice, product, copy, last, result] =
            [(); 6].map(|()| self.make_value("Scan", x.dtype));
        let body_start = self.graph.node.len();
        self.push_node("Mul", &[&state, &slice], vec![], &[&product]);
        self.push_node("Identity", &[&product], vec![], &[&copy]);
        let describe = |values: [Value; 2]| {
            values
                .map(|value| ValueInfo::new(&value.name, value.dtype, None))
                .into()
        };
        let body = proto::Graph {
            node: self.graph.node.split_off(body_start),
            name: "cumprod".into(),
            initializer: vec![],
            input: describe([state, slice]),
            output: describe([product, copy]),
        };
        let attributes = vec![
            Attribute::from_graph("body", body),
            Attribute::from_int("num_scan_inputs", 1),
            Attribute::from_sizes("scan_input_axes", [axis]),
            Attribute::from_sizes("scan_output_axes", [axis]),
        ];
        self.push_node("Scan", &[&initial, &x], attributes, &[&last, &result]);
        let starts = self.make_shape(&vec![DimExpr::ZERO; dims.len()]);
        let ends = self.make_shape(dims);
        self.emit("Slice", &[&result, &starts, &ends])
    }

    /// `TopK` is stable.
    fn find_top_indices(
        &mut self,
        key: &Value,
        axis: usize,
        descending: bool,
        count: &DimExpr,
    ) -> Value {
        let count = self.make_dim(count);
        let [values, indices] = [key.dtype, I64].map(|dtype| self.make_value("TopK", dtype));
        let attributes = vec![
            Attribute::from_axis(axis),
            Attribute::from_int("largest", descending.into()),
        ];
        self.push_node("TopK", &[key, &count], attributes, &[&values, &indices]);
        indices
    }

    pub fn lower_argsort(
        &mut self,
        x: &Value,
        axis: usize,
        descending: bool,
        len: &DimExpr,
        count: &DimExpr,
    ) -> Value {
        let key = self.encode_ordered(x);
        if !is_float(x.dtype) {
            return self.find_top_indices(&key, axis, descending, count);
        }
        // It sorts by value, and then stably by whether the value is NaN.
        let is_nan = self.emit_predicate("IsNaN", &[&key]);
        let key = self.fill_where(&is_nan, 0.0, &key);
        let order = self.find_top_indices(&key, axis, descending, len);
        let flags = self.cast(&is_nan, F32);
        let flags = self.emit_with(
            "GatherElements",
            &[&flags, &order],
            vec![Attribute::from_axis(axis)],
        );
        let positions = self.find_top_indices(&flags, axis, descending, count);
        self.emit_with(
            "GatherElements",
            &[&order, &positions],
            vec![Attribute::from_axis(axis)],
        )
    }

    pub fn lower_pool(
        &mut self,
        pooling: &Pooling,
        x: &Value,
        dims: &[DimExpr],
        result_dims: &[DimExpr],
    ) -> Value {
        let (leading, spatial) = dims.split_at(dims.len() - pooling.axis_count);
        let mut images = if is_float(x.dtype) {
            self.widen(x)
        } else {
            self.cast(x, F64)
        };
        if leading.len() != 2 {
            images = self.reshape(
                &images,
                &[&[DimExpr::product(leading), DimExpr::ONE], spatial].concat(),
            );
        }
        let mut attributes = make_window_attributes(&pooling.windows[2 - pooling.axis_count..]);
        let result = match pooling.op {
            PoolOp::Mean { counts_padding } => {
                attributes.push(Attribute::from_int(
                    "count_include_pad",
                    counts_padding.into(),
                ));
                self.emit_with("AveragePool", &[&images], attributes)
            }
            PoolOp::Max => {
                let result = self.emit_with("MaxPool", &[&images], attributes.clone());
                let flags = self.flag_nans(&images);
                let flags = self.emit_with("MaxPool", &[&flags], attributes);
                let has_nan = self.compare_with_scalar("Greater", &flags, 0.0);
                self.fill_where(&has_nan, f64::NAN, &result)
            }
        };
        if leading.len() == 2 {
            result
        } else {
            self.reshape(&result, result_dims)
        }
    }
}
