//! Convolutions and their gradients as implicit GEMMs, pools, and im2col.

use super::contraction::{Contraction, ProductSizes};
use super::generator::{Generator, collect_axes, get_native_type, get_wide_type};
use super::operation::Operation;
use crate::cpu::BufferRef;
use crate::ir::{PoolOp, Pooling};
use crate::layout::{AxisSet, Window};

/// The windows of an op on an image. In C, `y` and `x` index the image, `out_y` and `out_x` the windows, and `tap_y`
/// and `tap_x` the elements of one window.
#[derive(Clone, Copy)]
struct Windows {
    windows: [Window; 2],
    image: [usize; 2],
    positions: [usize; 2],
}

/// The last two sizes, or a height of 1 and the last size.
fn get_plane(operand: &BufferRef, axis_count: usize) -> [usize; 2] {
    let sizes = operand.layout.shape();
    [
        if axis_count == 2 {
            sizes[sizes.len() - 2]
        } else {
            1
        },
        sizes[sizes.len() - 1],
    ]
}

impl Windows {
    fn count_taps(&self) -> usize {
        self.windows[0].width * self.windows[1].width
    }

    fn get_taps(&self) -> [(&'static str, usize); 2] {
        [
            ("tap_y", self.windows[0].width),
            ("tap_x", self.windows[1].width),
        ]
    }

    fn format_axes(
        &self,
        generator: &Generator,
        format_axis: impl Fn(&str, [String; 5]) -> String,
    ) -> String {
        let [vertical, horizontal] = [0, 1].map(|axis| {
            let Window {
                stride,
                dilation,
                before,
                ..
            } = self.windows[axis];
            format_axis(
                ["y", "x"][axis],
                [
                    stride,
                    dilation,
                    before,
                    self.image[axis],
                    self.positions[axis],
                ]
                .map(|size| generator.format_size(size)),
            )
        });
        format!("{vertical} {horizontal} const bool is_inside = has_y && has_x;")
    }

    /// From a window and a tap, declares `y`, `x` and `is_inside`, which is false in the padding.
    fn declare_input(&self, generator: &Generator) -> String {
        self.format_axes(generator, |axis, [stride, dilation, before, size, _]| {
            format!("const I {axis} = out_{axis} * {stride} + tap_{axis} * {dilation} - {before}; const bool has_{axis} = U({axis}) < U({size});")
        })
    }

    /// From an element and a tap, declares `out_y`, `out_x` and `is_inside`, which is false if no window matches.
    fn declare_window(&self, generator: &Generator) -> String {
        self.format_axes(generator, |axis, [stride, dilation, before, _, count]| {
            format!(
                "const I start_{axis} = {axis} + {before} - tap_{axis} * {dilation}, out_{axis} = U(start_{axis}) / U({stride});
                const bool has_{axis} = start_{axis} >= 0 && out_{axis} * {stride} == start_{axis} && out_{axis} < {count};"
            )
        })
    }

    fn format_tap_loops(&self, generator: &Generator) -> String {
        String::from_iter(self.get_taps().map(|(tap, width)| {
            format!(
                "for (I {tap} = 0; {tap} < {}; {tap}++) ",
                generator.format_size(width)
            )
        }))
    }
}

/// A grouped convolution. In C, `b` is the group, and `channel` and `filter` count within it.
struct Convolution<'a> {
    generator: &'a Generator<'a>,
    x: BufferRef,
    weight: BufferRef,
    windows: Windows,
    groups: usize,
    batch: usize,
    channels: usize,
    filters: usize,
}

impl<'a> Convolution<'a> {
    fn new(
        generator: &'a Generator,
        operation: &Operation,
        output: &BufferRef,
        windows: [Window; 2],
        groups: usize,
    ) -> Self {
        let [x, weight] = [operation.inputs[0], operation.inputs[1]];
        let [image, positions] =
            [&x, output].map(|operand| get_plane(operand, x.layout.rank() - 2));
        let (batch, filters, channels) = (
            x.layout.shape()[0],
            weight.layout.shape()[0] / groups,
            weight.layout.shape()[1],
        );
        Self {
            generator,
            x,
            weight,
            windows: Windows {
                windows,
                image,
                positions,
            },
            groups,
            batch,
            channels,
            filters,
        }
    }

    /// An operand with one spatial axis has no height.
    fn locate(&self, operand: &BufferRef, [first, second, y, x]: [&str; 4]) -> String {
        match operand.layout.rank() {
            4 => self
                .generator
                .locate_coordinates(operand, &[first, second, y, x]),
            _ => self
                .generator
                .locate_coordinates(operand, &[first, second, x]),
        }
    }

    fn locate_input(&self, operand: &BufferRef) -> String {
        self.locate(
            operand,
            [
                "image",
                &format!(
                    "b * {} + channel",
                    self.generator.format_size(self.channels)
                ),
                "y",
                "x",
            ],
        )
    }

