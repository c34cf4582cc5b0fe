//! Element types as values.

#[cfg(feature = "std")]
use super::dtype::with_dtype;
use super::dtype::{DType, Element};
use core::any::{TypeId, type_name};

/// An operand type of a `Map`: an element, or `()` for an unused operand.
pub trait Input: Copy + Sync + 'static {
    const BUILTIN_DTYPE: Option<DType>;
}

impl Input for () {
    const BUILTIN_DTYPE: Option<DType> = None;
}

impl<T: Element> Input for T {
    const BUILTIN_DTYPE: Option<DType> = T::DTYPE;
}

/// An element type, as a value.
// A compiled function stores three tag bits in the address of an `ElementType`.
#[repr(align(8))]
pub struct ElementType {
    id: TypeId,
    pub(crate) size: usize,
    pub(crate) dtype: Option<DType>,
    name: fn() -> &'static str,
}

impl ElementType {
    pub(crate) fn is_float(&self) -> bool {
        matches!(
            self.dtype,
            Some(DType::F16 | DType::Bf16 | DType::F32 | DType::F64)
        )
    }

    /// Integers and `bool` are discrete, so no gradient flows through them.
    pub(crate) fn is_continuous(&self) -> bool {
        self.is_float() || matches!(self.dtype, None | Some(DType::Complex32 | DType::Complex64))
    }

    #[inline(always)]
    pub(crate) const fn of<T: Input>() -> &'static Self {
        const {
            &Self {
                id: TypeId::of::<T>(),
                size: size_of::<T>(),
                dtype: T::BUILTIN_DTYPE,
                name: type_name::<T>,
            }
        }
    }
}

impl core::fmt::Display for ElementType {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        match self.dtype {
            Some(dtype) => write!(f, "{dtype}"),
            None => f.write_str((self.name)()),
        }
    }
}

impl PartialEq for ElementType {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for ElementType {}

impl core::hash::Hash for ElementType {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        self.dtype.hash(state);
    }
}

impl core::fmt::Debug for ElementType {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        core::fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "std")]
impl From<DType> for &'static ElementType {
    fn from(dtype: DType) -> Self {
        with_dtype!(dtype, T => ElementType::of::<T>())
    }
}
