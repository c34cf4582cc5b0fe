//! Cross products along the last axis.

use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::Number;
use crate::element::math::BASELINE_FMA;
use crate::storage::Strided;
use core::mem::MaybeUninit;

#[derive(Clone, Copy, Debug)]
pub struct Cross;

impl<T: Number> Kernel<T> for Cross {
    type Out = T;

    #[inline(always)]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        Ok(M::contiguous(
            values[0],
            #[inline(always)]
            |a| {
                M::contiguous(
                    values[1],
                    #[inline(always)]
                    |b| {
                        out.write_rows::<M>(
                            3,
                            2 * a.len(),
                            #[inline(always)]
                            |first_row, out| match const { M::INLINE } {
                                true => write_cross_products::<T, BASELINE_FMA>(out, a, b),
                                false => dispatch!(|_, FMA| write_cross_products::<T, FMA>(
                                    out,
                                    &a[3 * first_row..],
                                    &b[3 * first_row..]
                                )),
                            },
                        )
                    },
                )
            },
        ))
    }
}

#[inline(always)]
fn compute_cross<T: Number>(
    a: &[T; 3],
    b: &[T; 3],
    subtract_products: impl Fn([T::Wide; 4]) -> T::Wide,
) -> [T::Wide; 3] {
    let get_operands =
        |i: usize, j: usize| [a[i].widen(), b[j].widen(), a[j].widen(), b[i].widen()];
    [
        subtract_products(get_operands(1, 2)),
        subtract_products(get_operands(2, 0)),
        subtract_products(get_operands(0, 1)),
    ]
}

#[inline(always)]
#[allow(clippy::eq_op)]
fn is_nan<T: Number>(x: T) -> bool {
    T::DTYPE.is_some() && x != x
}

#[inline(always)]
fn write_cross_products<'o, T: Number, const FMA: bool>(
    out: &'o mut [MaybeUninit<T>],
    a: &[T],
    b: &[T],
) -> &'o mut [T] {
    let (triples, []) = out.as_chunks_mut::<3>() else {
        unreachable!("the last axis of a cross product has size 3")
    };
    let a = &a.as_chunks::<3>().0[..triples.len()];
    let b = &b.as_chunks::<3>().0[..triples.len()];
    let mut has_nan = false;
    for ((triple, a), b) in triples.iter_mut().zip(a).zip(b) {
        let [x, y, z] = compute_cross(
            a,
            b,
            // A function item would not be inlined into the loop of each instruction set.
            #[expect(clippy::redundant_closure)]
            #[inline(always)]
            |operands| Number::try_subtract_products::<FMA>(operands),
        );
        has_nan |= is_nan(x) | is_nan(y) | is_nan(z);
        *triple = [T::narrow(x), T::narrow(y), T::narrow(z)].map(MaybeUninit::new);
    }
    // SAFETY: the loop initialised every triple, and `out` has no remainder.
    let out = unsafe { out.assume_init_mut() };
    if has_nan {
        recompute_nans(out.as_chunks_mut().0, a, b);
    }
    out
}

#[cold]
#[inline(never)]
fn recompute_nans<T: Number>(triples: &mut [[T; 3]], a: &[[T; 3]], b: &[[T; 3]]) {
    for ((triple, a), b) in triples.iter_mut().zip(a).zip(b) {
        if triple.iter().any(|&x| is_nan(x)) {
            *triple = compute_cross(a, b, Number::subtract_products).map(T::narrow);
        }
    }
}
