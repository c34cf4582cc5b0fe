//! Views with symbolic sizes.

use super::{DimExpr, Dims, evaluate_dims};
use crate::layout::{AxisSet, MAX_RANK, Sizes, View};

/// The symbolic form of [`View`], which documents the variants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ViewOp {
    Reshape(Dims),
    Broadcast {
        dims: Dims,
        added: AxisSet,
    },
    Permute(Sizes),
    Slice {
        axis: usize,
        start: DimExpr,
        len: DimExpr,
        step: isize,
    },
    Select {
        axis: usize,
        index: DimExpr,
    },
    Diagonals {
        sets: [AxisSet; MAX_RANK],
        rank: usize,
    },
}

impl ViewOp {
    pub(crate) fn flip(axis: usize, len: DimExpr) -> Self {
        Self::Slice {
            axis,
            start: len.maximum(1) - 1,
            len,
            step: -1,
        }
    }

    /// `None` if a size overflows.
    pub(crate) fn evaluate(&self, symbols: &[i64]) -> Option<View> {
        Some(match *self {
            Self::Reshape(ref dims) => View::Reshape(evaluate_dims(dims, symbols)?),
            Self::Broadcast { ref dims, added } => View::Broadcast {
                sizes: evaluate_dims(dims, symbols)?,
                added,
                strides: None,
            },
            Self::Permute(order) => View::Permute(order),
            Self::Slice {
                axis,
                ref start,
                ref len,
                step,
            } => View::Slice {
                axis,
                start: start.evaluate_size(symbols)?,
                len: len.evaluate_size(symbols)?,
                step,
            },
            Self::Select { axis, ref index } => View::Select {
                axis,
                index: index.evaluate_size(symbols)?,
            },
            Self::Diagonals { sets, rank } => View::Diagonals { sets, rank },
        })
    }

    pub(super) fn collect_dims_mut(&mut self) -> Vec<&mut DimExpr> {
        match self {
            Self::Reshape(dims) | Self::Broadcast { dims, .. } => {
                Dims::make_mut(dims).iter_mut().collect()
            }
            Self::Slice { start, len, .. } => vec![start, len],
            Self::Select { index, .. } => vec![index],
            Self::Permute(_) | Self::Diagonals { .. } => vec![],
        }
    }
}
