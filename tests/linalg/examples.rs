use crate::panic_message::catch_panic;
use shapewise::LinalgError;
use shapewise::prelude::*;

/// With the feature `linalg`, the last order uses faer.
const ORDERS: [usize; 5] = [0, 1, 3, 17, 100];

fn make_random<const N: usize, S: Shape>(sizes: [usize; N]) -> Tensor<S, f64>
where
    [usize; N]: shapewise::IntoShape<Shape = S>,
{
    Tensor::randn_of(sizes, 1 + N as u64)
}

#[test]
fn solutions_and_inverses_reconstruct_the_input() {
    for n in ORDERS {
        let (a, right_sides, vector) = (
            make_random([2, n, n]).t(),
            make_random([n, 4]),
            make_random([n]),
        );
        assert!(
            a.matmul(a.solve(&right_sides))
                .allclose(&right_sides.expand([2, n, 4]), 1e-8)
        );
        assert!(einsum!("bij,bj->bi", a, a.solve(&vector)).allclose(&vector.expand([2, n]), 1e-8));
        assert!(
            a.matmul(a.inverse())
                .allclose(&Tensor::<_, f64>::eye_of(Dyn(n)).expand([2, n, n]), 1e-8)
        );
        let first = a.select::<Axis<0>>(0);
        assert!(first.matmul(first.solve(a.t())).allclose(&a.t(), 1e-8));
    }
}

#[test]
fn cholesky_factors_reconstruct_the_input_and_give_the_determinant() {
    for n in ORDERS {
        let root = make_random([2, n, n + 5]);
        let a = root.matmul(root.t());
        let lower = a.tril(0).cholesky();
        assert!(lower == lower.tril(0) && lower.matmul(lower.t()).allclose(&a, 1e-9));
        assert!(
            (a.det() / lower.diagonal().square().prod::<Axis<1>>())
                .allclose(&Tensor::<_, f64>::ones_of([2]), 1e-9)
        );
    }
}

#[test]
fn determinants_have_the_sign_of_the_permutation_and_do_not_overflow_in_intermediate_products() {
    for n in [2, 3, 100, 101] {
        assert_eq!(
            Tensor::<_>::eye_of(Dyn(n)).roll::<Axis<0>>(1).det().item(),
            if n % 2 == 0 { -1.0 } else { 1.0 }
        );
        assert_eq!(ones([n, n]).det().item(), 0.0);
    }
    let scales = Tensor::<shape![4, 4], f64>::eye() * tensor![1e300f64, 1e300, 1e-300, 1e-300];
    assert!((scales.det().item() - 1.0).abs() < 1e-12);
}

#[test]
fn singular_matrices_are_rejected() {
    let rounded = Tensor::<shape![3, 3], f64>::arange() / 10.0 + 0.1;
    assert_eq!(rounded.try_inverse(), Err(LinalgError::Singular));
    assert_eq!(
        rounded
            .cast::<f32>()
            .to::<Inline>()
            .try_solve(Vector::<3>::ones()),
        Err(LinalgError::Singular)
    );
    for invalid in [0.0, f32::NAN, f32::INFINITY, 1e-45] {
        assert_eq!(tensor![[invalid]].try_inverse(), Err(LinalgError::Singular));
    }
    for n in [2, 100] {
        assert_eq!(
            catch_panic(|| ones([n, n]).inverse()),
            "inverse: the matrix is singular, or is not finite"
        );
        assert_eq!(
            catch_panic(|| ones([n, n]).cholesky()),
            "cholesky: the matrix is not positive definite"
        );
    }
    assert_eq!(
        catch_panic(|| ones([2, 3]).det()),
        "det: [2, 3] is not square"
    );
}

#[test]
fn badly_scaled_matrices_are_not_singular() {
    assert_eq!(
        tensor![[1e-20, 1.0], [1.0, 1.0]].solve(tensor![1.0, 2.0]),
        [1.0, 1.0]
    );
    assert_eq!(
        tensor![[1e-30, 0.0], [0.0, 1e30]].solve(tensor![1e-30, 1e30]),
        [1.0, 1.0]
    );
    let half = tensor![[2.0, 0.0], [1.0, 4.0]].cast::<shapewise::f16>();
    assert_eq!(half.inverse().cast::<f32>(), [[0.5, 0.0], [-0.125, 0.25]]);
}

#[test]
fn cross_products_are_perpendicular() {
    let (a, b) = (
        make_random([1000, 3]),
        make_random([3, 1000, 1]).squeeze::<Axis<2>>().t(),
    );
    let c = a.cross(&b);
    assert!((&c * (&a + &b)).sum::<Axis<1>>().abs().max_all().item() < 1e-12);
    assert_eq!(c[[5, 0]], a[[5, 1]] * b[[5, 2]] - a[[5, 2]] * b[[5, 1]]);
    assert_eq!(
        catch_panic(|| ones([2]).cross(ones([2]))),
        "cross: the last axis of [2] does not have size 3"
    );
}

#[cfg(feature = "linalg")]
mod decompositions {
    use super::*;

    #[test]
    fn factors_reconstruct_the_input_for_tall_wide_and_empty_matrices() {
        for [rows, columns] in [[7, 4], [4, 7], [1, 1], [0, 3], [3, 0]] {
            let (a, min_size) = (make_random([2, rows, columns]), rows.min(columns));
            let identity = Tensor::<_, f64>::eye_of(Dyn(min_size)).expand([2, min_size, min_size]);
            let (q, r) = a.qr();
            assert!(
                q.matmul(&r).allclose(&a, 1e-10)
                    && q.t().matmul(&q).allclose(&identity, 1e-10)
                    && r == r.triu(0)
            );
            let (u, s, vh) = a.svd();
            assert!(
                einsum!("bik,bk,bkj->bij", u, s, vh).allclose(&a, 1e-10)
                    && s == s.sort_descending::<Axis<1>>()
            );
            let symmetric = a.matmul(a.t());
            let (values, vectors) = symmetric.eigh();
            assert!(
                symmetric
                    .matmul(&vectors)
                    .allclose(&(&vectors * values.unsqueeze::<Axis<1>>()), 1e-10)
            );
        }
    }

    #[test]
    fn static_factors_have_the_smaller_side() {
        let (q, r) = Tensor::<shape![5, 2]>::ones().qr();
        let r: Tensor<shape![2, 2]> = r;
        assert!(q.matmul(r).allclose(&Tensor::<_>::ones(), 1e-5));
    }

    #[test]
    fn least_squares_leaves_a_perpendicular_residual_and_picks_the_minimum_norm_solution() {
        let (a, right_sides) = (make_random([2, 9, 3]), make_random([9, 2]));
        assert!(
            a.t()
                .matmul(a.matmul(a.lstsq(&right_sides)) - &right_sides)
                .abs()
                .max_all()
                .item()
                < 1e-10
        );
        assert!(
            tensor![[1.0, 1.0], [2.0, 2.0]]
                .lstsq(tensor![2.0, 4.0])
                .allclose(&tensor![1.0, 1.0], 1e-5)
        );
    }

    #[test]
    fn a_matrix_that_is_not_finite_is_an_error() {
        let invalid = full([3, 3], f32::NAN);
        assert_eq!(invalid.try_svd().err(), Some(LinalgError::NoConvergence));
        assert_eq!(invalid.try_eigh().err(), Some(LinalgError::NoConvergence));
    }
}
