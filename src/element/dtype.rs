//! What every element type has.

use super::cast::Primitive;
use super::number::{CustomNumber, Number};
use core::fmt;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

/// What a tensor can hold: `bool`, the 8- to 64-bit integers, [`f16`](struct@f16), [`bf16`], `f32`,
/// `f64`, their complex pairs, or a [`CustomNumber`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an element type",
    label = "use a float, an integer of a fixed width, `bool`, or a `CustomNumber`"
)]
pub trait Element: Copy + fmt::Debug + PartialEq + Send + Sync + 'static {
    /// The type as a value, or `None` for a custom number.
    const DTYPE: Option<DType>;

    /// The type of sums and products. As in NumPy, `bool` and integers widen to 64 bits.
    type Total: Number;

    /// One for `true` and zero for `false`.
    fn from_bool(value: bool) -> Self;

    #[doc(hidden)]
    fn to_total(self) -> Self::Total;

    /// The return type is not exported, which seals this trait. Kernels rely on `DTYPE` being correct.
    #[doc(hidden)]
    fn printable(self) -> Printable;
}

/// An element, converted for printing.
#[derive(Clone, Copy)]
pub enum Printable {
    Single(f32),
    Double(f64),
    /// Printed with `Debug`, or with `Display` for a complex number.
    Complex(Complex64, bool),
    Other,
}

macro_rules! elements {
    ($($variant:ident $name:literal: $element:ty => $total:ty, $printable:expr;)*) => {
        /// A built-in element type, as a value.
        ///
        /// ```
        /// # use shapewise::{DType, Element};
        /// assert_eq!(f32::DTYPE, Some(DType::F32));
        /// assert_eq!((DType::F32.to_string(), DType::F32.size()), ("f32".into(), 4));
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {$(
            #[doc = concat!("`", $name, "`")]
            $variant,
        )*}

        impl DType {
            /// Every built-in type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$element>(),)* }
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name,)* })
            }
        }

        $(
            #[diagnostic::do_not_recommend]
            impl Element for $element {
                const DTYPE: Option<DType> = Some(DType::$variant);
                type Total = $total;

                #[inline(always)]
                fn from_bool(value: bool) -> Self {
                    value.cast()
                }

                #[inline(always)]
                fn to_total(self) -> $total {
                    Primitive::from_primitive(self)
                }

                fn printable(self) -> Printable {
                    let printable: fn(Self) -> Printable = $printable;
                    printable(self)
                }
            }
        )*
    };
}

elements! {
    Bool "bool": bool => i64, |_| Printable::Other;
    I8 "i8": i8 => i64, |_| Printable::Other;
    I16 "i16": i16 => i64, |_| Printable::Other;
    I32 "i32": i32 => i64, |_| Printable::Other;
    I64 "i64": i64 => i64, |_| Printable::Other;
    U8 "u8": u8 => u64, |_| Printable::Other;
    U16 "u16": u16 => u64, |_| Printable::Other;
    U32 "u32": u32 => u64, |_| Printable::Other;
    U64 "u64": u64 => u64, |_| Printable::Other;
    F16 "f16": f16 => f16, |x| Printable::Single(find_shortest_decimal(x));
    Bf16 "bf16": bf16 => bf16, |x| Printable::Single(find_shortest_decimal(x));
    F32 "f32": f32 => f32, Printable::Single;
    F64 "f64": f64 => f64, Printable::Double;
    Complex32 "Complex32": Complex32 => Complex32, |x| Printable::Complex(x.cast(), true);
    Complex64 "Complex64": Complex64 => Complex64, |x| Printable::Complex(x, false);
}

impl DType {
    pub(crate) const fn of<T: Primitive>() -> Self {
        T::DTYPE.expect("every `Primitive` has a `DTYPE`")
    }
}

/// Evaluates `$body` with `$element` as the type that a [`DType`] stands for.
#[cfg(feature = "std")]
macro_rules! with_dtype {
    ($dtype:expr, $element:ident => $body:expr) => {
        with_dtype!(@match $dtype, $element, $body, Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32,
            U64 u64, F16 half::f16, Bf16 half::bf16, F32 f32, F64 f64,
            Complex32 num_complex::Complex32, Complex64 num_complex::Complex64)
    };
    (@match $dtype:expr, $element:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {$($crate::element::DType::$variant => { type $element = $type; $body })*}
    };
}
#[cfg(feature = "std")]
pub(crate) use with_dtype;

/// The `f32` with the fewest digits that rounds to this half: 0.1, and not 0.099975586.
fn find_shortest_decimal<Half: Primitive>(half: Half) -> f32 {
    let exact: f32 = half.cast();
    let round_to_digits = |digits| {
        crate::text::Text::<16>::new(format_args!("{exact:.digits$e}"))
            .parse()
            .ok()
    };
    (0..5)
        .filter_map(round_to_digits)
        .find(|&candidate| Half::from_f32(candidate) == half)
        .unwrap_or(exact)
}

#[diagnostic::do_not_recommend]
impl<T: CustomNumber> Element for T {
    const DTYPE: Option<DType> = None;
    type Total = Self;

    #[inline(always)]
    fn from_bool(value: bool) -> Self {
        if value { Self::one() } else { Self::zero() }
    }

    #[inline(always)]
    fn to_total(self) -> Self {
        self
    }

    fn printable(self) -> Printable {
        Printable::Other
    }
}
