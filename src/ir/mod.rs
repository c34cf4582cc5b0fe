//! The intermediate representation: plain data in SSA form.
//!
//! A [`Function`] is a list of nodes, each an [`Op`] on earlier values. Sizes are [`DimExpr`]s over symbols, and
//! [`Guard`]s state the sizes for which a function is valid. A [`Builder`] appends nodes and infers their types.

mod builder;
mod composite;
mod dim_expr;
pub(crate) mod elementwise;
mod function;
mod guard;
mod infer;
mod literal;
mod op;
mod print;
mod types;
mod var;
mod verify;
mod view;

pub(crate) use builder::{Builder, BuilderState, Var};
pub(crate) use composite::*;
#[cfg(feature = "onnx")]
pub(crate) use dim_expr::Atom;
pub(crate) use dim_expr::{DimExpr, Dims, evaluate_dims};
pub(crate) use elementwise::{BinaryOp, CompareOp, CompositeElementwise, Selection, UnaryOp};
pub(crate) use function::{Function, Node, Origin, ValueId};
pub(crate) use guard::Guard;
pub(crate) use literal::{FloatBits, Literal};
pub(crate) use op::*;
pub(crate) use types::TensorType;
pub(crate) use var::IntoVar;
pub(crate) use verify::verify;
pub(crate) use view::ViewOp;
