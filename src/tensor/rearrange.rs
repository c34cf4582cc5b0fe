//! `rearrange!`, and the views that it lowers to.

use super::checks::or_fail;
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::Element;
use crate::error::{ShapeError, shape_error};
use crate::layout::{AxisSet, MAX_RANK, SizeRule, Sizes, View};
use crate::shape::factor_sizes::{FactorSizes, MergedAxis, is_product_of, merge_factors};
use crate::shape::{DimInfo, NamedSizes, Shape};
use core::ops::Range;

/// Splits, reorders and merges axes by a pattern, as einops does, with the shapes checked.
///
/// Names in parentheses make up one axis, and `1` is an axis of size 1. After the pattern come dims,
/// written as in [`dim!`](crate::dim):
///
/// - `h = 12` or `h = Heads` for a part of a group on the left. One part of each may be left out. If the axis
///   is a [`DimProduct`](crate::DimProduct), all may: the names take its factors in order.
/// - `h = Heads(count)` for a part whose size is a run-time value.
/// - `h_d = Embed` to name the group `(h d)` on the right.
///
/// ```
/// # use shapewise::prelude::*;
/// let x = Tensor::<shape![2, 6], i32>::arange();
/// let heads: Tensor<shape![3, 2, 2], i32> = rearrange!(x, "s (h d) -> h s d", h = 3);
/// assert_eq!(heads.select::<Axis<0>>(1), [[2, 3], [8, 9]]);
/// assert_eq!(rearrange!(heads, "h s d -> s (h d)"), x);
/// ```
///
/// # Panics
///
/// If run-time sizes do not multiply to the size of their group.
#[macro_export]
macro_rules! rearrange {
    ($($input:tt)*) => { $crate::__private::rearrange!($crate $($input)*) };
}

/// A pattern with `N` names.
pub struct Pattern<const N: usize> {
    /// The pattern as it was written.
    pub text: &'static str,
    /// How many names each axis of the input has.
    pub split: &'static [usize],
    /// For each name on the right, its position on the left.
    pub order: [usize; N],
    /// How many names each axis of the result has.
    pub merge: &'static [usize],
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn __rearrange<O: Shape, const N: usize>(
        &self,
        pattern: &Pattern<N>,
        mut given: [Option<usize>; N],
        dims: &[DimInfo; N],
    ) -> Tensor<O, T, B> {
        if const { N > MAX_RANK } {
            self.read_sizes(AxisSet::ALL);
        }
        let mut factors = [None; N];
        if const { S::HAS_PRODUCT } {
            self.unpack_factors(pattern, dims, &mut given, &mut factors);
        }
        let sizes = or_fail!(pattern.infer_sizes(self.named(), given));
        let views = or_fail!(pattern.make_views(self.named(), given, sizes, O::DIMS));
        let mut result = Tensor::from_data(B::views::<S, O, T>(&self.0, views));
        if const { O::HAS_PRODUCT } {
            (0..S::RANK).for_each(|axis| B::note_merged::<S, T>(&self.0, axis));
            for (axis, group) in group_names(pattern.merge).enumerate() {
                let parts = pattern.order[group].iter().map(|&name| MergedAxis {
                    dim: dims[name],
                    size: sizes[name],
                    factors: factors[name],
                });
                result = result.with_factors_on(axis, || merge_factors(O::DIMS[axis], parts));
            }
        }
        result
    }

    /// Where a group on the left is a product dim, sets the sizes of its names, and the factors of the last one.
    #[track_caller]
    fn unpack_factors<const N: usize>(
        &self,
        pattern: &Pattern<N>,
        dims: &[DimInfo; N],
        given: &mut [Option<usize>; N],
        factors: &mut [FactorSizes; N],
    ) {
        for (axis, group) in group_names(pattern.split).enumerate() {
            if !is_product_of(S::DIMS[axis], dims[group.clone()].iter().copied()) {
                continue;
            }
            let needs_sizes = given[group.clone()]
                .iter()
                .filter(|size| size.is_none())
                .count()
                > 1;
            let known = if needs_sizes {
                self.read_factors(axis)
            } else {
                self.get_factors(axis)
            };
            let last = group.end - 1;
            let Some(known) =
                known.filter(|_| dims[group.start..last].iter().all(|dim| !dim.is_product()))
            else {
                continue;
            };
            let rest = Sizes::new(&known[group.len() - 1..]);
            factors[last] = Some(rest);
            if needs_sizes {
                let sizes = known[..group.len() - 1]
                    .iter()
                    .copied()
                    .chain([rest.count()]);
                given[group]
                    .iter_mut()
                    .zip(sizes)
                    .for_each(|(slot, size)| *slot = slot.or(Some(size)));
            }
        }
    }
}

