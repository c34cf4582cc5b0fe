//! A batch of products whose factors are expressions: matmul, and convolutions as implicit GEMMs.

use super::generator::{Generator, THREAD_COUNT, get_native_type};
use super::reduce::{Fold, launch_reduction};
use super::rows::Rows;
use crate::cpu::BufferRef;
use crate::element::DType;

const TILE_LEN: usize = 64;
const TILE_DEPTH: usize = 16;

/// A product with at most this many rows or columns would leave most of a tile empty.
const MAX_THIN_LEN: usize = 4;

/// Up to this many multiply-adds, a product takes no longer than its launch.
const MAX_SMALL_WORK: usize = 1 << 21;

/// With fewer tiles, the depth is split too.
const SATURATING_TILE_COUNT: usize = 256;
const MIN_SEGMENT_DEPTH: usize = 128;

/// The closures give statements in the batch index `b`, the row `m`, the column `n` and the depth index `k`.
pub(super) struct Contraction<'a> {
    pub sizes: ProductSizes,
    /// The type of the factors.
    pub like: &'a BufferRef,
    /// These return an element of each factor.
    pub load_left: &'a dyn Fn() -> String,
    pub load_right: &'a dyn Fn() -> String,
    /// It takes the element `result`.
    pub store_result: &'a dyn Fn() -> String,
    /// For each factor, whether it is best read along the depth.
    pub is_depth_contiguous: [bool; 2],
}

#[derive(Clone, Copy)]
pub(super) struct ProductSizes {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

impl ProductSizes {
    fn count_results(&self) -> usize {
        self.batch * self.rows * self.columns
    }

    /// Whether tiles, which reuse each element, are faster than one dot product for each result.
    pub(super) fn benefits_from_tiles(&self) -> bool {
        let is_tiny = self.rows.max(self.columns).max(self.depth) <= TILE_DEPTH;
        self.rows.min(self.columns) > MAX_THIN_LEN
            && !is_tiny
            && self.count_results().saturating_mul(self.depth) > MAX_SMALL_WORK
    }
}

impl Contraction<'_> {
    fn get_accumulator(&self) -> DType {
        if self.like.element.is_float() {
            get_native_type(self.like)
        } else {
            DType::U64
        }
    }

    fn declare_factors(&self) -> String {
        format!(
            "auto load_left = [&](const I b, const I m, const I k) -> {accumulator} {{ {} }};
            auto load_right = [&](const I b, const I n, const I k) -> {accumulator} {{ {} }};",
            (self.load_left)(),
            (self.load_right)(),
            accumulator = self.get_accumulator(),
        )
    }

    /// Declares `b`, `m` and `n` from `row`.
    fn declare_result(&self, generator: &Generator) -> String {
        generator.declare_coordinates(
            "row",
            &[
                ("b", self.sizes.batch),
                ("m", self.sizes.rows),
                ("n", self.sizes.columns),
            ],
        )
    }

    /// `load_term` returns the term `r` of the result `row`.
    fn launch_sums(&self, generator: &Generator, rows: Rows, load_term: &dyn Fn() -> String) {
        launch_reduction(
            generator,
            rows,
            &Fold::sum(self.get_accumulator()),
            load_term,
            &|| self.declare_result(generator) + &(self.store_result)(),
        );
    }

    pub(super) fn launch(&self, generator: &Generator) {
        let sizes = self.sizes;
        if sizes.benefits_from_tiles() {
            return self.launch_tiles(generator);
        }
        let rows = Rows::new(
            sizes.count_results(),
            sizes.depth,
            self.is_depth_contiguous
                [usize::from(sizes.columns > MAX_THIN_LEN || sizes.columns >= sizes.rows)],
        );
        self.launch_sums(generator, rows, &|| {
            format!(
                "{}{}\nreturn load_left(b, m, r) * load_right(b, n, r);",
                self.declare_result(generator),
                self.declare_factors()
            )
        });
    }

