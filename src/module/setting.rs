//! Numbers and strings as modules, and the kinds of setting that a checkpoint stores.

use super::traits::{Converter, Module, Visitor};
use crate::backend::Backend;
use half::{bf16, f16};
use std::marker::PhantomData;
use std::str::FromStr;

/// What a setting in a checkpoint describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingKind {
    /// A number, `bool`, `char`, string or run-time dim.
    Value,
    /// The item count of a `Vec`.
    Length,
    /// The item count of an `Option`.
    Presence,
    /// The variant of an enum.
    Variant,
    /// The state of a `Random`.
    Seed,
    /// The names of the tensors that an optimiser keeps for each parameter.
    Optimizer,
}

/// Each row is `[generics] type: whether a checkpoint stores it, a placeholder, |value| its words in a plan's cache key,
/// its text, the parser of that text;`
macro_rules! settings {
    ($([$($generics:tt)*] $type:ty: $is_stored:expr, $placeholder:expr, |$value:pat_param| $words:expr, $text:expr, $parse:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<B: Backend, $($generics)*> Module<B> for $type {
            type On<To: Backend> = Self;

            #[inline]
            fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
                let $value = self;
                if $is_stored {
                    visitor.describe_setting(SettingKind::Value, || Some($text));
                }
                $words.into_iter().for_each(|word| visitor.setting(word));
            }

            #[inline]
            fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
                if $is_stored {
                    visitor.restore_value(self, $parse);
                }
                let $value = &*self;
                $words.into_iter().for_each(|word| visitor.setting(word));
            }

            #[inline]
            fn convert<To: Backend>(&self, _: &mut impl Converter<B, To>) -> Self {
                Clone::clone(self)
            }

            #[inline]
            fn create_placeholder() -> Option<Self> {
                $placeholder
            }
        }
    )*};
    (integers $($integer:ty)*) => {
        settings! { $([] $integer: true, Some(Self::default()), |&x| [x as u64], x.to_string(), parse;)* }
    };
    (floats $($float:ty)*) => {
        settings! { $([] $float: true, Some(Self::default()), |x| [u64::from(x.to_bits())], format!("{x:?}"), parse_float;)* }
    };
}

settings!(integers bool char i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
settings!(floats f16 bf16 f32 f64);
settings! {
    [] (): false, Some(()), |()| [], String::new(), |_| None;
    [X] PhantomData<X>: false, Some(PhantomData), |_| [], String::new(), |_| None;
    [] String: true, Some(String::new()), |text| encode_text(text), text.clone(), parse;
}

/// Text as part of a plan's cache key.
pub(super) fn encode_text(text: &str) -> impl Iterator<Item = u64> {
    text.chars().map(u64::from).chain([u64::MAX])
}

pub(super) fn parse<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

/// Rejects a finite number that overflows `F`, which `FromStr` rounds to infinity.
fn parse_float<F: FromStr + num_traits::Float>(text: &str) -> Option<F> {
    parse(text).filter(|value: &F| !value.is_infinite() || text.ends_with("inf"))
}
