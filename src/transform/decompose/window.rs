//! The definitions of im2col, and of the gradients of convolutions and pools. They put the channels last, so that
//! a window is a few long runs.

use crate::ir::{CompositeOp, DimExpr, PoolOp, Pooling, Var, ViewOp};
use crate::layout::{AxisSet, Window};

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
/// Swaps the kernel's height and the output's columns.
const SWAP_TAPS: [usize; 6] = [0, 1, 3, 2, 4, 5];
const TAPS: AxisSet = AxisSet::range(3..5);

/// The index that each tap of each window reads along an axis of `size`, or `size` for the padding.
fn make_tap_indices<'a>(
    like: Var<'a>,
    window: Window,
    positions: &DimExpr,
    size: &DimExpr,
) -> Var<'a> {
    let indices = like.make_iota(positions.clone(), 1) * DimExpr::from(window.stride)
        + like.make_iota(window.width.into(), 0) * DimExpr::from(window.dilation)
        - DimExpr::from(window.before);
    indices
        .lt(0.0)
        .select(size.clone(), indices.minimum(size.clone()))
}

pub(super) fn decompose_unfold<'a>(
    x: Var<'a>,
    windows: [Window; 2],
    padding: f64,
    positions: &[DimExpr; 2],
) -> Var<'a> {
    let unfolded = [2, 1].into_iter().fold(x, |x, axis| {
        let padded = Var::concat(
            &[
                x,
                x.make_full(&x.get_type().with_dim(axis, DimExpr::ONE).dims, padding),
            ],
            axis,
        );
        padded.index_select(
            axis,
            make_tap_indices(x, windows[axis - 1], &positions[axis - 1], &x.dim(axis)),
        )
    });
    unfolded.permute(&SWAP_TAPS)
}

pub(super) fn decompose_fold<'a>(
    x: Var<'a>,
    windows: [Window; 2],
    image: &[DimExpr; 2],
) -> Var<'a> {
    [1, 2].into_iter().fold(x.permute(&SWAP_TAPS), |x, axis| {
        let dims = x.dims();
        let with_size = |size: DimExpr| [&dims[..axis], &[size], &dims[axis + 2..]].concat();
        let size = &image[axis - 1];
        let indices = make_tap_indices(x, windows[axis - 1], &dims[axis], size).flatten();
        x.make_full(&with_size(size + 1), 0.0)
            .index_add(axis, indices, x.reshape(&with_size(indices.dim(0))))
            .narrow(axis, 0, size)
    })
}

/// How an executor divides a gradient, to bound the memory of its windows.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    /// So many elements of windows may exist at one time, however small the input is.
    pub min_tile_len: usize,
    /// The elements of a convolution's windows that fit the cache.
    pub cached_len: usize,
}

/// The definition of `ConvGradient` or `PoolGradient`. With a `tiling`, it holds only for the traced sizes.
pub(crate) fn decompose_gradient<'a>(
    op: &CompositeOp,
    inputs: &[Var<'a>],
    tiling: Option<Tiling>,
) -> Vec<Var<'a>> {
    match *op {
        CompositeOp::ConvGradient { windows, groups } => {
            decompose_conv_gradient(inputs, windows, groups, tiling)
        }
        CompositeOp::PoolGradient(pooling) => {
            vec![decompose_pool_gradient(inputs, pooling, tiling)]
        }
        _ => unreachable!("{op:?} is not the gradient of a window op"),
    }
}

/// As `[batch, height, width, channels]`, where the last `axis_count` axes of `x` have windows.
fn to_images(x: Var, axis_count: usize) -> Var {
    let dims = x.dims();
    let (front, back) = dims.split_at(dims.len() - axis_count);
    let (batch, channels) = front.split_at(usize::from(front.len() > 1));
    let (height, width) = back.split_at(axis_count - 1);
    x.reshape(&[batch, channels, height, width].map(DimExpr::product))
        .permute(&CHANNELS_LAST)
}

/// Some images, or a band of one image.
struct Tile<'a> {
    x: Var<'a>,
    windows: [Window; 2],
    /// Where its part of the output starts, and its sizes, along the batch, the rows and the columns.
    starts: [DimExpr; 3],
    lens: [DimExpr; 3],
}

