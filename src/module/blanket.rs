//! Dims and `Box`es as modules.
//!
//! Another crate could make a `Box` a dim, so rustc rejects an impl for each as overlapping. One blanket impl
//! delegates by class instead.

use super::setting::{SettingKind, parse};
use super::traits::{Converter, Module, Visitor};
use crate::backend::Backend;
use crate::shape::class::DimClass;
use crate::shape::factor_sizes::encode_factors;
use crate::shape::{Dim, HasClass};

pub struct BoxClass;

#[diagnostic::do_not_recommend]
impl<M> HasClass for Box<M> {
    type Class = BoxClass;
}

/// The methods of [`Module`] for `X`, whose class is `Self`.
pub trait ModuleClass<X, B: Backend> {
    type On<To: Backend>: Module<To, On<B> = X>;

    fn visit<'a>(x: &'a X, visitor: &mut impl Visitor<'a, B>);
    fn visit_mut<'a>(x: &'a mut X, visitor: &mut impl Visitor<'a, B>);
    fn convert<To: Backend>(x: &X, converter: &mut impl Converter<B, To>) -> Self::On<To>;
    fn create_placeholder() -> Option<X>;
}

#[diagnostic::do_not_recommend]
impl<B: Backend, X: HasClass<Class = Class>, Class: ModuleClass<X, B>> Module<B> for X {
    type On<To: Backend> = Class::On<To>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        Class::visit(self, visitor);
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        Class::visit_mut(self, visitor);
    }

    #[inline]
    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
        Class::convert(self, converter)
    }

    #[inline]
    fn create_placeholder() -> Option<Self> {
        Class::create_placeholder()
    }
}

impl<B: Backend, M: Module<B>> ModuleClass<Box<M>, B> for BoxClass {
    type On<To: Backend> = Box<M::On<To>>;

    #[inline]
    fn visit<'a>(x: &'a Box<M>, visitor: &mut impl Visitor<'a, B>) {
        M::visit(x, visitor);
    }

    #[inline]
    fn visit_mut<'a>(x: &'a mut Box<M>, visitor: &mut impl Visitor<'a, B>) {
        M::visit_mut(x, visitor);
    }

    fn convert<To: Backend>(x: &Box<M>, converter: &mut impl Converter<B, To>) -> Self::On<To> {
        Box::new(M::convert(x, converter))
    }

    // The placeholder of a recursive type would be infinite, and a box is what makes a type recursive.
    fn create_placeholder() -> Option<Box<M>> {
        None
    }
}

impl<B: Backend, D: Dim<Class = Class>, Class: DimClass> ModuleClass<D, B> for Class {
    type On<To: Backend> = D;

    #[inline]
    fn visit<'a>(dim: &'a D, visitor: &mut impl Visitor<'a, B>) {
        if D::STATIC.is_none() {
            visitor.describe_setting(SettingKind::Value, || Some(dim.size().to_string()));
            visit_sizes(*dim, visitor);
        }
    }

    #[inline]
    fn visit_mut<'a>(dim: &'a mut D, visitor: &mut impl Visitor<'a, B>) {
        if D::STATIC.is_none() {
            let factors = dim.get_factor_sizes();
            visitor.restore_value(dim, |text| D::from_size(parse(text)?));
            *dim = dim.with_factor_sizes(factors);
            visit_sizes(*dim, visitor);
        }
    }

    #[inline]
    fn convert<To: Backend>(dim: &D, _: &mut impl Converter<B, To>) -> D {
        *dim
    }

    #[inline]
    fn create_placeholder() -> Option<D> {
        D::from_size(D::STATIC.unwrap_or(0))
    }
}

#[inline]
fn visit_sizes<'a, D: Dim, B: Backend>(dim: D, visitor: &mut impl Visitor<'a, B>) {
    visitor.setting(dim.size() as u64);
    if const { D::INFO.is_product() } {
        encode_factors(dim.get_factor_sizes()).for_each(|word| visitor.setting(word));
    }
}
