//! The lengths of containers and the variants of enums, as settings that a checkpoint stores.
//!
//! A checkpoint may add and remove items that hold only settings. Items that hold tensors are the model's
//! architecture, which comes from the code.

use super::setting::SettingKind;
use super::state::State;
use super::traits::{Module, Visitor};
use crate::backend::Backend;
use crate::element::Element;
use crate::shape::Shape;
use crate::tensor::Tensor;

struct TensorDetector(bool);

impl<'a, B: Backend> Visitor<'a, B> for TensorDetector {
    fn tensor<S: Shape, T: Element>(&mut self, _: &'a Tensor<S, T, B>) {
        self.0 = true;
    }

    fn state<S: Shape, T: Element>(&mut self, _: &'a State<S, T, B>) {
        self.0 = true;
    }

    fn seed(&mut self, _: &'a State<(), u64, B>) {}
}

/// Whether a checkpoint of `module` has any array.
fn contains_tensors<B: Backend>(module: &impl Module<B>) -> bool {
    let mut detector = TensorDetector(false);
    module.visit(&mut detector);
    detector.0
}

/// The length of a container as text, or `None` if the names of its tensors already determine it.
pub(super) fn describe_length<B: Backend, M: Module<B>>(items: &[M]) -> Option<String> {
    let is_implied = !items.is_empty()
        && M::create_placeholder().is_none()
        && items.iter().all(contains_tensors);
    (!is_implied).then(|| items.len().to_string())
}

/// The placeholders to append after truncating `items` to `len`, or `None` if that would add or remove tensors.
pub(super) fn create_missing_items<B: Backend, M: Module<B>>(
    items: &[M],
    len: usize,
) -> Option<Vec<M>> {
    if items.iter().skip(len).any(contains_tensors) {
        return None;
    }
    (items.len()..len)
        .map(|_| M::create_placeholder())
        .collect()
}

/// The part of a derived `visit` that describes the enum's variant.
#[inline]
pub fn describe_variant<'a, B: Backend>(variant: &'static str, visitor: &mut impl Visitor<'a, B>) {
    visitor.describe_setting(SettingKind::Variant, || Some(variant.into()));
}

/// The part of a derived `visit_mut` that lets a checkpoint replace the current `variant` of `module`.
#[inline]
pub fn restore_variant<'a, B: Backend, M: Module<B>>(
    variant: &'static str,
    module: &mut M,
    visitor: &mut impl Visitor<'a, B>,
) {
    visitor.restore_variant(variant, |stored| {
        M::create_variant(stored)
            .filter(|_| !contains_tensors(module))
            .map(|created| *module = created)
            .is_some()
    });
}
