use ndarray::{Array, Array2, Array3, arr0, array, s};
use shapewise::prelude::*;

fn make_sample() -> Array3<i32> {
    Array::from_iter(0..24)
        .into_shape_with_order((2, 3, 4))
        .unwrap()
}

#[test]
fn views_convert_in_both_directions_at_the_same_addresses() {
    let array = make_sample();
    let row = array.slice(s![..1, ..1, ..;-1]);
    let views = [
        array.view(),
        array.t(),
        array.slice(s![..;-1, 1.., ..;-2]),
        array.slice(s![1..;-1, 0..0, ..;-1]),
        row.broadcast((2, 5, 4)).unwrap(),
    ];
    for source in views {
        let converted = TensorView::<shape![Dyn, Dyn, Dyn], i32>::try_from(source).unwrap();
        let back = converted.as_ndarray();
        assert_eq!(
            (converted.sizes().to_vec(), back),
            (source.shape().to_vec(), source)
        );
        assert!(
            converted
                .iter()
                .zip(source)
                .all(|(a, b)| std::ptr::eq(a, b))
        );
        assert!(back.iter().zip(source).all(|(a, b)| std::ptr::eq(a, b)));
        assert_eq!(converted.sum_all().item(), i64::from(source.sum()));
    }
}

#[test]
fn an_owned_array_is_moved_without_a_copy() {
    let array = make_sample().slice_move(s![1, ..;-1, 1..3]);
    let first = array.as_ptr();
    let mut x = Tensor::<shape![3, 2], i32>::try_from(array).unwrap();
    x += 1;
    assert_eq!(x, [[22, 23], [18, 19], [14, 15]]);
    assert!(std::ptr::eq(&x[[0, 0]], first));
    assert_eq!(
        Tensor::<(), u8>::try_from(arr0(3)).unwrap().as_ndarray(),
        arr0(3)
    );
    assert!(
        Tensor::<shape![Dyn, 3]>::try_from(Array2::zeros((0, 3)))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn writes_convert_in_both_directions() {
    let mut array = array![[1, 2, 3, 4], [5, 6, 7, 8]];
    let (even, odd) = array.multi_slice_mut((s![..;-1, ..;2], s![.., 1..;2]));
    let [mut even, odd] =
        [even, odd].map(|part| TensorViewMut::<shape![2, 2], i32>::try_from(part).unwrap());
    even.assign(&odd.view());
    assert_eq!(array, array![[6, 2, 8, 4], [2, 6, 4, 8]]);

    assert!(zeros([2, 0, 3]).as_ndarray_mut().is_empty());
    let shared = tensor![1, 2, 3];
    let mut x = shared.flip::<Axis<0>>();
    x.as_ndarray_mut()[0] = 9;
    assert_eq!(
        (x.to_vec(), shared.to_vec()),
        (vec![9, 2, 1], vec![1, 2, 3])
    );
}

#[test]
fn a_wrong_shape_is_an_error() {
    let error = Tensor::<shape![2, 12], i32>::try_from(make_sample()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "expected the shape [2, 12], but found [2, 3, 4]"
    );
    assert!(Tensor::<shape![1]>::try_from(ndarray::ArrayD::zeros(vec![1; 7])).is_err());
}
