//! The rows on inline tensors.

use super::read;
use shapewise::prelude::*;
use worker::{Case, Job};

fn matrix<const ROWS: usize, const COLUMNS: usize>(
    case: &Case,
    index: usize,
) -> Matrix<ROWS, COLUMNS> {
    Matrix::from_slice((Size, Size), &case.elements(index)).unwrap()
}

fn vector<const LEN: usize>(case: &Case, index: usize) -> Vector<LEN> {
    Vector::from_slice((Size,), &case.elements(index)).unwrap()
}

fn product<const N: usize>(case: &Case) -> Option<Job> {
    Job::new(
        (matrix::<N, N>(case, 0), matrix::<N, N>(case, 1)),
        |(a, b)| a.matmul(&*b),
        read,
    )
}

/// One prediction and one update, with four states and two measurements.
fn kalman(case: &Case) -> Option<Job> {
    let model = (
        matrix::<4, 4>(case, 0),
        matrix::<4, 4>(case, 1),
        matrix::<2, 4>(case, 2),
        matrix::<2, 2>(case, 3),
    );
    let state = (
        vector::<4>(case, 4),
        matrix::<4, 4>(case, 5),
        vector::<2>(case, 6),
    );
    Job::new(
        (model, state),
        |&mut ((f, q, h, r), (x, p, z))| {
            let (x, p) = (f.matvec(x), f.matmul(p).matmul(f.t()) + q);
            let s = h.matmul(p).matmul(h.t()) + r;
            let gain = p.matmul(h.t()).matmul(s.inverse());
            (
                x + gain.matvec(z - h.matvec(x)),
                (Matrix::<4, 4>::eye() - gain.matmul(h)).matmul(p),
            )
        },
        |(x, p)| [read(x), read(p)].concat(),
    )
}

pub fn prepare(case: &Case) -> Option<Job> {
    match (&*case.op, case.shapes[0][0]) {
        ("inline_add", _) => Job::new(
            (matrix::<4, 4>(case, 0), matrix::<4, 4>(case, 1)),
            |(a, b)| *a + *b,
            read,
        ),
        ("inline_matmul", 3) => product::<3>(case),
        ("inline_matmul", 4) => product::<4>(case),
        ("inline_matmul", 6) => product::<6>(case),
        ("inline_matmul", 8) => product::<8>(case),
        ("inline_matmul", 16) => product::<16>(case),
        ("inline_matmul", 32) => product::<32>(case),
        ("inline_softmax", _) => Job::new(vector::<10>(case, 0), |x| x.softmax::<Axis<0>>(), read),
        ("kalman", _) => kalman(case),
        _ => None,
    }
}
