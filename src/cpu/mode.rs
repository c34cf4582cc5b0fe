//! Whether a kernel runs on an inline tensor or on the heap.

use crate::element::Element;
use crate::layout::Sizes;
use crate::storage::Strided;

/// The execution mode of a kernel.
pub trait Mode {
    /// Whether the sizes are small constants and allocation is forbidden. Simple loops are fastest in
    /// this mode: once inlined, they become straight-line code.
    const INLINE: bool;

    /// If `INLINE`, the sizes of the first operand and of the result.
    const FIRST: Sizes = Sizes::SCALAR;
    const RESULT: Sizes = Sizes::SCALAR;

    /// Calls `f` with a scratch buffer of `len` copies of `fill`. If `INLINE`, `len` must not exceed the
    /// element count of the first operand.
    fn scratch<X: Copy + Send + Sync, R>(len: usize, fill: X, f: impl FnOnce(&mut [X]) -> R) -> R;

    /// Calls `f` with the elements of `x` in row-major order, which are copied only if `x` is not
    /// contiguous.
    #[inline(always)]
    fn contiguous<T: Element, R>(x: Strided<T>, f: impl FnOnce(&[T]) -> R) -> R
    where
        Self: Sized,
    {
        f(x.as_slice().expect("an inline tensor must be contiguous"))
    }
}
