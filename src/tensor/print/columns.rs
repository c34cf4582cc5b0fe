//! One format for all the elements of a tensor, so that the columns are aligned.

use crate::element::{Element, Printable};
use crate::text::Text;
use core::fmt::{self, Formatter, Write};

/// NumPy prints the shortest digits that round-trip, up to this number of decimals.
const MAX_DECIMALS: usize = 8;
/// A higher precision is clamped to this value.
const MAX_PRECISION: usize = 40;

/// The formats of the real and the imaginary parts, or else the width of the `Debug` forms.
pub(super) struct Columns {
    parts: [Option<Decimals>; 2],
    debug_width: usize,
}

impl Columns {
    /// `for_each_element` calls its argument with every element that is shown.
    pub(super) fn fit<T: Element>(
        precision: Option<usize>,
        for_each_element: impl Fn(&mut dyn FnMut(T)),
    ) -> Self {
        let parts = [0, 1].map(|part| {
            Decimals::fit(precision, part == 1, |visit| {
                for_each_element(&mut |x| split_complex(x)[part].into_iter().for_each(&mut *visit))
            })
        });
        let mut debug_width = 0;
        if parts[0].is_none() {
            for_each_element(&mut |x| {
                debug_width = debug_width.max(count_chars(format_args!("{x:?}")))
            });
        }
        Self { parts, debug_width }
    }

    pub(super) fn is_real(&self) -> bool {
        self.parts[1].is_none()
    }

    pub(super) fn width(&self) -> usize {
        self.debug_width
            + self
                .parts
                .iter()
                .flatten()
                .map(Decimals::width)
                .sum::<usize>()
    }

    pub(super) fn write<T: Element>(&self, f: &mut Formatter, x: T) -> fmt::Result {
        if self.parts[0].is_none() {
            return write!(
                f,
                "{:1$}{x:?}",
                "",
                self.debug_width
                    .saturating_sub(count_chars(format_args!("{x:?}")))
            );
        }
        let mut parts = self
            .parts
            .iter()
            .flatten()
            .zip(split_complex(x).into_iter().flatten());
        parts.try_for_each(|(format, value)| format.write(f, value))
    }
}

fn count_chars(text: fmt::Arguments) -> usize {
    struct Counter(usize);
    impl Write for Counter {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.chars().count();
            Ok(())
        }
    }
    let mut counter = Counter(0);
    counter.write_fmt(text).map_or(0, |()| counter.0)
}

/// A float, and whether it has single precision.
#[derive(Clone, Copy)]
struct Value(f64, bool);

fn split_complex<T: Element>(x: T) -> [Option<Value>; 2] {
    match x.printable() {
        Printable::Single(x) => [Some(Value(x.into(), true)), None],
        Printable::Double(x) => [Some(Value(x, false)), None],
        Printable::Complex(z, is_single) => [z.re, z.im].map(|part| Some(Value(part, is_single))),
        Printable::Other => [None, None],
    }
}

#[derive(Clone, Copy, Default)]
struct Decimals {
    is_scientific: bool,
    is_imaginary: bool,
    precision: Option<usize>,
    /// The widths before the point, after it, and of the exponent's digits.
    integer: usize,
    fraction: usize,
    exponent: usize,
}

type Digits = Text<80>;