    fn locate_output(&self, operand: &BufferRef) -> String {
        self.locate(
            operand,
            [
                "image",
                &format!("b * {} + filter", self.generator.format_size(self.filters)),
                "out_y",
                "out_x",
            ],
        )
    }

    fn locate_weight(&self, operand: &BufferRef) -> String {
        self.locate(
            operand,
            [
                &format!("b * {} + filter", self.generator.format_size(self.filters)),
                "channel",
                "tap_y",
                "tap_x",
            ],
        )
    }

    /// Declares a channel or a filter, and a tap.
    fn declare_tap(&self, index: &str, first: (&str, usize)) -> String {
        self.generator
            .declare_coordinates(index, &[&[first], &self.windows.get_taps()[..]].concat())
    }

    fn declare_position(&self, index: &str) -> String {
        let [rows, columns] = self.windows.positions;
        self.generator.declare_coordinates(
            index,
            &[("image", self.batch), ("out_y", rows), ("out_x", columns)],
        )
    }

    fn declare_pixel(&self, index: &str) -> String {
        let [height, width] = self.windows.image;
        self.generator
            .declare_coordinates(index, &[("image", self.batch), ("y", height), ("x", width)])
    }

    fn format_weight_load(&self) -> String {
        format!(
            "return {};",
            self.generator
                .load(&self.weight, &self.locate_weight(&self.weight))
        )
    }

    /// Returns an element of the im2col matrix.
    fn format_window_load(&self, position: &str, tap: &str) -> String {
        let declarations = self.declare_position(position)
            + &self.declare_tap(tap, ("channel", self.channels))
            + &self.windows.declare_input(self.generator);
        format!(
            "{declarations} return is_inside ? {} : 0;",
            self.generator.load(&self.x, &self.locate_input(&self.x))
        )
    }

    fn count_positions(&self) -> usize {
        self.batch * self.windows.positions[0] * self.windows.positions[1]
    }
}

pub(super) fn generate_conv(
    generator: &Generator,
    operation: &Operation,
    windows: [Window; 2],
    groups: usize,
) {
    let result = &operation.outputs[0];
    let conv = Convolution::new(generator, operation, result, windows, groups);
    let contraction = Contraction {
        sizes: ProductSizes {
            batch: groups,
            rows: conv.filters,
            columns: conv.count_positions(),
            depth: conv.channels * conv.windows.count_taps(),
        },
        like: result,
        load_left: &|| {
            format!(
                "const I filter = m; {} {}",
                conv.declare_tap("k", ("channel", conv.channels)),
                conv.format_weight_load()
            )
        },
        load_right: &|| conv.format_window_load("n", "k"),
        store_result: &|| {
            format!(
                "const I filter = m; {} const I index = {}; {}",
                conv.declare_position("n"),
                conv.locate_output(result),
                operation.store_result(generator, "index", "result")
            )
        },
        is_depth_contiguous: [true, false],
    };
    contraction.launch(generator);
}

pub(super) fn generate_conv_gradient(
    generator: &Generator,
    operation: &Operation,
    windows: [Window; 2],
    groups: usize,
) {
    let gradient = &operation.inputs[2];
    let conv = Convolution::new(generator, operation, gradient, windows, groups);
    let Convolution {
        channels,
        filters,
        windows,
        ..
    } = conv;
    let [input_gradient, weight_gradient] = [0, 1].map(|index| &operation.outputs[index]);
    let load_gradient = || generator.load(gradient, &conv.locate_output(gradient));
    let declare_filter_tap = || conv.declare_tap("k", ("filter", filters));
    let contractions = [
        Contraction {
            sizes: ProductSizes {
                batch: conv.groups,
                rows: channels,
                columns: conv.batch * windows.image[0] * windows.image[1],
                depth: filters * windows.count_taps(),
            },
            like: gradient,
            load_left: &|| {
                format!(
                    "const I channel = m; {} {}",
                    declare_filter_tap(),
                    conv.format_weight_load()
                )
            },
            load_right: &|| {
                format!(
                    "{} {} {} return is_inside ? {} : 0;",
                    conv.declare_pixel("n"),
                    declare_filter_tap(),
                    windows.declare_window(generator),
                    load_gradient()
                )
            },
            store_result: &|| {
                format!(
                    "const I channel = m; {} {}",
                    conv.declare_pixel("n"),
                    generator.store(input_gradient, &conv.locate_input(input_gradient), "result")
                )
            },
            is_depth_contiguous: [true, false],
        },
        Contraction {
            sizes: ProductSizes {
                batch: conv.groups,
                rows: filters,
                columns: channels * windows.count_taps(),
                depth: conv.count_positions(),
            },
            like: gradient,
            load_left: &|| {
                format!(
                    "const I filter = m; {} return {};",
                    conv.declare_position("k"),
                    load_gradient()
                )
            },
            load_right: &|| conv.format_window_load("k", "n"),
            store_result: &|| {
                format!(
                    "const I filter = m; {} {}",
                    conv.declare_tap("n", ("channel", channels)),
                    generator.store(
                        weight_gradient,
                        &conv.locate_weight(weight_gradient),
                        "result"
                    )
                )
            },
            is_depth_contiguous: [true, true],
        },
    ];
    for (contraction, _) in contractions
        .iter()
        .zip(&operation.unused_outputs)
        .filter(|(_, is_unused)| !**is_unused)
    {
        contraction.launch(generator);
    }
}

