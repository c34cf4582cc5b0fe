use super::*;

/// The last takes the blocked path.
const ORDERS: [usize; 6] = [1, 2, 3, 8, 33, 100];

/// Its elements are below 2, and its condition number is small.
fn make_well_conditioned(n: usize) -> Matrix64 {
    let noise = make_random([n, n], 1) * (0.2 / (n as f64).sqrt());
    noise + make_matrix([n, n], &|i, j| f64::from((i + 1) % n == j))
}

fn make_positive_definite(n: usize) -> Matrix64 {
    let root = make_well_conditioned(n);
    root.matmul(root.t())
}

#[track_caller]
fn assert_solves(a: &Matrix64, x: &Matrix64, b: &Matrix64, tolerance: f64, case: &str) {
    let error = get_norm(&(a.matmul(x) - b)) / (get_norm(a) * get_norm(x));
    assert!(
        error <= tolerance,
        "{case}: the backward error is {error:e}"
    );
}

#[test]
fn solve_and_inverse_are_backward_stable_over_the_exponent_range() {
    for float in FLOAT_TYPES {
        for n in ORDERS {
            for exponent in float.get_exponents(1) {
                let case = format!("{}, order {n}, scale 2^{exponent}", float.name);
                let [a, unscaled] = float.round_scaled(&make_well_conditioned(n), exponent);
                let [b, unscaled_b] = float.round_scaled(&(make_random([n, 3], 2) / 4.0), exponent);
                let x = (float.solve)(&a, &b).expect(&case);
                assert_solves(&unscaled, &x, &unscaled_b, float.get_tolerance(0, 0), &case);
                if -exponent >= float.exponent_range[1] {
                    assert_eq!((float.inverse)(&a), Err(LinalgError::Singular), "{case}");
                    continue;
                }
                let inverse = scale(&(float.inverse)(&a).expect(&case), exponent);
                let tolerance = float.get_tolerance(0, -exponent);
                assert_solves(&unscaled, &inverse, &make_identity(n), tolerance, &case);
            }
        }
    }
}

#[test]
fn a_subnormal_right_side_keeps_its_precision() {
    for n in [3, 100] {
        let [a, unscaled] = F32.round_scaled(&make_well_conditioned(n), -30);
        let [b, unscaled_b] = F32.round_scaled(&make_random([n, 1], 2), -145);
        let x = scale(&(F32.solve)(&a, &b).unwrap(), 115);
        assert_solves(&unscaled, &x, &unscaled_b, F32.epsilon, "subnormal");
    }
}

#[test]
fn the_scales_of_rows_and_columns_do_not_affect_solutions_or_determinants() {
    for float in [BF16, F32, F64] {
        for n in [2, 7, 98] {
            let is_in_band = |i: usize, j: usize| f64::from(i.abs_diff(j) <= 1);
            let dense = make_well_conditioned(n);
            let banded = &dense * make_matrix([n, n], &is_in_band) + make_identity(n) * 2.0;
            for (structure, a) in [("dense", dense), ("banded", banded)] {
                let case = format!("{}, {structure}, order {n}", float.name);
                let get_exponent = |i| get_irregular_exponent(i, float.exponent_range[1] * 3 / 8);
                let a = (float.round)(&a);
                let b = (float.round)(&make_random([n, 1], 2));
                let scaled = scale_elements(&a, &|i, j| get_exponent(i) - get_exponent(n - 1 - j));
                let x = (float.solve)(&scaled, &scale_elements(&b, &|i, _| get_exponent(i)));
                let x = scale_elements(&x.expect(&case), &|j, _| -get_exponent(n - 1 - j));
                let tolerance = 16.0 * float.get_tolerance(n, 0);
                assert_close(&x, &(F64.solve)(&a, &b).unwrap(), tolerance, &case);
                let ratio = (float.det)(&scaled) / (F64.det)(&a);
                assert!(
                    (ratio - 1.0).abs() <= tolerance,
                    "{case}: the ratio is {ratio}"
                );
            }
        }
    }
}

#[test]
fn pivot_growth_does_not_degrade_the_solution() {
    // Partial pivoting doubles the last column of Wilkinson's matrix at each step.
    for float in [F32, F64] {
        for n in [20, 60, 140] {
            let a = make_matrix([n, n], &|i, j| {
                f64::from(i == j || j == n - 1) - f64::from(j < i)
            });
            let b = (float.round)(&make_random([n, 1], 2));
            let x = (float.solve)(&a, &b).unwrap();
            assert_solves(&a, &x, &b, 4.0 * float.epsilon, float.name);
        }
    }
}

