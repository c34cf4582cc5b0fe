//! Chooses between cuBLASLt and a generated kernel for a matmul.

use super::contraction::{Contraction, ProductSizes};
use super::generator::{Axis, Generator, coalesce, collect_batch_axes, get_dtype};
use super::operation::Operation;
use crate::cpu::BufferRef;
use crate::layout::Sizes;
use crate::runtime::cuda::blas::{Gemm, Matrices};

/// A factor's axes, with the batch broadcast to that of the result.
struct Factor {
    batch: Vec<Axis>,
    /// The rows of the left factor, or the columns of the right one.
    outer: Axis,
    depth: Axis,
}

impl Factor {
    fn new(operand: &BufferRef, batch: &Sizes, is_left: bool) -> Self {
        let layout = &operand.layout;
        let rank = layout.rank();
        let get_axis = |axis: usize| (layout.shape()[axis], layout.strides()[axis]);
        let (outer, depth) = match rank {
            1 => ((1, 0), get_axis(0)),
            _ if is_left => (get_axis(rank - 2), get_axis(rank - 1)),
            _ => (get_axis(rank - 1), get_axis(rank - 2)),
        };
        Self {
            batch: collect_batch_axes(operand, batch, rank.min(2)),
            outer,
            depth,
        }
    }

    fn format_load(&self, generator: &Generator, operand: &BufferRef, outer_index: &str) -> String {
        let offsets = [
            ("b", &self.batch[..]),
            (outer_index, &[self.outer]),
            ("k", &[self.depth]),
        ]
        .map(|(index, axes)| generator.format_offset(index, axes));
        format!("return {};", generator.load(operand, &offsets.join(" + ")))
    }
}

/// `None` unless cuBLASLt can read the layout.
fn describe_matrices(batch: &[Axis], rows: Axis, columns: Axis) -> Option<Matrices> {
    let batch_stride = match coalesce(batch)[..] {
        [] => 0,
        [(_, stride)] => usize::try_from(stride).ok()?,
        _ => return None,
    };
    let is_row_major = columns.1 == 1;
    let (inner, outer) = if is_row_major {
        (columns, rows)
    } else {
        (rows, columns)
    };
    let leading_stride = usize::try_from(outer.1)
        .ok()
        .filter(|&stride| inner.1 == 1 && (inner.0..=i32::MAX as usize).contains(&stride))?;
    Some(Matrices {
        is_row_major,
        leading_stride,
        batch_stride,
    })
}

pub(super) fn generate_matmul(generator: &Generator, operation: &Operation) {
    let operands = [operation.inputs[0], operation.inputs[1]];
    let result = &operation.outputs[0];
    let batch_rank = operands[0]
        .layout
        .rank()
        .max(operands[1].layout.rank())
        .saturating_sub(2);
    let batch = &Sizes::new(&result.layout.shape()[..batch_rank]);
    let [mut left, mut right] =
        [0, 1].map(|index| Factor::new(&operands[index], batch, index == 0));
    let mut sizes = ProductSizes {
        batch: batch.count(),
        rows: left.outer.0,
        columns: right.outer.0,
        depth: left.depth.0,
    };
    // Consecutive left matrices with the same right matrix are one tall matrix.
    if coalesce(&right.batch)
        .iter()
        .all(|&(_, stride)| stride == 0)
        && let [rows] = coalesce(&[&left.batch[..], &[left.outer]].concat())[..]
    {
        (sizes.batch, sizes.rows, left.outer) = (1, rows.0, rows);
        left.batch.clear();
        right.batch.clear();
    }
    if result.element.is_float()
        && sizes.benefits_from_tiles()
        && sizes.batch <= usize::from(u16::MAX)
        && sizes.rows.max(sizes.columns).max(sizes.depth) <= i32::MAX as usize
        && let Some(left) = describe_matrices(&left.batch, left.outer, left.depth)
        && let Some(right) = describe_matrices(&right.batch, right.depth, right.outer)
    {
        return launch_library_product(generator, operation, sizes, [left, right]);
    }
    let contraction = Contraction {
        sizes,
        like: result,
        load_left: &|| left.format_load(generator, &operands[0], "m"),
        load_right: &|| right.format_load(generator, &operands[1], "n"),
        store_result: &|| {
            let index = format!(
                "(b * {} + m) * {} + n",
                generator.format_size(sizes.rows),
                generator.format_size(sizes.columns)
            );
            operation.store_result(generator, &index, "result")
        },
        is_depth_contiguous: [&left, &right]
            .map(|factor| factor.depth.1.abs() == 1 || factor.outer.0 == 1),
    };
    contraction.launch(generator);
}

/// The library adds a bias. Any other fused op runs in a kernel after it.
fn launch_library_product(
    generator: &Generator,
    operation: &Operation,
    sizes: ProductSizes,
    operands: [Matrices; 2],
) {
    let ProductSizes {
        batch,
        rows,
        columns,
        depth,
    } = sizes;
    let split = operation.split_bias();
    let (bias, rest) = split
        .as_ref()
        .map_or((None, operation), |(bias, rest)| (Some(*bias), rest));
    let dtype = get_dtype(&operation.outputs[0]);
    let len = operation.outputs[0].layout.len();
    let product = rest
        .get_direct_result()
        .unwrap_or_else(|| generator.allocate(len, dtype));
    let gemm = Gemm {
        dtype,
        batch,
        rows,
        columns,
        depth,
        operands,
        has_bias: bias.is_some(),
        allows_tf32: generator.options.allows_tf32,
    };
    generator.launch_gemm(
        gemm,
        &Vec::from_iter(
            [operation.inputs[0], operation.inputs[1], product]
                .into_iter()
                .chain(bias),
        ),
    );
    if rest.get_direct_result().is_none() {
        generator.launch_each(
            len,
            &rest.store_result(generator, "i", &generator.load(&product, "i")),
        );
    }
}
