//! Short lists of sizes, and sets of axes.

use crate::error::{ShapeError, shape_error};
use core::{fmt, ops};

/// The most axes that a shape or a layout can have.
pub const MAX_RANK: usize = 6;

/// The sizes of up to [`MAX_RANK`] axes, outermost first. It dereferences to a slice.
///
/// ```
/// # use shapewise::prelude::*;
/// let sizes = zeros([2, 3]).sizes();
/// assert_eq!(sizes, [2, 3]);
/// assert_eq!(sizes.len(), 2);
/// ```
#[derive(Clone, Copy, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq)]
pub struct Sizes {
    /// Padded with ones, so that comparing and multiplying need no loop over the rank.
    padded: [usize; MAX_RANK],
    rank: usize,
}

impl Sizes {
    pub(crate) const SCALAR: Self = Self {
        padded: [1; MAX_RANK],
        rank: 0,
    };

    /// Panics above [`MAX_RANK`].
    #[inline]
    pub(crate) const fn new(sizes: &[usize]) -> Self {
        let mut result = Self::SCALAR;
        while result.rank() < sizes.len() {
            result.push(sizes[result.rank()]);
        }
        result
    }

    /// For untrusted sizes: checks the rank and the element count.
    pub(crate) fn checked(op: &str, sizes: &[usize]) -> Result<Self, ShapeError> {
        if sizes.len() > MAX_RANK {
            return shape_error!(
                "{op}: {} axes are more than the limit of {MAX_RANK}",
                sizes.len()
            );
        }
        let result = Self::new(sizes);
        if !result.is_countable() {
            return shape_error!("{op}: the shape {result:?} has too many elements to count");
        }
        Ok(result)
    }

    #[inline]
    pub(crate) const fn rank(&self) -> usize {
        self.rank
    }

    /// The size of an axis, or 1 past the last.
    #[inline]
    pub(crate) const fn at(&self, axis: usize) -> usize {
        self.padded[axis]
    }

    #[inline]
    pub(crate) const fn as_slice(&self) -> &[usize] {
        self.padded.split_at(self.rank()).0
    }

    #[inline]
    pub(crate) const fn push(&mut self, size: usize) {
        self.padded[self.rank()] = size;
        self.rank += 1;
    }

    #[inline]
    pub(crate) const fn with(mut self, axis: usize, size: usize) -> Self {
        assert!(axis < self.rank());
        self.padded[axis] = size;
        self
    }

    /// Replaces the sizes of `axes` by `replacement`.
    pub(crate) fn splice(&self, axes: ops::Range<usize>, replacement: &[usize]) -> Self {
        let sizes = self[..axes.start]
            .iter()
            .chain(replacement)
            .chain(&self[axes.end..]);
        Self::collect(sizes.copied())
    }

    #[inline]
    pub(crate) fn collect(sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut result = Self::SCALAR;
        sizes.into_iter().for_each(|size| result.push(size));
        result
    }

    /// The sizes that remain when some axes are removed.
    #[inline]
    pub(crate) fn without(&self, axes: AxisSet) -> Self {
        Self::collect(
            (0..self.rank())
                .filter(|&axis| !axes.has(axis))
                .map(|axis| self.at(axis)),
        )
    }

    /// The number of elements. Requires `is_countable`.
    #[inline]
    pub(crate) const fn count(&self) -> usize {
        let [a, b, c, d, e, f] = self.padded;
        (a * b) * (c * d) * (e * f)
    }

    /// Whether the product of the sizes other than 0 fits an `isize`. Then so does every stride.
    #[inline]
    pub(crate) const fn is_countable(&self) -> bool {
        let mut product = 1usize;
        let mut axis = 0;
        while axis < MAX_RANK {
            if self.padded[axis] > 1 {
                product = product.saturating_mul(self.padded[axis]);
            }
            axis += 1;
        }
        product <= isize::MAX as usize
    }

    /// Counts the elements before, along and after a range of axes.
    #[inline]
    pub(crate) fn count_around(&self, axes: ops::Range<usize>) -> [usize; 3] {
        let mut counts = [1; 3];
        for (axis, size) in self.padded.into_iter().enumerate() {
            let [before, along, after] = &mut counts;
            *before *= if axis < axes.start { size } else { 1 };
            *along *= if axes.contains(&axis) { size } else { 1 };
            *after *= if axis >= axes.end { size } else { 1 };
        }
        counts
    }

    /// Aligns the axes from the last one backwards. Only the axes in each operand's `AxisSet` are
    /// broadcast.
    ///
    /// The error is the first mismatched axis, counted from the end, where the last axis is 1.
    #[inline]
    pub(crate) fn broadcast(operands: [(&[usize], AxisSet); 2]) -> Result<Self, usize> {
        let mut result = Self::SCALAR;
        for axis_from_end in (1..=operands[0].0.len().max(operands[1].0.len())).rev() {
            let fixed = operands.map(|(sizes, broadcastable_axes)| {
                let axis = sizes.len().checked_sub(axis_from_end)?;
                (!broadcastable_axes.has(axis)).then(|| sizes[axis])
            });
            match fixed {
                [Some(left), Some(right)] if left != right => return Err(axis_from_end),
                [left, right] => result.push(left.or(right).unwrap_or(1)),
            }
        }
        Ok(result)
    }
}

impl ops::Deref for Sizes {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        self.as_slice()
    }
}

impl PartialEq for Sizes {
    /// The derived implementation calls `memcmp`.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let mut difference = self.rank ^ other.rank;
        for axis in 0..MAX_RANK {
            difference |= self.padded[axis] ^ other.padded[axis];
        }
        difference == 0
    }
}

impl<const N: usize> PartialEq<[usize; N]> for Sizes {
    fn eq(&self, other: &[usize; N]) -> bool {
        self.as_slice() == other
    }
}

impl fmt::Debug for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.as_slice())
    }
}

/// A set of axes, as a bit mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AxisSet(pub(crate) u8);

impl AxisSet {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(!0);

    #[inline]
    pub(crate) const fn range(axes: ops::Range<usize>) -> Self {
        Self((1 << axes.end) - (1 << axes.start))
    }

    #[inline]
    pub(crate) const fn has(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    #[inline]
    pub(crate) const fn with(self, axis: usize) -> Self {
        Self(self.0 | 1 << axis)
    }

    #[inline]
    pub(crate) const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub(crate) const fn complement(self) -> Self {
        Self(!self.0)
    }

    /// The axes as a range, if they are consecutive.
    #[inline]
    pub(crate) fn as_range(self) -> Option<ops::Range<usize>> {
        let start = self.0.trailing_zeros() as usize % 8;
        Some(start..start + self.len()).filter(|range| Self::range(range.clone()) == self)
    }

    /// Whether these are the last axes of a shape of this rank.
    #[inline]
    pub(crate) const fn is_trailing(self, rank: usize) -> bool {
        self.0 == Self::range(rank - self.len()..rank).0
    }

    /// The set of `axes`, or `None` unless they are distinct and below `rank`.
    #[inline]
    pub(crate) const fn distinct(axes: &[usize], rank: usize) -> Option<Self> {
        let mut set = Self::NONE;
        let mut index = 0;
        while index < axes.len() {
            if axes[index] >= rank || axes[index] >= MAX_RANK || set.has(axes[index]) {
                return None;
            }
            set = set.with(axes[index]);
            index += 1;
        }
        Some(set)
    }
}
