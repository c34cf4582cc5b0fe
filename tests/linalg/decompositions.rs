use super::*;

#[track_caller]
fn assert_orthonormal(q: &Matrix64, tolerance: f64, case: &str) {
    assert_close(
        &q.t().matmul(q),
        &make_identity(q.sizes()[1]),
        tolerance,
        case,
    );
}

/// Checks the QR and the SVD of `a * 2^exponent`.
fn check_qr_and_svd(float: &FloatType, a: &Matrix64, exponent: i32, name: &str) {
    let case = format!("{}, {name} {:?}, scale 2^{exponent}", float.name, a.sizes());
    let [scaled, a] = float.round_scaled(a, exponent);
    // The second term is for the sums of the check itself.
    let row_count = a.sizes()[0].max(a.sizes()[1]);
    let order = a.sizes()[0].min(a.sizes()[1]) + row_count.isqrt() / 4;
    let tolerance = float.get_tolerance(order, exponent);
    let [q, r] = (float.qr)(&scaled);
    assert!(r == r.triu(0), "{case}");
    assert_close(
        &q.matmul(scale(&r, -exponent)),
        &a,
        tolerance,
        &format!("qr, {case}"),
    );
    assert_orthonormal(&q, float.get_tolerance(order, 0), &format!("q, {case}"));
    let [u, values, vh] = (float.svd)(&scaled);
    assert!(
        values.to_vec().iter().chain(&[0.0]).rev().is_sorted(),
        "{case}"
    );
    let product = u
        .matmul(make_diagonal(&scale(&values, -exponent)))
        .matmul(&vh);
    assert_close(&product, &a, tolerance, &format!("svd, {case}"));
    assert_orthonormal(&u, float.get_tolerance(order, 0), &format!("u, {case}"));
    assert_orthonormal(
        &vh.t(),
        float.get_tolerance(order, 0),
        &format!("v, {case}"),
    );
}

/// Checks the eigendecomposition of `a * 2^exponent`, with NaN above the diagonal.
fn check_eigh(float: &FloatType, a: &Matrix64, exponent: i32, name: &str) {
    let n = a.sizes()[0];
    let case = format!(
        "eigh, {}, {name} of order {n}, scale 2^{exponent}",
        float.name
    );
    let [scaled, a] = float.round_scaled(a, exponent);
    let garbage = make_matrix([n, n], &|i, j| if j > i { f64::NAN } else { 0.0 });
    let [values, vectors] = (float.eigh)(&(scaled + garbage));
    assert!(values.to_vec().is_sorted(), "{case}");
    let product = vectors
        .matmul(make_diagonal(&scale(&values, -exponent)))
        .matmul(vectors.t());
    assert_close(&product, &a, float.get_tolerance(n, exponent), &case);
    assert_orthonormal(&vectors, float.get_tolerance(n, 0), &case);
}

fn make_diagonal(row: &Matrix64) -> Matrix64 {
    make_matrix([row.len(); 2], &|i, j| {
        if i == j { row[[0, i]] } else { 0.0 }
    })
}

fn make_symmetric(n: usize) -> Matrix64 {
    let base = make_random([n, n], 5);
    &base + base.t()
}

#[test]
fn decompositions_are_backward_stable_over_the_exponent_range() {
    for float in FLOAT_TYPES {
        for exponent in float.get_exponents(5) {
            for sizes in [[1, 1], [2, 2], [20, 20], [200, 3], [3, 200], [70, 55]] {
                check_qr_and_svd(&float, &make_random(sizes, 1), exponent, "random");
            }
            for n in [1, 2, 3, 20] {
                check_eigh(&float, &make_symmetric(n), exponent, "random");
            }
        }
    }
}

#[test]
fn divide_and_conquer_does_not_depend_on_the_scale() {
    for (float, exponent) in [(F16, -12), (BF16, 60), (F32, -27), (F64, 40), (F64, -1060)] {
        check_eigh(&float, &make_symmetric(140), exponent, "random");
        check_qr_and_svd(&float, &make_random([150, 130], 1), exponent, "random");
    }
}

#[test]
fn repeated_clustered_and_graded_spectra_are_resolved() {
    for n in [12, 135] {
        let symmetric = make_symmetric(n);
        let thin = make_random([n, 3], 2);
        let cases = [
            ("zero", make_matrix([n, n], &|_, _| 0.0)),
            ("identity", make_identity(n)),
            ("constant", make_matrix([n, n], &|_, _| 0.7)),
            ("rank 3", thin.matmul(thin.t())),
            (
                "Hilbert",
                make_matrix([n, n], &|i, j| 1.0 / (i + j + 1) as f64),
            ),
            ("complete graph", make_laplacian(n, &|_, _| 1.0)),
            (
                "grid graph",
                make_laplacian(n, &|i, j| f64::from(j == i + 3 || j == i + 1 && j % 3 != 0)),
            ),
            ("clustered", make_identity(n) + &symmetric * 1e-14),
            (
                "graded",
                scale_elements(&symmetric, &|i, j| -3 * (i + j) as i32),
            ),
            (
                "Wilkinson",
                make_matrix([n, n], &|i, j| {
                    [(i % 21).abs_diff(10) as f64, 1.0, 0.0][i.abs_diff(j).min(2)]
                }),
            ),
        ];
        for (name, a) in cases {
            check_eigh(&F64, &a, 0, name);
            check_qr_and_svd(&F64, &a, 0, name);
        }
    }
}

#[test]
fn svd_is_accurate_where_divide_and_conquer_is_not() {
    let [left, right] = [1, 2].map(|seed| make_random([130, 130], seed).qr().0);
    let values = make_matrix([1, 130], &|_, j| (j % 3) as f64);
    let a = left.matmul(make_diagonal(&values)).matmul(right);
    check_qr_and_svd(&F64, &a, 0, "three distinct singular values");
}

#[test]
fn a_million_rows_lose_no_accuracy() {
    // Nearly parallel columns: the smaller singular value is 1/200 of the larger.
    let a = make_random([1_000_000, 2], 1) + 100.0;
    for float in FLOAT_TYPES {
        check_qr_and_svd(&float, &a, -3, "offset");
    }
}

#[test]
fn qr_is_accurate_for_each_column_at_its_own_scale() {
    for float in FLOAT_TYPES {
        let get_exponent = |j| get_irregular_exponent(j, float.exponent_range[1] - 8);
        let a = make_random([60, 7], 1);
        let [q, r] = (float.qr)(&scale_elements(&a, &|_, j| get_exponent(j)));
        let product = q.matmul(scale_elements(&r, &|_, j| -get_exponent(j)));
        assert_close(&product, &a, float.get_tolerance(7, 0), float.name);
    }
}
