//! CPU kernels, with SIMD and threads. Generic over element and op, never over shapes.

mod conv;
mod copy;
mod elementwise;
#[cfg(feature = "std")]
mod erased;
mod error;
mod index;
mod kernel;
mod linalg;
mod matmul;
mod mode;
mod nn;
mod output;
mod random;

mod reduce;
mod simd;

pub(crate) use conv::Convolve;
pub(crate) use conv::pool::Pool;
pub use copy::concat::Pad;
pub(crate) use copy::concat::{Concat, PadAxis};
pub(crate) use copy::triangle::Triangle;
pub(crate) use elementwise::{Flipped, Map, copy, map, update};
pub(crate) use error::KernelError;
pub(crate) use index::gather::*;
pub(crate) use index::scatter::*;
pub(crate) use index::sort::{Sort, SortedIndices, SortedValues};
pub(crate) use kernel::{Kernel, Update, apply_update};
pub(crate) use linalg::*;
pub(crate) use matmul::MatMul;
pub(crate) use matmul::cross::Cross;
pub(crate) use mode::Mode;
pub(crate) use nn::batch_norm::*;
pub(crate) use nn::normalize::*;
pub(crate) use output::Output;
pub(crate) use random::*;

#[cfg(feature = "cuda")]
pub(crate) use random::CHUNK_LEN as RANDOM_CHUNK_LEN;
pub(crate) use reduce::Reduce;
pub(crate) use reduce::cumulative::Cumulative;
pub(crate) use reduce::fold::*;
pub(crate) use reduce::moments::*;
#[cfg(feature = "std")]
pub use simd::{SimdLevel, limit_simd_level, simd_level};
#[cfg(feature = "std")]
pub(crate) use {
    conv::{FoldWindows, UnfoldWindows},
    elementwise::{
        Baseline,
        fused_loop::{Bases, BufferRef, FusedLoop, FusedOp, FusedOperand},
        gradient::*,
    },
    erased::*,
    index::iota::Iota,
    kernel::{Epilogue, FusionContext, MAX_TARGETS, run_on_heap},
    matmul::gemv::WideningMatMul,
    nn::attention::{Attention, AttentionGradient},
    nn::{optimizer::*, rope::Rope, row_gradient::*, validate::*},
    output::OnHeap,
    reduce::recompute::Stage,
};
