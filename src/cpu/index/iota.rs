//! The indices of a vector.

use crate::cpu::{Kernel, KernelError, Mode, Output};
use crate::storage::Strided;

#[derive(Clone, Copy, Debug)]
pub struct Iota;

impl Kernel<i64> for Iota {
    type Out = i64;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, i64>,
        _: &[Strided<i64>],
        _: &[Strided<i64>],
    ) -> Result<&'o mut [i64], KernelError> {
        Ok(out.fill_with_indices())
    }
}
