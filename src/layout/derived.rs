//! The checked ways to derive one layout from another.

use super::sizes::{AxisSet, Sizes};
use super::strides::Layout;
use super::view::View;
use crate::error::{ShapeError, shape_error};

impl Layout {
    fn derive(&self, op: &str, view: View) -> Result<Self, ShapeError> {
        self.view(&view)
            .ok_or_else(|| view.make_error(op, &format_args!("{:?}", self.sizes)))
    }

    /// Returns an error unless `axis < rank`.
    fn check_axis(&self, op: &str, axis: usize, rank: usize) -> Result<(), ShapeError> {
        if axis < rank {
            Ok(())
        } else {
            shape_error!("{op}: {:?} has no axis {axis}", self.sizes)
        }
    }

    /// The shape that two shapes broadcast to, by NumPy's rule.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert_eq!(Layout::broadcast_shape(&[4, 1], &[3]).unwrap(), [4, 3]);
    /// ```
    pub fn broadcast_shape(left: &[usize], right: &[usize]) -> Result<Sizes, ShapeError> {
        Sizes::checked("broadcast", left).and(Sizes::checked("broadcast", right))?;
        let operands = [left, right].map(|sizes| {
            let unit_axes = (0..sizes.len()).filter(|&axis| sizes[axis] == 1);
            (sizes, unit_axes.fold(AxisSet::NONE, AxisSet::with))
        });
        match Sizes::broadcast(operands) {
            Ok(sizes) => Sizes::checked("broadcast", &sizes),
            Err(back) => shape_error!("broadcast: {left:?} and {right:?} differ on axis -{back}"),
        }
    }

    /// Adds leading axes and broadcasts those of size 1, as NumPy's `broadcast_to` does.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let column = Layout::row_major(&[3, 1]).unwrap();
    /// assert_eq!(column.broadcast_as(&[2, 3, 4]).unwrap().strides(), [0, 1, 0]);
    /// ```
    pub fn broadcast_as(&self, shape: &[usize]) -> Result<Self, ShapeError> {
        let target = Sizes::checked("broadcast_as", shape)?;
        self.derive("broadcast_as", View::broadcast(&self.sizes, &target))
    }

    /// Broadcasts to `shape`, of which `axes` are new.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let wide = Layout::row_major(&[2, 4]).unwrap().broadcast_along(&[1, 3], &[2, 3, 4, 5]);
    /// assert_eq!(wide.unwrap().strides(), [4, 0, 1, 0]);
    /// ```
    pub fn broadcast_along(&self, axes: &[usize], shape: &[usize]) -> Result<Self, ShapeError> {
        let sizes = Sizes::checked("broadcast_along", shape)?;
        let Some(added) = AxisSet::distinct(axes, sizes.rank()) else {
            return shape_error!("broadcast_along: {axes:?} are not distinct axes of {shape:?}");
        };
        self.derive(
            "broadcast_along",
            View::Broadcast {
                sizes,
                added,
                strides: None,
            },
        )
    }

    /// Keeps `len` indices of an axis, from `start`.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert!(Layout::row_major(&[5]).unwrap().narrow(0, 1, 2).unwrap().offsets().eq([1, 2]));
    /// ```
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self, ShapeError> {
        self.derive(
            "narrow",
            View::Slice {
                axis,
                start,
                len,
                step: 1,
            },
        )
    }

    /// Keeps the `len` indices `start`, `start + step`, ... of an axis. The step may be negative.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let line = Layout::row_major(&[5]).unwrap();
    /// assert!(line.slice(0, 4, 3, -2).unwrap().offsets().eq([4, 2, 0]));
    /// ```
    pub fn slice(
        &self,
        axis: usize,
        start: usize,
        len: usize,
        step: isize,
    ) -> Result<Self, ShapeError> {
        self.derive(
            "slice",
            View::Slice {
                axis,
                start,
                len,
                step,
            },
        )
    }

    /// Reverses an axis.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert!(Layout::row_major(&[3]).unwrap().flip(0).unwrap().offsets().eq([2, 1, 0]));
    /// ```
    pub fn flip(&self, axis: usize) -> Result<Self, ShapeError> {
        self.check_axis("flip", axis, self.rank())?;
        self.derive("flip", View::flip(&self.sizes, axis))
    }

    /// Exchanges two axes.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let swapped = Layout::row_major(&[2, 3, 4]).unwrap().swap_axes(0, 1).unwrap();
    /// assert_eq!(swapped.shape(), [3, 2, 4]);
    /// ```
    pub fn swap_axes(&self, first: usize, second: usize) -> Result<Self, ShapeError> {
        self.check_axis("swap_axes", first.max(second), self.rank())?;
        self.derive("swap_axes", View::swap(self.rank(), [first, second]))
    }