pub(super) fn generate_pool(
    generator: &Generator,
    operation: &Operation,
    Pooling {
        op,
        windows,
        axis_count,
    }: Pooling,
) {
    let (input, result) = (&operation.inputs[0], &operation.outputs[0]);
    let [image, positions] = [input, result].map(|operand| get_plane(operand, axis_count));
    let windows = Windows {
        windows,
        image,
        positions,
    };
    let sizes = input.layout.sizes();
    let axes = collect_axes(input, sizes, AxisSet::range(0..sizes.rank()));
    let (planes, spatial) = axes.split_at(sizes.rank() - axis_count);
    let (vertical, horizontal) = spatial.split_at(axis_count - 1);
    let offsets = [("plane", planes), ("y", vertical), ("x", horizontal)]
        .map(|(index, axes)| generator.format_offset(index, axes));
    let element = generator.load(input, &offsets.join(" + "));
    let (start, step, value) = match op {
        PoolOp::Max => (
            format!("get_lowest<{}>()", get_native_type(input)),
            format!("maximum(total, {element})"),
            "total".into(),
        ),
        PoolOp::Mean { counts_padding } => {
            let count = if counts_padding {
                generator.format_size(windows.count_taps())
            } else {
                "count".into()
            };
            (
                format!("{}(0)", get_wide_type(input)),
                format!("total + {element}"),
                format!("total / f64({count})"),
            )
        }
    };
    let body = format!(
        "{}
        auto total = {start};
        I count = 0;
        {}{{
            {}
            if (is_inside) total = {step}, count++;
        }}
        {}",
        generator.declare_coordinates(
            "i",
            &[
                ("plane", 0),
                ("out_y", positions[0]),
                ("out_x", positions[1])
            ]
        ),
        windows.format_tap_loops(generator),
        windows.declare_input(generator),
        generator.store(result, "i", &value),
    );
    generator.launch_each(result.layout.len(), &body);
}

const IMAGE_AXES: [&str; 4] = ["image", "y", "x", "channel"];
const WINDOW_AXES: [&str; 6] = ["image", "out_y", "out_x", "tap_y", "tap_x", "channel"];

/// The geometry of `Unfold` and `Fold`, and the declarations of the coordinates of the result's element `i`.
fn declare_unfolding(
    generator: &Generator,
    [images, unfolded]: [&BufferRef; 2],
    windows: [Window; 2],
    result: (&BufferRef, &[&str]),
) -> (Windows, String) {
    let [image, positions] =
        [images, unfolded].map(|operand| [1, 2].map(|axis| operand.layout.shape()[axis]));
    let axes = Vec::from_iter(
        result
            .1
            .iter()
            .copied()
            .zip(result.0.layout.shape().iter().copied()),
    );
    (
        Windows {
            windows,
            image,
            positions,
        },
        generator.declare_coordinates("i", &axes),
    )
}

pub(super) fn generate_unfold(
    generator: &Generator,
    operation: &Operation,
    windows: [Window; 2],
    padding: f64,
) {
    let (input, result) = (&operation.inputs[0], &operation.outputs[0]);
    let (windows, coordinates) =
        declare_unfolding(generator, [input, result], windows, (result, &WINDOW_AXES));
    let value = format!(
        "is_inside ? {} : {}({})",
        generator.load_coordinates(input, &IMAGE_AXES),
        get_native_type(input),
        generator.format_float(padding)
    );
    generator.launch_each(
        result.layout.len(),
        &format!(
            "{coordinates} {} {}",
            windows.declare_input(generator),
            generator.store(result, "i", &value)
        ),
    );
}

pub(super) fn generate_fold(generator: &Generator, operation: &Operation, windows: [Window; 2]) {
    let (input, result) = (&operation.inputs[0], &operation.outputs[0]);
    let (windows, coordinates) =
        declare_unfolding(generator, [result, input], windows, (result, &IMAGE_AXES));
    let body = format!(
        "{coordinates}
        {} total = 0;
        {}{{
            {}
            if (is_inside) total += {};
        }}
        {}",
        get_native_type(input),
        windows.format_tap_loops(generator),
        windows.declare_window(generator),
        generator.load_coordinates(input, &WINDOW_AXES),
        generator.store(result, "i", "total"),
    );
    generator.launch_each(result.layout.len(), &body);
}