impl<'a> Tile<'a> {
    fn get_window_dims(&self) -> Vec<DimExpr> {
        [
            &self.lens[..],
            &self.windows.map(|window| window.width.into()),
            &[self.x.dim(3)],
        ]
        .concat()
    }

    fn slice_output(&self, output: Var<'a>) -> Var<'a> {
        (0..3).fold(output, |output, axis| {
            output.narrow(axis, &self.starts[axis], &self.lens[axis])
        })
    }

    fn unfold(&self, x: Var<'a>, padding: f64) -> Var<'a> {
        x.apply(
            CompositeOp::Unfold {
                windows: self.windows,
                padding: padding.into(),
                positions: [1, 2].map(|axis| self.lens[axis].clone()),
            },
            &[],
        )
    }

    /// The result has its channels first.
    fn fold(&self, windows: Var<'a>) -> Var<'a> {
        windows
            .apply(
                CompositeOp::Fold {
                    windows: self.windows,
                    image: [1, 2].map(|axis| self.x.dim(axis)),
                },
                &[],
            )
            .unpermute(&CHANNELS_LAST)
    }

    /// The `len` output positions from `start` along `axis`, and the index of their first input. `None` if they
    /// read only padding.
    fn slice(&self, axis: usize, start: usize, len: usize) -> Option<(Self, usize)> {
        let mut tile = Self {
            starts: self.starts.clone(),
            lens: self.lens.clone(),
            ..*self
        };
        (tile.starts[axis], tile.lens[axis]) = (start.into(), len.into());
        let [input_start, input_end] = if axis == 0 {
            [start, start + len]
        } else {
            let window = &mut tile.windows[axis - 1];
            let first = start * window.stride;
            let end = first + (len - 1) * window.stride + (window.width - 1) * window.dilation + 1;
            let range = [first, end].map(|index| {
                index
                    .saturating_sub(window.before)
                    .min(self.x.read_size(&self.x.dim(axis)))
            });
            window.before = window.before.saturating_sub(first);
            range
        };
        tile.x = self.x.narrow(axis, input_start, input_end - input_start);
        (input_start < input_end).then_some((tile, input_start))
    }
}

/// The starts and lengths of `count` nearly equal parts of `0..len`.
fn partition(len: usize, count: usize) -> impl Iterator<Item = (usize, usize)> {
    let count = count.clamp(1, len.max(1));
    (0..count).map(move |index| {
        (
            len * index / count,
            len * (index + 1) / count - len * index / count,
        )
    })
}

/// Visits tiles of the images `x`. `visit` gives the gradient of a tile's windows; these add up to the gradient of
/// `x`, which is returned with its channels first.
fn visit_tiles<'a>(
    [x, output]: [Var<'a>; 2],
    windows: [Window; 2],
    tiling: Option<Tiling>,
    visit: &mut dyn FnMut(&Tile<'a>) -> Var<'a>,
) -> Var<'a> {
    let whole = Tile {
        x,
        windows,
        starts: [DimExpr::ZERO; 3],
        lens: [0, 1, 2].map(|axis| output.dim(axis)),
    };
    let Some(tiling) = tiling else {
        return whole.fold(visit(&whole));
    };
    let sizes = Vec::from_iter(whole.get_window_dims().iter().map(|dim| x.read_size(dim)));
    let image_len = sizes[1..]
        .iter()
        .fold(1, |len: usize, &size| len.saturating_mul(size))
        .max(1);
    let limit = tiling
        .min_tile_len
        .max(x.read_size(&x.get_type().count()) / 8);
    let min_count = image_len
        .saturating_mul(sizes[0])
        .div_ceil(tiling.cached_len)
        .min(64);
    let group_count = min_count.max(sizes[0].div_ceil((limit / image_len).max(1)));
    let band_count = image_len.div_ceil(limit);
    // Bands of rows are contiguous, but there may be too few rows.
    let axis = if sizes[1] >= band_count.min(sizes[2]) {
        1
    } else {
        2
    };
    let mut gradients = vec![];
    for (tile, _) in
        partition(sizes[0], group_count).filter_map(|(start, len)| whole.slice(0, start, len))
    {
        gradients.push(if band_count == 1 {
            tile.fold(visit(&tile))
        } else {
            let bands = partition(sizes[axis], band_count)
                .filter_map(|(start, len)| tile.slice(axis, start, len));
            bands.fold(
                x.make_full(&tile.x.unpermute(&CHANNELS_LAST).dims(), 0.0),
                |total, (band, start)| {
                    let region = ViewOp::Slice {
                        axis: CHANNELS_LAST[axis],
                        start: start.into(),
                        len: band.x.dim(axis),
                        step: 1,
                    };
                    total.apply(CompositeOp::AddToView(region), &[band.fold(visit(&band))])
                },
            )
        });
    }
    if gradients.is_empty() {
        x.make_full(&x.unpermute(&CHANNELS_LAST).dims(), 0.0)
    } else {
        Var::concat(&gradients, 0)
    }
}

fn decompose_conv_gradient<'a>(
    inputs: &[Var<'a>],
    windows: [Window; 2],
    groups: usize,
    tiling: Option<Tiling>,
) -> Vec<Var<'a>> {
    let [x, filters, gradient] =
        [0, 1, 2].map(|index| to_images(inputs[index].to_native(), inputs[0].rank() - 2));
    let groups = &DimExpr::from(groups);
    let taps = &DimExpr::from(windows[0].width * windows[1].width);
    let channels = &filters.dim(3);
    let filter_count = &(filters.dim(0) / groups);
    let reshape =
        |x: Var<'a>, dims: &[&DimExpr]| x.reshape(&Vec::from_iter(dims.iter().copied().cloned()));
    let matrices = reshape(filters, &[groups, filter_count, &(taps * channels)]);
    let mut filter_gradient: Option<Var> = None;
    let input_gradient = visit_tiles([x, gradient], windows, tiling, &mut |tile| {
        let positions = &DimExpr::product(&tile.lens);
        let gradient = reshape(
            tile.slice_output(gradient),
            &[positions, groups, filter_count],
        )
        .permute(&[1, 0, 2]);
        let columns = reshape(
            tile.unfold(tile.x, 0.0),
            &[positions, taps, groups, channels],
        )
        .permute(&[2, 0, 1, 3]);
        let term = gradient
            .transpose()
            .matmul(reshape(columns, &[groups, positions, &(taps * channels)]));
        filter_gradient = Some(filter_gradient.map_or(term, |total| total + term));
        reshape(
            gradient.matmul(matrices),
            &[groups, positions, taps, channels],
        )
        .unpermute(&[2, 0, 1, 3])
        .reshape(&tile.get_window_dims())
    });
    let filter_gradient = filter_gradient.unwrap_or_else(|| x.make_full(&matrices.dims(), 0.0));
    vec![
        input_gradient.reshape(&inputs[0].dims()),
        filter_gradient
            .reshape(&filters.dims())
            .unpermute(&CHANNELS_LAST)
            .reshape(&inputs[1].dims()),
    ]
}

fn decompose_pool_gradient<'a>(
    inputs: &[Var<'a>],
    pooling: Pooling,
    tiling: Option<Tiling>,
) -> Var<'a> {
    let [x, output, gradient] = [0, 1, 2].map(|index| to_images(inputs[index], pooling.axis_count));
    // No product reuses these windows, so they need not fit the cache.
    let tiling = tiling.map(|tiling| Tiling {
        cached_len: usize::MAX,
        ..tiling
    });
    let total = visit_tiles([x, output], pooling.windows, tiling, &mut |tile| {
        let dims = tile.get_window_dims();
        let [output, gradient] = [output, gradient].map(|all| {
            tile.slice_output(all)
                .contiguous()
                .reshape(&[&dims[..3], &[DimExpr::ONE; 2], &dims[5..]].concat())
        });
        match pooling.op {
            PoolOp::Max => tile
                .unfold(tile.x, f64::NEG_INFINITY)
                .share_among_extrema(output, gradient, TAPS),
            PoolOp::Mean {
                counts_padding: true,
            } => (gradient / (&dims[3] * &dims[4])).broadcast_to(&dims),
            PoolOp::Mean { .. } => {
                let ones = x.make_full(&tile.x.keep_dims(AxisSet::NONE.with(0).with(3)), 1.0);
                (gradient / tile.unfold(ones, 0.0).sum(TAPS)).broadcast_to(&dims)
            }
        }
    });
    total.reshape(&inputs[0].dims()).contiguous()
}
