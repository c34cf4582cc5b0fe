//! Conditions on the symbols under which a function is valid.

use super::DimExpr;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Guard {
    Equal(DimExpr, DimExpr),
    /// The first is at most the second.
    AtMost(DimExpr, DimExpr),
}

impl Guard {
    pub(crate) fn holds(&self, symbols: &[i64]) -> bool {
        let (Self::Equal(left, right) | Self::AtMost(left, right)) = self;
        let values = left.evaluate(symbols).zip(right.evaluate(symbols));
        values.is_some_and(|(left, right)| match self {
            Self::Equal(..) => left == right,
            Self::AtMost(..) => left <= right,
        })
    }

    /// Whether it holds at all sizes, so that it need not be stored.
    pub(super) fn is_trivial(&self) -> bool {
        let (Self::Equal(left, right) | Self::AtMost(left, right)) = self;
        left == right || left.is_constant() && right.is_constant() && self.holds(&[])
    }
}
