//! The sizes of the factors of a product dim, which a tensor keeps so that the axis can be split again.
//!
//! A tensor's layout has one size for each axis. So a tensor whose shape has a [`DimProduct`](super::DimProduct) also
//! holds a table with those of the factors, and each op copies it to the result. For any other shape the table is
//! `()`, and the copying compiles to nothing.

use super::named::DimInfo;
use crate::layout::{MAX_RANK, Sizes};
use core::panic::{RefUnwindSafe, UnwindSafe};

/// `None` if the axis is not a product, or was converted from another dim.
pub type FactorSizes = Option<Sizes>;

/// The `FactorSizes` of each axis of a shape.
#[allow(missing_docs)]
pub trait FactorTable: Copy + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static {
    const UNKNOWN: Self;
    const HAS_PRODUCT: bool;

    fn as_slice(&self) -> &[FactorSizes];
    fn as_mut_slice(&mut self) -> &mut [FactorSizes];
}

impl FactorTable for () {
    const UNKNOWN: Self = ();
    const HAS_PRODUCT: bool = false;

    #[inline(always)]
    fn as_slice(&self) -> &[FactorSizes] {
        &[]
    }

    #[inline(always)]
    fn as_mut_slice(&mut self) -> &mut [FactorSizes] {
        &mut []
    }
}

impl FactorTable for [FactorSizes; MAX_RANK] {
    const UNKNOWN: Self = [None; MAX_RANK];
    const HAS_PRODUCT: bool = true;

    #[inline]
    fn as_slice(&self) -> &[FactorSizes] {
        self
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [FactorSizes] {
        self
    }
}

/// The dims of an operand, and its table.
#[derive(Clone, Copy)]
pub struct FactorSource<'a> {
    pub(crate) dims: &'static [DimInfo],
    pub(crate) table: &'a [FactorSizes],
}

impl FactorSource<'_> {
    #[inline]
    pub(crate) fn get(&self, axis: usize) -> FactorSizes {
        self.table.get(axis).copied().flatten()
    }

    /// The table as part of a plan's cache key. A single run-time factor follows from the size of its axis.
    #[cfg(feature = "std")]
    pub(crate) fn for_each_word(&self, mut visit: impl FnMut(u64)) {
        for (dim, factors) in self.dims.iter().zip(self.table) {
            if dim.needs_factor_sizes() {
                encode_factors(*factors).for_each(&mut visit);
            }
        }
    }
}

#[cfg(feature = "std")]
pub(crate) fn encode_factors(factors: FactorSizes) -> impl Iterator<Item = u64> {
    let sizes = factors.unwrap_or(Sizes::SCALAR);
    let words = (0..sizes.rank()).map(move |index| sizes[index] as u64);
    words.chain([sizes.rank() as u64])
}

/// Gives each product among `dims` the factors of the operands' axes that have its dim and size, if they agree.
pub(crate) fn inherit_factors(
    table: &mut [FactorSizes],
    dims: &[DimInfo],
    sizes: &[usize],
    sources: &[FactorSource],
) {
    for (axis, dim) in dims.iter().enumerate().filter(|(_, dim)| dim.is_product()) {
        let mut found = None;
        let mut is_conflicting = false;
        for source in sources {
            for (other, factors) in source.dims.iter().zip(source.table) {
                if let Some(factors) = factors
                    && other.fingerprint == dim.fingerprint
                    && factors.count() == sizes[axis]
                {
                    is_conflicting |= *found.get_or_insert(factors) != factors;
                }
            }
        }
        table[axis] = found.filter(|_| !is_conflicting).copied();
    }
}

/// One of the axes that an op merges.
#[derive(Clone, Copy)]
pub(crate) struct MergedAxis {
    pub dim: DimInfo,
    pub size: usize,
    pub factors: FactorSizes,
}

/// The factors of the dim `target`, if it is the product of `axes`. A caller can name any other dim.
pub(crate) fn merge_factors(
    target: DimInfo,
    axes: impl Iterator<Item = MergedAxis> + Clone,
) -> FactorSizes {
    let axes = axes.filter(|axis| axis.dim.size != Some(1));
    is_product_of(target, axes.clone().map(|axis| axis.dim)).then(|| list_factors(axes))?
}

pub(crate) fn is_product_of(product: DimInfo, factors: impl IntoIterator<Item = DimInfo>) -> bool {
    let all = factors
        .into_iter()
        .fold(DimInfo::NO_FACTORS, DimInfo::multiply);
    product.is_product() && product.fingerprint == all.fingerprint
}

/// The sizes of `axes`, with each product replaced by its factors.
pub(super) fn list_factors(axes: impl IntoIterator<Item = MergedAxis>) -> FactorSizes {
    let mut all = Sizes::SCALAR;
    for axis in axes {
        let factors = match axis.dim.is_product() {
            true => axis.factors?,
            false => Sizes::new(&[axis.size]),
        };
        if all.rank() + factors.rank() > MAX_RANK {
            return None;
        }
        factors.iter().for_each(|&size| all.push(size));
    }
    Some(all)
}

/// The size of the first factor, and the size and the factors of the rest.
pub(crate) fn split_first_factor(factors: Sizes) -> ([usize; 2], FactorSizes) {
    let rest = Sizes::new(&factors[1..]);
    ([factors[0], rest.count()], Some(rest))
}
