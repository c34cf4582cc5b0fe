//! Vector operations and triangular solves that the factorisations share.

use crate::cpu::simd::dispatch;
use crate::element::Float;
use core::ops::{Deref, DerefMut};
use num_traits::Zero;

/// The smallest order for which a blocked factorisation is faster. It is too large for an inline
/// tensor, which must not allocate.
pub(super) const BLOCKED_ORDER: usize = 96;

/// The number of independent accumulators in a vectorised sum.
pub(super) const LANE_COUNT: usize = 8;

/// Returns the element at a row and a column. It keeps `f64` code independent of the element type.
pub(super) type Reader<'a> = &'a dyn Fn(usize, usize) -> f64;

/// Stores the element at a row and a column.
pub(super) type Writer<'a> = &'a mut dyn FnMut(usize, usize, f64);

#[inline]
pub(super) fn read_row_major<T: Float>(
    elements: &[T],
    column_count: usize,
) -> impl Fn(usize, usize) -> f64 {
    move |row, column| elements[row * column_count + column].cast()
}

#[inline]
pub(super) fn write_row_major<T: Float>(
    elements: &mut [T],
    column_count: usize,
) -> impl FnMut(usize, usize, f64) {
    move |row, column, value| elements[row * column_count + column] = T::from_f64(value)
}

/// A vector that allocates only above `BLOCKED_ORDER` items.
pub(super) enum SmallVec<X> {
    Stack([X; BLOCKED_ORDER], usize),
    #[cfg(feature = "std")]
    Heap(Vec<X>),
}

impl<X: Copy + Zero> SmallVec<X> {
    pub(super) fn from_fn(len: usize, mut get_item: impl FnMut(usize) -> X) -> Self {
        #[cfg(feature = "std")]
        if len > BLOCKED_ORDER {
            let mut items = crate::storage::pool::allocate_vec(len);
            items.extend((0..len).map(get_item));
            return Self::Heap(items);
        }
        let mut items = [X::zero(); BLOCKED_ORDER];
        for (index, item) in items[..len].iter_mut().enumerate() {
            *item = get_item(index);
        }
        Self::Stack(items, len)
    }
}

impl<X> Deref for SmallVec<X> {
    type Target = [X];

    #[inline(always)]
    fn deref(&self) -> &[X] {
        match self {
            Self::Stack(items, len) => &items[..*len],
            #[cfg(feature = "std")]
            Self::Heap(items) => items,
        }
    }
}

impl<X> DerefMut for SmallVec<X> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [X] {
        match self {
            Self::Stack(items, len) => &mut items[..*len],
            #[cfg(feature = "std")]
            Self::Heap(items) => items,
        }
    }
}

/// `target -= factor * source`.
#[inline(always)]
pub(super) fn subtract_scaled<T: Float, const FMA: bool>(
    target: &mut [T],
    factor: T,
    source: &[T],
) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = target.add_product::<FMA>(-factor, source);
    }
}

/// The sum of `get_term(a[i], b[i])` over two slices of equal length.
#[inline(always)]
pub(super) fn sum_terms<T: Float>(a: &[T], b: &[T], get_term: impl Fn(T, T) -> T) -> T {
    let (a_chunks, a_tail) = a.as_chunks::<LANE_COUNT>();
    let (b_chunks, b_tail) = b.as_chunks::<LANE_COUNT>();
    let mut sums = [T::zero(); LANE_COUNT];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANE_COUNT {
            sums[lane] = sums[lane] + get_term(a[lane], b[lane]);
        }
    }
    let mut total = T::zero();
    for (&a, &b) in a_tail.iter().zip(b_tail) {
        total = total + get_term(a, b);
    }
    sums.iter().fold(total, |total, &sum| total + sum)
}

/// The largest absolute value. It ignores NaN.
#[inline(always)]
pub(super) fn get_max_abs<T: Float>(elements: &[T]) -> T {
    let update = |max: T, x: T| if x.abs() > max { x.abs() } else { max };
    let (chunks, tail) = elements.as_chunks::<LANE_COUNT>();
    let tail_max = tail.iter().copied().fold(T::zero(), update);
    if chunks.is_empty() {
        return tail_max;
    }
    let mut maxima = [T::zero(); LANE_COUNT];
    for chunk in chunks {
        for lane in 0..LANE_COUNT {
            maxima[lane] = update(maxima[lane], chunk[lane]);
        }
    }
    maxima.into_iter().fold(tail_max, update)
}

#[inline(always)]
pub(super) fn all_finite<T: Float>(elements: &[T]) -> bool {
    elements.iter().fold(true, |all, x| all & x.is_finite())
}

/// Writes the transpose of `source`, whose rows have `row_len` elements, to `target`.
pub(super) fn transpose<T: Copy>(target: &mut [T], source: &[T], row_len: usize) {
    const ROWS_PER_BLOCK: usize = 16;
    let Some(row_count) = source.len().checked_div(row_len) else {
        return;
    };
    for (block_index, block) in source.chunks(ROWS_PER_BLOCK * row_len).enumerate() {
        for column in 0..row_len {
            let segment = &mut target[column * row_count + block_index * ROWS_PER_BLOCK..];
            for (element, row) in segment.iter_mut().zip(block.chunks_exact(row_len)) {
                *element = row[column];
            }
        }
    }
}

/// The part of a square matrix that holds a triangular factor.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Triangular {
    /// Below the diagonal, with implicit ones on it.
    UnitLower,
    Lower,
    Upper,
}

/// Multiplies `columns` by the inverse of a triangle of `factors`, or of its transpose. Both are
/// column-major with `n` rows.
#[inline(never)]
pub(super) fn solve_triangular<T: Float>(
    factors: &[T],
    n: usize,
    triangle: Triangular,
    is_transposed: bool,
    columns: &mut [T],
) {
    #[cfg(feature = "linalg")]
    if n >= BLOCKED_ORDER && columns.len() > n {
        return super::faer::solve_triangular(factors, n, triangle, is_transposed, columns);
    }
    let is_lower = triangle != Triangular::Upper;
    dispatch!(|_, FMA| for x in columns.chunks_exact_mut(n.max(1)) {
        for step in 0..n {
            let k = if is_lower == is_transposed {
                n - 1 - step
            } else {
                step
            };
            let range = if is_lower { k + 1..n } else { 0..k };
            let off_diagonal = &factors[k * n..][range.clone()];
            if is_transposed {
                x[k] = x[k] - sum_terms(off_diagonal, &x[range.clone()], |a, b| a * b);
            }
            if triangle != Triangular::UnitLower {
                x[k] = x[k] / factors[k * n + k];
            }
            let solved = x[k];
            if !is_transposed && !solved.is_zero() {
                subtract_scaled::<T, FMA>(&mut x[range], solved, off_diagonal);
            }
        }
    })
}
