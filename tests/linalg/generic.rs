//! The decompositions in code that is generic over the batch and the sides.

use shapewise::prelude::*;

#[test]
fn generic_sides_need_no_bound() {
    fn rebuild<N: Dim, D: Dim>(a: &Tensor<(N, D), f64>) -> [Tensor<(N, D), f64>; 2] {
        let ((u, s, vh), (q, r)) = (a.svd(), a.qr());
        [(u * s).matmul(vh), q.matmul(r)]
    }
    for a in [[7, 3], [3, 7]].map(|sizes| Tensor::<_, f64>::randn_of(sizes, 1)) {
        assert!(
            rebuild(&a)
                .iter()
                .all(|product| product.allclose(&a, 1e-12))
        );
    }
}

#[test]
fn one_bound_serves_a_batch() {
    fn fit<S: MatrixShape>(
        a: &Tensor<S, f64>,
        y: &Tensor<(S::Rows,), f64>,
    ) -> Tensor<WithVector<S, S::Columns>, f64> {
        let (q, r) = a.qr();
        q.matmul(r).lstsq(y)
    }
    fn sum_eigenvalues<S: SquareShape>(a: &Tensor<S, f64>) -> Tensor<S::DropLast, f64> {
        a.eigh().0.cumsum::<Axis<-1>>()
    }
    let a = tensor![[[1.0f64], [1.0]], [[0.0], [2.0]]];
    assert!(fit(&a, &tensor![2.0f64, 4.0]).allclose(&tensor![[3.0f64], [2.0]], 1e-12));
    assert!(
        sum_eigenvalues(&tensor![[[2.0f64, 1.0], [1.0, 2.0]]])
            .allclose(&tensor![[1.0f64, 4.0]], 1e-12)
    );
}
