use crate::products::{self, Product};
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use std::mem::MaybeUninit;
use worker::{Case, Job};

fn multiply<T: ComplexField + From<u8>>(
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
    let b = match transposed {
        true => MatRef::from_column_major_slice(b, k, n),
        false => MatRef::from_row_major_slice(b, k, n),
    };
    // SAFETY: `out` has these sizes, and `Accum::Replace` does not read it.
    let out = unsafe { MatMut::from_raw_parts_mut(out.as_mut_ptr().cast(), m, n, n as isize, 1) };
    let threads = if threads > 1 {
        Par::rayon(threads)
    } else {
        Par::Seq
    };
    faer::linalg::matmul::matmul(
        out,
        Accum::Replace,
        MatRef::from_row_major_slice(a, m, k),
        b,
        T::from(1),
        threads,
    );
}

pub fn prepare(case: &Case) -> Option<Job> {
    match case.double {
        true => products::prepare::<f64>(case, multiply),
        false => products::prepare::<f32>(case, multiply),
    }
}
