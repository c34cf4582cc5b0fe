use super::*;

fn make_column(elements: &[f64]) -> Matrix64 {
    make_row(elements).t()
}

/// Small integers, so that products of such matrices are exact.
fn make_integers(sizes: [usize; 2], seed: u64) -> Matrix64 {
    (make_random(sizes, seed) * 1.5).round()
}

#[test]
fn solutions_are_accurate_over_the_exponent_range() {
    for float in FLOAT_TYPES {
        for exponent in float.get_exponents(3) {
            for sizes in [[1, 1], [300, 4], [4, 300], [40, 20]] {
                let case = format!("{}, {sizes:?}, scale 2^{exponent}", float.name);
                let [a, unscaled] = float.round_scaled(&make_random(sizes, 1), exponent);
                let [b, unscaled_b] = float.round_scaled(&make_random([sizes[0], 2], 2), exponent);
                let transposed = unscaled.t();
                let expected = match sizes[0] >= sizes[1] {
                    true => transposed
                        .matmul(&unscaled)
                        .solve(transposed.matmul(unscaled_b)),
                    false => transposed.matmul(unscaled.matmul(&transposed).solve(unscaled_b)),
                };
                assert_close(
                    &(float.lstsq)(&a, &b),
                    &expected,
                    float.get_tolerance(40, 0),
                    &case,
                );
            }
        }
    }
}

#[test]
fn the_cutoff_does_not_grow_with_a_million_rows() {
    let a = make_integers([1_000_000, 2], 1) + 100.0;
    let expected = make_column(&[1.0, -2.0]);
    for float in FLOAT_TYPES {
        let x = (float.lstsq)(&a, &a.matmul(&expected));
        assert_close(&x, &expected, float.epsilon + 1e-12, float.name);
    }
}

#[test]
fn columns_of_very_different_scales_are_kept() {
    for float in [BF16, F32, F64] {
        let get_exponent = |j| get_irregular_exponent(j, float.exponent_range[1] - 8);
        let a = make_integers([50, 7], 1);
        let expected = make_integers([7, 1], 2);
        let x = (float.lstsq)(
            &scale_elements(&a, &|_, j| get_exponent(j)),
            &a.matmul(&expected),
        );
        let x = scale_elements(&x, &|j, _| get_exponent(j));
        assert_close(&x, &expected, float.get_tolerance(7, 0), float.name);
    }
    let powers = make_matrix([3000, 3], &|i, j| (i as f64).powi(j as i32));
    let expected = make_column(&[50.0, -3.0, 1.0]);
    assert_close(
        &(F32.lstsq)(&powers, &powers.matmul(&expected)),
        &expected,
        1e-6,
        "parabola",
    );
}

#[test]
fn rows_of_very_different_scales_are_kept() {
    for float in [F32, F64] {
        for [row_count, column_count] in [[5, 5], [4, 9], [30, 5]] {
            let case = format!("{}, {row_count} by {column_count}", float.name);
            let a = make_integers([row_count, column_count], 1);
            let expected = a.t().matmul(make_integers([row_count, 1], 2));
            let get_exponent = |i, _| if i == 1 || i == 3 { 80 } else { 0 };
            let b = scale_elements(&a.matmul(&expected), &get_exponent);
            let x = (float.lstsq)(&scale_elements(&a, &get_exponent), &b);
            assert_close(&x, &expected, float.get_tolerance(500, 0), &case);
        }
    }
}

#[test]
fn rank_deficient_systems_have_the_minimum_norm_solution() {
    for float in [F32, F64] {
        for [row_count, rank, column_count] in [
            [3, 1, 2],
            [20, 3, 8],
            [8, 3, 20],
            [5000, 2, 4],
            [60, 40, 50],
        ] {
            for spread in [0, 3, 6] {
                let case = format!(
                    "{}, {row_count} by {column_count}, spread {spread}",
                    float.name
                );
                let left = make_random([row_count, rank], 1);
                let right = make_random([rank, column_count], 2);
                let right = scale_elements(&right, &|_, j| get_irregular_exponent(j, spread));
                let b = make_random([row_count, 1], 3);
                let coefficients = left.t().matmul(&left).solve(left.t().matmul(&b));
                let expected = right
                    .t()
                    .matmul(right.matmul(right.t()).solve(coefficients));
                let x = (float.lstsq)(&left.matmul(right), &b);
                assert_close(&x, &expected, float.epsilon.sqrt(), &case);
            }
        }
    }
}

#[test]
fn duplicate_columns_share_their_coefficient_at_any_scale() {
    for float in [F32, F64] {
        for exponent in [-60, 0, 60] {
            let data = make_integers([500, 1], 1);
            let unit = libm::scalbn(1.0, exponent);
            let a = make_matrix([500, 4], &|i, j| [unit, data[[i, 0]], unit, 0.0][j]);
            let x = (float.lstsq)(&a, &(data * 3.0 + 4.0));
            let x = scale_elements(&x, &|j, _| if j == 1 { 0 } else { exponent });
            let case = format!("{}, scale 2^{exponent}", float.name);
            assert_close(
                &x,
                &make_column(&[2.0, 3.0, 2.0, 0.0]),
                float.get_tolerance(40, 0),
                &case,
            );
        }
    }
    let zeros = make_matrix([3, 2], &|_, _| 0.0);
    assert_eq!((F32.lstsq)(&zeros, &make_random([3, 1], 1)), [[0.0], [0.0]]);
}

#[test]
fn a_row_of_rounding_error_adds_no_rank() {
    let a = make_matrix([101, 2], &|i, j| match (i, j) {
        (50, 1) => 1e-7,
        _ => (i as f64 - 50.0) * [1.0, 2.0][j],
    });
    let b = make_matrix([101, 1], &|i, _| (i as f64 - 50.0) * 5.0 + 1.0);
    assert_close(
        &(F32.lstsq)(&a, &b),
        &make_column(&[1.0, 2.0]),
        1e-6,
        "centred",
    );
}

#[test]
fn batches_broadcast_and_may_be_empty() {
    let a = Tensor::<_, f64>::randn_of([3, 6, 2], 1);
    let expected = Tensor::<_, f64>::randn_of([3, 2, 4], 2);
    assert!(a.lstsq(a.matmul(&expected)).allclose(&expected, 1e-12));
    let first = a.select::<Axis<0>>(0);
    assert!(
        first
            .lstsq(first.matmul(&expected))
            .allclose(&expected, 1e-12)
    );
    assert_eq!(
        (F64.lstsq)(&make_random([0, 2], 1), &make_random([0, 1], 1)),
        [[0.0], [0.0]]
    );
    assert!((F64.lstsq)(&make_random([2, 0], 1), &make_random([2, 1], 1)).is_empty());
}
