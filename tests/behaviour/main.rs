//! The documented behaviour, with one module per topic. They link as one binary.

mod architecture;
mod arithmetic;
mod borrowing;
mod broadcasting;
mod computed_dims;
mod conversions;
mod elements;
mod extreme_values;
mod generic;
mod generic_axes;
mod indexing;
mod inline;
mod layout;
mod numbers;
mod ordering;
mod panic_message;
mod panics;
mod patterns;
mod printing;
mod ranges;
mod resizing;
mod shapes;
mod statistics;
mod values;
mod windows;
