//! The run-time side of the shape rules. None of it is generic, and a call on static shapes skips it.

use crate::cpu::KernelError;
use crate::error::{ErrorKind, ShapeError, shape_error};
use crate::layout::{AxisSet, Sizes, View};
use crate::shape::{DimInfo, NamedSizes};

pub(super) type Checked = Result<Sizes, ShapeError>;

/// The sizes of a result of the shape `$out`: a constant if the operands' shapes are static, and
/// otherwise the result of `$check`. If the check fails, the calling op returns early.
macro_rules! result_sizes {
    ($out:ty, [$($operand:ty),*], $check:expr) => {
        if const { $(<$operand>::IS_STATIC &&)* <$out>::IS_STATIC } {
            const { &<$out>::SIZES }
        } else {
            &$crate::tensor::checks::or_fail!($check)
        }
    };
}
pub(super) use result_sizes;

/// Like `?`, in an op that returns a tensor.
macro_rules! or_fail {
    ($check:expr) => {
        match $check {
            Ok(value) => value,
            Err(error) => return $crate::tensor::Tensor::from_error(error),
        }
    };
}
pub(crate) use or_fail;

fn make_mismatch_error(op: &str, left: NamedSizes, right: NamedSizes, axis: usize) -> Checked {
    shape_error!("{op}: {left} and {right} differ on {}", left.axis(axis))
}

#[inline]
pub(super) fn broadcast(op: &str, left: NamedSizes, right: NamedSizes) -> Checked {
    if right.sizes.rank() == 0 || left.sizes == right.sizes {
        Ok(*left.sizes)
    } else {
        broadcast_unequal(op, left, right)
    }
}

fn broadcast_unequal(op: &str, left: NamedSizes, right: NamedSizes) -> Checked {
    match Sizes::broadcast(
        [left, right].map(|side| (side.sizes.as_slice(), side.broadcastable_axes())),
    ) {
        Ok(sizes) if sizes.is_countable() => Ok(sizes),
        Ok(sizes) => Sizes::checked(op, &sizes),
        Err(axis_from_end) => {
            make_mismatch_error(op, left, right, left.sizes.rank() - axis_from_end)
        }
    }
}

pub(super) fn matmul(op: &str, left: NamedSizes, right: NamedSizes) -> Checked {
    let broadcast_batches = |a: &[usize], b: &[usize]| {
        Sizes::broadcast([
            (a, left.broadcastable_axes()),
            (b, right.broadcastable_axes()),
        ])
        .ok()
    };
    let left_inner = left.sizes.rank() - 1;
    let right_inner = right.sizes.rank().saturating_sub(2);
    match Sizes::product(left.sizes, right.sizes, broadcast_batches) {
        Some(sizes) => Sizes::checked(op, &sizes),
        None if left.sizes[left_inner] != right.sizes[right_inner] => shape_error!(
            "{op}: {left} has {} columns but {right} has {} rows",
            left.sizes[left_inner],
            right.sizes[right_inner]
        ),
        None => shape_error!("{op}: {left} and {right} differ on a batch axis"),
    }
}

#[inline]
pub(super) fn reduce(x: &Sizes, axes: AxisSet, keepdim: bool) -> Sizes {
    Sizes::collect((0..x.rank()).filter_map(|axis| {
        if axes.has(axis) {
            keepdim.then_some(1)
        } else {
            Some(x[axis])
        }
    }))
}

/// The sizes of the concatenation of `parts`, which must be equal on every axis but `concat_axis`.
pub(super) fn concat<'a>(
    op: &str,
    mut parts: impl Iterator<Item = NamedSizes<'a>>,
    concat_axis: Option<usize>,
) -> Checked {
    let Some(first) = parts.next() else {
        return shape_error!("{op}: there are no tensors to join");
    };
    let mut sizes = *first.sizes;
    for part in parts {
        check_equal_sizes(op, first, part, concat_axis)?;
        sizes = concat_axis.map_or(sizes, |axis| {
            sizes.with(axis, sizes[axis].saturating_add(part.sizes[axis]))
        });
    }
    Sizes::checked(op, &sizes)
}

