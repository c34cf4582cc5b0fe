use crate::panic_message::catch_panic;
use ndarray::{Array3, s};
use shapewise::prelude::*;

dims! { Row; Rgb = 3 }

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn ranges_select_the_same_elements_as_ndarray() {
    let x = arange([4, 5, 6]);
    let array = Array3::from_shape_vec([4, 5, 6], x.to_vec()).unwrap();
    let end = 3usize;
    macro_rules! assert_slices_match {
        ($($a:expr, $b:expr, $c:expr;)*) => {$(
            let (actual, expected) = (slice!(x, $a, $b, $c), array.slice(s![$a, $b, $c]));
            assert!(*actual.sizes() == *expected.shape() && actual.iter().eq(expected));
        )*};
    }
    assert_slices_match! {
        1..-1, 2.., ..;
        ..-3, -2.., 1..end;
        4.., ..0, -6..6;
        1..=2, ..=-2, -3..=-1;
        -1, 1..=end, 2;
        end, .., -(end as isize);
    }
}

/// Each subscript runs on static dims, where the result is static, and on run-time ones.
#[test]
#[allow(clippy::reversed_empty_ranges)]
fn static_and_run_time_subscripts_agree_with_ndarray() {
    use ndarray::NewAxis;
    let x = Tensor::<shape![4, 5, 6]>::arange();
    let array = Array3::from_shape_vec([4, 5, 6], x.to_vec()).unwrap();
    macro_rules! assert_slices_match {
        ($([$($subscripts:tt)*] => $shape:ty;)*) => {$(
            let expected = array.slice(s![$($subscripts)*]);
            let (fixed, dynamic): (Tensor<$shape>, _) = (slice!(x, $($subscripts)*), slice!(x.to_dyn(), $($subscripts)*));
            assert!(*fixed.sizes() == *expected.shape() && fixed.iter().eq(expected));
            assert!(*dynamic.sizes() == *expected.shape() && dynamic.iter().eq(expected));
        )*};
    }
    assert_slices_match! {
        [1..-1, 2.., ..] => shape![2, 3, 6];
        [..; 3, 1..; 2, ..=4; 4] => shape![2, 2, 2];
        [..; -1, 1..; -3, 1..-1; -2] => shape![4, 2, 2];
        [2..2; -1, ..0; 2, 6..] => shape![0, 0, 0];
        [-1, NewAxis, 0, -2..=-1] => shape![1, 2];
        [NewAxis, 3, 4, 5, NewAxis] => shape![1, 1];
        [3.., -5, ..; 100] => shape![1, 1];
    }
    for step in [-7isize, -2, -1, 1, 2, 7] {
        assert!(
            slice!(x, 1, 2, 1..; step)
                .iter()
                .eq(array.slice(s![1, 2, 1..; step]))
        );
    }
}

#[test]
fn an_ellipsis_skips_to_the_last_axes() {
    fn take_last<S: Shape>(x: &Tensor<S>) -> Tensor<S::DropLast> {
        slice!(x, ..., -1)
    }
    let x = Tensor::<shape![2, 2, 3]>::arange();
    assert_eq!(take_last(&x), [[2.0, 5.0], [8.0, 11.0]]);
    assert_eq!(slice!(x, 1, ..., 1..), [[7.0, 8.0], [10.0, 11.0]]);
    assert_eq!(slice!(x, ..., 0, NewAxis, 2), [[2.0], [8.0]]);
    assert_eq!(slice!(x, ..., NewAxis).sizes(), [2, 2, 3, 1]);
    assert_eq!(slice!(x, ...), x);
}

#[test]
fn constants_in_braces_give_static_dims_of_any_size() {
    const HALF: usize = 25_000;
    let x = Tensor::<shape![50_257], i32>::arange();
    let middle: Tensor<shape![257], i32> = slice!(x, { HALF }..-{ HALF });
    assert_eq!((middle[[0]], middle[[256]]), (25_000, 25_256));
    let ends: Tensor<shape![2], i32> = slice!(x, ..={ HALF }; { HALF });
    assert_eq!(ends, [0, 25_000]);
    assert_eq!(slice!(x, -{ HALF }).item(), 25_257);
}

#[test]
fn subscripts_write_through_a_view_of_an_inline_matrix() {
    let mut pose = Matrix::<4, 4, f64>::eye();
    slice!(pose.view_mut(), ..3, -1).assign(Vector::new([1.0, 2.0, 3.0]));
    let translation: Vector<3, f64> = slice!(pose, ..3, 3);
    assert_eq!(translation, [1.0, 2.0, 3.0]);
}

#[test]
fn subscripts_are_evaluated_once_from_left_to_right() {
    let mut indices = 0usize..;
    let mut take_index = || indices.next().unwrap();
    assert_eq!(
        slice!(arange([2, 3]), take_index(), take_index()).item(),
        1.0
    );
}

#[test]
fn a_generic_dim_needs_no_bound() {
    fn differentiate<N: Dim>(x: &Tensor<(N,)>) -> Tensor<(N::Resized,)> {
        slice!(x, 1..) - slice!(x, ..-1)
    }
    assert_eq!(differentiate(&tensor![1.0, 4.0, 9.0]), [3.0, 5.0]);
}

#[test]
fn a_range_keeps_a_run_time_name_and_a_full_one_any_dim() {
    let x = zeros((Row(5), Rgb));
    assert_eq!(slice!(x, 1..).shape(), (Row(4), Rgb));
    assert_eq!(slice!(x.view(), .., 1..).shape(), (Row(5), Size::<2>));
    assert_eq!((x.dim::<Row>(), x.view().size::<Rgb>()), (Row(5), 3));
}

#[test]
fn a_range_outside_the_axis_or_backwards_is_rejected() {
    let x = zeros([4]);
    assert_eq!(
        catch_panic(|| slice!(x, 2..5)),
        "slice: [4] has no range 2..5 on axis 0"
    );
    assert!(catch_panic(|| slice!(x, -5..)).contains("no range -5..4"));
    assert!(catch_panic(|| slice!(x, 3..-2)).contains("no range"));
    assert!(catch_panic(|| slice!(x, usize::MAX..)).contains("no range"));
    assert!(catch_panic(|| slice!(x, ..=usize::MAX)).contains("no range"));
    assert!(catch_panic(|| slice!(x, 3..2; 2)).contains("no range 3..2"));
    assert_eq!(
        catch_panic(|| slice!(x, 4)),
        "slice: [4] has no index 4 on axis 0"
    );
    assert!(catch_panic(|| slice!(x, -5)).contains("no index -5"));
    let step = 0;
    assert_eq!(
        catch_panic(|| slice!(x, ..; step)),
        "slice: the step must not be 0"
    );
}
