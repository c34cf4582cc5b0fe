//! The interfaces of kernels.

use super::error::KernelError;
use super::mode::Mode;
#[cfg(feature = "std")]
use super::output::OnHeap;
use super::output::Output;
use crate::element::Element;
use crate::layout::{Layout, Sizes};
use crate::storage::Strided;
use core::fmt::Debug;
#[cfg(feature = "std")]
use core::ops::Range;

/// An op other than an elementwise one, as a value. A new one changes no backend.
///
/// The front end has checked the sizes. A kernel may panic if they are wrong, but stays in bounds.
pub trait Kernel<T, Aux = T>: Copy + Debug + Send + Sync + 'static {
    type Out: Element;

    /// Whether it is a reduction that can reduce its own partial results.
    fn is_decomposable(&self) -> bool {
        false
    }

    /// `auxiliary_inputs` are the operands of a second element type, such as indices.
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, Self::Out>,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<Aux>],
    ) -> Result<&'o mut [Self::Out], KernelError>;

    /// `run` in a plan. Only contractions and reductions use the context.
    #[cfg(feature = "std")]
    #[inline(always)]
    fn run_with<'o>(
        self,
        out: Output<'o, Self::Out>,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<Aux>],
        _: &FusionContext,
    ) -> Result<&'o mut [Self::Out], KernelError> {
        run_on_heap(self, out, values, auxiliary_inputs)
    }
}

/// The one copy of a kernel that eager ops and plans share.
#[cfg(feature = "std")]
#[inline(never)]
pub(crate) fn run_on_heap<'o, T, Aux, K: Kernel<T, Aux>>(
    kernel: K,
    out: Output<'o, K::Out>,
    values: &[Strided<T>],
    auxiliary_inputs: &[Strided<Aux>],
) -> Result<&'o mut [K::Out], KernelError> {
    kernel.run::<OnHeap>(out, values, auxiliary_inputs)
}

/// Elementwise ops that a contraction applies to each tile of its result while that is in the cache.
#[cfg(feature = "std")]
#[derive(Clone, Copy)]
pub(crate) struct Epilogue<'a>(&'a (dyn Fn(*mut u8, Range<usize>, Range<usize>) + Sync));

#[cfg(feature = "std")]
impl<'a> Epilogue<'a> {
    /// `body` receives the arguments of `run`, and may rely on its contract.
    pub(crate) fn new(body: &'a (impl Fn(*mut u8, Range<usize>, Range<usize>) + Sync)) -> Self {
        Self(body)
    }

    /// # Safety
    ///
    /// `output` must be the address of the whole result that the epilogue was planned for. The tile of `rows` and
    /// `columns` must be initialised, and no other thread may access it.
    pub(crate) unsafe fn run(self, output: *mut u8, rows: Range<usize>, columns: Range<usize>) {
        self.0(output, rows, columns)
    }
}

/// What a plan adds to a contraction or a reduction.
#[cfg(feature = "std")]
#[derive(Default)]
pub struct FusionContext<'a> {
    /// It must be called on tiles that cover the result once. It may overwrite them with other elements of
    /// their type.
    pub(crate) epilogue: Option<Epilogue<'a>>,
    /// That of the second operand, if it is likely to be used again.
    pub(crate) packed_cache: Option<&'a crate::storage::PackedWeightCache>,
    /// The part of a decomposed reduction that this call computes.
    pub(crate) stage: crate::cpu::Stage<'a>,
}

#[cfg(feature = "std")]
impl FusionContext<'_> {
    /// Runs the epilogue on a whole result at once.
    pub(crate) fn run_epilogue<'o, T>(&self, result: &'o mut [T], columns: usize) -> &'o mut [T] {
        if let Some(epilogue) = self.epilogue.filter(|_| !result.is_empty()) {
            // SAFETY: a context is used only for the call that it was planned for, and `result` is all of its output.
            unsafe {
                epilogue.run(
                    result.as_mut_ptr().cast(),
                    0..result.len() / columns,
                    0..columns,
                )
            };
        }
        result
    }
}

/// An op that changes tensors of one size in place. If it returns an error, it has changed nothing.
pub trait Update<T, Aux = T>: Copy + Debug + Send + Sync + 'static {
    /// The part of each target that `apply` may write. It returns the same errors about the region as `apply`.
    fn locate_region(
        self,
        sizes: &Sizes,
        _values: &[Strided<T>],
        _auxiliary_inputs: &[Strided<Aux>],
    ) -> Result<Layout, KernelError> {
        Ok(Layout::dense(sizes))
    }

    fn apply<M: Mode>(
        self,
        targets: &mut [&mut [T]],
        sizes: &Sizes,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<Aux>],
    ) -> Result<(), KernelError>;
}

/// The most tensors that one update changes.
pub(crate) const MAX_TARGETS: usize = 3;

#[inline(always)]
pub(crate) fn apply_update<M: Mode, T, Aux>(
    update: impl Update<T, Aux>,
    target: &mut [T],
    companions: &mut [&mut [T]],
    sizes: &Sizes,
    values: &[Strided<T>],
    auxiliary_inputs: &[Strided<Aux>],
) -> Result<(), KernelError> {
    let count = 1 + companions.len();
    let mut targets: [&mut [T]; MAX_TARGETS] = [target, &mut [], &mut []];
    targets[1..]
        .iter_mut()
        .zip(companions)
        .for_each(|(slot, companion)| *slot = companion);
    update.apply::<M>(&mut targets[..count], sizes, values, auxiliary_inputs)
}
