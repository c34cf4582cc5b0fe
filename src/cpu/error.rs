//! The errors that kernels return.

/// An invalid value in an operand of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelError {
    Index {
        index: i64,
        size: usize,
    },
    Range {
        start: i64,
        len: usize,
        size: usize,
    },
    /// An element, as the bits of an `f64`, is not in `0..=1`.
    #[cfg(feature = "std")]
    Probability {
        bits: u64,
    },
    #[cfg(feature = "std")]
    Token {
        token: i64,
        token_count: usize,
    },
    EmptyPadAxis,
    Linalg(crate::error::LinalgError),
}