/// Checks that `len` equals the element count of `shape`.
pub(super) fn check_element_count(
    op: &str,
    len: usize,
    shape: NamedSizes,
) -> Result<(), ShapeError> {
    if Sizes::checked(op, shape.sizes)?.count() == len {
        return Ok(());
    }
    shape_error!("{op}: {len} elements cannot fill the shape {shape}")
}

/// Builds the error for a `view` of `source` that is invalid or does not have the dims `target`.
#[cold]
pub(super) fn make_view_error(
    op: &str,
    source: NamedSizes,
    view: &View,
    target: &'static [DimInfo],
) -> ShapeError {
    match view {
        View::Reshape(sizes) | View::Broadcast { sizes, .. }
            if DimInfo::matches_sizes(target, sizes) =>
        {
            ShapeError::new(format_args!(
                "{op}: {source} cannot become {}",
                NamedSizes {
                    sizes,
                    dims: target
                }
            ))
        }
        View::Reshape(_) => ShapeError::new(format_args!(
            "{op}: {source} cannot become {}",
            DimInfo::pattern(target)
        )),
        _ => view.make_error(op, &source),
    }
}

#[cold]
pub(crate) fn make_kernel_error(op: &str, x: NamedSizes, error: KernelError) -> ShapeError {
    match error {
        KernelError::Linalg(error) => {
            ShapeError::with_kind(ErrorKind::Linalg(error), format_args!("{op}: {error}"))
        }
        KernelError::Range { start, len, size } => ShapeError::with_kind(
            ErrorKind::IndexOutOfBounds,
            format_args!(
                "{op}: {len} elements from index {start} do not fit an axis of size {size} in {x}"
            ),
        ),
        #[cfg(feature = "std")]
        KernelError::Probability { bits } => ShapeError::with_kind(
            ErrorKind::InvalidArgument,
            format_args!(
                "{op}: probabilities and targets must be in 0..=1, got {:?}",
                f64::from_bits(bits)
            ),
        ),
        #[cfg(feature = "std")]
        KernelError::Token { token, token_count } => ShapeError::with_kind(
            ErrorKind::IndexOutOfBounds,
            format_args!("{op}: tokens must be in 0..{token_count}, got {token}"),
        ),
        KernelError::EmptyPadAxis => ShapeError::new(format_args!(
            "{op}: {x} has no elements to repeat on that axis"
        )),
        KernelError::Index { index, size } => ShapeError::with_kind(
            ErrorKind::IndexOutOfBounds,
            format_args!("{op}: the index {index} is outside an axis of size {size} in {x}"),
        ),
    }
}

/// Checks that the sizes of `part` equal those of `x`, starting at the axis `first`.
pub(crate) fn matches(
    op: &str,
    x: NamedSizes,
    first: usize,
    part: NamedSizes,
) -> Result<(), ShapeError> {
    match (0..part.sizes.rank()).find(|&axis| part.sizes[axis] != x.sizes[first + axis]) {
        Some(axis) => make_mismatch_error(op, x, part, first + axis).map(drop),
        None => Ok(()),
    }
}

/// Checks that the last two axes of `x` have equal sizes.
pub(super) fn square(op: &str, x: NamedSizes) -> Result<(), ShapeError> {
    match x.sizes[..] {
        [.., rows, columns] if rows == columns => Ok(()),
        _ => shape_error!("{op}: {x} is not square"),
    }
}

/// Checks that `left` and `right`, which have one rank, have equal sizes on every axis but
/// `ignored_axis`.
pub(crate) fn check_equal_sizes(
    op: &str,
    left: NamedSizes,
    right: NamedSizes,
    ignored_axis: Option<usize>,
) -> Result<(), ShapeError> {
    match (0..left.sizes.rank())
        .find(|&axis| Some(axis) != ignored_axis && left.sizes[axis] != right.sizes[axis])
    {
        Some(axis) => make_mismatch_error(op, left, right, axis).map(drop),
        None => Ok(()),
    }
}
