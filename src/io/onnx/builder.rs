//! Appends ONNX nodes, and computes symbolic sizes from the shapes of the graph inputs.

use super::proto::{self, Attribute, Dimension, ValueInfo};
use crate::element::DType::{self, *};
use crate::ir::{Atom, DimExpr, Literal};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// A value of the ONNX graph.
#[derive(Clone)]
pub(super) struct Value {
    pub name: Rc<str>,
    pub dtype: DType,
}

/// The names that are in use in one namespace.
#[derive(Default)]
pub(super) struct Names(FxHashSet<String>);

impl Names {
    /// Returns `false` if `name` is in use.
    pub fn reserve(&mut self, name: &str) -> bool {
        self.0.insert(name.into())
    }

    /// Reserves `name`, with a numeric suffix if it is in use.
    pub fn make_unique(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        let mut suffix = 0;
        while !self.reserve(&candidate) {
            suffix += 1;
            candidate = format!("{name}_{suffix}");
        }
        candidate
    }
}

/// A symbol that may take other values than the traced one.
pub(super) struct FreeSymbol {
    pub param: String,
    /// A graph input, and its axis that has this size.
    pub input: Value,
    pub axis: usize,
}

#[derive(Default)]
pub(super) struct GraphBuilder {
    pub graph: proto::Graph,
    pub names: Names,
    /// The elements of each initializer of `graph`.
    pub tensors: Vec<Literal>,
    /// The traced value of each symbol.
    pub symbols: Vec<i64>,
    pub free_symbols: FxHashMap<usize, FreeSymbol>,
    constants: FxHashMap<Literal, Value>,
    dims: FxHashMap<DimExpr, Value>,
    shapes: FxHashMap<Vec<DimExpr>, Value>,
}

pub(super) fn is_float(dtype: DType) -> bool {
    matches!(dtype, F16 | Bf16 | F32 | F64)
}

/// A type that ONNX Runtime has most kernels for. It holds each value of `dtype`, but a `u64` only as its bits.
pub(super) fn get_compute_dtype(dtype: DType) -> DType {
    match dtype {
        F16 | Bf16 => F32,
        Bool | I8 | I16 | U8 | U16 => I32,
        U32 | U64 => I64,
        _ => dtype,
    }
}

impl GraphBuilder {
    pub fn make_value(&mut self, prefix: &str, dtype: DType) -> Value {
        let name = format!("{prefix}_{}", self.names.0.len());
        Value {
            name: self.names.make_unique(&name).into(),
            dtype,
        }
    }

    pub fn push_node(
        &mut self,
        op: &str,
        inputs: &[&Value],
        attribute: Vec<Attribute>,
        outputs: &[&Value],
    ) {
        let get_names =
            |values: &[&Value]| values.iter().map(|value| value.name.to_string()).collect();
        self.graph.node.push(proto::Node {
            input: get_names(inputs),
            output: get_names(outputs),
            op_type: op.into(),
            attribute,
        });
    }

    /// Appends a node whose result has the element type `dtype`.
    pub fn emit_typed(
        &mut self,
        op: &str,
        inputs: &[&Value],
        attributes: Vec<Attribute>,
        dtype: DType,
    ) -> Value {
        let output = self.make_value(op, dtype);
        self.push_node(op, inputs, attributes, &[&output]);
        output
    }

    /// Appends a node whose result has the element type of its first input.
    pub fn emit_with(&mut self, op: &str, inputs: &[&Value], attributes: Vec<Attribute>) -> Value {
        self.emit_typed(op, inputs, attributes, inputs[0].dtype)
    }

    pub fn emit(&mut self, op: &str, inputs: &[&Value]) -> Value {
        self.emit_with(op, inputs, vec![])
    }

    pub fn emit_predicate(&mut self, op: &str, inputs: &[&Value]) -> Value {
        self.emit_typed(op, inputs, vec![], Bool)
    }

    /// Appends an arithmetic op whose second operand is a constant.
    pub fn emit_with_scalar(&mut self, op: &str, x: &Value, scalar: f64) -> Value {
        let scalar = self.make_scalar(scalar, x.dtype);
        self.emit(op, &[x, &scalar])
    }

    pub fn compare_with_scalar(&mut self, op: &str, x: &Value, scalar: f64) -> Value {
        let scalar = self.make_scalar(scalar, x.dtype);
        self.emit_predicate(op, &[x, &scalar])
    }

    /// ONNX's `Cast`, which wraps integers, and is undefined for a float outside the range of an integer type.
    pub fn cast(&mut self, x: &Value, dtype: DType) -> Value {
        if x.dtype == dtype {
            return x.clone();
        }
        self.emit_typed(
            "Cast",
            &[x],
            vec![Attribute::from_int(
                "to",
                proto::get_data_type(dtype).into(),
            )],
            dtype,
        )
    }

