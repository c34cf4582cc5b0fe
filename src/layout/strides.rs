//! The layout type and its queries.

use super::plan::{Offsets, Plan, Step};
use super::sizes::{MAX_RANK, Sizes};
use crate::error::{ShapeError, shape_error};
use core::fmt;

/// Where the elements of an array lie in a flat buffer: sizes, signed strides and an offset, all
/// counted in elements.
///
/// A layout is valid by construction:
///
/// 1. It has at most [`MAX_RANK`] axes, and the product of its non-zero sizes fits an `isize`.
/// 2. Every index lands in `0..isize::MAX`, and inside the buffer that the layout was made for.
/// 3. A layout derived from another reaches only offsets that the other reaches.
///
/// ```
/// # use shapewise::Layout;
/// let columns = Layout::row_major(&[2, 3])?.transpose();
/// assert_eq!(columns.strides(), [1, 3]);
/// assert!(columns.offsets().eq([0, 3, 1, 4, 2, 5]));
/// # Ok::<(), shapewise::ShapeError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(super) sizes: Sizes,
    /// Padded with zeros.
    pub(super) strides: [isize; MAX_RANK],
    /// The offset, with `NON_CONTIGUOUS_BIT` in the top bit. Every op tests contiguity, and a separate
    /// field would make a heap tensor too large to move without a `memcpy` call.
    offset_and_flag: usize,
}

const NON_CONTIGUOUS_BIT: usize = 1 << (usize::BITS - 1);

impl Layout {
    /// The layout of rank 0: one element, at offset 0.
    pub const SCALAR: Self = Self::dense(&Sizes::SCALAR);

    /// A layout with any strides, for a buffer of `buffer_len` elements.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert!(Layout::new(&[3], &[-1], 2, 3).unwrap().offsets().eq([2, 1, 0]));
    /// assert!(Layout::new(&[3], &[-1], 0, 3).is_err());
    /// ```
    pub fn new(
        shape: &[usize],
        strides: &[isize],
        offset: usize,
        buffer_len: usize,
    ) -> Result<Self, ShapeError> {
        let sizes = Sizes::checked("layout", shape)?;
        if strides.len() != shape.len() {
            return shape_error!(
                "layout: the shape {shape:?} needs {} strides, not {strides:?}",
                shape.len()
            );
        }
        let mut layout = Self::dense(&sizes);
        if layout.is_empty() {
            return Ok(layout);
        }
        layout.strides[..strides.len()].copy_from_slice(strides);
        let (below, above) = layout.offset_extents();
        if below > offset || offset.saturating_add(above) >= buffer_len.min(isize::MAX as usize) {
            return shape_error!(
                "layout: shape {shape:?} with strides {strides:?} and offset {offset} reaches outside a buffer of {buffer_len} elements"
            );
        }
        Ok(Self::from_parts(sizes, layout.strides, offset))
    }

