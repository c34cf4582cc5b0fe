//! Symbolic sizes, as polynomials in a canonical form, so that equal sizes are usually equal expressions.

use crate::layout::Sizes;
use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

/// The size of each axis.
pub(crate) type Dims = Arc<[DimExpr]>;

/// An integer expression over symbols. `/` is floor division, and gives 0 for a divisor of 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DimExpr {
    Constant(i64),
    /// The terms are sorted by their factors, which differ. At least one has a factor.
    Polynomial(Arc<[Monomial]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Monomial {
    /// Sorted.
    pub factors: Vec<Atom>,
    pub coefficient: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// An index into the symbol values.
    Symbol(usize),
    FloorDiv(DimExpr, DimExpr),
    Max(DimExpr, DimExpr),
}

impl DimExpr {
    pub(crate) const ZERO: Self = Self::Constant(0);
    pub(crate) const ONE: Self = Self::Constant(1);

    pub(crate) fn symbol(index: usize) -> Self {
        Self::from_atom(Atom::Symbol(index))
    }

    fn from_atom(atom: Atom) -> Self {
        Self::Polynomial(Arc::new([Monomial {
            factors: vec![atom],
            coefficient: 1,
        }]))
    }

    fn from_terms(mut terms: Vec<Monomial>) -> Self {
        terms.sort();
        terms.dedup_by(|next, kept| {
            let is_similar = next.factors == kept.factors;
            if is_similar {
                kept.coefficient = kept.coefficient.saturating_add(next.coefficient);
            }
            is_similar
        });
        terms.retain(|term| term.coefficient != 0);
        match &terms[..] {
            [] => Self::ZERO,
            [term] if term.factors.is_empty() => Self::Constant(term.coefficient),
            _ => Self::Polynomial(terms.into()),
        }
    }

    fn to_terms(&self) -> Vec<Monomial> {
        match self {
            &Self::Constant(coefficient) => vec![Monomial {
                factors: vec![],
                coefficient,
            }],
            Self::Polynomial(terms) => terms.to_vec(),
        }
    }

    /// Only an axis with this size broadcasts.
    pub(crate) fn is_one(&self) -> bool {
        matches!(self, Self::Constant(1))
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    pub(crate) fn as_symbol(&self) -> Option<usize> {
        match self {
            Self::Polynomial(terms)
                if let [
                    Monomial {
                        factors,
                        coefficient: 1,
                    },
                ] = &terms[..]
                    && let [Atom::Symbol(index)] = factors[..] =>
            {
                Some(index)
            }
            _ => None,
        }
    }

    pub(crate) fn product(dims: &[Self]) -> Self {
        dims.iter().fold(Self::ONE, |product, dim| product * dim)
    }

    pub(crate) fn maximum(&self, other: impl Into<Self>) -> Self {
        let other = other.into();
        match self - &other {
            Self::Constant(0..) => self.clone(),
            Self::Constant(_) => other,
            _ => Self::from_atom(Atom::Max(
                self.min(&other).clone(),
                self.max(&other).clone(),
            )),
        }
    }

    pub(crate) fn minimum(&self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self + &other - self.maximum(&other)
    }

    /// `None` on overflow.
    pub(crate) fn evaluate(&self, symbols: &[i64]) -> Option<i64> {
        let terms = match self {
            &Self::Constant(value) => return Some(value),
            Self::Polynomial(terms) => terms,
        };
        terms.iter().try_fold(0i64, |sum, term| {
            let mut product = term.coefficient;
            for factor in &term.factors {
                product = product.checked_mul(match factor {
                    &Atom::Symbol(index) => symbols[index],
                    Atom::FloorDiv(left, right) => {
                        floor_divide(left.evaluate(symbols)?, right.evaluate(symbols)?)
                    }
                    Atom::Max(left, right) => left.evaluate(symbols)?.max(right.evaluate(symbols)?),
                })?;
            }
            sum.checked_add(product)
        })
    }

    /// `None` on overflow, or if the value is negative.
    pub(crate) fn evaluate_size(&self, symbols: &[i64]) -> Option<usize> {
        self.evaluate(symbols)?.try_into().ok()
    }

    fn add_expr(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Constant(left), Self::Constant(right)) => {
                Self::Constant(left.saturating_add(*right))
            }
            (Self::Constant(0), sum) | (sum, Self::Constant(0)) => sum.clone(),
            _ => Self::from_terms([self.to_terms(), other.to_terms()].concat()),
        }
    }

    fn sub_expr(&self, other: &Self) -> Self {
        match self == other {
            true => Self::ZERO,
            false => self + other * Self::Constant(-1),
        }
    }

    fn mul_expr(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Constant(left), Self::Constant(right)) => {
                Self::Constant(left.saturating_mul(*right))
            }
            (Self::Constant(1), product) | (product, Self::Constant(1)) => product.clone(),
            _ => {
                let mut terms = vec![];
                for left in self.to_terms() {
                    for mut term in other.to_terms() {
                        term.factors.extend_from_slice(&left.factors);
                        term.factors.sort();
                        term.coefficient = term.coefficient.saturating_mul(left.coefficient);
                        terms.push(term);
                    }
                }
                Self::from_terms(terms)
            }
        }
    }

    fn div_expr(&self, divisor: &Self) -> Self {
        match (self, divisor) {
            (&Self::Constant(left), &Self::Constant(right)) => {
                Self::Constant(floor_divide(left, right))
            }
            (_, Self::Constant(1)) => self.clone(),
            (_, Self::Constant(0)) => Self::ZERO,
            _ => self
                .divide_exactly(divisor)
                .unwrap_or_else(|| Self::from_atom(Atom::FloorDiv(self.clone(), divisor.clone()))),
        }
    }

    /// The quotient, if `divisor` is a monomial that divides every term.
    fn divide_exactly(&self, divisor: &Self) -> Option<Self> {
        let [divisor] = &divisor.to_terms()[..] else {
            return None;
        };
        let mut terms = self.to_terms();
        for term in &mut terms {
            term.coefficient = term
                .coefficient
                .checked_rem(divisor.coefficient)
                .filter(|&remainder| remainder == 0)
                .map(|_| term.coefficient / divisor.coefficient)?;
            for factor in &divisor.factors {
                term.factors
                    .remove(term.factors.iter().position(|other| other == factor)?);
            }
        }
        Some(Self::from_terms(terms))
    }
}

