//! The rotation of a rotary position embedding (RoPE).

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::Float;
use crate::storage::Strided;

/// Rotates each pair of features `(i, i + depth / 2)` of `[batch, positions, heads, depth]`. The other
/// two operands are the cosines and the sines, `[positions, depth / 2]`.
#[derive(Clone, Copy, Debug)]
pub struct Rope;

impl<T: Float> Kernel<T> for Rope {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let [_, position_count, head_count, depth] = out.sizes[..] else {
            unreachable!("rope: the output must have 4 axes")
        };
        let half_depth = depth / 2;
        let len = head_count * depth;
        let run = |x: &[T], cos: &[T], sin: &[T]| {
            out.by_rows::<M>(len, x.len(), |first_token, tokens| {
                dispatch!(|_, FMA| for (token_index, token) in
                    (first_token..).zip(tokens.chunks_mut(len))
                {
                    let [cos, sin] = [cos, sin].map(|table| {
                        &table[token_index % position_count * half_depth..][..half_depth]
                    });
                    for (out, x) in token
                        .chunks_mut(depth)
                        .zip(x[token_index * len..].chunks(depth))
                    {
                        let (first, second) = out.split_at_mut(half_depth);
                        rotate_pairs(first, second, &x[..half_depth], &x[half_depth..], cos, sin);
                    }
                })
            })
        };
        Ok(M::contiguous(values[0], |x| {
            M::contiguous(values[1], |cos| {
                M::contiguous(values[2], |sin| run(x, cos, sin))
            })
        }))
    }
}

/// Separate slice parameters tell the compiler that `first` and `second` do not alias.
#[inline(always)]
fn rotate_pairs<T: Float>(
    first: &mut [T],
    second: &mut [T],
    a: &[T],
    b: &[T],
    cos: &[T],
    sin: &[T],
) {
    let len = first.len();
    let second = &mut second[..len];
    let a = &a[..len];
    let b = &b[..len];
    let cos = &cos[..len];
    let sin = &sin[..len];
    for index in 0..len {
        first[index] = a[index] * cos[index] - b[index] * sin[index];
        second[index] = a[index] * sin[index] + b[index] * cos[index];
    }
}