    /// The arguments must satisfy the invariants of `Layout`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) const fn from_parts(
        sizes: Sizes,
        strides: [isize; MAX_RANK],
        offset: usize,
    ) -> Self {
        let mut expected = 1;
        let mut axis = MAX_RANK;
        let mut offset_and_flag = offset;
        while axis > 0 {
            axis -= 1;
            if sizes.at(axis) > 1 {
                offset_and_flag |= if strides[axis] == expected {
                    0
                } else {
                    NON_CONTIGUOUS_BIT
                };
                expected *= sizes.at(axis) as isize;
            }
        }
        Self {
            sizes,
            strides,
            offset_and_flag,
        }
    }

    /// The contiguous layout whose last axis varies fastest.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert_eq!(Layout::row_major(&[2, 3, 4]).unwrap().strides(), [12, 4, 1]);
    /// ```
    pub fn row_major(shape: &[usize]) -> Result<Self, ShapeError> {
        Ok(Self::dense(&Sizes::checked("layout", shape)?))
    }

    /// Like `row_major`, but panics if the element count overflows `isize`.
    #[inline]
    #[track_caller]
    pub(crate) const fn dense(sizes: &Sizes) -> Self {
        assert!(
            sizes.is_countable(),
            "the shape has too many elements to count"
        );
        let mut strides = [0; MAX_RANK];
        let mut stride = 1;
        let mut axis = MAX_RANK;
        while axis > 0 {
            axis -= 1;
            if axis < sizes.rank() {
                strides[axis] = stride;
            }
            if sizes.at(axis) > 1 {
                stride *= sizes.at(axis) as isize;
            }
        }
        Self {
            sizes: *sizes,
            strides,
            offset_and_flag: 0,
        }
    }

    /// The same elements in a buffer that starts at the lowest of them. A contiguous layout gets the dense strides.
    #[cfg(feature = "std")]
    pub(crate) fn rebased(&self) -> Self {
        match self.is_contiguous() {
            true => Self::dense(self.sizes()),
            false => Self::new(
                self.shape(),
                self.strides(),
                self.offset_from_lowest(),
                usize::MAX,
            )
            .expect("rebasing a valid layout to its lowest offset cannot fail"),
        }
    }

    /// The dense layout with the shape and the memory order of the axes of `self`.
    pub(crate) fn compacted(&self) -> Self {
        let mut order = [0, 1, 2, 3, 4, 5];
        let order = &mut order[..self.rank()];
        // A broadcast axis has stride 0, so such a layout has no memory order to preserve.
        if order
            .iter()
            .any(|&axis| self.strides[axis] == 0 && self.sizes[axis] > 1)
        {
            return Self::dense(&self.sizes);
        }
        order.sort_unstable_by_key(|&axis| self.strides[axis].unsigned_abs());
        let mut strides = self.strides;
        let mut stride = 1;
        for &axis in &*order {
            strides[axis] = stride;
            stride *= self.sizes[axis].max(1) as isize;
        }
        Self::from_parts(self.sizes, strides, 0)
    }

    /// The size of each axis.
    #[inline]
    pub const fn shape(&self) -> &[usize] {
        self.sizes.as_slice()
    }

    #[inline]
    pub(crate) const fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    /// The stride of each axis, in elements.
    #[inline]
    pub const fn strides(&self) -> &[isize] {
        self.strides.split_at(self.rank()).0
    }

    /// The offset of the element whose indices are all 0.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset_and_flag & !NON_CONTIGUOUS_BIT
    }

    /// The number of axes.
    #[inline]
    pub const fn rank(&self) -> usize {
        self.sizes.rank()
    }

    /// The number of elements.
    #[inline]
    pub const fn len(&self) -> usize {
        self.sizes.count()
    }

    /// Whether some axis has size 0.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether there are no axes.
    pub const fn is_scalar(&self) -> bool {
        self.rank() == 0
    }

    /// Whether there are two axes, of equal size.
    pub const fn is_square(&self) -> bool {
        matches!(self.shape(), [rows, columns] if *rows == *columns)
    }

    /// Whether the elements are adjacent in memory in logical order, from any offset.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let matrix = Layout::row_major(&[2, 3]).unwrap();
    /// assert!(matrix.narrow(0, 1, 1).unwrap().is_contiguous());
    /// assert!(!matrix.narrow(1, 1, 2).unwrap().is_contiguous());
    /// ```
    #[inline]
    pub const fn is_contiguous(&self) -> bool {
        self.offset_and_flag & NON_CONTIGUOUS_BIT == 0
    }

    /// Whether two indices may share an offset, as they do in a broadcast.
    ///
    /// The exact answer is a knapsack problem, so axes that interleave count as overlapping. No
    /// slice or permutation of a contiguous layout does.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let row = Layout::row_major(&[3]).unwrap();
    /// assert!(!row.may_overlap());
    /// assert!(row.broadcast_as(&[2, 3]).unwrap().may_overlap());
    /// ```
    #[inline(always)]
    pub fn may_overlap(&self) -> bool {
        !self.is_contiguous() && self.has_interleaved_axes()
    }

    #[cold]
    fn has_interleaved_axes(&self) -> bool {
        let mut covered = 0;
        Plan::in_memory_order(self.steps())
            .steps()
            .iter()
            .any(|step| {
                let stride = step.strides[0].unsigned_abs();
                let overlaps = stride <= covered;
                covered += stride * (step.size - 1);
                overlaps
            })
    }

    /// The distance from the lowest offset in use to the first element: 0 unless a stride is
    /// negative.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let reversed = Layout::row_major(&[2, 3]).unwrap().flip(0).unwrap();
    /// assert_eq!(reversed.offset_from_lowest(), 3);
    /// ```
    pub const fn offset_from_lowest(&self) -> usize {
        self.offset_extents().0
    }

    /// The length of the shortest buffer that holds every element.
    #[inline]
    pub const fn min_buffer_len(&self) -> usize {
        if self.is_contiguous() {
            self.offset() + self.len()
        } else {
            self.offset() + self.offset_extents().1 + 1
        }
    }

    /// The distances from the first element to the lowest and the highest offset. Saturates.
    #[inline]
    pub(super) const fn offset_extents(&self) -> (usize, usize) {
        let mut below = 0usize;
        let mut above = 0usize;
        let mut axis = 0;
        while axis < self.rank() {
            let steps = self.sizes.at(axis).saturating_sub(1);
            let distance = self.strides[axis].unsigned_abs().saturating_mul(steps);
            let side = if self.strides[axis] < 0 {
                &mut below
            } else {
                &mut above
            };
            *side = side.saturating_add(distance);
            axis += 1;
        }
        (below, above)
    }

    /// The offset of one element.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let matrix = Layout::row_major(&[2, 3]).unwrap();
    /// assert_eq!(matrix.offset_of(&[1, 2]), Ok(5));
    /// assert!(matrix.offset_of(&[0, 5]).is_err());
    /// ```
    pub fn offset_of(&self, index: &[usize]) -> Result<usize, ShapeError> {
        match self.locate(index) {
            Some(offset) => Ok(offset),
            None => {
                shape_error!(IndexOutOfBounds: "index: {index:?} is outside the shape {:?}", self.sizes)
            }
        }
    }

    #[inline]
    pub(crate) fn locate(&self, index: &[usize]) -> Option<usize> {
        if index.len() != self.rank() {
            return None;
        }
        let mut offset = self.offset();
        for (axis, &axis_index) in index.iter().enumerate() {
            if axis_index >= self.sizes.at(axis) {
                return None;
            }
            offset = offset.wrapping_add_signed(axis_index as isize * self.strides[axis]);
        }
        Some(offset)
    }

    /// The offset of every element, in logical (row-major) order.
    #[inline]
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
        let first = self.offset();
        Offsets::new(Plan::in_order(self.steps()), 0..self.len())
            .map(move |[distance]| first.wrapping_add_signed(distance))
    }

    /// Whether `self` is contiguous and its sizes, without leading 1s, are the trailing sizes of
    /// `target`.
    #[inline]
    pub(crate) fn is_row_of(&self, target: &Self) -> bool {
        let sizes = self.shape().iter().rev().zip(target.shape().iter().rev());
        self.is_contiguous()
            && sizes
                .take_while(|(size, target_size)| size == target_size)
                .map(|(size, _)| size)
                .product::<usize>()
                == self.len()
    }

    /// The first `rank` axes of a non-empty layout, with the other axes fixed at index 0.
    #[inline]
    pub(crate) fn leading(&self, rank: usize) -> Self {
        assert!(!self.is_empty());
        let strides = core::array::from_fn(|axis| if axis < rank { self.strides[axis] } else { 0 });
        Self::from_parts(Sizes::new(&self.sizes[..rank]), strides, self.offset())
    }

    /// The size and stride of each axis.
    #[inline]
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = Step<1>> + ExactSizeIterator {
        (0..self.rank()).map(|axis| Step {
            size: self.sizes.at(axis),
            strides: [self.strides[axis]],
        })
    }

    /// Panics if `self` is empty and `target` is not. `broadcast_stride` checks the other conditions of a
    /// broadcast, but never sees an axis that `target` lacks.
    #[inline(always)]
    pub(crate) fn assert_broadcasts_to(&self, target: &Sizes) {
        assert!(
            !self.is_empty() || target.count() == 0,
            "an empty layout cannot be broadcast to a non-empty shape"
        );
    }

    /// The stride of `self` along `axis` of `target`, after broadcasting to `target`.
    ///
    /// Panics if that axis does not broadcast, so kernels can rely on the result.
    #[inline]
    pub(crate) fn broadcast_stride(&self, target: &Sizes, axis: usize) -> isize {
        match (axis + self.rank()).checked_sub(target.rank()) {
            Some(source_axis) if self.sizes.at(source_axis) != 1 => {
                assert!(
                    self.sizes.at(source_axis) == target.at(axis),
                    "a broadcast axis must have size 1 or the size of the target axis"
                );
                self.strides[source_axis]
            }
            _ => 0,
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Layout")
            .field("shape", &self.sizes)
            .field("strides", &self.strides())
            .field("offset", &self.offset())
            .finish()
    }
}