    /// Reverses the order of the axes.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert_eq!(Layout::row_major(&[2, 3, 4]).unwrap().transpose().shape(), [4, 3, 2]);
    /// ```
    pub fn transpose(&self) -> Self {
        let order = Sizes::collect((0..self.rank()).rev());
        self.view(&View::Permute(order))
            .expect("the reversed axes are a permutation")
    }

    /// Puts axis `order[i]` in position `i`.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let moved = Layout::row_major(&[2, 3, 4]).unwrap().permute(&[2, 0, 1]).unwrap();
    /// assert_eq!(moved.shape(), [4, 2, 3]);
    /// ```
    pub fn permute(&self, order: &[usize]) -> Result<Self, ShapeError> {
        self.derive("permute", View::Permute(Sizes::checked("permute", order)?))
    }

    /// Adds an axis of size 1.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert_eq!(Layout::row_major(&[3]).unwrap().insert_axis(1).unwrap().shape(), [3, 1]);
    /// ```
    pub fn insert_axis(&self, axis: usize) -> Result<Self, ShapeError> {
        self.check_axis("insert_axis", axis, self.rank() + 1)?;
        Sizes::checked("insert_axis", &[1; super::MAX_RANK + 1][..=self.rank()])?;
        self.broadcast_along(&[axis], &self.sizes.splice(axis..axis, &[1]))
    }

    /// Removes an axis by fixing its index at 0.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert_eq!(Layout::row_major(&[1, 3]).unwrap().remove_axis(0).unwrap().shape(), [3]);
    /// ```
    pub fn remove_axis(&self, axis: usize) -> Result<Self, ShapeError> {
        self.derive("remove_axis", View::Select { axis, index: 0 })
    }

    /// Removes an axis by fixing its index.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// assert!(Layout::row_major(&[2, 3]).unwrap().select(1, 2).unwrap().offsets().eq([2, 5]));
    /// ```
    pub fn select(&self, axis: usize, index: usize) -> Result<Self, ShapeError> {
        self.derive("select", View::Select { axis, index })
    }

    /// The same elements in logical order under another shape, or `None` if that takes a copy.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let matrix = Layout::row_major(&[2, 3]).unwrap();
    /// assert!(matrix.reshape(&[6]).unwrap().is_some());
    /// assert!(matrix.transpose().reshape(&[6]).unwrap().is_none());
    /// assert!(matrix.reshape(&[7]).is_err());
    /// ```
    pub fn reshape(&self, shape: &[usize]) -> Result<Option<Self>, ShapeError> {
        let view = View::Reshape(Sizes::checked("reshape", shape)?);
        match view.sizes(&self.sizes) {
            Some(_) => Ok(self.view(&view)),
            None => self.derive("reshape", view).map(Some),
        }
    }

    /// The row-major layout of a matrix product, with NumPy's rules for vectors and batches.
    ///
    /// ```
    /// # use shapewise::Layout;
    /// let [left, right] = [&[5, 2, 3][..], &[3, 4]].map(|shape| Layout::row_major(shape).unwrap());
    /// assert_eq!(left.matmul(&right).unwrap().shape(), [5, 2, 4]);
    /// ```
    pub fn matmul(&self, right: &Self) -> Result<Self, ShapeError> {
        let broadcast_batch =
            |left: &[usize], right: &[usize]| Self::broadcast_shape(left, right).ok();
        match Sizes::product(&self.sizes, &right.sizes, broadcast_batch) {
            Some(sizes) => Self::row_major(&sizes),
            None => shape_error!(
                "matmul: {:?} and {:?} do not multiply",
                self.sizes,
                right.sizes
            ),
        }
    }
}

impl Sizes {
    /// The result sizes of a matmul. `broadcast_batch` broadcasts the batch axes.
    #[inline]
    pub(crate) fn product(
        left: &[usize],
        right: &[usize],
        broadcast_batch: impl FnOnce(&[usize], &[usize]) -> Option<Self>,
    ) -> Option<Self> {
        let (left_batch, rows, depth) = match left {
            [] => return None,
            [depth] => (&[][..], None, depth),
            [batch @ .., rows, depth] => (batch, Some(*rows), depth),
        };
        let (right_batch, columns) = match right {
            [inner] if inner == depth => (&[][..], None),
            [batch @ .., inner, columns] if inner == depth => (batch, Some(*columns)),
            _ => return None,
        };
        let mut sizes = broadcast_batch(left_batch, right_batch)?;
        rows.into_iter()
            .chain(columns)
            .for_each(|size| sizes.push(size));
        Some(sizes)
    }
}