impl Decimals {
    fn fit(
        precision: Option<usize>,
        is_imaginary: bool,
        for_each_element: impl Fn(&mut dyn FnMut(Value)),
    ) -> Option<Self> {
        let mut smallest = f64::INFINITY;
        let mut largest = 0.0f64;
        let mut limit = None;
        for_each_element(&mut |Value(x, is_single)| {
            limit = Some(if is_single { 1e6 } else { 1e8 });
            if x.is_finite() && x != 0.0 {
                (smallest, largest) = (smallest.min(x.abs()), largest.max(x.abs()));
            }
        });
        let has_wide_range =
            precision.is_none() && ((smallest as f32) < 1e-4 || largest / smallest > 1e3);
        let precision = precision.map(|digits| digits.min(MAX_PRECISION));
        let mut format = Self {
            is_scientific: largest >= limit? || has_wide_range,
            is_imaginary,
            precision,
            ..Self::default()
        };
        let mut nonfinite_width = 0;
        for_each_element(&mut |value| {
            let digits = format.digits(value);
            match split_digits(&digits) {
                _ if !value.0.is_finite() => nonfinite_width = nonfinite_width.max(digits.len()),
                (integer, fraction, exponent) => {
                    format.integer = format.integer.max(integer.len());
                    format.fraction = format.fraction.max(fraction.len());
                    format.exponent = format
                        .exponent
                        .max(exponent.trim_start_matches('-').len().max(2));
                }
            }
        });
        format.integer = format
            .integer
            .max(nonfinite_width.saturating_sub(format.get_suffix_width()));
        Some(format)
    }

    fn get_suffix_width(&self) -> usize {
        1 + self.fraction
            + if self.is_scientific {
                2 + self.exponent
            } else {
                0
            }
    }

    fn width(&self) -> usize {
        self.integer + self.get_suffix_width() + usize::from(self.is_imaginary)
    }

    fn digits(&self, Value(x, is_single): Value) -> Digits {
        let sign = match () {
            () if x.is_sign_negative() && !x.is_nan() => "-",
            () if self.is_imaginary => "+",
            () => "",
        };
        let double = x.abs();
        let single = x.abs() as f32;
        let rounded = |decimals: usize| match self.is_scientific {
            true => Digits::new(format_args!("{sign}{double:.decimals$e}")),
            false => Digits::new(format_args!("{sign}{double:.decimals$}")),
        };
        let shortest = match (self.precision, self.is_scientific, is_single) {
            _ if x.is_nan() => return Digits::new(format_args!("{sign}nan")),
            (Some(decimals), ..) => return rounded(decimals),
            (_, true, true) => Digits::new(format_args!("{sign}{single:e}")),
            (_, true, false) => Digits::new(format_args!("{sign}{double:e}")),
            (_, false, true) => Digits::new(format_args!("{sign}{single}")),
            (_, false, false) => Digits::new(format_args!("{sign}{double}")),
        };
        if split_digits(&shortest).1.len() <= MAX_DECIMALS {
            return shortest;
        }
        rounded(
            split_digits(&rounded(MAX_DECIMALS))
                .1
                .trim_end_matches('0')
                .len(),
        )
    }

    fn write(&self, f: &mut Formatter, value: Value) -> fmt::Result {
        let digits = self.digits(value);
        let imaginary_unit = if self.is_imaginary { "j" } else { "" };
        let (integer, fraction, exponent) = split_digits(&digits);
        let Self {
            integer: integer_width,
            fraction: fraction_width,
            exponent: exponent_width,
            ..
        } = *self;
        if !value.0.is_finite() {
            write!(
                f,
                "{integer:>0$}{imaginary_unit}",
                integer_width + self.get_suffix_width()
            )
        } else if self.is_scientific {
            let (sign, power) = exponent
                .strip_prefix('-')
                .map_or(('+', exponent), |power| ('-', power));
            write!(
                f,
                "{integer:>integer_width$}.{fraction:0<fraction_width$}e{sign}{power:0>exponent_width$}{imaginary_unit}"
            )
        } else {
            write!(
                f,
                "{integer:>integer_width$}.{fraction}{imaginary_unit}{:1$}",
                "",
                fraction_width - fraction.len()
            )
        }
    }
}

/// The parts before the point, after it, and after the `e`.
fn split_digits(digits: &str) -> (&str, &str, &str) {
    let (mantissa, exponent) = digits.split_once('e').unwrap_or((digits, ""));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    (integer, fraction, exponent)
}