    pub fn widen(&mut self, x: &Value) -> Value {
        self.cast(x, get_compute_dtype(x.dtype))
    }

    pub fn select(&mut self, mask: &Value, if_true: &Value, if_false: &Value) -> Value {
        let [first, second] = [if_true, if_false].map(|branch| self.widen(branch));
        let result = self.emit_typed("Where", &[mask, &first, &second], vec![], first.dtype);
        self.cast(&result, if_true.dtype)
    }

    pub fn fill_where(&mut self, mask: &Value, scalar: f64, x: &Value) -> Value {
        let scalar = self.make_scalar(scalar, x.dtype);
        self.select(mask, &scalar, x)
    }

    pub fn add_initializer(&mut self, value: &Value, elements: Literal) {
        self.graph.initializer.push(proto::Tensor {
            dims: elements
                .layout()
                .shape()
                .iter()
                .map(|&size| size as i64)
                .collect(),
            data_type: proto::get_data_type(value.dtype),
            name: value.name.to_string(),
            ..proto::Tensor::default()
        });
        self.tensors.push(elements);
    }

    pub fn make_constant(&mut self, elements: &Literal) -> Value {
        if let Some(value) = self.constants.get(elements) {
            return value.clone();
        }
        let value = self.make_value(
            "constant",
            elements
                .element()
                .dtype
                .expect("the element type is built in"),
        );
        self.add_initializer(&value, elements.clone());
        self.constants.insert(elements.clone(), value.clone());
        value
    }

    /// An integer `dtype` saturates `value`.
    pub fn make_scalar(&mut self, value: f64, dtype: DType) -> Value {
        self.make_constant(&Literal::from_f64(value, dtype))
    }

    pub fn make_vector(&mut self, values: &[i64]) -> Value {
        let value = self.make_value("constant", I64);
        let dims = vec![values.len() as i64];
        let tensor = proto::Tensor {
            dims,
            data_type: proto::get_data_type(I64),
            raw_data: Some(
                values
                    .iter()
                    .flat_map(|value| value.to_le_bytes())
                    .collect(),
            ),
            ..proto::Tensor::default()
        };
        self.push_node(
            "Constant",
            &[],
            vec![Attribute::from_tensor("value", tensor)],
            &[&value],
        );
        value
    }

    fn is_static(&self, dim: &DimExpr) -> bool {
        let DimExpr::Polynomial(terms) = dim else {
            return true;
        };
        terms
            .iter()
            .flat_map(|term| &term.factors)
            .all(|atom| match atom {
                Atom::Symbol(index) => !self.free_symbols.contains_key(index),
                Atom::FloorDiv(left, right) | Atom::Max(left, right) => {
                    self.is_static(left) && self.is_static(right)
                }
            })
    }

    /// The value of `dim`, unless it depends on a free symbol.
    pub fn get_static_size(&self, dim: &DimExpr) -> Option<i64> {
        self.is_static(dim)
            .then(|| dim.evaluate(&self.symbols).unwrap_or(i64::MAX))
    }

    pub fn describe_value(&self, value: &Value, dims: &[DimExpr]) -> ValueInfo {
        let dims = dims.iter().map(|dim| Dimension {
            dim_value: self.get_static_size(dim),
            dim_param: dim
                .as_symbol()
                .and_then(|symbol| Some(self.free_symbols.get(&symbol)?.param.clone())),
        });
        ValueInfo::new(&value.name, value.dtype, Some(dims.collect()))
    }

    /// `dim` as an `i64` vector of one element.
    pub fn make_dim(&mut self, dim: &DimExpr) -> Value {
        if let Some(value) = self.dims.get(dim) {
            return value.clone();
        }
        let value = match (dim, self.get_static_size(dim)) {
            (&DimExpr::Constant(size), _) | (_, Some(size)) => self.make_vector(&[size]),
            (DimExpr::Polynomial(terms), None) => {
                let mut products = vec![];
                for term in terms.iter() {
                    let mut factors =
                        Vec::from_iter(term.factors.iter().map(|atom| self.make_atom(atom)));
                    if term.coefficient != 1 || factors.is_empty() {
                        factors.push(self.make_dim(&DimExpr::Constant(term.coefficient)));
                    }
                    products.push(self.fold("Mul", factors));
                }
                self.fold("Add", products)
            }
        };
        self.dims.insert(dim.clone(), value.clone());
        value
    }

