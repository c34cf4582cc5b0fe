//! One element in a human-readable format.

use crate::element::Primitive;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

pub(super) struct Text<T>(pub T);

pub(super) trait TextElement: Primitive {
    fn serialize_text<Out: Serializer>(self, out: Out) -> Result<Out::Ok, Out::Error>;
    fn deserialize_text<'de, In: Deserializer<'de>>(input: In) -> Result<Self, In::Error>;
}

impl<T: TextElement> Serialize for Text<T> {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        self.0.serialize_text(out)
    }
}

impl<'de, T: TextElement> Deserialize<'de> for Text<T> {
    fn deserialize<In: Deserializer<'de>>(input: In) -> Result<Self, In::Error> {
        T::deserialize_text(input).map(Self)
    }
}

macro_rules! impl_text_element {
    ($($($type:ty),* => |$x:ident, $out:ident| $serialize_text:expr, |$input:ident| $read:expr;)*) => {$($(
        impl TextElement for $type {
            fn serialize_text<Out: Serializer>(self, $out: Out) -> Result<Out::Ok, Out::Error> {
                let $x = self;
                $serialize_text
            }

            fn deserialize_text<'de, In: Deserializer<'de>>($input: In) -> Result<Self, In::Error> {
                $read
            }
        }
    )*)*};
}

impl_text_element! {
    bool, i8, i16, i32, i64, u8, u16, u32, u64 => |x, out| x.serialize(out), |input| Self::deserialize(input);
    f16, bf16, f32, f64 => |x, out| serialize_float(x, out), |input| deserialize_float(input);
    Complex32, Complex64 => |z, out| (Text(z.re), Text(z.im)).serialize(out),
        |input| Deserialize::deserialize(input).map(|(Text(re), Text(im))| Self { re, im });
}

/// Writes a non-finite `x` as a string, because JSON has no such numbers and would write `null`.
fn serialize_float<T: Primitive, Out: Serializer>(x: T, out: Out) -> Result<Out::Ok, Out::Error> {
    match x.cast::<f64>() {
        wide if !wide.is_finite() => out.collect_str(&wide),
        _ if size_of::<T>() < 8 && round_trips_through_f64(x.cast()) => out.serialize_f32(x.cast()),
        wide => out.serialize_f64(wide),
    }
}

/// Whether the shortest decimal form of `x` still gives `x` if it is parsed as an `f64` and then rounded again.
fn round_trips_through_f64(x: f32) -> bool {
    let digits = crate::text::Text::<16>::new(format_args!("{x:e}"));
    digits.parse().is_ok_and(|wide: f64| wide as f32 == x)
}

fn deserialize_float<'de, T: Primitive, In: Deserializer<'de>>(input: In) -> Result<T, In::Error> {
    let wide = input.deserialize_any(FloatVisitor)?;
    let x = T::from_f64(wide);
    if wide.is_finite() && !x.cast::<f64>().is_finite() {
        return Err(Error::custom(format_args!(
            "{wide:e} is too large for {}",
            crate::DType::of::<T>()
        )));
    }
    Ok(x)
}

struct FloatVisitor;

impl Visitor<'_> for FloatVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a number, "NaN", "inf" or "-inf""#)
    }

    fn visit_f64<E>(self, x: f64) -> Result<f64, E> {
        Ok(x)
    }

    fn visit_i64<E>(self, x: i64) -> Result<f64, E> {
        Ok(x as f64)
    }

    fn visit_u64<E>(self, x: u64) -> Result<f64, E> {
        Ok(x as f64)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<f64, E> {
        match text {
            "NaN" => Ok(f64::NAN),
            "inf" => Ok(f64::INFINITY),
            "-inf" => Ok(f64::NEG_INFINITY),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}
