//! The type of a value.

use super::{DimExpr, Dims};
use crate::element::{DType, ElementType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub element: &'static ElementType,
    pub dims: Dims,
}

impl TensorType {
    pub(crate) fn rank(&self) -> usize {
        self.dims.len()
    }

    pub(crate) fn count(&self) -> DimExpr {
        DimExpr::product(&self.dims)
    }

    pub(crate) fn with_dims(&self, dims: impl Into<Dims>) -> Self {
        Self {
            element: self.element,
            dims: dims.into(),
        }
    }

    pub(crate) fn with_dim(&self, axis: usize, dim: DimExpr) -> Self {
        let mut dims = self.dims.to_vec();
        dims[axis] = dim;
        self.with_dims(dims)
    }

    pub(crate) fn with_dtype(&self, dtype: DType) -> Self {
        Self {
            element: dtype.into(),
            dims: self.dims.clone(),
        }
    }

    /// The type that computations use: `f32` for a 16-bit float, and otherwise this one.
    pub(crate) fn to_native(&self) -> Self {
        match self.element.dtype {
            Some(DType::F16 | DType::Bf16) => self.with_dtype(DType::F32),
            _ => self.clone(),
        }
    }

    /// Whether a valid elementwise op with this result reads `operand` without broadcasting it.
    pub(crate) fn has_shape_of(&self, operand: &Self) -> bool {
        self.dims
            .iter()
            .map(DimExpr::is_one)
            .eq(operand.dims.iter().map(DimExpr::is_one))
    }
}
