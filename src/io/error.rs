//! Errors from reading and writing files.

use crate::error::ShapeError;
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A failure to read or write a file. It prints as one line, which names the file and the array.
///
/// ```
/// # use shapewise::io::{ArrayReader, ErrorKind};
/// let error = ArrayReader::open("absent.npy").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
/// assert!(error.to_string().starts_with("absent.npy: "));
/// ```
pub struct FileError(Box<Details>);

struct Details {
    kind: ErrorKind,
    path: Option<PathBuf>,
    array: Option<String>,
    message: String,
}

/// The category of a [`FileError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system, the reader or the writer failed.
    Io(io::ErrorKind),
    /// The file is damaged, or is in no known format.
    Invalid,
    /// The file uses a feature that tensors do not support, or the format cannot represent the given data.
    Unsupported,
    /// No array has the given name, or the file has several arrays and no name was given.
    Missing,
    /// The array's shape or element type is not the one asked for, or converting it would overflow.
    Mismatch,
}

pub(super) type Result<T> = std::result::Result<T, FileError>;

/// An `Err` of an [`ErrorKind`], with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        Err($crate::io::FileError::new($crate::io::ErrorKind::$kind, format_args!($($message)*)))
    };
}
pub(super) use fail;

impl FileError {
    pub(super) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            path: None,
            array: None,
            message: message.to_string(),
        }))
    }

    /// Keeps a path that is already set, which is that of a shard.
    pub(super) fn in_file(mut self, path: Option<&Path>) -> Self {
        self.0.path = self.0.path.take().or_else(|| path.map(Path::to_owned));
        self
    }

    pub(super) fn in_array(mut self, name: &str) -> Self {
        self.0.array = (!name.is_empty()).then(|| name.to_owned());
        self
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::new(ErrorKind::Invalid, "the file is cut short"),
            io::ErrorKind::InvalidData => Self::new(
                ErrorKind::Invalid,
                format_args!("the file is damaged: {error}"),
            ),
            kind => Self::new(ErrorKind::Io(kind), error),
        }
    }
}

impl From<ShapeError> for FileError {
    fn from(error: ShapeError) -> Self {
        Self::new(ErrorKind::Mismatch, error)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Details {
            path,
            array,
            message,
            ..
        } = &*self.0;
        let path = path.as_ref().map(|path| format!("{}: ", path.display()));
        let array = array.as_ref().map(|name| format!("array {name:?}: "));
        let line = path.unwrap_or_default() + &array.unwrap_or_default() + message;
        // Parts of the message come from the file, so control characters are replaced: they could break the
        // line or be terminal escape sequences.
        f.write_str(&line.replace(char::is_control, " "))
    }
}

// `unwrap` and `main` print errors with `Debug`, and should show the message too.
impl fmt::Debug for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for FileError {}