    /// A block computes a tile from slices of both factors in shared memory, and a thread 4 by 4 of its elements.
    fn launch_tiles(&self, generator: &Generator) {
        let ProductSizes {
            batch,
            rows,
            columns,
            depth,
        } = self.sizes;
        let [row_tiles, column_tiles] = [rows, columns].map(|size| size.div_ceil(TILE_LEN));
        let tile_count = batch * row_tiles * column_tiles;
        let segment_count = (SATURATING_TILE_COUNT / tile_count)
            .min(depth / MIN_SEGMENT_DEPTH)
            .max(1);
        let accumulator = self.get_accumulator();
        let result_count = self.sizes.count_results();
        let partials = (segment_count > 1)
            .then(|| generator.allocate(segment_count * result_count, accumulator));
        let [rows, columns, segment_depth, depth] =
            [rows, columns, depth.div_ceil(segment_count), depth]
                .map(|size| generator.format_size(size));
        let format_copy = |side: &str, first: &str, len: &str, is_depth_contiguous: bool| {
            let (k, index) = match is_depth_contiguous {
                true => (
                    format!("slot % {TILE_DEPTH}"),
                    format!("slot / {TILE_DEPTH}"),
                ),
                false => (format!("slot / {TILE_LEN}"), format!("slot % {TILE_LEN}")),
            };
            format!(
                "{side}[{k}][{index}] = {first} + {index} < {len} && start + {k} < end ? load_{side}(b, {first} + {index}, start + {k}) : 0;"
            )
        };
        let store = match &partials {
            Some(partials) => generator.store(
                partials,
                &format!(
                    "((segment * {} + b) * {rows} + m) * {columns} + n",
                    generator.format_size(batch)
                ),
                "result",
            ),
            None => (self.store_result)(),
        };
        let body = format!(
            "{}
            {}
            __shared__ {accumulator} left[{TILE_DEPTH}][{TILE_LEN} + 4], right[{TILE_DEPTH}][{TILE_LEN} + 1];
            const I first_row = row_tile * {TILE_LEN}, first_column = column_tile * {TILE_LEN}, end = minimum({depth}, (segment + 1) * {segment_depth});
            const i32 thread_row = threadIdx.x / 16 * 4, thread_column = threadIdx.x % 16;
            {accumulator} sums[4][4] = {{}};
            for (I start = segment * {segment_depth}; start < end; start += {TILE_DEPTH}) {{
                #pragma unroll
                for (i32 part = 0; part < 4; part++) {{
                    const i32 slot = part * {THREAD_COUNT} + threadIdx.x;
                    {}
                    {}
                }}
                __syncthreads();
                #pragma unroll
                for (i32 k = 0; k < {TILE_DEPTH}; k++)
                    for (i32 i = 0; i < 4; i++)
                        for (i32 j = 0; j < 4; j++) sums[i][j] = multiply_add(left[k][thread_row + i], right[k][thread_column + 16 * j], sums[i][j]);
                __syncthreads();
            }}
            #pragma unroll
            for (i32 slot = 0; slot < 16; slot++) {{
                const I m = first_row + thread_row + slot / 4, n = first_column + thread_column + 16 * (slot % 4);
                const auto result = sums[slot / 4][slot % 4];
                if (m < {rows} && n < {columns}) {{ {store} }}
            }}",
            self.declare_factors(),
            generator.declare_coordinates("blockIdx.x", &[("segment", segment_count), ("b", batch), ("column_tile", column_tiles), ("row_tile", row_tiles)]),
            format_copy("left", "first_row", &rows, self.is_depth_contiguous[0]),
            format_copy("right", "first_column", &columns, self.is_depth_contiguous[1]),
        );
        generator.launch(tile_count * segment_count, THREAD_COUNT, &body);
        if let Some(partials) = partials {
            let load_partial = || {
                format!(
                    "return {};",
                    generator.load(
                        &partials,
                        &format!("r * {} + row", generator.format_size(result_count))
                    )
                )
            };
            self.launch_sums(
                generator,
                Rows::new(result_count, segment_count, false),
                &load_partial,
            );
        }
    }
}
