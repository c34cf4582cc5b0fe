//! glam is column-major, so it holds the transpose of each input and does the mirrored op.

use glam::{Mat3A, Mat4};
use worker::{Case, Job, widen};

pub fn prepare(case: &Case) -> Option<Job> {
    let fours = || [0, 1].map(|index| Mat4::from_cols_slice(&case.elements(index)));
    let threes = || [0, 1].map(|index| Mat3A::from_cols_slice(&case.elements(index)));
    match (&*case.op, case.shapes[0][0]) {
        ("inline_add", 4) => Job::new(fours(), |[a, b]| *a + *b, |y| widen(&y.to_cols_array())),
        ("inline_matmul", 4) => Job::new(fours(), |[a, b]| *b * *a, |y| widen(&y.to_cols_array())),
        ("inline_matmul", 3) => Job::new(threes(), |[a, b]| *b * *a, |y| widen(&y.to_cols_array())),
        _ => None,
    }
}
