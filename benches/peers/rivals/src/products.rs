//! The product rows, for libraries that have only a product of two strided matrices.

use rayon::prelude::*;
use std::mem::MaybeUninit;
use worker::{Case, Job, Scalar, widen};

/// `[m, k]` times `[k, n]`. The left side and the result are row-major.
#[derive(Clone, Copy)]
pub struct Product {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// Whether the right side is column-major.
    pub transposed: bool,
    pub threads: usize,
}

/// `multiply` must write the whole result.
pub fn prepare<T: Scalar + Send + Sync>(
    case: &Case,
    multiply: fn(&mut [MaybeUninit<T>], &[T], &[T], Product),
) -> Option<Job> {
    let (batch, m, k, n, transposed) =
        match (&*case.op, &case.shapes[0][..], &case.shapes.get(1)?[..]) {
            ("matmul", &[m, k], &[_, n]) => (1, m, k, n, false),
            ("matmul_transposed", &[m, k], &[n, _]) => (1, m, k, n, true),
            ("matvec", &[m, k], _) => (1, m, k, 1, true),
            ("batched", &[batch, m, k], &[_, _, n]) => (batch, m, k, n, false),
            _ => return None,
        };
    let (threads, skip) = (worker::threads(), case.skip);
    let product = Product {
        m,
        k,
        n,
        transposed,
        threads: if batch == 1 { threads } else { 1 },
    };
    let work = move |[a, b]: &mut [Vec<T>; 2]| {
        let mut out = Box::new_uninit_slice(batch * m * n);
        let one = |(index, out): (usize, &mut [MaybeUninit<T>])| {
            multiply(
                out,
                &a[skip + index * m * k..][..m * k],
                &b[skip + index * k * n..][..k * n],
                product,
            )
        };
        if batch > 1 && threads > 1 {
            out.par_chunks_mut(m * n).enumerate().for_each(one);
        } else {
            out.chunks_mut(m * n).enumerate().for_each(one);
        }
        // SAFETY: each product wrote its part.
        unsafe { out.assume_init() }
    };
    Job::new([case.buffer(0), case.buffer(1)], work, |y| widen(&y))
}
