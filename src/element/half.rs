//! Conversions of 16-bit floats without branches. Those of the `half` crate test for a CPU feature
//! on each call, which keeps a loop from vectorising.

use super::math::select;
use half::{bf16, f16};

/// The exponent bias of `f32` minus that of `f16`, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL: f32 = 1.0 / 16384.0;

#[inline(always)]
pub(super) fn f16_to_f32(half: f16) -> f32 {
    let bits = u32::from(half.to_bits());
    let sign = (bits & 0x8000) << 16;
    let magnitude = bits & 0x7fff;
    let normal = (magnitude << 13) + select(magnitude >= 0x7c00, 2 * REBIAS, REBIAS);
    let subnormal = (magnitude as i32 as f32 * (SMALLEST_NORMAL / 1024.0)).to_bits();
    f32::from_bits(sign | select(magnitude < 0x400, subnormal, normal))
}

#[inline(always)]
pub(super) fn f32_to_f16(value: f32) -> f16 {
    let magnitude = value.abs();
    let normal = shift_right_rounded(magnitude.to_bits().wrapping_sub(REBIAS), 13).min(0x7c00);
    // At 0.5, the ULP of `f32` equals that of a subnormal `f16`, so the addition does the rounding.
    let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let bits = select(
        magnitude.is_nan(),
        0x7e00,
        select(magnitude < SMALLEST_NORMAL, subnormal, normal),
    );
    f16::from_bits((value.to_bits() >> 16 & 0x8000 | bits) as u16)
}

#[inline(always)]
pub(super) fn bf16_to_f32(half: bf16) -> f32 {
    f32::from_bits(u32::from(half.to_bits()) << 16)
}

#[inline(always)]
pub(super) fn f32_to_bf16(value: f32) -> bf16 {
    bf16::from_bits(select(
        value.is_nan(),
        0x7fc0,
        shift_right_rounded(value.to_bits(), 16),
    ) as u16)
}

/// Shifts right, rounding half to even.
#[inline(always)]
fn shift_right_rounded(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

/// Rounds to odd: truncates, and sets the last bit if the result is inexact. Rounding this to 16 bits
/// gives the same as rounding `value` once, which avoids double rounding.
#[inline(always)]
pub(super) fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let is_rounded_away = f64::from(nearest).abs() > value.abs();
    let is_inexact = f64::from(nearest) != value;
    f32::from_bits((nearest.to_bits() - u32::from(is_rounded_away)) | u32::from(is_inexact))
}
