//! Tracing: the `Graph` backend records tensor ops as IR, and `compile` turns a traced function into plans.

mod backend;
mod compile;
mod gradient;
mod recorder;
mod symbolic;
mod value;

pub use backend::Graph;
pub use compile::{
    Accepts, Argument, Arguments, Compiled, FunctionPointer, SelfContained, Traceable, compile,
};
#[cfg(feature = "onnx")]
pub(crate) use compile::{Capture, for_each_arity};