#[test]
fn graph_laplacians_are_singular() {
    for n in (2..=40).chain([64, 95, 96, 150, 301]) {
        let weights = Matrix64::rand_of([n, n], n as u64).to_vec();
        let width = n.isqrt();
        type EdgeWeight<'a> = &'a dyn Fn(usize, usize) -> f64;
        let graphs: [(&str, EdgeWeight); 6] = [
            ("complete", &|_, _| 1.0),
            ("path", &|i, j| f64::from(j == i + 1)),
            ("grid", &|i, j| {
                f64::from(j == i + width || j == i + 1 && j % width != 0)
            }),
            ("weighted", &|i, j| weights[i * n + j]),
            ("weighted path", &|i, j| {
                f64::from(j == i + 1) * 1e3f64.powf(weights[j])
            }),
            ("disconnected", &|i, j| {
                f64::from(i % 3 == j % 3) * weights[i * n + j]
            }),
        ];
        for (graph, get_weight) in graphs {
            let a = make_laplacian(n, get_weight);
            // The degrees of an unweighted graph are exact in `f16` too.
            let is_exact = (F16.round)(&a) == a && n <= 40;
            for float in &[F32, F64, F16][..2 + usize::from(is_exact)] {
                let case = format!("{}, {graph}, order {n}", float.name);
                assert_eq!(
                    (float.inverse)(&a).err(),
                    Some(LinalgError::Singular),
                    "{case}"
                );
                let error = (float.cholesky)(&a).err();
                assert_eq!(error, Some(LinalgError::NotPositiveDefinite), "{case}");
            }
        }
    }
}

#[test]
fn rank_deficient_products_are_singular() {
    for (n, seed_count) in [(2, 50), (3, 50), (4, 50), (10, 50), (40, 10), (130, 2)] {
        for seed in 0..seed_count {
            for float in [F32, F64] {
                let case = format!("{}, order {n}, seed {seed}", float.name);
                let left = make_random([n, n - 1], seed);
                let product = left.matmul(make_random([n - 1, n], seed + 100));
                let error = (float.solve)(&product, &make_random([n, 1], 1)).err();
                assert_eq!(error, Some(LinalgError::Singular), "{case}");
                let error = (float.cholesky)(&left.matmul(left.t())).err();
                assert_eq!(error, Some(LinalgError::NotPositiveDefinite), "{case}");
            }
        }
    }
}

#[test]
fn a_tiny_singular_block_is_detected() {
    for n in [9, 120] {
        let laplacian = make_laplacian(7, &|i, j| 1.0 / (i + j) as f64);
        let a = make_matrix([n, n], &|i, j| match i.max(j) < 7 {
            true => laplacian[[i, j]] * 1e-4,
            false => f64::from(i == j) * 1e11,
        });
        for float in [F32, F64] {
            assert_eq!((float.inverse)(&a).err(), Some(LinalgError::Singular));
        }
    }
}

#[test]
fn ill_conditioned_matrices_are_not_singular() {
    let make_hilbert = |n| make_matrix([n, n], &|i, j| 1.0 / (i + j + 1) as f64);
    let make_shifted =
        |n, shift: f64| make_laplacian(n, &|_, _| 1.0 / n as f64) + make_identity(n) * shift;
    let make_poisson = |n| make_matrix([n, n], &|i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]);
    let make_gaussian_kernel = |n, jitter: f64| {
        make_matrix([n, n], &|i, j| {
            (-(i.abs_diff(j).pow(2) as f64) / 5000.0).exp()
        }) + make_identity(n) * jitter
    };
    let cases = [
        (
            F32,
            make_matrix([2, 2], &|i, j| 1.0 + (i * j) as f64 * 1e-6),
        ),
        (F32, make_hilbert(5)),
        (F64, make_hilbert(11)),
        (F32, make_shifted(30, 1e-6)),
        (F32, make_shifted(200, 1e-6)),
        (F64, make_shifted(200, 1e-14)),
        (F32, make_poisson(300)),
        (F32, make_gaussian_kernel(200, 1e-5)),
        (F64, make_gaussian_kernel(200, 1e-12)),
    ];
    for (index, (float, a)) in cases.into_iter().enumerate() {
        let case = format!("case {index}");
        let a = (float.round)(&a);
        let b = (float.round)(&make_random([a.sizes()[0], 1], 2));
        assert_solves(
            &a,
            &(float.solve)(&a, &b).expect(&case),
            &b,
            4.0 * float.epsilon,
            &case,
        );
        let lower = (float.cholesky)(&a).expect(&case);
        assert_close(&lower.matmul(lower.t()), &a, 8.0 * float.epsilon, &case);
    }
    // The condition number is about 2^n, but no small change of the elements makes it singular.
    for n in [60, 100] {
        let upper = make_matrix([n, n], &|i, j| f64::from(i == j) - f64::from(i < j));
        let corner = (F32.inverse)(&upper).unwrap()[[0, n - 1]];
        assert_eq!(corner, libm::scalbn(1.0, n as i32 - 2));
    }
}

