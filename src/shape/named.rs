//! The names and static sizes of dims, as values for run-time checks and messages.

use crate::layout::{AxisSet, Sizes};
use core::fmt;

/// A dim's name and static size, as a value. Functions that take these are not monomorphised for each shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DimInfo {
    pub(crate) name: Option<&'static str>,
    pub(crate) size: Option<usize>,
    /// A hash of the names of its factors, in order, which is faster to combine and to compare than they are.
    pub(super) fingerprint: u64,
    factor_count: u8,
    runtime_factor_count: u8,
}

impl DimInfo {
    /// That of `Dyn`.
    #[cfg(feature = "std")]
    const UNNAMED: Self = Self::new(None, None);
    /// The product of no dims.
    pub(super) const NO_FACTORS: Self = Self {
        name: None,
        size: None,
        fingerprint: 0,
        factor_count: 0,
        runtime_factor_count: 0,
    };

    /// For a dim that is not a product.
    pub(super) const fn new(name: Option<&'static str>, size: Option<usize>) -> Self {
        let mut fingerprint = 0xcbf2_9ce4_8422_2325
            ^ if let Some(size) = size {
                size as u64
            } else {
                u64::MAX
            };
        let mut bytes = if let Some(name) = name {
            name.as_bytes()
        } else {
            &[0]
        };
        while let [byte, rest @ ..] = bytes {
            fingerprint = (fingerprint.rotate_left(8) ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
            bytes = rest;
        }
        Self {
            name,
            size,
            fingerprint,
            factor_count: 1,
            runtime_factor_count: size.is_none() as u8,
        }
    }

    /// The product of two dims, without its name. It is associative.
    #[inline]
    pub(super) const fn multiply(self, inner: Self) -> Self {
        let shift = 0x9e37_79b9_7f4a_7c15u64.wrapping_pow(inner.factor_count as u32);
        Self {
            name: None,
            size: None,
            fingerprint: self
                .fingerprint
                .wrapping_mul(shift)
                .wrapping_add(inner.fingerprint),
            factor_count: self.factor_count + inner.factor_count,
            runtime_factor_count: self.runtime_factor_count + inner.runtime_factor_count,
        }
    }

    pub(super) const fn with_name(self, name: Option<&'static str>) -> Self {
        Self { name, ..self }
    }

    pub(crate) const fn is_product(&self) -> bool {
        self.factor_count > 1
    }

    /// Whether the size of the axis does not determine those of its factors.
    pub(crate) const fn needs_factor_sizes(&self) -> bool {
        self.runtime_factor_count > 1
    }

    pub(super) const fn all_static(dims: &[Self]) -> bool {
        match dims {
            [] => true,
            [first, rest @ ..] => first.size.is_some() && Self::all_static(rest),
        }
    }

    pub(super) const fn sizes(dims: &[Self]) -> Sizes {
        let mut sizes = Sizes::SCALAR;
        while sizes.rank() < dims.len() {
            sizes.push(match dims[sizes.rank()].size {
                Some(size) => size,
                None => 1,
            });
        }
        sizes
    }

    /// Whether `sizes` has the rank and the static sizes of `dims`.
    #[inline]
    pub(crate) fn matches_sizes(dims: &[Self], sizes: &[usize]) -> bool {
        dims.len() == sizes.len()
            && dims
                .iter()
                .zip(sizes)
                .all(|(dim, &size)| dim.size.is_none_or(|fixed| fixed == size))
    }

    /// Prints as `[Batch, _, Hidden=768, 3]`.
    pub(crate) fn pattern(dims: &[Self]) -> impl fmt::Display {
        fmt::from_fn(move |f| write_dims(f, dims.iter().copied()))
    }
}

/// Sizes together with the names of their dims. Prints as `[Batch=3, 768]`.
#[derive(Clone, Copy)]
pub struct NamedSizes<'a> {
    pub(crate) sizes: &'a Sizes,
    pub(crate) dims: &'static [DimInfo],
}

impl<'a> NamedSizes<'a> {
    pub(crate) const SCALAR: Self = Self {
        sizes: &Sizes::SCALAR,
        dims: &[],
    };

    #[cfg(feature = "std")]
    pub(crate) fn unnamed(sizes: &'a Sizes) -> Self {
        let dims = const { &[DimInfo::UNNAMED; crate::layout::MAX_RANK] };
        Self {
            sizes,
            dims: &dims[..sizes.rank()],
        }
    }

    /// The axes whose static size is 1. A run-time size of 1 does not broadcast.
    #[inline]
    pub(crate) fn broadcastable_axes(&self) -> AxisSet {
        let ones = (0..self.dims.len()).filter(|&axis| self.dims[axis].size == Some(1));
        ones.fold(AxisSet::NONE, AxisSet::with)
    }

    /// The name of an axis, or else its position.
    pub(crate) fn axis(&self, axis: usize) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.dims[axis].name {
            Some(name) => f.write_str(name),
            None => write!(f, "axis {axis}"),
        })
    }
}

impl fmt::Display for NamedSizes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let dims = self.dims.iter().zip(self.sizes.iter());
        write_dims(
            f,
            dims.map(|(dim, &size)| DimInfo {
                size: Some(size),
                ..*dim
            }),
        )
    }
}

fn write_dims(f: &mut fmt::Formatter, dims: impl Iterator<Item = DimInfo>) -> fmt::Result {
    f.write_str("[")?;
    for (axis, dim) in dims.enumerate() {
        f.write_str(if axis > 0 { ", " } else { "" })?;
        match (dim.name, dim.size) {
            (Some(name), Some(size)) => write!(f, "{name}={size}"),
            (None, Some(size)) => write!(f, "{size}"),
            (name, None) => f.write_str(name.unwrap_or("_")),
        }?;
    }
    f.write_str("]")
}
