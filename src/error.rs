//! Failures that the types cannot rule out.

use core::fmt;

/// The category of a [`ShapeError`].
///
/// ```
/// # use shapewise::{ErrorKind, LinalgError, prelude::*};
/// let invert = compile(|a: &Tensor<shape![2, 2], f32, Graph>| a.inverse());
/// let error = invert.try_run(&Tensor::ones()).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Linalg(LinalgError::Singular));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Sizes do not match each other or the static shape, or their product overflows.
    Shape,
    /// An index or a range is outside its axis.
    IndexOutOfBounds,
    /// The element type is not the expected one.
    DType,
    /// An argument or an element is outside the domain of the op.
    InvalidArgument,
    /// An integer was divided by zero.
    DivisionByZero,
    /// A solve or a decomposition failed.
    Linalg(LinalgError),
    /// An allocation failed, even after the caches were cleared.
    OutOfMemory,
    /// A gradient is undefined, or its tensor is not part of the loss.
    Gradient,
    /// A function cannot be traced, such as one that uses a tensor of another trace.
    Trace,
    /// A GPU or one of its libraries is missing, has failed, or cannot run an op.
    Device,
}

/// An op that failed at run time. [`kind`](Self::kind) gives the category.
///
/// It is one word wide. Without `std` it holds the first 118 bytes of its message inline.
///
/// ```
/// # use shapewise::{ErrorKind, prelude::*};
/// let error = Tensor::from_vec([2, 3], vec![0.0; 5]).unwrap_err();
/// assert_eq!(error.to_string(), "from_vec: 5 elements cannot fill the shape [2, 3]");
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ShapeError {
    #[cfg(feature = "std")]
    details: Box<Details>,
    #[cfg(not(feature = "std"))]
    details: Details,
}

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    #[cfg(feature = "std")]
    message: String,
    #[cfg(not(feature = "std"))]
    message: crate::text::Text<118>,
}

impl ShapeError {
    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.details.kind
    }

    /// An error of the kind [`ErrorKind::Shape`].
    #[cold]
    pub(crate) fn new(message: fmt::Arguments) -> Self {
        Self::with_kind(ErrorKind::Shape, message)
    }

    #[cold]
    pub(crate) fn with_kind(kind: ErrorKind, message: fmt::Arguments) -> Self {
        #[cfg(feature = "std")]
        let details = Box::new(Details {
            kind,
            message: message.to_string(),
        });
        #[cfg(not(feature = "std"))]
        let details = Details {
            kind,
            message: crate::text::Text::new(message),
        };
        Self { details }
    }

    #[cold]
    #[track_caller]
    pub(crate) fn raise(self) -> ! {
        panic!("{self}")
    }
}

/// An `Err` with a formatted [`ShapeError`]. `shape_error!(DType: "..")` selects its [`ErrorKind`].
macro_rules! shape_error {
    ($kind:ident: $($message:tt)*) => {
        Err($crate::error::ShapeError::with_kind($crate::error::ErrorKind::$kind, format_args!($($message)*)))
    };
    ($($message:tt)*) => { Err($crate::error::ShapeError::new(format_args!($($message)*))) };
}
pub(crate) use shape_error;

/// Unwraps `result`, or panics at the caller's location with only the error's message.
#[inline(always)]
#[track_caller]
pub(crate) fn or_raise<T>(result: Result<T, ShapeError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => error.raise(),
    }
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.details.message)
    }
}

// `unwrap` and `main` print errors with `Debug`, so it shows the message too.
impl fmt::Debug for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for ShapeError {}

/// The reason that a solve or a decomposition failed.
///
/// ```
/// # use shapewise::{LinalgError, prelude::*};
/// assert_eq!(tensor![[1.0, 2.0], [2.0, 4.0]].try_inverse(), Err(LinalgError::Singular));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinalgError {
    /// The matrix is singular to within the rounding error of its elements, or is not finite; or the
    /// result overflows.
    Singular,
    /// The matrix is singular in that sense, is not finite, or has a negative eigenvalue.
    NotPositiveDefinite,
    /// An iteration did not converge, as happens with NaN or infinite elements.
    NoConvergence,
}

impl fmt::Display for LinalgError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Singular => "the matrix is singular, or is not finite",
            Self::NotPositiveDefinite => "the matrix is not positive definite",
            Self::NoConvergence => "the decomposition did not converge; is the matrix finite?",
        })
    }
}

impl core::error::Error for LinalgError {}
