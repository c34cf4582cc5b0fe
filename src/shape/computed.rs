//! Run-time dims that are sums and products of other dims.

use super::dim::{Dim, Dyn, HasClass, NotOne, class};
use super::factor_sizes::{FactorSizes, FactorTable, MergedAxis, list_factors, split_first_factor};
use super::named::DimInfo;
use crate::layout::MAX_RANK;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;

/// A sum of dims, at least one of which is a named run-time dim. `concat` and `pad` give one.
///
/// Write it as `dim![Past + Seq]`, which sorts the terms by name and adds up the static ones.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Past; Seq }
/// let all: Tensor<shape![Past + Seq]> = zeros((Seq(2),)).concat::<Axis<0>>(zeros((Past(3),)));
/// assert_eq!(all.shape(), (DimSum::new(Past(3), Seq(2)),));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DimSum<A, B>(usize, PhantomData<(A, B)>);

impl<A: Dim, B: Dim> DimSum<A, B> {
    const TEXT: &DimName = &DimName::EMPTY.append_term(A::INFO).append_term(B::INFO);

    /// The sum of two dims. It saturates, and no tensor has that size.
    pub fn new(first: A, second: B) -> Self {
        Self(first.size().saturating_add(second.size()), PhantomData)
    }
}

/// A product of dims, outermost first, at least one of which is a named run-time dim. `flatten`, `repeat` and
/// `rearrange!` give one. A tensor keeps the size of each factor, so splitting the axis again needs none.
///
/// Write it as `dim![Batch * Seq]`. Two values are equal if their total sizes are.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Batch; Seq }
/// let rows: Tensor<shape![Batch * Seq]> = zeros((Batch(2), Seq(3))).flatten::<Batch>();
/// assert_eq!(rows.split::<Axis<0>, Batch, Seq>().shape(), (Batch(2), Seq(3)));
/// ```
#[derive(Clone, Copy)]
pub struct DimProduct<A, B> {
    size: usize,
    factors: FactorSizes,
    dims: PhantomData<(A, B)>,
}

impl<A: Dim, B: Dim> DimProduct<A, B> {
    const TEXT: &DimName = &DimName::EMPTY.append_factor(A::INFO).append_factor(B::INFO);

    /// The product of two dims. It saturates, and no tensor has that size.
    pub fn new(outer: A, inner: B) -> Self {
        let first = MergedAxis {
            dim: Dyn::INFO,
            size: outer.size(),
            factors: None,
        };
        let rest = MergedAxis {
            dim: B::INFO,
            size: inner.size(),
            factors: inner.get_factor_sizes(),
        };
        Self {
            size: outer.size().saturating_mul(inner.size()),
            factors: list_factors([first, rest]).filter(|factors| factors.is_countable()),
            dims: PhantomData,
        }
    }

    /// The two factors. It is `None` if the total does not determine them, and the axis was converted from another
    /// dim.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch; Seq }
    /// let rows = zeros((Batch(2), Seq(3))).flatten::<Batch>();
    /// assert_eq!(rows.dim::<Axis<0>>().factors(), Some((Batch(2), Seq(3))));
    /// ```
    pub fn factors(self) -> Option<(A, B)> {
        let divide = |size: usize| {
            self.size
                .checked_div(size)
                .filter(|quotient| quotient * size == self.size)
        };
        let ([outer, inner], rest) = match (self.factors, A::STATIC, B::STATIC) {
            (Some(factors), ..) => split_first_factor(factors),
            (None, Some(outer), _) => ([outer, divide(outer)?], None),
            (None, _, inner) => ([divide(inner?)?, inner?], None),
        };
        let inner = B::from_size(inner)?.with_factor_sizes(rest);
        Some((A::from_size(outer)?, inner))
    }
}

impl<A, B> PartialEq for DimProduct<A, B> {
    fn eq(&self, other: &Self) -> bool {
        self.size == other.size
    }
}

impl<A, B> Eq for DimProduct<A, B> {}

