//! Conversions between the built-in element types.

use super::dtype::Element;
use super::half::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16, narrow_to_odd};
use half::{bf16, f16};
use num_complex::{Complex, Complex64};

/// A built-in element type. Each converts to every other as Rust's `as` does.
///
/// Anything but zero is `true`, and a complex number converts by its real part.
///
/// ```
/// # use shapewise::Primitive;
/// assert_eq!(u8::from_primitive(300.7f32), 255);
/// assert_eq!(f32::from_f64(0.5), 0.5);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a built-in element type",
    label = "convert a custom number with `map`"
)]
pub trait Primitive: Element {
    /// Converts to another built-in type, in code that is generic over `Self`.
    ///
    /// The standard library reserves the name `cast` on `f32` and `f64`, so call
    /// [`from_primitive`](Self::from_primitive) where the type is concrete.
    fn cast<U: Primitive>(self) -> U;

    /// Converts from another built-in type.
    #[inline(always)]
    fn from_primitive<Source: Primitive>(value: Source) -> Self {
        value.cast()
    }

    /// Converts from `f64`. Generic code writes its constants with it.
    fn from_f64(value: f64) -> Self;

    // Every type widens without loss to the argument of one of the `from_` functions.
    #[doc(hidden)]
    fn from_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn from_i64(value: i64) -> Self;
    #[doc(hidden)]
    fn from_u64(value: u64) -> Self;
    #[doc(hidden)]
    #[inline(always)]
    fn from_complex(value: Complex64) -> Self {
        Self::from_f64(value.re)
    }
}

/// The `f32` from which to round to a 16-bit float.
trait ToHalfSource {
    fn to_half_source(self) -> f32;
}

macro_rules! to_half_source {
    ($($wide:ty: |$x:ident| $narrowed:expr;)*) => {$(
        impl ToHalfSource for $wide {
            #[inline(always)]
            fn to_half_source(self) -> f32 {
                let $x = self;
                $narrowed
            }
        }
    )*};
}

to_half_source! {
    f32: |x| x;
    f64: |x| narrow_to_odd(x);
    i64: |x| narrow_to_odd(x as f64);
    u64: |x| narrow_to_odd(x as f64);
}

/// Each row gives a type's lossless widening, and its conversion from any wide real `$x`.
macro_rules! primitives {
    ($($element:ty: |$receiver:ident| $from:ident($wide:expr), |$x:ident| $narrow:expr $(, |$z:ident| $complex:expr)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        #[allow(clippy::unnecessary_cast)]
        impl Primitive for $element {
            #[inline(always)]
            fn cast<U: Primitive>(self) -> U {
                let $receiver = self;
                U::$from($wide)
            }
            primitives!(@from |$x| $narrow, from_f32 f32, from_f64 f64, from_i64 i64, from_u64 u64);
            $(primitives!(@from |$z| $complex, from_complex Complex64);)?
        }
    )*};
    (@from |$x:ident| $narrow:expr, $($from:ident $wide:ty),*) => {$(
        #[inline(always)]
        fn $from($x: $wide) -> Self {
            $narrow
        }
    )*};
}

primitives! {
    bool: |x| from_i64(x as i64), |x| x as f64 != 0.0, |z| z != Complex64::ZERO;
    i8: |x| from_i64(x as i64), |x| x as Self;
    i16: |x| from_i64(x as i64), |x| x as Self;
    i32: |x| from_i64(x as i64), |x| x as Self;
    i64: |x| from_i64(x), |x| x as Self;
    u8: |x| from_i64(x as i64), |x| x as Self;
    u16: |x| from_i64(x as i64), |x| x as Self;
    u32: |x| from_i64(x as i64), |x| x as Self;
    u64: |x| from_u64(x), |x| x as Self;
    f16: |x| from_f32(f16_to_f32(x)), |x| f32_to_f16(x.to_half_source());
    bf16: |x| from_f32(bf16_to_f32(x)), |x| f32_to_bf16(x.to_half_source());
    f32: |x| from_f32(x), |x| x as Self;
    f64: |x| from_f64(x), |x| x as Self;
    Complex<f32>: |x| from_complex(Complex::new(x.re.into(), x.im.into())),
        |x| Self::new(x as f32, 0.0), |z| Self::new(z.re as f32, z.im as f32);
    Complex<f64>: |x| from_complex(x), |x| Self::new(x as f64, 0.0), |z| z;
}
