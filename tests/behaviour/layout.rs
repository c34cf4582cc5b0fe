use ndarray::{ArrayViewD, Axis, IxDyn, Slice};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use shapewise::Layout;

fn make_row_major(shape: &[usize]) -> Layout {
    Layout::row_major(shape).unwrap()
}

fn list_offsets(layout: Layout) -> Vec<usize> {
    layout.offsets().collect()
}

#[test]
fn row_major_strides_are_products_of_later_sizes() {
    assert_eq!(make_row_major(&[2, 3, 4]).strides(), [12, 4, 1]);
    let scalar = make_row_major(&[]);
    assert!(scalar.strides().is_empty() && scalar.is_scalar() && scalar.is_contiguous());
    assert_eq!((scalar.len(), scalar), (1, Layout::SCALAR));
    assert!(
        make_row_major(&[3, 3]).is_square()
            && !make_row_major(&[3, 2]).is_square()
            && !make_row_major(&[3]).is_square()
    );
}

#[test]
fn axes_of_size_one_and_empty_layouts_are_contiguous() {
    for stride in [0, -7, 1 << 40, isize::MIN] {
        let layout = Layout::new(&[2, 1, 3], &[3, stride, 1], 0, 6).unwrap();
        assert!(layout.is_contiguous());
        assert_eq!(list_offsets(layout.flip(1).unwrap()), [0, 1, 2, 3, 4, 5]);
    }
    assert!(
        Layout::new(&[4, 0], &[-9, 5], 3, 0)
            .unwrap()
            .is_contiguous()
    );
    assert!(make_row_major(&[0, 3]).transpose().is_contiguous());
}

#[test]
fn narrowing_one_row_stays_contiguous() {
    let keys = make_row_major(&[1, 1, 2304]).narrow(2, 768, 768).unwrap();
    assert!(keys.is_contiguous());
    assert_eq!((keys.offset(), keys.len()), (768, 768));
}

#[test]
fn broadcasting_keeps_the_offset_and_zeroes_broadcast_strides() {
    let row = Layout::new(&[3], &[1], 3, 6).unwrap();
    assert_eq!(
        list_offsets(row.broadcast_as(&[2, 3]).unwrap()),
        [3, 4, 5, 3, 4, 5]
    );
    let column = Layout::new(&[3, 1], &[1, 1], 0, 3).unwrap();
    assert_eq!(column.broadcast_as(&[3, 4]).unwrap().strides(), [1, 0]);
}

#[test]
fn broadcasting_never_shrinks() {
    assert!(make_row_major(&[3]).broadcast_as(&[2, 4]).is_err());
    assert!(make_row_major(&[0]).broadcast_as(&[1]).is_err());
    assert!(make_row_major(&[2, 3]).broadcast_as(&[3]).is_err());
    assert!(
        make_row_major(&[3])
            .broadcast_along(&[0, 0], &[2, 2, 3])
            .is_err()
    );
    assert_eq!(Layout::broadcast_shape(&[0], &[1]).unwrap(), [0]);
    assert!(Layout::broadcast_shape(&[2], &[3]).is_err());
}

#[test]
fn an_index_error_includes_the_shape() {
    let message = |index: &[usize]| {
        make_row_major(&[2, 3])
            .offset_of(index)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        message(&[0, 5]),
        "index: [0, 5] is outside the shape [2, 3]"
    );
    assert_eq!(message(&[1]), "index: [1] is outside the shape [2, 3]");
}

#[test]
fn views_that_do_not_fit_are_rejected() {
    let (matrix, full) = (make_row_major(&[2, 3]), make_row_major(&[1; 6]));
    assert!(make_row_major(&[0, 3]).remove_axis(0).is_err());
    assert!(matrix.narrow(1, 2, 2).is_err() && matrix.narrow(1, usize::MAX, 2).is_err());
    assert!(matrix.narrow(1, 4, 0).is_err() && matrix.narrow(1, 3, 0).is_ok());
    assert!(matrix.slice(1, 0, 2, 0).is_err() && matrix.slice(1, 1, 3, -1).is_err());
    assert!(matrix.slice(1, 0, usize::MAX, isize::MIN).is_err());
    assert!(matrix.permute(&[0, 0]).is_err() && matrix.permute(&[0]).is_err());
    assert!(
        matrix.flip(9).is_err() && matrix.swap_axes(0, 9).is_err() && matrix.select(9, 0).is_err()
    );
    assert!(matrix.insert_axis(3).is_err() && full.insert_axis(0).is_err());
}

#[test]
fn negative_strides_must_stay_in_the_buffer() {
    let reversed = Layout::new(&[3], &[-1], 2, 3).unwrap();
    assert_eq!(
        (list_offsets(reversed), reversed.offset_from_lowest()),
        (vec![2, 1, 0], 2)
    );
    assert!(Layout::new(&[3], &[-1], 0, 3).is_err());
    assert!(Layout::new(&[3], &[1], 1, 3).is_err());
}

#[test]
fn overflow_is_rejected_and_never_wraps() {
    assert!(Layout::row_major(&[1 << 32, 1 << 32]).is_err());
    assert!(Layout::row_major(&[0, 1 << 32, 1 << 32]).is_err());
    assert!(Layout::row_major(&[1; 7]).is_err());
    assert!(Layout::new(&[3], &[1 << 62], 0, usize::MAX).is_err());
    assert!(Layout::new(&[5], &[1 << 62], 0, 100).is_err());
    assert!(Layout::new(&[2, 3], &[1], 0, 100).is_err());
    assert!(
        make_row_major(&[1])
            .broadcast_as(&[1 << 32, 1 << 32])
            .is_err()
    );
}

