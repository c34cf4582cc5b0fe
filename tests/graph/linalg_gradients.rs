//! The gradients of linear algebra at singular matrices and at the ends of the exponent range.

use shapewise::prelude::*;

type Square<T = f64, B = Heap> = Tensor<(Dyn, Dyn), T, B>;

/// The determinant by Laplace expansion, which is exact for small integers.
fn expand_determinant(rows: &[Vec<f64>], columns: &[usize]) -> f64 {
    let Some((first, rest)) = rows.split_first() else {
        return 1.0;
    };
    let get_term = |k: usize| {
        let minor = expand_determinant(rest, &[&columns[..k], &columns[k + 1..]].concat());
        [1.0, -1.0][k % 2] * first[columns[k]] * minor
    };
    (0..columns.len()).map(get_term).sum()
}

fn compute_cofactors(a: &Square) -> Square {
    let n = a.sizes()[0];
    let others = |skipped: usize| (0..n).filter(move |&k| k != skipped);
    Square::from_fn_of([n, n], |[i, j]| {
        let rows: Vec<_> = others(i)
            .map(|row| (0..n).map(|k| a[[row, k]]).collect())
            .collect();
        [1.0, -1.0][(i + j) % 2] * expand_determinant(&rows, &Vec::from_iter(others(j)))
    })
}

fn make_integers(sizes: [usize; 2], seed: u64) -> Square {
    (Square::randn_of(sizes, seed) * 2.0).round()
}

#[test]
fn three_derivatives_of_det_are_correct_at_every_rank() {
    let derivatives = compile(|a: &Square<f64, Graph>, direction: &Square<f64, Graph>| {
        let first = a.det().grad(a);
        let second = (&first * direction).sum_all().grad(a);
        let third = (&second * direction).sum_all().grad(a);
        (first, second, third)
    });
    for n in 1..=5 {
        for rank in 0..=n {
            let a = make_integers([n, rank], 1).matmul(make_integers([rank, n], 2));
            let direction = make_integers([n, n], 3);
            // Five-point differences are exact, since the cofactors have at most degree 4.
            let [far_below, below, centre, above, far_above] = [-2.0, -1.0, 0.0, 1.0, 2.0]
                .map(|step| compute_cofactors(&(&a + &direction * step)));
            let second = ((&above - &below) * 8.0 - (&far_above - &far_below)) / 12.0;
            let third =
                ((&above + &below) * 16.0 - (&far_above + &far_below) - &centre * 30.0) / 12.0;
            let tolerance = 1e-12 * (1.0 + far_above.abs().max_all().item());
            let actual = derivatives.run(&a, &direction);
            for (actual, expected) in [(actual.0, centre), (actual.1, second), (actual.2, third)] {
                let message = format!("order {n}, rank {rank}: expected {expected}, got {actual}");
                assert!(actual.allclose(&expected, tolerance), "{message}");
            }
        }
    }
}

#[test]
fn the_cofactors_of_a_large_laplacian_count_spanning_trees() {
    let gradient = compile(|a: &Square<f64, Graph>| a.det().grad(a));
    // By Kirchhoff's theorem and Cayley's formula, each cofactor of the complete graph is n^(n-2).
    let n = 100;
    let laplacian = Square::from_fn_of([n, n], |[i, j]| if i == j { 99.0 } else { -1.0 });
    assert!((gradient.run(&laplacian) / 1e196).allclose(&<Square>::ones_of([n, n]), 1e-11));
}

type Loss = fn(&Square<f32, Graph>, &Square<f32, Graph>) -> Tensor<(), f32, Graph>;

#[test]
fn gradients_scale_as_their_ops_do() {
    let det: Loss = |a, _| a.det();
    let inverse: Loss = |a, _| a.inverse().select::<Axis<0>>(0).sum_all();
    let solve: Loss = |a, b| a.solve(b).select::<Axis<0>>(0).sum_all();
    let cholesky: Loss = |a, _| a.cholesky().select::<Axis<0>>(2).sum_all();
    // The binary logarithms of the scales of `a`, `b`, the loss's weight, and the gradient.
    let cases = [
        (det, [60, 0, 0, 120]),
        (det, [-60, 0, 0, -120]),
        (det, [100, 0, -120, 80]),
        (det, [-100, 0, 120, -80]),
        (inverse, [-100, 0, -100, 100]),
        (inverse, [100, 0, 100, -100]),
        (solve, [-140, -140, -30, 110]),
        (solve, [-100, -140, 40, 100]),
        (solve, [120, 120, 20, -100]),
        (solve, [60, 120, -100, -100]),
        (cholesky, [120, 0, 100, 40]),
        (cholesky, [-140, 0, -100, -30]),
    ];
    let a: Square<f32> =
        tensor![[4.0, 1.0, 2.0], [1.0, 3.0, 0.0], [2.0, 0.0, 5.0]].reshape_dyn([3, 3]);
    let scale = |x: &Square<f32>, exponent: i32| x.map(|x| libm::scalbnf(x, exponent));
    let b = Square::<f32>::ones_of([3, 1]);
    for (loss, [a_exponent, b_exponent, weight_exponent, exponent]) in cases {
        let gradient = compile(
            move |a: &Square<f32, Graph>,
                  b: &Square<f32, Graph>,
                  weight: &Tensor<(), f32, Graph>| { (loss(a, b) * weight).grad(a) },
        );
        let expected = gradient.run(&a, &b, &Tensor::scalar(1.0));
        let weight = Tensor::scalar(libm::scalbnf(1.0, weight_exponent));
        let actual = scale(
            &gradient.run(&scale(&a, a_exponent), &scale(&b, b_exponent), &weight),
            -exponent,
        );
        let message = format!("scale 2^{a_exponent}: expected {expected}, got {actual}");
        assert!(
            actual.allclose(&expected, 1e-5 * expected.abs().max_all().item()),
            "{message}"
        );
    }
}

#[test]
fn batches_of_any_rank_and_empty_matrices_have_gradients() {
    type Batch<B = Heap> = Tensor<(Dyn, Dyn, Dyn), f64, B>;
    let det_gradient = compile(|a: &Batch<Graph>| a.t().det().sum_all().grad(a));
    let matrices = tensor![
        [[1.0f64, 3.0], [2.0, 6.0]],
        [[0.0, 0.0], [0.0, 0.0]],
        [[1.0, 2.0], [4.0, 4.0]]
    ];
    let expected = tensor![
        [[6.0f64, -2.0], [-3.0, 1.0]],
        [[0.0, 0.0], [0.0, 0.0]],
        [[4.0, -4.0], [-2.0, 1.0]]
    ];
    let actual = det_gradient.run(&matrices.reshape_dyn([3, 2, 2]));
    assert!(actual.allclose(&expected.reshape_dyn([3, 2, 2]), 1e-14));
    let composite_gradient =
        compile(|a: &Batch<Graph>| (a.cholesky().solve(a).inverse().det()).sum_all().grad(a));
    for sizes in [[2, 0, 0], [0, 2, 2]] {
        assert_eq!(
            composite_gradient.run(&<Batch>::zeros_of(sizes)).sizes()[..],
            sizes
        );
    }
}
