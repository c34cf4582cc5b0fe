use crate::panic_message::catch_panic;
use shapewise::prelude::*;
use shapewise::{Sliding, f16};

type Images<T> = Tensor<(Dyn, Dyn, Dyn, Dyn), T>;

/// Small integers, so that every sum is exact. The layout is channels-last.
fn make_sample<T: Real>([n, c, h, w]: [usize; 4]) -> Images<T> {
    let value = |[n, h, w, c]: [usize; 4]| {
        T::from_f64(((n * 7 + c * 5 + h * h * 3 + w * 11) % 5) as f64 - 2.0)
    };
    Images::from_fn_of([n, h, w, c], value).permute::<Axes4<0, 3, 1, 2>>()
}

/// The elements in a window, with `None` for padding.
fn gather_window<T: Real>(
    x: &Images<T>,
    [n, c, row, column]: [usize; 4],
    [height, width]: [usize; 2],
    slides: [[usize; 4]; 2],
) -> Vec<Option<f64>> {
    let get_input_index =
        |position: usize, tap: usize, [stride, before, dilation, _]: [usize; 4]| {
            (position * stride + tap * dilation).wrapping_sub(before)
        };
    let taps = (0..height).flat_map(|i| (0..width).map(move |j| (i, j)));
    taps.map(|(i, j)| {
        x.get([
            n,
            c,
            get_input_index(row, i, slides[0]),
            get_input_index(column, j, slides[1]),
        ])
        .map(|x| x.cast())
    })
    .collect()
}

fn assert_convolves<T: Real>(
    x: &Images<T>,
    weight: &Images<T>,
    actual: Images<T>,
    slides: [[usize; 4]; 2],
    sizes: [usize; 2],
) {
    let [filters, channels, height, width] = weight.sizes()[..].try_into().unwrap();
    let per_group = filters / (x.sizes()[1] / channels);
    let expected = Images::from_fn_of(
        [x.sizes()[0], filters, sizes[0], sizes[1]],
        |[n, f, row, column]| {
            let channel = |c| {
                let window = gather_window(
                    x,
                    [n, f / per_group * channels + c, row, column],
                    [height, width],
                    slides,
                );
                (0..)
                    .zip(window)
                    .map(|(tap, x)| {
                        x.unwrap_or(0.0) * weight[[f, c, tap / width, tap % width]].cast::<f64>()
                    })
                    .sum::<f64>()
            };
            T::from_f64((0..channels).map(channel).sum())
        },
    );
    assert_eq!(actual, expected);
}

macro_rules! convolutions {
    ($($element:ty: $input:expr, $weight:expr, $vertical:ty, $horizontal:ty, $groups:literal => $sizes:expr;)*) => {$({
        let (x, weight) = (make_sample::<$element>($input), make_sample($weight));
        let actual = x.conv2d_with::<$vertical, $horizontal, $groups>(&weight);
        assert_convolves(&x, &weight, actual, [<$vertical>::PARAMETERS, <$horizontal>::PARAMETERS], $sizes);
    })*};
}

#[test]
fn convolutions_agree_with_naive_loops() {
    convolutions! {
        f32: [2, 3, 9, 8], [5, 3, 3, 3], Slide<1, 1>, Slide<1, 1>, 1 => [9, 8];
        f32: [2, 24, 41, 37], [32, 24, 3, 3], Slide<1, 1>, Slide<1, 1>, 1 => [41, 37];
        f32: [1, 4, 11, 150], [8, 2, 2, 3], Slide<3, 2, 2>, Slide<2, 0, 3, 4>, 2 => [5, 74];
        f32: [2, 3, 5, 150], [3, 1, 3, 3], Slide<2, 1>, Slide<1, 1>, 3 => [3, 150];
        f64: [1, 6, 4, 4], [4, 6, 1, 1], Slide<1, 3>, Slide<5>, 1 => [10, 1];
        i32: [2, 4, 6, 7], [6, 2, 3, 2], Slide<2, 1>, Slide<3, 1, 2>, 2 => [3, 3];
        f16: [1, 3, 6, 7], [4, 3, 3, 3], Slide<1>, Slide<1, 2>, 1 => [4, 9];
        f32: [0, 3, 4, 4], [4, 3, 3, 3], Slide<1>, Slide<1>, 1 => [2, 2];
        f32: [1, 3, 0, 4], [4, 3, 1, 3], Slide<1, 1>, Slide<1>, 1 => [2, 2];
    }
}

#[test]
fn pooling_agrees_with_naive_loops() {
    type Vertical = Slide<2, 1>;
    type Horizontal = Slide<1, 2, 2, 1>;
    let x = make_sample::<f64>([2, 3, 7, 150]);
    let expected = |f: fn(Vec<Option<f64>>) -> f64| {
        Images::from_fn_of([2, 3, 4, 147], |index| {
            f(gather_window(
                &x,
                index,
                [3, 4],
                [Vertical::PARAMETERS, Horizontal::PARAMETERS],
            ))
        })
    };
    let max = expected(|window| window.into_iter().flatten().fold(f64::MIN, f64::max));
    let mean = expected(|window| window.iter().flatten().sum::<f64>() / 12.0);
    let inner_mean = expected(|window| {
        window.iter().flatten().sum::<f64>() / window.iter().flatten().count() as f64
    });
    assert_eq!(x.max_pool2d_with::<3, 4, Vertical, Horizontal>(), max);
    assert_eq!(x.avg_pool2d_with::<3, 4, Vertical, Horizontal>(true), mean);
    assert_eq!(
        x.avg_pool2d_with::<3, 4, Vertical, Horizontal>(false),
        inner_mean
    );
    assert!(tensor![1.0, f32::NAN].max_pool1d::<2, 1>()[[0]].is_nan());
}

#[test]
fn inline_tensors_convolve_and_pool() {
    let x = Tensor::<shape![1, 1, 3, 3], f32, Inline>::arange();
    assert_eq!(
        x.conv2d::<1, 0>(Tensor::<shape![1, 1, 2, 2], f32, Inline>::ones()),
        [[[[8.0, 12.0], [20.0, 24.0]]]]
    );
    assert_eq!(x.max_pool2d::<2, 1>(), [[[[4.0, 5.0], [7.0, 8.0]]]]);
}

#[test]
fn run_time_sizes_must_fit_the_window_and_the_weight() {
    let x = zeros([1, 3, 2]);
    assert_eq!(
        catch_panic(|| x.conv1d::<1, 0>(zeros([4, 2, 1]))),
        "conv1d: [1, 3, 2] has 3 channels but the weight [4, 2, 1] expects 1 x 2"
    );
    assert_eq!(
        catch_panic(|| x.conv1d::<1, 0>(zeros([4, 3, 3]))),
        "conv1d: a window of 3 does not fit [1, 3, 2] on axis 2"
    );
    assert_eq!(
        catch_panic(|| x.max_pool2d::<3, 1>()),
        "max_pool2d: a window of 3 does not fit [1, 3, 2] on axis 2"
    );
}
