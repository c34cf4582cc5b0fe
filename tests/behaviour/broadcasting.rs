use shapewise::Layout;
use shapewise::prelude::*;

dims! { Batch; Seq; Rgb = 3 }

#[test]
fn both_operands_broadcast() {
    let table: Tensor<shape![2, 2, 3], i32> =
        tensor![[[100]], [[200]]] + tensor![[10], [20]] + tensor![1, 2, 3];
    assert_eq!(
        table,
        [
            [[111, 112, 113], [121, 122, 123]],
            [[211, 212, 213], [221, 222, 223]]
        ]
    );
}

#[test]
fn scalars_and_references_go_on_either_side() {
    let x = tensor![1.0, 2.0];
    assert_eq!(6.0 / &x, [6.0, 3.0]);
    assert_eq!(1.0 - x.clone(), [0.0, -1.0]);
    assert_eq!(&x - x.square(), [0.0, -2.0]);
    assert_eq!(x.square() - &x, [0.0, 2.0]);
    assert_eq!(-&x * x.sum_all(), [-3.0, -6.0]);
    assert_eq!(shapewise::compare::ge(1.0, &x), [true, false]);
}

#[test]
fn strides_are_constants() {
    const STRIDES: &[isize] =
        <shape![2, 4] as BroadcastStridesTo<shape![2, 3, 4, 5], Axes2<1, -1>>>::STRIDES;
    assert_eq!(STRIDES, [4, 0, 1, 0]);
    let wide: Tensor<shape![2, 3, 4, 5]> =
        Tensor::<shape![2, 4]>::arange().broadcast((Size, Size::<3>, Size, Size::<5>));
    assert_eq!(wide.layout().strides(), STRIDES);
}

#[test]
fn a_source_that_is_not_contiguous_keeps_its_strides() {
    let x = tensor![[1, 2], [3, 4]].t().flip::<Axis<0>>();
    assert_eq!(
        x.broadcast_along::<Axis<1>>((Size::<2>, One, Size::<2>)),
        [[[2, 4]], [[1, 3]]]
    );
}

#[test]
fn arrays_stand_for_run_time_dims_in_the_rules() {
    let source = Layout::row_major(&[3]).unwrap();
    let strides = |target| {
        <[usize; 1] as BroadcastStridesTo<[usize; 2], Axis<1>>>::broadcast_strides(&source, target)
    };
    assert_eq!(strides([3, 5]).unwrap().strides(), [1, 0]);
    assert_eq!(strides([4, 5]), None);
}

#[test]
fn names_find_the_added_axes() {
    let x = arange((Seq(2),)).broadcast((Batch(1), Seq(2), Rgb));
    assert_eq!(x, [[[0.0; 3], [1.0; 3]]]);
    assert_eq!(x.sum::<(Rgb, Batch)>(), [0.0, 3.0]);
}

#[test]
fn batches_of_products_broadcast() {
    let scales = tensor![[[[1]]], [[[2]]]];
    let rows = tensor![[[1, 2]], [[3, 4]], [[5, 6]]];
    let product: Tensor<shape![2, 3, 1, 2], i32> = scales.matmul(rows);
    assert_eq!(
        product,
        [
            [[[1, 2]], [[3, 4]], [[5, 6]]],
            [[[2, 4]], [[6, 8]], [[10, 12]]]
        ]
    );
}

#[test]
fn vectors_multiply_on_either_side() {
    let (vector, batch) = (tensor![1, 2], tensor![[[1, 2], [3, 4]], [[5, 6], [7, 8]]]);
    assert_eq!(vector.matmul(&batch), [[7, 10], [19, 22]]);
    assert_eq!(batch.matmul(&vector), [[5, 11], [17, 23]]);
    assert_eq!(vector.matmul(&vector).item(), 5);
}
