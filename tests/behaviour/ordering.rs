use crate::panic_message::catch_panic;
use shapewise::prelude::*;

const NAN: f32 = f32::NAN;

#[test]
fn sorting_is_stable_with_nan_as_the_largest() {
    let x = tensor![NAN, 0.0, -0.0, f32::INFINITY, -NAN, -1.0, 0.0];
    assert_eq!(x.argsort::<Axis<0>>(), [5, 1, 2, 6, 3, 0, 4]);
    assert_eq!(
        x.cast::<f64>().argsort_descending::<Axis<0>>(),
        [0, 4, 3, 1, 2, 6, 5]
    );
    assert_eq!(
        x.cast::<shapewise::f16>().topk::<Axis<0>>(Size::<4>).1,
        [0, 4, 3, 1]
    );
    assert_eq!(
        x.to::<Inline>().topk_smallest::<Axis<0>>(Size::<3>).1,
        [5, 1, 2]
    );
}

fn assert_sort_matches_std<T: Real>() {
    let x = (randn([41, 3, 50], 1) * 20.0).round().cast::<T>();
    let (values, indices) = (x.sort::<Axis<0>>(), x.argsort::<Axis<0>>());
    for (lane, (values, indices)) in x.flatten::<Axis<1>>().axis_iter::<Axis<1>>().zip(
        values
            .flatten::<Axis<1>>()
            .axis_iter::<Axis<1>>()
            .zip(indices.flatten::<Axis<1>>().axis_iter::<Axis<1>>()),
    ) {
        let mut expected: Vec<(i64, T)> = (0..).zip(lane.to_vec()).collect();
        expected.sort_by(|a, b| a.1.partial_cmp(&b.1).unwrap());
        assert_eq!(
            (indices.to_vec(), values.to_vec()),
            expected.into_iter().unzip()
        );
    }
}

#[test]
fn each_kind_of_key_sorts_like_the_standard_library() {
    assert_sort_matches_std::<f32>();
    assert_sort_matches_std::<i8>();
    assert_sort_matches_std::<i64>();
    assert_eq!(
        tensor![u64::MAX, 0, 1 << 63].sort::<Axis<0>>(),
        [0, 1 << 63, u64::MAX]
    );
}

#[test]
fn topk_takes_from_none_to_all() {
    let x = tensor![[1, 3, 2]].to_dyn();
    assert_eq!(x.topk::<Axis<1>>(Dyn(3)).0, [[3, 2, 1]]);
    assert_eq!(x.topk::<Axis<1>>(Dyn(0)).0.sizes(), [1, 0]);
    assert_eq!(
        catch_panic(|| x.topk::<Axis<1>>(Dyn(4))),
        "topk: [1, 3] does not have 4 elements on axis 1"
    );
}

#[test]
fn rolling_wraps_in_both_directions() {
    let x = tensor![[1, 2], [3, 4], [5, 6]];
    assert_eq!(x.roll::<Axis<0>>(-1), [[3, 4], [5, 6], [1, 2]]);
    assert_eq!(x.roll::<Axis<0>>(7), [[5, 6], [1, 2], [3, 4]]);
    assert_eq!(zeros([0]).roll::<Axis<0>>(isize::MIN).sizes(), [0]);
}
