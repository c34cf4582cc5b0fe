//! The standard containers, as modules.

use super::setting::{SettingKind, encode_text};
use super::structure::{create_missing_items, describe_length};
use super::traits::{Converter, Module, ModuleField, Visitor};
use crate::backend::Backend;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// Each row is `[generics] type => its form on `To`, whether paths number its items, a placeholder,
/// |items, convert_item| the conversion;`. Before the semicolon, a type whose length varies has
/// `, the kind of that setting, |items, len, added| how to truncate it to `len` and append `added``.
macro_rules! sequences {
    ($([$($generics:tt)*] $type:ty => $converted:ty, $is_indexed:literal, $placeholder:expr, |$items:ident, $convert_item:ident| $convert:expr
        $(, $kind:ident, |$resized:ident, $len:ident, $added:ident| $resize:expr)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<B: Backend, M: Module<B>, $($generics)*> Module<B> for $type {
            type On<To: Backend> = $converted;

            #[inline]
            fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
                $(
                    visitor.describe_setting(SettingKind::$kind, || describe_length(self.as_slice()));
                    visitor.setting(self.as_slice().len() as u64);
                )?
                sequences!(@visit visitor, self.iter(), visit, $is_indexed);
            }

            #[inline]
            fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
                $(
                    let $resized = &mut *self;
                    visitor.restore_length(SettingKind::$kind, $resized.as_slice().len(), |$len| {
                        create_missing_items($resized.as_slice(), $len).map(|$added| $resize).is_some()
                    });
                    visitor.setting(self.as_slice().len() as u64);
                )?
                sequences!(@visit visitor, self.iter_mut(), visit_mut, $is_indexed);
            }

            #[inline]
            fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
                let $items = self;
                let $convert_item = |item: &M| item.convert(converter);
                $convert
            }

            fn create_placeholder() -> Option<Self> {
                $placeholder
            }
        }
    )*};
    (@visit $visitor:ident, $items:expr, $visit:ident, $is_indexed:literal) => {
        for (index, item) in $items.enumerate() {
            $visitor.within(if $is_indexed { ModuleField::Index(index) } else { ModuleField::Name("") }, |visitor| item.$visit(visitor));
        }
    };
}

sequences! {
    [const N: usize] [M; N] => [M::On<To>; N], true, create_missing_items::<B, M>(&[], N)?.try_into().ok(),
        |items, convert_item| items.each_ref().map(convert_item);
    [] Vec<M> => Vec<M::On<To>>, true, Some(vec![]), |items, convert_item| items.iter().map(convert_item).collect(),
        Length, |items, len, added| { items.truncate(len); items.extend(added) };
    [] Option<M> => Option<M::On<To>>, false, Some(None), |item, convert_item| item.as_ref().map(convert_item),
        Presence, |item, len, added| *item = item.take().into_iter().chain(added).take(len).next();
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<B: Backend, $($item: Module<B>),*> Module<B> for ($($item,)*) {
            type On<To: Backend> = ($($item::On<To>,)*);

            #[inline]
            fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
                $(visitor.within(ModuleField::Index($index), |visitor| self.$index.visit(visitor));)*
            }

            #[inline]
            fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
                $(let item = &mut self.$index;
                visitor.within(ModuleField::Index($index), |visitor| item.visit_mut(visitor));)*
            }

            #[inline]
            fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
                ($(self.$index.convert(converter),)*)
            }

            fn create_placeholder() -> Option<Self> {
                Some(($($item::create_placeholder()?,)*))
            }
        }
    )*};
}

tuples! {
    (M0 0)
    (M0 0, M1 1)
    (M0 0, M1 1, M2 2)
    (M0 0, M1 1, M2 2, M3 3)
    (M0 0, M1 1, M2 2, M3 3, M4 4)
    (M0 0, M1 1, M2 2, M3 3, M4 4, M5 5)
    (M0 0, M1 1, M2 2, M3 3, M4 4, M5 5, M6 6)
    (M0 0, M1 1, M2 2, M3 3, M4 4, M5 5, M6 6, M7 7)
}

/// Like a tensor, it is a value: training or loading it copies it first if it is shared, which is cheap.
#[diagnostic::do_not_recommend]
impl<B: Backend, M: Module<B>> Module<B> for Arc<M> {
    type On<To: Backend> = Arc<M::On<To>>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        M::visit(self, visitor);
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        if Arc::get_mut(self).is_none() {
            // `M` need not be `Clone`, and only the second snapshot is known to have its type.
            *self = Arc::new(M::snapshot(self).snapshot());
        }
        Arc::get_mut(self)
            .expect("the copy is not shared")
            .visit_mut(visitor);
    }

    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
        Arc::new(M::convert(self, converter))
    }
}

/// Each row is `map [the bounds of its keys] [its further parameter];`
macro_rules! maps {
    ($($map:ident [$($key_bound:tt)*] [$($hasher:ident: $($hasher_bound:tt)*)?];)*) => {$(
        /// The keys are segments of the names in a checkpoint, as in PyTorch's `ModuleDict`.
        #[diagnostic::do_not_recommend]
        impl<B: Backend, K: Clone + Display + Ord $($key_bound)*, M: Module<B> $(, $hasher: $($hasher_bound)*)?>
            Module<B> for $map<K, M $(, $hasher)?>
        {
            type On<To: Backend> = $map<K, M::On<To> $(, $hasher)?>;

            fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
                visit_entries(self.iter(), visitor, M::visit);
            }

            fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
                visit_entries(self.iter_mut(), visitor, M::visit_mut);
            }

            fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
                let entries = sort_entries(self.iter()).into_iter();
                entries.map(|(key, item)| (key.clone(), item.convert(converter))).collect()
            }
        }
    )*};
}

maps! {
    BTreeMap [] [];
    HashMap [+ Hash] [H: BuildHasher + Default];
}

fn sort_entries<K: Ord, Item>(entries: impl Iterator<Item = (K, Item)>) -> Vec<(K, Item)> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_unstable_by(|(first, _), (second, _)| first.cmp(second));
    entries
}

fn visit_entries<'a, B: Backend, V: Visitor<'a, B>, K: Display + Ord, Item>(
    entries: impl Iterator<Item = (K, Item)>,
    visitor: &mut V,
    visit_item: impl Fn(Item, &mut V),
) {
    let entries = sort_entries(entries);
    visitor.setting(entries.len() as u64);
    for (index, (key, item)) in entries.into_iter().enumerate() {
        let key = key.to_string();
        encode_text(&key).for_each(|word| visitor.setting(word));
        visitor.within_entry(index, &key, |visitor| visit_item(item, visitor));
    }
}
