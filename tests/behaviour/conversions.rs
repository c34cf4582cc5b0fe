use shapewise::generic_array::{GenericArray, typenum::U6};
use shapewise::prelude::*;
use shapewise::{DType, Thousands};

dims! { Batch; Rgb = 3 }

#[test]
fn static_named_and_run_time_dims_convert_without_a_copy() {
    let x = Tensor::<shape![2, 3]>::arange();
    let named = x.with_shape::<shape![Batch, Rgb]>();
    let back: Tensor<shape![2, 3]> = named.to_dyn().try_with_shape().unwrap();
    assert_eq!(
        (named.shape(), back.as_slice().unwrap().as_ptr()),
        ((Batch(2), Rgb), x.as_slice().unwrap().as_ptr())
    );
    assert!(
        named.try_with_shape::<shape![3, 2]>().is_err()
            && named.try_with_shape::<shape![6]>().is_err()
    );
}

#[test]
fn const_generic_sizes_convert_to_their_canonical_dims() {
    let one: Tensor<(One,)> = Tensor::<(Size<1>,)>::ones().with_shape();
    let large: Tensor<(Thousands<5, 0>,)> =
        Tensor::<(Size<5000>,)>::ones().try_with_shape().unwrap();
    assert_eq!((one + large).sum_all().item(), 10_000.0);
}

#[test]
fn an_any_tensor_checks_rank_sizes_and_element_type() {
    let any = AnyTensor::from(tensor![[1u8, 2, 3]].t());
    assert_eq!((any.sizes().to_vec(), any.dtype()), (vec![3, 1], DType::U8));
    assert_eq!(
        Tensor::<shape![Rgb, Batch], u8>::try_from(any.clone()).unwrap(),
        [[1], [2], [3]]
    );
    let messages = [
        Tensor::<shape![Rgb], u8>::try_from(any.clone()).unwrap_err(),
        Tensor::<shape![Batch, Rgb], u8>::try_from(any.clone()).unwrap_err(),
        Tensor::<shape![3, 1]>::try_from(any).unwrap_err(),
        AnyTensor::from_vec(&[1; 7], vec![0u8]).unwrap_err(),
    ];
    let expected = [
        "expected the shape [Rgb=3], but found [3, 1]",
        "expected the shape [Batch, Rgb=3], but found [3, 1]",
        "expected f32 elements, but found u8; convert them with `cast::<f32>()`",
        "from_vec: 7 axes are more than the limit of 6",
    ];
    assert_eq!(messages.map(|error| error.to_string()), expected);
}

#[test]
fn flat_arrays_round_trip_in_logical_order() {
    let flat: GenericArray<i32, U6> = tensor![[1, 2, 3], [4, 5, 6]].t().to_flat();
    assert_eq!(
        Tensor::<shape![Rgb, 2], i32>::from_flat(flat),
        [[1, 4], [2, 5], [3, 6]]
    );
}

#[test]
fn the_error_is_small_enough_for_clippy() {
    assert!(size_of::<ShapeError>() <= 2 * size_of::<usize>());
}