impl<A, B> Hash for DimProduct<A, B> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.size.hash(state);
    }
}

macro_rules! computed_dims {
    ($($dim:ident { $($items:tt)* })*) => {$(
        crate::__impl_dim!(@nested [A: Dim, B: Dim] $dim<A, B>, 0);
        impl<A, B> NotOne for $dim<A, B> {}

        impl<A, B> HasClass for $dim<A, B> {
            type Class = class::Runtime;
        }

        #[diagnostic::do_not_recommend]
        impl<A: Dim, B: Dim> Dim for $dim<A, B> {
            // A part of a sum or of a product is neither.
            type Resized = Dyn;
            const STATIC: Option<usize> = None;
            const NAME: Option<&'static str> = Some(Self::TEXT.as_str());
            $($items)*
        }

        impl<A: Dim, B: Dim> fmt::Debug for $dim<A, B> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "({})({})", Self::TEXT.as_str(), self.size())
            }
        }
    )*};
}

computed_dims! {
    DimSum {
        type WithFactorTable<Rest: FactorTable> = Rest;

        #[inline]
        fn size(self) -> usize {
            self.0
        }

        #[inline]
        fn from_size(size: usize) -> Option<Self> {
            Some(Self(size, PhantomData))
        }
    }
    DimProduct {
        type WithFactorTable<Rest: FactorTable> = [FactorSizes; MAX_RANK];
        const INFO: DimInfo = A::INFO.multiply(B::INFO).with_name(Self::NAME);

        #[inline]
        fn size(self) -> usize {
            self.size
        }

        #[inline]
        fn from_size(size: usize) -> Option<Self> {
            Some(Self { size, factors: None, dims: PhantomData })
        }

        #[inline]
        fn get_factor_sizes(self) -> FactorSizes {
            self.factors
        }

        #[inline]
        fn with_factor_sizes(self, factors: FactorSizes) -> Self {
            // A compiled function can change the size of an axis without its table.
            let factors = factors.filter(|factors| factors.count() == self.size);
            Self { factors, ..self }
        }
    }
}

/// The name of a computed dim, such as `(Past+Seq)*2`, built at compile time. A longer one is truncated.
#[derive(Clone, Copy)]
struct DimName {
    bytes: [u8; 128],
    len: usize,
}

impl DimName {
    const EMPTY: Self = Self {
        bytes: [0; _],
        len: 0,
    };

    const fn append_term(self, dim: DimInfo) -> Self {
        self.append_separator("+").append_dim(dim)
    }

    const fn append_factor(self, dim: DimInfo) -> Self {
        let name = self.append_separator("*");
        let operand = Self::EMPTY.append_dim(dim);
        match !dim.is_product() && operand.contains(b'+') {
            true => name.append("(").append(operand.as_str()).append(")"),
            false => name.append(operand.as_str()),
        }
    }

    const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => panic!("`append` copies whole strings"),
        }
    }

    const fn contains(&self, byte: u8) -> bool {
        let mut index = 0;
        while index < self.len && self.bytes[index] != byte {
            index += 1;
        }
        index < self.len
    }

    const fn append_separator(self, separator: &str) -> Self {
        if self.len > 0 {
            self.append(separator)
        } else {
            self
        }
    }

    const fn append_dim(self, dim: DimInfo) -> Self {
        match (dim.name, dim.size) {
            (Some(name), _) => self.append(name),
            (None, Some(size)) => self.append_number(size),
            (None, None) => self.append("_"),
        }
    }

    const fn append_number(self, number: usize) -> Self {
        let name = if number < 10 {
            self
        } else {
            self.append_number(number / 10)
        };
        name.append("0123456789".split_at(number % 10).1.split_at(1).0)
    }

    const fn append(mut self, text: &str) -> Self {
        let free = self.bytes.split_at_mut(self.len).1;
        if let Some((target, _)) = free.split_at_mut_checked(text.len()) {
            target.copy_from_slice(text.as_bytes());
            self.len += text.len();
        }
        self
    }
}
