//! nalgebra is column-major, so it holds the transpose of each input and does the mirrored op.

use nalgebra::{DMatrix, DVector, Dim, Matrix, RealField, SMatrix, Storage};
use worker::{Case, Job, Scalar, widen};

fn input<T: Scalar + RealField>(case: &Case, index: usize) -> DMatrix<T> {
    let elements = case.elements(index);
    let rows = *case.shapes[index].last().unwrap();
    DMatrix::from_vec(rows, elements.len() / rows, elements)
}

/// The static matrices are not mirrored, as nothing here depends on their memory order.
fn fixed<const ROWS: usize, const COLUMNS: usize>(
    case: &Case,
    index: usize,
) -> SMatrix<f32, ROWS, COLUMNS> {
    SMatrix::from_row_slice(&case.elements(index))
}

fn by_rows<R: Dim, C: Dim, S: Storage<f32, R, C>>(x: Matrix<f32, R, C, S>) -> Vec<f64> {
    x.row_iter().flat_map(|row| widen(row.iter())).collect()
}

macro_rules! job {
    ($case:ident, |$($name:ident),*| $work:expr) => {{
        let mut index = 0..;
        let inputs = ($({ let $name = input::<T>($case, index.next().unwrap()); $name },)*);
        Job::new(inputs, |($($name,)*)| { $(let $name = &*$name;)* $work }, |y| widen(&y))
    }};
}

fn products<T: Scalar + RealField>(case: &Case) -> Option<Job> {
    match &*case.op {
        "matmul" => job!(case, |a, b| b * a),
        "matmul_transposed" => job!(case, |a, b| b.transpose() * a),
        "matvec" => job!(case, |a, b| a.tr_mul(b)),
        _ => None,
    }
}

fn product<const N: usize>(case: &Case) -> Option<Job> {
    Job::new(
        (fixed::<N, N>(case, 0), fixed::<N, N>(case, 1)),
        |(a, b)| *a * *b,
        by_rows,
    )
}

fn kalman(case: &Case) -> Option<Job> {
    let model = (
        fixed::<4, 4>(case, 0),
        fixed::<4, 4>(case, 1),
        fixed::<2, 4>(case, 2),
        fixed::<2, 2>(case, 3),
    );
    let state = (
        fixed::<4, 1>(case, 4),
        fixed::<4, 4>(case, 5),
        fixed::<2, 1>(case, 6),
    );
    Job::new(
        (model, state),
        |&mut ((f, q, h, r), (x, p, z))| {
            let (x, p) = (f * x, f * p * f.transpose() + q);
            let s = h * p * h.transpose() + r;
            let gain = p * h.transpose() * s.try_inverse().unwrap();
            (x + gain * (z - h * x), (SMatrix::identity() - gain * h) * p)
        },
        |(x, p)| [by_rows(x), by_rows(p)].concat(),
    )
}

fn each_column(
    a: &DMatrix<f32>,
    change: impl Fn(usize, nalgebra::DVectorViewMut<f32>),
) -> DMatrix<f32> {
    let mut out = a.clone();
    out.column_iter_mut()
        .enumerate()
        .for_each(|(index, column)| change(index, column));
    out
}

pub fn prepare(case: &Case) -> Option<Job> {
    type T = f32;
    match (&*case.op, case.shapes[0][0]) {
        _ if case.double => products::<f64>(case),
        ("add" | "small_add", _) => job!(case, |a, b| a + b),
        ("add_row", _) => job!(case, |a, b| each_column(a, |_, mut column| column +=
            b.column(0))),
        ("add_column", _) => job!(case, |a, b| each_column(a, |index, mut column| column
            .add_scalar_mut(b[index]))),
        ("add_transposed", _) => job!(case, |a, b| a + b.transpose()),
        ("exp", _) => job!(case, |a| a.map(f32::exp)),
        ("tanh", _) => job!(case, |a| a.map(f32::tanh)),
        ("gelu", _) => job!(case, |a| a
            .map(|a| 0.5 * a * (1.0 + libm::erff(a * std::f32::consts::FRAC_1_SQRT_2)))),
        ("fused", _) => job!(case, |a, b, c| a
            .zip_zip_map(b, c, |a, b, c| (a * b + c).tanh() * 0.5)),
        ("sum", _) => job!(case, |a| [a.sum()]),
        ("sum_0", _) => job!(case, |a| a.column_sum()),
        ("sum_1", _) => job!(case, |a| a.row_sum()),
        ("max_1", _) => job!(case, |a| a.compress_rows(|column| column.max())),
        ("argmax_1", _) => job!(case, |a| DVector::from_iterator(
            a.ncols(),
            a.column_iter().map(|column| column.argmax().0 as f32)
        )),
        ("softmax", _) => job!(case, |a| each_column(a, |_, mut column| {
            let maximum = column.max();
            column.apply(|x| *x = (*x - maximum).exp());
            column *= 1.0 / column.sum();
        })),
        ("layer_norm", _) => job!(case, |a, weight, bias| each_column(a, |_, mut column| {
            column.add_scalar_mut(-column.mean());
            let scale = (column.norm_squared() / column.len() as f32 + 1e-5)
                .sqrt()
                .recip();
            column.zip_zip_apply(&weight.column(0), &bias.column(0), |x, weight, bias| {
                *x = *x * scale * weight + bias
            });
        })),
        ("transpose", _) => job!(case, |a| a.transpose()),
        ("inline_add", _) => Job::new(
            (fixed::<4, 4>(case, 0), fixed::<4, 4>(case, 1)),
            |(a, b)| *a + *b,
            by_rows,
        ),
        ("inline_matmul", 3) => product::<3>(case),
        ("inline_matmul", 4) => product::<4>(case),
        ("inline_matmul", 6) => product::<6>(case),
        ("inline_matmul", 8) => product::<8>(case),
        ("inline_matmul", 16) => product::<16>(case),
        ("inline_matmul", 32) => product::<32>(case),
        ("inline_softmax", _) => Job::new(
            fixed::<10, 1>(case, 0),
            |x| {
                let powers = x.add_scalar(-x.max()).map(f32::exp);
                powers / powers.sum()
            },
            by_rows,
        ),
        ("kalman", _) => kalman(case),
        _ => products::<T>(case),
    }
}
