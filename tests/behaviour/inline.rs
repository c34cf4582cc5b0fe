use shapewise::prelude::*;

/// Evaluates an expression of `$x` on both backends.
macro_rules! assert_backends_agree {
    ($x:ident: $($result:expr;)*) => {$({
        let on_heap = $result;
        let $x = $x.to::<Inline>();
        assert!($result.cast::<f32>().allclose(&on_heap.cast(), 1e-4), "{}", stringify!($result));
    })*};
}

#[test]
fn inline_ops_agree_with_heap_ops() {
    let x = Tensor::<shape![2, 3, 19]>::randn(1);
    assert_backends_agree! { x:
        (x.exp() - x.mean_keepdim::<Axis<1>>()) / x.max::<Axes2<0, 1>>().abs().sqrt();
        (&x * 1e6).sin().atan2(&x).gelu();
        x.argmin::<Axes2<0, 2>>();
        x.repeat::<Axis<2>, 9>().sum_all();
        x.var::<Axis<0>>().softmax::<Axis<1>>().log_softmax::<Axis<0>>();
        x.matmul(x.t()).inverse();
        x.permute::<Axes3<2, 0, 1>>().flip::<Axis<0>>().reshape::<shape![6, 19]>().tril(2);
        x.concat::<Axis<1>>(x.cumsum::<Axis<2>>()).sort::<Axis<1>>();
        x.gather::<Axis<2>>(x.argsort::<Axis<2>>()).gt(0.0).where_(&x, 2.0);
    }
}

fn similarity<const N: usize, const M: usize>(a: Matrix<N, M>, weights: Vector<M>) -> Matrix<N, N> {
    (a * weights).matmul(a.t()).softmax::<Axis<1>>() * 2.0 - Matrix::<N, N>::eye()
}

#[test]
fn const_generic_code_needs_no_bound() {
    assert_eq!(
        similarity(Matrix::<2, 1>::ones(), Vector::ones()),
        [[0.0, 1.0], [1.0, 0.0]]
    );
}

#[test]
fn inline_tensors_are_copy_and_only_their_elements() {
    let mut a = Matrix::new([[1u8, 2, 3], [4, 5, 6]]);
    let copy = a;
    a += Vector::new([10, 20, 30]);
    a.view_mut()
        .select::<Axis<1>>(0)
        .assign(Vector::new([0, 0]));
    assert_eq!(
        (a.to_array(), copy[[1, 2]], size_of_val(&a)),
        ([[0, 22, 33], [0, 25, 36]], 6, 6)
    );
    assert_eq!(
        Tensor::<_, _, Inline>::from(Tensor::<_, _, Heap>::from(a)),
        a
    );
}
