//! Keeps the sizes of the factors of a tensor's product dims. See `shape/factor_sizes.rs`.

use super::tensor::Tensor;
use crate::backend::Storage;
use crate::element::Element;
use crate::layout::AxisSet;
use crate::shape::factor_sizes::{
    FactorSizes, FactorSource, FactorTable, MergedAxis, inherit_factors, is_product_of,
    split_first_factor,
};
use crate::shape::{DimInfo, Shape};

impl<S: Shape, T: Element, B: Storage> Tensor<S, T, B> {
    /// A tensor whose product dims have unknown factors.
    #[inline(always)]
    pub(crate) const fn from_data(data: B::Data<S, T>) -> Self {
        Self(data, FactorTable::UNKNOWN)
    }

    #[inline(always)]
    pub(crate) fn factor_source(&self) -> FactorSource<'_> {
        FactorSource {
            dims: S::DIMS,
            table: self.1.as_slice(),
        }
    }

    /// Takes the factors from the operands that this tensor was computed from.
    #[inline(always)]
    pub(crate) fn inherit_factors(mut self, operands: &[FactorSource]) -> Self {
        if const { S::HAS_PRODUCT } {
            let sizes = B::sizes::<S, T>(&self.0);
            inherit_factors(self.1.as_mut_slice(), S::DIMS, sizes, operands);
        }
        self
    }

    /// Takes the factors from the shape that the caller passed.
    #[inline(always)]
    pub(crate) fn with_factors_of(mut self, shape: &S) -> Self {
        if const { S::HAS_PRODUCT } {
            shape.write_factor_sizes(self.1.as_mut_slice());
        }
        self
    }

    /// Sets the factors of one axis, if its dim is a product.
    #[inline(always)]
    pub(super) fn with_factors_on(
        mut self,
        axis: usize,
        get_factors: impl FnOnce() -> FactorSizes,
    ) -> Self {
        if const { S::HAS_PRODUCT } && S::DIMS[axis].is_product() {
            self.1.as_mut_slice()[axis] = get_factors();
        }
        self
    }

    /// Describes an axis that becomes a factor of a product.
    #[track_caller]
    pub(super) fn describe_merged_axis(&self, axis: usize) -> MergedAxis {
        B::note_merged::<S, T>(&self.0, axis);
        MergedAxis {
            dim: S::DIMS[axis],
            size: self.named().sizes[axis],
            factors: self.get_factors(axis),
        }
    }

    /// The factors of an axis. A trace then holds only for these values.
    #[inline(always)]
    #[track_caller]
    pub(super) fn read_factors(&self, axis: usize) -> FactorSizes {
        if const { !S::HAS_PRODUCT } {
            return None;
        }
        self.note_factors_read(AxisSet::NONE.with(axis));
        self.get_factors(axis)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn note_factors_read(&self, axes: AxisSet) {
        if const { S::HAS_PRODUCT }
            && (0..S::RANK).any(|axis| axes.has(axis) && S::DIMS[axis].needs_factor_sizes())
        {
            B::note_factors_read::<S, T>(&self.0);
        }
    }

    /// The factors of `inner`, if the dim of `axis` is `outer` times `inner`.
    pub(super) fn get_inner_factors(
        &self,
        axis: usize,
        outer: DimInfo,
        inner: DimInfo,
    ) -> FactorSizes {
        let factors = self
            .get_factors(axis)
            .filter(|_| !outer.is_product() && is_product_of(S::DIMS[axis], [outer, inner]))?;
        split_first_factor(factors).1
    }

    pub(super) fn get_factors(&self, axis: usize) -> FactorSizes {
        // A compiled function can change the size of an axis without its table.
        let size = self.named().sizes[axis];
        self.factor_source()
            .get(axis)
            .filter(|factors| factors.count() == size)
    }
}
