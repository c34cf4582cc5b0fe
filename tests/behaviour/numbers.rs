use shapewise::prelude::*;

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

#[test]
fn twenty_million_ones_sum_exactly_on_any_axis_in_any_layout() {
    const COUNT: usize = 20_000_000;
    let tall = ones([COUNT, 2]);
    let wide = tall.reshape_dyn([2, COUNT]);
    let broadcast = ones([2]).broadcast_along::<Axis<0>>([COUNT, 2]);
    for x in [
        tall.clone(),
        tall.flip::<Axis<0>>(),
        tall.flip::<Axis<1>>(),
        wide.t(),
        broadcast,
    ] {
        assert_eq!(x.sum::<Axis<0>>(), [2e7; 2]);
        assert_eq!(x.mean::<Axis<0>>(), [1.0; 2]);
        assert_eq!(x.select::<Axis<1>>(1).sum_all().item(), 2e7);
        assert_eq!(x.sum_all().item(), 4e7);
    }
}

#[test]
fn rounding_error_stays_small_on_every_axis() {
    let x = full([3000, 40, 30], 0.1);
    let error = |sum: f32, count: f64| (f64::from(sum) / (count * f64::from(0.1f32)) - 1.0).abs();
    assert!(error(x.sum_all().item(), 3.6e6) < 1e-6);
    assert!(error(x.sum::<Axis<0>>()[[1, 1]], 3e3) < 1e-6);
    assert!(error(x.sum::<Axes2<0, 1>>()[[1]], 1.2e5) < 1e-6);
    assert!(error(x.sum::<Axes2<0, 2>>()[[1]], 9e4) < 1e-6);
}

#[test]
fn empty_reductions_give_the_identity() {
    let x = zeros([0, 2]);
    assert_eq!(x.sum::<Axis<0>>(), [0.0; 2]);
    assert!(x.mean::<Axis<0>>().iter().all(|mean| mean.is_nan()));
    assert_eq!(x.max::<Axis<0>>(), [-INF; 2]);
    assert_eq!(x.cast::<i8>().min_all().item(), i8::MAX);
    assert_eq!(x.argmax::<Axis<1>>().sizes(), [0]);
}

#[test]
fn nan_propagates_through_extrema() {
    for len in [3, 9, 40, 100, 5000] {
        for index in [0, len / 2, len - 1] {
            let mut x = arange([len]);
            (x[[index]], x[[len - 1]]) = (NAN, NAN);
            assert!(x.max_all().item().is_nan() && x.min_all().item().is_nan());
            assert_eq!(
                [x.argmax_all().item(), x.argmin_all().item()],
                [index as i64; 2]
            );
            assert!(x.relu()[[index]].is_nan() && x.maximum(1.0)[[index]].is_nan());
            assert!(ones([len]).minimum(&x)[[index]].is_nan());
            let columns = x.broadcast_along::<Axis<1>>([len, 9]).contiguous();
            assert_eq!(columns.argmax::<Axis<0>>(), [index as i64; 9]);
            assert!(columns.max::<Axis<0>>().iter().all(|max| max.is_nan()));
        }
    }
}

#[test]
fn argmax_gives_the_first_of_ties_in_logical_order() {
    let x = full([50, 70], -INF);
    for view in [x.clone(), x.flip::<Axis<0>>(), x.flip::<Axis<1>>(), x.t()] {
        assert_eq!(view.argmax_all().item(), 0);
        assert_eq!(view.argmax::<Axis<0>>().max_all().item(), 0);
        assert_eq!(view.argmin::<Axis<1>>().max_all().item(), 0);
    }
}

