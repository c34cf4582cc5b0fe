//! Constants that compare and hash by their bits.

use crate::element::{DType, Element, ElementType, Primitive, with_dtype};
use crate::storage::UntypedBuffer;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// A constant tensor. One of custom numbers, or one that is not contiguous, equals only its clones.
#[derive(Clone)]
pub struct Literal(Arc<UntypedBuffer>);

impl Literal {
    pub(crate) fn new(elements: UntypedBuffer) -> Self {
        Self(Arc::new(elements))
    }

    pub(crate) fn scalar<T: Element>(value: T) -> Self {
        Self::new(UntypedBuffer::scalar(value))
    }

    pub(crate) fn from_f64(value: f64, dtype: DType) -> Self {
        with_dtype!(dtype, T => Self::scalar(T::from_f64(value)))
    }

    /// The only element, if there is exactly one and it is a `T`.
    pub(crate) fn get_scalar<T: Element>(&self) -> Option<T> {
        match self.read::<T>()?.as_slice()? {
            &[value] => Some(value),
            _ => None,
        }
    }

    /// The only element of a built-in type, converted.
    pub(crate) fn to_f64(&self) -> Option<f64> {
        with_dtype!(self.element().dtype?, T => self.get_scalar::<T>().map(f64::from_primitive))
    }
}

impl Deref for Literal {
    type Target = UntypedBuffer;

    fn deref(&self) -> &UntypedBuffer {
        &self.0
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.element() == other.element()
                && self.layout().sizes() == other.layout().sizes()
                && self
                    .as_bytes()
                    .is_some_and(|bytes| Some(bytes) == other.as_bytes())
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    /// A large constant is hashed by its last bytes, so that hashing takes constant time.
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_bytes() {
            Some(bytes) => bytes[bytes.len().saturating_sub(64)..].hash(state),
            None => Arc::as_ptr(&self.0).hash(state),
        }
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element: &ElementType = self.element();
        match self.format_scalar() {
            Some(text) => f.write_str(&text),
            None => write!(f, "{element}{:?}", self.layout().sizes()),
        }
    }
}

/// An `f64` attribute of an op.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FloatBits(u64);

impl FloatBits {
    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl From<f64> for FloatBits {
    fn from(value: f64) -> Self {
        Self(value.to_bits())
    }
}

impl fmt::Debug for FloatBits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}