#[test]
fn cholesky_is_backward_stable_and_ignores_the_upper_triangle() {
    for float in FLOAT_TYPES {
        for n in ORDERS {
            let garbage = make_matrix([n, n], &|i, j| if j > i { f64::NAN } else { 0.0 });
            for exponent in float.get_exponents(2) {
                let half = (exponent + 1).div_euclid(2);
                let case = format!("{}, order {n}, scale 4^{half}", float.name);
                let [a, unscaled] = float.round_scaled(&make_positive_definite(n), 2 * half);
                let lower = scale(&(float.cholesky)(&(a + &garbage)).expect(&case), -half);
                assert_close(
                    &lower.matmul(lower.t()),
                    &unscaled,
                    float.get_tolerance(0, 0),
                    &case,
                );
            }
            let get_exponent = |i| get_irregular_exponent(i, float.exponent_range[1] / 2 - 2);
            let a = scale_elements(&make_positive_definite(n), &|i, j| {
                get_exponent(i) + get_exponent(j)
            });
            let lower = scale_elements(&(float.cholesky)(&a).unwrap(), &|i, _| -get_exponent(i));
            let tolerance = float.get_tolerance(0, 0);
            assert_close(
                &lower.matmul(lower.t()),
                &make_positive_definite(n),
                tolerance,
                float.name,
            );
        }
    }
}

#[test]
fn determinants_overflow_and_underflow_only_with_their_value() {
    for float in FLOAT_TYPES {
        let [min, max] = float.exponent_range;
        for n in [3, 100] {
            // The second pivot is twice the largest power of two, and the third is subnormal.
            let block = [[1.0, 1.0, 0.0], [-1.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
            let a = make_matrix([n, n], &|i, j| {
                if i.max(j) < 3 {
                    block[i][j]
                } else {
                    f64::from(i == j)
                }
            });
            let a = scale_elements(&a, &|_, j| [0, max - 1, min, 0][j.min(3)]);
            assert_eq!(
                (float.det)(&a),
                libm::scalbn(1.0, max + min),
                "{}",
                float.name
            );
        }
        let regular = scale(&make_identity(3), max / 2);
        assert_eq!((float.det)(&regular), f64::INFINITY);
        for n in [30, 200] {
            let singular = scale(&make_laplacian(n, &|_, _| 1.0), max / 4);
            assert_eq!((float.det)(&singular), 0.0, "{}, order {n}", float.name);
        }
    }
}

#[test]
fn inline_and_batched_matrices_take_the_fallback_too() {
    let a = Matrix::new([[0.0f32, 2.0, 1.0], [4.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    let tiny = f32::from_bits(1);
    assert_eq!(
        (a * tiny).solve(Vector::new([7.0, 6.0, 3.0]) * tiny),
        [1.0, 2.0, 3.0]
    );
    let solution = Matrix::<3, 4>::arange();
    assert_eq!((a * tiny).solve(a.matmul(solution) * tiny), solution);
    assert_eq!(
        (a * Vector::new([2f32.powi(100), 2f32.powi(-100), 1.0]))
            .det()
            .item(),
        -8.0
    );
    let gram = Matrix::new([[4.0f32, 2.0], [2.0, 10.0]]) * (2.0 * tiny);
    assert_eq!(gram.cholesky() * 2f32.powi(74), [[2.0, 0.0], [1.0, 3.0]]);
    let laplacian = Matrix::<7, 7>::eye() * 7.0 - 1.0;
    assert_eq!(laplacian.try_inverse(), Err(LinalgError::Singular));

    let scales = tensor![[[1.0f32]], [[2f32.powi(-100)]], [[1.0]]];
    let batch = (&scales * a.to::<Heap>()).t();
    assert!(
        (batch.inverse() * scales)
            == a.t()
                .inverse()
                .to::<Heap>()
                .expand(<shape![3, 3, 3]>::default())
    );
}
