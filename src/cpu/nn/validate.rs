//! Kernels that validate the elements of an operand. Each returns a copy, so that the data dependency
//! orders the check before its consumers in a graph.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::element::{Element, Float, Primitive};
use crate::storage::Strided;

/// Copies `x`, or returns its first invalid element.
fn copy_valid<'o, M: Mode, T: Element>(
    out: Output<'o, T>,
    x: Strided<T>,
    is_valid: impl Fn(T) -> bool,
) -> Result<&'o mut [T], T> {
    let copy = out.copy::<M>(x);
    // Without an early exit, the first loop vectorises.
    if !copy.iter().fold(true, |all, &x| all & is_valid(x))
        && let Some(&invalid) = copy.iter().find(|&&x| !is_valid(x))
    {
        return Err(invalid);
    }
    Ok(copy)
}

/// Checks that each element is in `0..=1`.
#[derive(Clone, Copy, Debug)]
pub struct CheckProbabilities;

impl<T: Float> Kernel<T> for CheckProbabilities {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        copy_valid::<M, T>(out, values[0], |x| (x >= T::zero()) & (x <= T::one())).map_err(
            |invalid| KernelError::Probability {
                bits: f64::from_primitive(invalid).to_bits(),
            },
        )
    }
}

/// Checks that each element is in `0..token_count`.
#[derive(Clone, Copy, Debug)]
pub struct CheckTokens {
    pub token_count: usize,
}

impl Kernel<i64> for CheckTokens {
    type Out = i64;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, i64>,
        values: &[Strided<i64>],
        _: &[Strided<i64>],
    ) -> Result<&'o mut [i64], KernelError> {
        let Self { token_count } = self;
        copy_valid::<M, i64>(out, values[0], |token| (token as u64) < token_count as u64)
            .map_err(|token| KernelError::Token { token, token_count })
    }
}
