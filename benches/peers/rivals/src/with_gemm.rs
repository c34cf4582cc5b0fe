use crate::products::{self, Product};
use gemm::Parallelism;
use std::mem::MaybeUninit;
use worker::{Case, Job};

fn multiply<T: From<u8> + 'static>(
    out: &mut [MaybeUninit<T>],
    a: &[T],
    b: &[T],
    Product {
        m,
        k,
        n,
        transposed,
        threads,
    }: Product,
) {
    let (column_stride, row_stride) = if transposed { (k, 1) } else { (1, n) };
    let threads = if threads > 1 {
        Parallelism::Rayon(threads)
    } else {
        Parallelism::None
    };
    // SAFETY: the slices have these sizes, and `gemm` is told not to read `out`.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            m, n, k,
            out.as_mut_ptr().cast(), 1, n as isize, false,
            a.as_ptr(), 1, k as isize,
            b.as_ptr(), column_stride as isize, row_stride as isize,
            T::from(0), T::from(1), false, false, false, threads,
        );
    };
}

pub fn prepare(case: &Case) -> Option<Job> {
    match case.double {
        true => products::prepare::<f64>(case, multiply),
        false => products::prepare::<f32>(case, multiply),
    }
}