/// Divisors are sizes, so they are not negative.
fn floor_divide(dividend: i64, divisor: i64) -> i64 {
    dividend.checked_div_euclid(divisor).unwrap_or(0)
}

/// `None` if a size is negative, or if the element count overflows.
pub(crate) fn evaluate_dims(dims: &[DimExpr], symbols: &[i64]) -> Option<Sizes> {
    let mut sizes = Sizes::SCALAR;
    for dim in dims {
        sizes.push(dim.evaluate_size(symbols)?);
    }
    sizes.is_countable().then_some(sizes)
}

impl From<usize> for DimExpr {
    fn from(size: usize) -> Self {
        Self::Constant(size.try_into().unwrap_or(i64::MAX))
    }
}

impl From<&Self> for DimExpr {
    fn from(dim: &Self) -> Self {
        dim.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $implementation:ident;)*) => {$(
        impl<Rhs: Into<DimExpr>> $trait<Rhs> for &DimExpr {
            type Output = DimExpr;

            fn $method(self, other: Rhs) -> DimExpr {
                self.$implementation(&other.into())
            }
        }

        impl<Rhs: Into<DimExpr>> $trait<Rhs> for DimExpr {
            type Output = DimExpr;

            fn $method(self, other: Rhs) -> DimExpr {
                self.$implementation(&other.into())
            }
        }
    )*};
}

operators! {
    Add add add_expr;
    Sub sub sub_expr;
    Mul mul mul_expr;
    Div div div_expr;
}
