use crate::panic_message::catch_panic;
use shapewise::prelude::*;

#[test]
fn views_of_a_view_copy_nothing() {
    let samples = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let column = TensorView::borrow([2, 3], &samples)
        .unwrap()
        .t()
        .flip::<Axis<1>>()
        .select::<Axis<0>>(1);
    assert!(std::ptr::eq(&column[[0]], &samples[4]));
    assert_eq!(2.0 * &column - column, [5.0, 2.0]);
}

#[test]
fn a_tensor_made_from_a_view_outlives_the_borrow() {
    let [transposed, cloned, broadcast] = {
        let samples = vec![1, 2, 3, 4];
        let view = TensorView::borrow([2, 2], &samples).unwrap();
        let tensor: &Tensor<_, i32> = &view;
        [
            tensor.t(),
            tensor.clone(),
            view.select::<Axis<0>>(0).expand([2, 2]),
        ]
    };
    assert_eq!(
        [transposed, cloned, broadcast],
        [[[1, 3], [2, 4]], [[1, 2], [3, 4]], [[1, 2], [1, 2]]]
    );
}

#[test]
fn strided_memory_is_checked() {
    let mut samples = [0; 6];
    assert!(TensorView::borrow_strided([2, 2], &samples, &[4, 2], 0).is_err());
    assert!(TensorView::borrow([7], &samples).is_err());
    assert!(TensorViewMut::borrow_strided_mut([2], &mut samples, &[0], 0).is_err());
    TensorViewMut::borrow_strided_mut([2, 2], &mut samples, &[-3, 2], 3)
        .unwrap()
        .assign(tensor![[1, 2], [3, 4]].to_dyn());
    assert_eq!(samples, [3, 0, 4, 1, 0, 2]);
}

#[test]
fn updates_of_a_sub_view_touch_nothing_else() {
    for [rows, columns] in [[9, 2], [5, 70], [300, 2100]] {
        let (mut x, other) = (arange([rows + 2, 2 * columns + 1]), arange([columns, rows]));
        let before = x.clone();
        let mut part = x
            .view_mut()
            .slice::<Axis<0>>(1, Dyn(rows))
            .slice_step::<Axis<1>>(2 * columns - 1, Dyn(columns), -2);
        part *= 2.0;
        part -= other.t();
        let expected = Tensor::<_>::from_fn_of(x.shape(), |[i, j]| {
            match (1..=rows).contains(&i) && j % 2 == 1 {
                true => before[[i, j]] * 2.0 - other[[columns - 1 - j / 2, i - 1]],
                false => before[[i, j]],
            }
        });
        assert!(x == expected);
    }
}

#[test]
fn slices_along_an_axis_can_be_held_and_written_at_once() {
    let mut x = zeros([3, 40]);
    let mut columns: Vec<_> = x.view_mut().axis_iter::<Axis<1>>().collect();
    columns
        .iter_mut()
        .zip(0u8..)
        .for_each(|(column, index)| column.fill(index.into()));
    assert_eq!(x.sum::<Axis<1>>(), [780.0; 3]);
}

#[test]
fn a_write_copies_memory_that_has_another_owner() {
    let owner: std::sync::Arc<[i32]> = [1, 2].into();
    let mut x = Tensor::from_owner([2], owner.clone()).unwrap();
    x += 1;
    assert_eq!((x.to_vec(), &*owner), (vec![2, 3], &[1, 2][..]));
    assert_eq!(std::sync::Arc::strong_count(&owner), 1);
}

#[test]
fn assigning_another_size_is_rejected() {
    let mut x = zeros([2, 3]);
    assert_eq!(
        catch_panic(|| x.assign(zeros([1]))),
        "assign: [2, 3] and [1] differ on axis 1"
    );
    assert_eq!(
        catch_panic(|| x.view_mut().select::<Axis<0>>(2).fill(0.0)),
        "select: [2, 3] has no index 2 on axis 0"
    );
}

#[test]
fn tensors_and_views_are_send_and_sync() {
    fn assert_send_sync<X: Send + Sync>(x: X) -> X {
        x
    }
    let mut x = assert_send_sync(ones([1]));
    assert_eq!(assert_send_sync(x.view()), [1.0]);
    assert_eq!(assert_send_sync(x.view_mut()), [1.0]);
}