    /// Combines one or more `operands` with a binary op.
    pub fn fold(&mut self, op: &str, operands: Vec<Value>) -> Value {
        operands
            .into_iter()
            .reduce(|left, right| self.emit(op, &[&left, &right]))
            .expect("there is an operand")
    }

    fn make_atom(&mut self, atom: &Atom) -> Value {
        match atom {
            &Atom::Symbol(index) => {
                let dim = DimExpr::symbol(index);
                let Some(symbol) = self
                    .free_symbols
                    .get(&index)
                    .filter(|_| !self.dims.contains_key(&dim))
                else {
                    return self.make_dim(&dim);
                };
                let input = symbol.input.clone();
                let axis = symbol.axis as i64;
                let range = vec![
                    Attribute::from_int("start", axis),
                    Attribute::from_int("end", axis + 1),
                ];
                let value = self.emit_typed("Shape", &[&input], range, I64);
                self.dims.insert(dim, value.clone());
                value
            }
            Atom::Max(left, right) => {
                let [left, right] = [left, right].map(|dim| self.make_dim(dim));
                self.emit("Max", &[&left, &right])
            }
            // `Div` truncates, but `Mod` has the sign of the divisor. A divisor of 0 gives 0.
            Atom::FloorDiv(dividend, divisor) => {
                let positive = divisor.maximum(1);
                let [dividend, safe_divisor] = [dividend, &positive].map(|dim| self.make_dim(dim));
                let remainder = self.emit("Mod", &[&dividend, &safe_divisor]);
                let multiple = self.emit("Sub", &[&dividend, &remainder]);
                let quotient = self.emit("Div", &[&multiple, &safe_divisor]);
                if positive == *divisor {
                    return quotient;
                }
                let is_nonzero = self.make_dim(&divisor.minimum(1));
                self.emit("Mul", &[&quotient, &is_nonzero])
            }
        }
    }

    /// `dim` as an `i64` scalar.
    pub fn make_size(&mut self, dim: &DimExpr) -> Value {
        if let Some(size) = self.get_static_size(dim) {
            return self.make_constant(&Literal::scalar(size));
        }
        let vector = self.make_dim(dim);
        self.emit("Squeeze", &[&vector])
    }

    pub fn make_shape(&mut self, dims: &[DimExpr]) -> Value {
        if let Some(value) = self.shapes.get(dims) {
            return value.clone();
        }
        let value = match dims
            .iter()
            .map(|dim| self.get_static_size(dim))
            .collect::<Option<Vec<_>>>()
        {
            Some(sizes) => self.make_vector(&sizes),
            None => {
                let parts = Vec::from_iter(dims.iter().map(|dim| self.make_dim(dim)));
                self.emit_with(
                    "Concat",
                    &Vec::from_iter(&parts),
                    vec![Attribute::from_axis(0)],
                )
            }
        };
        self.shapes.insert(dims.to_vec(), value.clone());
        value
    }

    pub fn make_iota(&mut self, len: &DimExpr) -> Value {
        let [start, limit, delta] =
            [&DimExpr::ZERO, len, &DimExpr::ONE].map(|dim| self.make_size(dim));
        self.emit("Range", &[&start, &limit, &delta])
    }

    pub fn reshape(&mut self, x: &Value, dims: &[DimExpr]) -> Value {
        let shape = self.make_shape(dims);
        self.emit_with(
            "Reshape",
            &[x, &shape],
            vec![Attribute::from_int("allowzero", 1)],
        )
    }

    pub fn expand(&mut self, x: &Value, dims: &[DimExpr]) -> Value {
        let shape = self.make_shape(dims);
        // ONNX Runtime has no `Expand` for `bf16`.
        let source = if x.dtype == Bf16 {
            self.widen(x)
        } else {
            x.clone()
        };
        let result = self.emit("Expand", &[&source, &shape]);
        self.cast(&result, x.dtype)
    }

    pub fn permute(&mut self, x: &Value, order: &[usize]) -> Value {
        if order.is_sorted() {
            return x.clone();
        }
        self.emit_with(
            "Transpose",
            &[x],
            vec![Attribute::from_sizes("perm", order.iter().copied())],
        )
    }

    /// Appends an op whose second input lists `axes`. Without axes it returns `x`, where ONNX would use all axes.
    pub fn emit_on_axes(
        &mut self,
        op: &str,
        x: &Value,
        axes: &[usize],
        attributes: Vec<Attribute>,
    ) -> Value {
        if axes.is_empty() {
            return x.clone();
        }
        let axes = self.make_shape(&Vec::from_iter(axes.iter().map(|&axis| axis.into())));
        self.emit_with(op, &[x, &axes], attributes)
    }
}
