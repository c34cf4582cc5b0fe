use nalgebra::{DMatrix, Matrix2x3, Matrix3, Matrix3x2, Vector2, Vector3};
use shapewise::prelude::*;

#[test]
fn static_matrices_and_vectors_keep_their_sizes() {
    let (matrix, vector) = (
        Matrix2x3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0),
        Vector3::new(1.0, 0.0, -2.0),
    );
    let converted: Matrix<2, 3> = matrix.into();
    assert_eq!(converted, [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(Matrix2x3::from(converted), matrix);
    assert_eq!(
        Vector2::from(converted.matmul(Vector::<3>::from(vector))),
        matrix * vector
    );
}

#[test]
fn views_convert_in_both_directions_at_the_same_addresses() {
    let mut matrix = Matrix3::new(1, 2, 3, 4, 5, 6, 7, 8, 9);
    let corner = matrix.fixed_view::<2, 3>(1, 0);
    let converted: TensorView<shape![2, 3], i32> = (&corner).into();
    assert_eq!(converted, [[4, 5, 6], [7, 8, 9]]);
    assert!(std::ptr::eq(&converted[[1, 2]], &matrix[(2, 2)]));
    let back: Matrix3x2<i32> = converted.t().to_nalgebra();
    assert_eq!(back, corner.transpose());

    let x = tensor![[0, 0], [1, 2], [3, 4]]
        .narrow::<Axis<0>, One, Size<2>>()
        .t();
    assert_eq!(
        x.as_nalgebra().unwrap() * Vector2::new(1, 10),
        Vector2::new(31, 42)
    );
    assert!(std::ptr::eq(x.as_nalgebra().unwrap().as_ptr(), &x[[0, 0]]));
    assert!(x.t().as_nalgebra().is_err() && x.flip::<Axis<0>>().as_nalgebra().is_err());

    TensorViewMut::from(&mut matrix)
        .select::<Axis<0>>(1)
        .fill(0);
    assert_eq!(matrix, Matrix3::new(1, 2, 3, 0, 0, 0, 7, 8, 9));
}

#[test]
fn single_row_single_column_and_empty_tensors_convert_but_not_broadcast_ones() {
    assert!(
        tensor![1, 2, 3]
            .broadcast((Size::<2>, Size::<3>))
            .as_nalgebra()
            .is_err()
    );
    assert!(
        tensor![[1], [2]]
            .as_nalgebra()
            .unwrap()
            .iter()
            .rev()
            .eq(&[2, 1])
    );
    assert!(tensor![[1, 2]].as_nalgebra().unwrap().iter().eq(&[1, 2]));
    assert_eq!(zeros([0, 3]).as_nalgebra().unwrap().iter().count(), 0);
}

#[test]
fn a_dynamic_matrix_is_moved_without_a_copy() {
    let matrix = DMatrix::from_row_slice(2, 3, &[1, 2, 3, 4, 5, 6]);
    let first = matrix.as_ptr();
    let x = Tensor::<shape![Dyn, Dyn], i32>::from(matrix);
    assert_eq!(x, [[1, 2, 3], [4, 5, 6]]);
    assert!(std::ptr::eq(&x[[0, 0]], first));
    assert!(Tensor::<shape![Dyn, Dyn]>::from(DMatrix::zeros(0, 3)).is_empty());
}
