//! Fast CPU tensors whose shapes live in types, so that `cargo check` finds a shape mistake.
//!
//! ```
//! use shapewise::prelude::*;
//!
//! dims! { Batch; Pixel = 64; Class = 10 }
//!
//! let images = randn((Batch(32), Pixel), 1);
//! let weight = Tensor::<shape![Pixel, Class]>::randn(2);
//! let labels = images.matmul(&weight).argmax::<Class>();
//! assert_eq!(labels.shape(), (Batch(32),));
//! ```
//!
//! | to | see |
//! |---|---|
//! | write a shape | [`shape!`], [`dims!`], [`Dim`] |
//! | compute | [`Tensor`]; ops with an axis are on traits such as [`ReduceOps`] and [`ViewOps`] |
//! | do without the heap | [`Matrix`], [`Vector`] |
//! | fuse ops, and take gradients | `compile`, `Module` and `nn` |
//! | bound generic code | [`rules`] |
//!
//! In a signature, the compiler infers `W` (where it found an axis) and `O` (the result's shape).
//! The manual is in the package's `docs` directory.
//!
//! | feature | gives |
//! |---|---|
//! | `std` (default) | heap tensors, threads, graphs and layers |
//! | `npy`, `safetensors` (default) | files, in `io` |
//! | `cuda` | the `Cuda` backend, for NVIDIA GPUs |
//! | `onnx` | ONNX export, in `io` |
//! | `linalg` | `qr`, `eigh`, `svd` and `lstsq` |
//! | `approx`, `bytemuck`, `nalgebra`, `ndarray`, `rayon`, `serde` | exchange with that crate |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(not(feature = "std"), no_std)]
// Some shared code serves only the heap. The default build still reports what is really unused.
#![cfg_attr(not(feature = "std"), allow(dead_code, unused_imports))]

// `#[derive(Module)]` names the crate from outside.
#[cfg(feature = "std")]
extern crate self as shapewise;

// The layers import in one direction, which `docs/architecture.md` shows and a test checks.
mod backend;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod element;
#[cfg(any(feature = "_files", feature = "serde"))]
mod encoding;
mod error;
#[cfg(feature = "std")]
mod ir;
#[cfg(feature = "std")]
mod runtime;
#[cfg(feature = "std")]
mod trace;
#[cfg(feature = "std")]
mod transform;

mod interop;
#[cfg(feature = "_files")]
pub mod io;
mod layout;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "std")]
mod module;
#[cfg(feature = "std")]
pub mod nn;
mod parallel;
mod shape;
mod storage;
mod tensor;
mod text;
mod unwind;

pub use backend::{Backend, BorrowedMut, Heap, Host, HostMut, Inline, Readable, Storage};
pub use cpu::Pad;
#[cfg(feature = "cuda")]
pub use cuda::Cuda;
pub use element::{
    Absolute, Bits, CustomNumber, DType, Element, Field, Float, Integer, Number, Ordered,
    Primitive, Real,
};
pub use error::{ErrorKind, LinalgError, ShapeError};
pub use layout::{Layout, MAX_RANK, Sizes};
pub use shape::{
    Axes, Axes2, Axes3, Axes4, Axes5, Axes6, Axis, Billions, Dim, DimProduct, DimSum, Dyn,
    IntoShape, Millions, One, Shape, Size, Slide, Sliding, StaticDim, StaticShape, Thousands,
    rules,
};
pub use storage::{Iter, IterMut};
pub use tensor::*;
#[cfg(feature = "std")]
pub use {
    backend::Device,
    module::{Converter, Frozen, Module, ModuleField, Random, State, TrainingMode, Visitor},
    runtime::{Passes, Plan, Profile},
    shapewise_macros::Module,
    trace::{
        Accepts, Argument, Arguments, Compiled, FunctionPointer, Graph, SelfContained, Traceable,
        compile,
    },
};
#[cfg(feature = "std")]
pub use {
    cpu::{SimdLevel, limit_simd_level, simd_level},
    parallel::{num_threads, set_num_threads},
    storage::{Cache, clear_caches},
};

pub use generic_array;
pub use half::{bf16, f16};
pub use num_complex::{Complex, Complex32, Complex64};
pub use num_traits;
pub use rand;
pub use rand_distr;
#[cfg(feature = "rayon")]
pub use rayon;

pub mod prelude;

/// The names of ops, as types. Rules that several ops share take one, to start their errors with.
pub mod op {
    pub use crate::shape::op::*;
    pub use crate::tensor::binary::names::*;
    // rustc prints a path for a name that a dependency has too, unless the type has a second name.
    #[doc(hidden)]
    pub use self::{any as any_true, pow as power, slice as slicing, std as std_dev};
}

#[doc(hidden)]
pub mod __private {
    pub use crate::layout::{Einsum, Term};
    #[cfg(feature = "std")]
    pub use crate::module::field::{AccessField, IsField};
    #[cfg(feature = "std")]
    pub use crate::module::structure::{describe_variant, restore_variant};
    pub use crate::shape::expansion::*;
    pub use crate::tensor::Pattern;
    pub use crate::tensor::subscript::{SliceAll, SliceAnyDim, SliceAxis};
    pub use shapewise_macros::{dim, einsum, rearrange, shape, slice, sort_key, tensor};
}
