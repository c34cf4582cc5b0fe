//! The maximum or minimum of contiguous floats, and its index.
//!
//! The hardware maximum drops NaN, and testing each element for NaN doubles the time. So the elements
//! are also summed, on execution units that would be idle, and only a NaN sum needs the slow path.

use crate::cpu::simd::vector::{Vector, cast_slice, lanes};
use crate::element::{DType, Primitive};
use fearless_simd::{Select, Simd, SimdBase, SimdFloatElement, SimdMask};
use num_traits::AsPrimitive;

/// The number of vectors that one iteration compares.
const VECTORS_PER_GROUP: usize = 4;

/// The extremum of `run` and, if `FINDS_INDEX`, the index of its first occurrence. `None` if `run` may
/// contain a NaN, is shorter than one group, or has more groups than a float can count exactly.
#[inline(always)]
fn find_extremum<
    S: Simd,
    F: SimdFloatElement + AsPrimitive<usize>,
    const IS_MAX: bool,
    const FINDS_INDEX: bool,
>(
    simd: S,
    run: &[F],
) -> Option<(F, usize)> {
    let lanes = lanes::<S, F>();
    let group_len = VECTORS_PER_GROUP * lanes;
    if run.len() < group_len || run.len() >> 24 > 0 {
        return None;
    }
    let zero = Vector::<S, F>::splat(simd, F::default());
    macro_rules! select_extremum {
        ($a:expr, $b:expr) => {
            if IS_MAX { $a.max($b) } else { $a.min($b) }
        };
    }
    macro_rules! load_group {
        ($group:expr) => {{
            let group = $group;
            let mut vectors = [zero; VECTORS_PER_GROUP];
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = Vector::<S, F>::from_slice(simd, &group[index * lanes..][..lanes]);
            }
            vectors
        }};
    }
    let mut best = Vector::<S, F>::splat(simd, run[0]);
    let mut sum = zero;
    let mut group_index = zero;
    let mut best_group_index = zero;
    macro_rules! accumulate_group {
        ($group:expr) => {
            let [a, b, c, d] = load_group!($group);
            let group_best = select_extremum!(select_extremum!(a, b), select_extremum!(c, d));
            sum += (a + b) + (c + d);
            if FINDS_INDEX {
                best_group_index = if IS_MAX {
                    group_best.simd_gt(best)
                } else {
                    group_best.simd_lt(best)
                }
                .select(group_index, best_group_index);
                group_index += F::from(true);
            }
            best = select_extremum!(best, group_best);
        };
    }
    // The last group may overlap the previous one.
    let last_group_start = run.len() - group_len;
    for group in run[..run.len() - 1].chunks_exact(group_len) {
        accumulate_group!(group);
    }
    accumulate_group!(&run[last_group_start..]);
    if !sum.simd_eq(sum).all_true() {
        return None;
    }
    let best_value = if IS_MAX {
        best.reduce_max()
    } else {
        best.reduce_min()
    };
    if !FINDS_INDEX {
        return Some((best_value, 0));
    }
    let first_group: usize = best
        .simd_eq(best_value)
        .select(best_group_index, group_index)
        .reduce_min()
        .as_();
    let start = last_group_start.min(first_group * group_len);
    let mut match_mask = 0;
    for (index, vector) in load_group!(&run[start..]).into_iter().enumerate() {
        match_mask |= vector.simd_eq(best_value).to_bitmask() << (index * lanes);
    }
    Some((best_value, start + match_mask.trailing_zeros() as usize))
}

/// `find_extremum` for any element type. Returns `None` unless `T` is `f32` or `f64`.
#[inline(always)]
pub(crate) fn find_float_extremum<
    S: Simd,
    T: Primitive,
    const IS_MAX: bool,
    const FINDS_INDEX: bool,
>(
    simd: S,
    run: &[T],
) -> Option<(T, usize)> {
    if const { matches!(T::DTYPE, Some(DType::F32)) } {
        find_extremum::<S, f32, IS_MAX, FINDS_INDEX>(simd, cast_slice(run))
            .map(|(best, index)| (T::from_primitive(best), index))
    } else if const { matches!(T::DTYPE, Some(DType::F64)) } {
        find_extremum::<S, f64, IS_MAX, FINDS_INDEX>(simd, cast_slice(run))
            .map(|(best, index)| (T::from_primitive(best), index))
    } else {
        None
    }
}