#[test]
fn matmul_shapes_follow_numpy() {
    let product =
        |left: &[usize], right: &[usize]| make_row_major(left).matmul(&make_row_major(right)).ok();
    assert_eq!(
        product(&[7, 1, 2, 3], &[5, 3, 4]),
        Some(make_row_major(&[7, 5, 2, 4]))
    );
    assert_eq!(product(&[3], &[5, 3, 4]), Some(make_row_major(&[5, 4])));
    assert_eq!(product(&[3], &[3]), Some(make_row_major(&[])));
    assert_eq!(product(&[2, 3], &[4, 5]), None);
    assert_eq!(product(&[], &[3]), None);
}

/// Applies the same random view op to `layout` and `array`.
fn apply_random_view<'a>(
    rng: &mut SmallRng,
    layout: Layout,
    mut array: ArrayViewD<'a, usize>,
) -> (Layout, ArrayViewD<'a, usize>) {
    let rank = layout.rank();
    let axis = rng.random_range(0..rank.max(1));
    let size = layout.shape().get(axis).copied().unwrap_or(0);
    let layout = match rng.random_range(0..7) {
        0 if rank > 0 => {
            let start = rng.random_range(0..=size);
            let (end, step) = (
                rng.random_range(start..=size),
                [1, 1, 2, 3, -1, -2][rng.random_range(0..6)],
            );
            array.slice_axis_inplace(Axis(axis), Slice::from(start..end).step_by(step));
            let first = if step < 0 {
                end.saturating_sub(1)
            } else {
                start
            };
            layout.slice(axis, first, array.len_of(Axis(axis)), step)
        }
        1 if rank > 0 => {
            array.invert_axis(Axis(axis));
            layout.flip(axis)
        }
        2 => {
            let mut order: Vec<_> = (0..rank).collect();
            order.shuffle(rng);
            array = array.permuted_axes(order.clone());
            layout.permute(&order)
        }
        3 if rank > 0 => {
            array.swap_axes(axis, 0);
            layout.swap_axes(axis, 0)
        }
        4 if rank < 6 => {
            array.insert_axis_inplace(Axis(axis));
            layout.insert_axis(axis)
        }
        5 if size > 0 => {
            let index = rng.random_range(0..size);
            array.index_axis_inplace(Axis(axis), index);
            layout.select(axis, index)
        }
        _ => {
            array = array.reversed_axes();
            Ok(layout.transpose())
        }
    };
    (layout.unwrap(), array)
}

/// Regroups the prime factors of the sizes, which are all below 7.
fn regroup_factors(rng: &mut SmallRng, mut len: usize) -> Vec<usize> {
    let mut shape = vec![1; rng.random_range(1..=6)];
    for factor in [2, 3, 5] {
        while len > 0 && len.is_multiple_of(factor) {
            let axis = rng.random_range(0..shape.len());
            (shape[axis], len) = (shape[axis] * factor, len / factor);
        }
    }
    shape[0] *= len;
    shape
}

#[test]
fn random_chains_of_views_agree_with_ndarray() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for _ in 0..3000 {
        let shape: Vec<usize> = (0..rng.random_range(0..5))
            .map(|_| rng.random_range(1..7))
            .collect();
        let buffer: Vec<usize> = (0..shape.iter().product()).collect();
        let (mut layout, mut array) = (
            make_row_major(&shape),
            ArrayViewD::from_shape(shape, &buffer).unwrap(),
        );
        for _ in 0..5 {
            (layout, array) = apply_random_view(rng, layout, array);
            let expected: Vec<usize> = array.iter().copied().collect();
            assert_eq!(
                (layout.shape(), list_offsets(layout)),
                (array.shape(), expected.clone())
            );
            assert_eq!(
                layout.offsets().sum::<usize>(),
                expected.iter().sum::<usize>()
            );
            assert_eq!(layout.is_contiguous(), array.is_standard_layout());
            assert!(!layout.may_overlap());
            if let Some(lowest) = expected.iter().min() {
                assert_eq!(layout.offset_from_lowest(), expected[0] - lowest);
                let index: Vec<_> = layout
                    .shape()
                    .iter()
                    .map(|&size| rng.random_range(0..size))
                    .collect();
                assert_eq!(layout.offset_of(&index), Ok(array[IxDyn(&index)]));
            }

            let target = regroup_factors(rng, layout.len());
            let reshaped = layout.reshape(&target).unwrap();
            assert_eq!(
                reshaped.is_some(),
                array.to_shape(target).unwrap().is_view(),
                "{layout:?}"
            );
            assert!(reshaped.is_none_or(|reshaped| list_offsets(reshaped) == expected));

            let expanded = layout
                .shape()
                .iter()
                .map(|&size| if size == 1 { 3 } else { size });
            let wide: Vec<_> = (layout.rank() < 6)
                .then_some(2)
                .into_iter()
                .chain(expanded)
                .collect();
            let broadcast = layout.broadcast_as(&wide).unwrap();
            assert!(
                array
                    .broadcast(wide)
                    .unwrap()
                    .iter()
                    .copied()
                    .eq(broadcast.offsets())
            );
            assert_eq!(broadcast.may_overlap(), broadcast.len() > layout.len());
        }
    }
}
