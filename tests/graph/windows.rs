//! Gradients of convolutions and pools on images so large that they are computed in bands.

use shapewise::prelude::*;

type Images<B = Heap> = Tensor<(Dyn, Dyn, Dyn, Dyn), f32, B>;
type Op = fn(&Images<Graph>, &Images<Graph>) -> Images<Graph>;

/// The stride, the padding and the dilation, on both axes.
type Geometry = [usize; 3];

/// Small integers, whose sums are exact.
fn make_integers(sizes: [usize; 4], seed: u64) -> Images {
    (randn(sizes, seed) * 1.5).round()
}

/// The gradients of `sum(y * y) / 2`, whose gradient for `y` is `y`, and `y`.
fn differentiate(op: Op, operands: &(Images, Images)) -> ((Images, Images), Images) {
    let gradient = compile(move |operands: &(Images<Graph>, Images<Graph>)| {
        let y = op(&operands.0, &operands.1);
        ((y.square().sum_all() * 0.5).grad(operands), y)
    });
    gradient.run(operands)
}

/// The index in the window and the index in the plane of each tap that is not padding.
fn list_taps(
    [stride, padding, dilation]: Geometry,
    window: &[usize],
    plane: &[usize],
    position: [usize; 2],
) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
    let [rows, columns] = [0, 1].map(|axis| {
        let size = plane[axis];
        (0..window[axis]).filter_map(move |tap| {
            Some((
                tap,
                (position[axis] * stride + tap * dilation)
                    .checked_sub(padding)
                    .filter(|&index| index < size)?,
            ))
        })
    });
    let (window_width, width) = (window[1], plane[1]);
    rows.flat_map(move |(i, row)| {
        columns
            .clone()
            .map(move |(j, column)| (i * window_width + j, row * width + column))
    })
}

fn assert_close(actual: &Images, expected: &[f64]) {
    let scale = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
    let error = actual
        .iter()
        .zip(expected)
        .fold(0.0, |largest: f64, (&actual, expected)| {
            (f64::from(actual) - expected).abs().max(largest)
        });
    assert!(scale > 0.0 && error <= 1e-5 * scale, "{error} of {scale}");
}

#[test]
fn convolution_gradients_match_direct_sums() {
    let cases: [(Op, Geometry, [usize; 4], [usize; 4]); 3] = [
        (
            |x, weight| x.conv2d::<1, 3>(weight),
            [1, 3, 1],
            [2, 2, 170, 150],
            [1, 2, 7, 7],
        ),
        (
            |x, weight| x.conv2d_with::<Slide<2, 9, 3>, Slide<2, 9, 3>, 1>(weight),
            [2, 9, 3],
            [1, 1, 601, 555],
            [2, 1, 5, 6],
        ),
        // One row has too many windows, so the bands are of columns.
        (
            |x, weight| x.conv2d::<1, 0>(weight),
            [1, 0, 1],
            [1, 1, 1, 90_001],
            [1, 1, 1, 50],
        ),
    ];
    for (op, geometry, input_sizes, weight_sizes) in cases {
        let operands = (
            make_integers(input_sizes, 1),
            make_integers(weight_sizes, 2),
        );
        let (actual, y) = differentiate(op, &operands);
        let (x, weight, (_, filters, rows, columns)) =
            (operands.0.to_vec(), operands.1.to_vec(), y.shape());
        let (mut input_gradient, mut weight_gradient) =
            (vec![0.0; x.len()], vec![0.0; weight.len()]);
        let (channels, plane_len, tap_count) = (
            input_sizes[1],
            input_sizes[2] * input_sizes[3],
            weight_sizes[2] * weight_sizes[3],
        );
        for (index, &g) in y.iter().enumerate() {
            let (plane, position) = (
                index / (rows.0 * columns.0),
                [index / columns.0 % rows.0, index % columns.0],
            );
            for (tap, pixel) in list_taps(geometry, &weight_sizes[2..], &input_sizes[2..], position)
            {
                for channel in 0..channels {
                    let i = (plane / filters.0 * channels + channel) * plane_len + pixel;
                    let j = (plane % filters.0 * channels + channel) * tap_count + tap;
                    input_gradient[i] += f64::from(g * weight[j]);
                    weight_gradient[j] += f64::from(g * x[i]);
                }
            }
        }
        assert_close(&actual.0, &input_gradient);
        assert_close(&actual.1, &weight_gradient);
    }
}

#[test]
fn pool_gradients_match_direct_sums() {
    let cases: [(Op, bool); 2] = [
        (
            |x, _| x.max_pool2d_with::<7, 7, Slide<1, 3>, Slide<1, 3>>(),
            true,
        ),
        (
            |x, _| x.avg_pool2d_with::<7, 7, Slide<1, 3>, Slide<1, 3>>(false),
            false,
        ),
    ];
    let [height, width] = [230, 200];
    let operands = (make_integers([2, 1, height, width], 3), zeros([1; 4]));
    let x = operands.0.to_vec();
    for (op, is_max) in cases {
        let (actual, y) = differentiate(op, &operands);
        let mut expected = vec![0.0; x.len()];
        for (index, &g) in y.iter().enumerate() {
            let first = index - index % (height * width);
            let taps = list_taps(
                [1, 3, 1],
                &[7, 7],
                &[height, width],
                [index / width % height, index % width],
            );
            let source_indices: Vec<_> = taps
                .map(|(_, pixel)| first + pixel)
                .filter(|&i| !is_max || x[i] == g)
                .collect();
            source_indices
                .iter()
                .for_each(|&i| expected[i] += f64::from(g) / source_indices.len() as f64);
        }
        assert_close(&actual.0, &expected);
    }
}