/// The range of names in each group, from the lengths of the groups.
fn group_names(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> {
    lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    })
}

impl<const N: usize> Pattern<N> {
    #[inline(never)]
    fn make_views(
        &self,
        x: NamedSizes,
        given: [Option<usize>; N],
        sizes: [usize; N],
        target: &[DimInfo],
    ) -> Result<impl Iterator<Item = (View, SizeRule)> + use<N>, ShapeError> {
        let order = self.order;
        let text = self.text;
        let mut ordered = order.iter().map(|&name| sizes[name]);
        let result = Sizes::collect(
            self.merge
                .iter()
                .map(|&names| ordered.by_ref().take(names).product()),
        );
        if !DimInfo::matches_sizes(target, &result) {
            return shape_error!(
                "rearrange: \"{text}\" turns {x} into {result:?}, which is not {}",
                DimInfo::pattern(target)
            );
        }
        let [split_rule, merge_rule] = if N <= MAX_RANK {
            self.make_rules(given)
        } else {
            [SizeRule::Given; 2]
        };
        // With more names than a layout has axes, each step moves one name to its final position.
        let steps = (0..if N <= MAX_RANK { 1 } else { N }).flat_map(move |step| {
            if N <= MAX_RANK {
                return [
                    View::Reshape(Sizes::new(&sizes)),
                    View::Permute(Sizes::new(&order)),
                ];
            }
            let ordered_names = &order[..step];
            let next = order[step];
            let rest = &order[step + 1..];
            let product_of = |names: &[usize], keep: &dyn Fn(usize) -> bool| {
                names
                    .iter()
                    .filter(|&&name| keep(name))
                    .map(|&name| sizes[name])
                    .product()
            };
            let groups = [
                product_of(ordered_names, &|_| true),
                product_of(rest, &|name| name < next),
                sizes[next],
                product_of(rest, &|name| name > next),
            ];
            [View::Reshape(Sizes::new(&groups)), View::swap(4, [1, 2])]
        });
        Ok(steps
            .map(move |view| (view, split_rule))
            .chain([(View::Reshape(result), merge_rule)]))
    }

    /// The rules of the reshapes that split the source into names, and that merge those into the result.
    fn make_rules(&self, given: [Option<usize>; N]) -> [SizeRule; 2] {
        let mut split_groups = [AxisSet::NONE; MAX_RANK];
        let source_axes = self
            .split
            .iter()
            .enumerate()
            .flat_map(|(axis, &count)| core::iter::repeat_n(axis, count));
        split_groups
            .iter_mut()
            .zip(source_axes)
            .for_each(|(group, axis)| *group = group.with(axis));
        let mut merge_groups = [AxisSet::NONE; MAX_RANK];
        for (group, names) in merge_groups.iter_mut().zip(group_names(self.merge)) {
            *group = AxisSet::range(names);
        }
        let given = (0..N)
            .filter(|&name| given[name].is_some())
            .fold(AxisSet::NONE, AxisSet::with);
        [
            SizeRule::Regroup {
                groups: split_groups,
                given,
            },
            SizeRule::Regroup {
                groups: merge_groups,
                given: AxisSet::NONE,
            },
        ]
    }

    /// Infers the size of each name from the sizes of `x` and those in `given`.
    #[inline(never)]
    fn infer_sizes(
        &self,
        x: NamedSizes,
        given: [Option<usize>; N],
    ) -> Result<[usize; N], ShapeError> {
        let mut sizes = [0; N];
        let text = self.text;
        for (axis, (names, &axis_size)) in group_names(self.split).zip(x.sizes.iter()).enumerate() {
            let group = &given[names.clone()];
            let known_product = group
                .iter()
                .flatten()
                .fold(1usize, |product, &size| product.saturating_mul(size));
            let inferred_size = match group.iter().filter(|size| size.is_none()).count() {
                0 if known_product == axis_size => 1,
                1 if known_product > 0 && axis_size.is_multiple_of(known_product) => {
                    axis_size / known_product
                }
                0 | 1 => {
                    return shape_error!(
                        "rearrange: \"{text}\" does not fit {x}: its parts come to {known_product} on {}",
                        x.axis(axis)
                    );
                }
                _ => {
                    return shape_error!(
                        "rearrange: \"{text}\" has two run-time parts in a group, and {x} does not have their sizes; give one, as in `b = Batch(8)`"
                    );
                }
            };
            sizes[names]
                .iter_mut()
                .zip(group)
                .for_each(|(size, given)| *size = given.unwrap_or(inferred_size));
        }
        Ok(sizes)
    }
}