#[test]
fn softmax_neither_overflows_nor_hides_a_masked_row() {
    let x = tensor![[1000.0, 1001.0], [-INF, -INF], [-INF, 0.0], [NAN, 1.0]];
    for p in [x.softmax::<Axis<1>>(), x.t().softmax::<Axis<0>>().t()] {
        assert!(
            p.select::<Axis<0>>(0)
                .allclose(&tensor![0.26894, 0.73106], 1e-5)
        );
        assert!(
            [1, 3]
                .iter()
                .all(|&row| p[[row, 0]].is_nan() && p[[row, 1]].is_nan())
        );
        assert_eq!(p.select::<Axis<0>>(2), [0.0, 1.0]);
    }
}

#[test]
fn integers_wrap_and_truncate() {
    assert_eq!(tensor![200u8] + 100, [44]);
    assert_eq!(0 - tensor![1u8], [255]);
    assert_eq!(tensor![i32::MAX] * 2, [-2]);
    assert_eq!(
        tensor![-7, 7, i32::MIN] / tensor![2, -2, -1],
        [-3, -3, i32::MIN]
    );
    assert_eq!(tensor![[16i8]].matmul(tensor![[16]]), [[0]]);
}

#[test]
fn sums_of_narrow_integers_widen() {
    assert_eq!(tensor![200u8, 100].sum_all().item(), 300u64);
    assert_eq!(tensor![-128i8, -128].sum_all().item(), -256i64);
    assert_eq!(tensor![true, true, false].sum_all().item(), 2i64);
}

#[test]
fn casts_follow_rust() {
    assert_eq!(tensor![NAN, -1.9, 1e10].cast::<i32>(), [0, -1, i32::MAX]);
    assert_eq!(tensor![-1i8].cast::<u64>(), [u64::MAX]);
    assert_eq!(tensor![u64::MAX].cast::<f32>(), [u64::MAX as f32]);
    assert_eq!(tensor![(1i64 << 53) + 1].cast::<u64>(), [(1 << 53) + 1]);
    assert_eq!(
        tensor![0.0, -0.0, 0.1, NAN].cast::<bool>(),
        [false, false, true, true]
    );
}

#[test]
fn rounding_is_half_to_even() {
    let x = tensor![0.5, 1.5, 2.5, -0.5, -3.5, 8388609.0, 0.49999997];
    assert_eq!(x.round(), [0.0, 2.0, 2.0, -0.0, -4.0, 8388609.0, 0.0]);
    assert_eq!(x.round().signbit(), x.signbit());
}

#[test]
fn clamp_keeps_nan() {
    assert_eq!(tensor![NAN, 5.0].clamp(0.0, 1.0).isnan(), [true, false]);
    assert_eq!(tensor![NAN, 5.0].sign().isnan(), [true, false]);
}

#[test]
fn remainders_and_quotients_follow_python_and_rust() {
    let (a, b) = (tensor![7, -7, 7, -7, i32::MIN], tensor![2, 2, -2, -2, -1]);
    assert_eq!(&a % &b, [1, -1, 1, -1, 0]);
    assert_eq!(a.remainder(&b), [1, 1, -1, -1, 0]);
    assert_eq!(a.floor_divide(&b), [3, -4, -4, 3, i32::MIN]);
    assert_eq!(
        tensor![1.0f64, -1.0, 1.0].floor_divide(tensor![0.1, f64::INFINITY, 0.0]),
        [9.0, -1.0, f64::INFINITY]
    );
    let (a, b) = ((randn([5000], 1) * 12.0).sinh(), randn([5000], 2));
    assert_eq!(&a % &b, a.zip_map(&b, |a, b: f32| a % b));
}

#[test]
fn shifts_and_powers_of_integers_never_overflow() {
    assert_eq!(tensor![1i8, 1, -8] << tensor![3, 8, -1], [8, 0, 0]);
    assert_eq!(tensor![-8i8, -8, 8] >> tensor![1, 100, 100], [-4, -1, 0]);
    assert_eq!(
        tensor![3, 2, -1, 1, 5, 0].pow(tensor![4, 32, -3, -2, -1, 0]),
        [81, 0, -1, 1, 0, 1]
    );
}
