//! The shared driver of all elementwise ops. It is compiled once, independent of the op and the types.
//!
//! It splits the operands into blocks with contiguous rows. Any other operand is copied through a tile,
//! so an op needs no strided loop.

use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::layout::{Layout, Plan, Step};
use crate::parallel::partition;
use crate::storage::tile::Tile;
use core::array::from_fn;

const TILE_BYTES: usize = 16 * 1024;
pub(crate) type WalkTile = Tile<TILE_BYTES>;

/// The scratch size for the tiles of all operands. A transposed operand uses as much of it as possible,
/// because longer runs are prefetched better.
const SCRATCH_BYTES: usize = 4 * TILE_BYTES + 8192;

/// Rows that are a multiple of this apart compete for a few sets of each cache.
const CRITICAL_STRIDE: usize = 1024;

/// The target row count of a tile for a transposed operand.
const TILE_ROWS: usize = 128;

/// Shorter rows are flattened into one long row.
pub(crate) const SHORT_ROW: usize = 16;

/// A type-erased operand. In an array of four, the first is the output.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub first: *mut u8,
    pub layout: &'a Layout,
    pub bytes: Bytes,
    pub loops: Loops,
}

/// The row layouts of an operand for which an op has a loop.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loops {
    Contiguous,
    /// Contiguous rows, and rows that repeat one element.
    Repeating,
    Any,
}

// SAFETY: only `walk` uses the pointer. Its threads read shared elements and write disjoint ones.
unsafe impl Sync for Operand<'_> {}

/// A 2-D block of each operand. Rows are contiguous, except in at most one grid whose `Loops` allow
/// another layout.
pub(crate) struct Block {
    pub grids: [Grid; 4],
    pub rows: usize,
    pub columns: usize,
}

/// Calls `op` on blocks that cover the output once. `cost` is the relative cost of one element.
///
/// # Safety
///
/// The inputs must be readable. The output must be writable, with no offset twice and none shared
/// with an input, and readable too if `is_in_place`. Elements must fit `WalkTile::capacity`.
#[inline(always)]
pub(crate) unsafe fn walk(
    operands: [Operand; 4],
    is_in_place: bool,
    cost: usize,
    op: impl Fn(&Block) + Sync,
) {
    match try_single_block(operands, cost) {
        Some(block) => op(&block),
        // SAFETY: `walk_tiles` has the same preconditions as this function.
        None => unsafe { walk_tiles(&{ operands }, is_in_place, cost, &op) },
    }
}

/// Planning would take longer than a small op. So contiguous operands form one block if each has the
/// output's length, is one element, or is a row that is broadcast over the output.
#[inline(always)]
fn try_single_block(operands: [Operand; 4], cost: usize) -> Option<Block> {
    let out = operands[0].layout;
    let len = out.len();
    let mut columns = out.len();
    let mut has_repeated_operand = false;
    if !out.is_contiguous()
        || len == 0
        || partition::choose_thread_count(len.saturating_mul(cost)) > 1
    {
        return None;
    }
    // The strides count elements here, and a row stride of 1 stands for `columns`.
    let mut strides = [[1, 1]; 4];
    for operand_index in 1..4 {
        let operand = operands[operand_index];
        let strides = &mut strides[operand_index];
        let layout = operand.layout;
        let operand_len = operand.layout.len();
        if operand.bytes.size == 0 || operand_len == len && layout.is_contiguous() {
            continue;
        } else if operand_len == 1 && operand.loops != Loops::Contiguous && !has_repeated_operand {
            (*strides, has_repeated_operand) = ([0, 0], true);
        } else if operand_len >= SHORT_ROW
            && (columns == len || columns == operand_len)
            && layout.is_row_of(out)
        {
            (*strides, columns) = ([0, 1], operand_len);
        } else {
            return None;
        }
    }
    let make_grid = |operand_index: usize| {
        let [row, column] = strides[operand_index];
        let size = operands[operand_index].bytes.size;
        Grid {
            first: operands[operand_index].first,
            row: (row * columns * size) as isize,
            column: (column * size) as isize,
        }
    };
    let grids = [make_grid(0), make_grid(1), make_grid(2), make_grid(3)];
    Some(Block {
        grids,
        rows: if columns == len { 1 } else { len / columns },
        columns,
    })
}

/// # Safety
///
/// As for `walk`.
unsafe fn walk_tiles(
    operands: &[Operand; 4],
    is_in_place: bool,
    cost: usize,
    op: &(dyn Fn(&Block) + Sync),
) {
    let len = operands[0].layout.len();
    if len > 0 {
        let tiling = Tiling::new(operands);
        // SAFETY: the caller upholds the preconditions of `walk`. Each tile is in exactly one range, and
        // tiles do not overlap.
        partition::split(tiling.len(), len.saturating_mul(cost), &|tiles| unsafe {
            tiling.run(tiles, is_in_place, op)
        });
    }
}

/// At most `len` and `capacity`. A `capacity` of 16 or more is rounded down to a multiple of 16, so that
/// the next tile stays aligned.
fn align_tile_len(capacity: usize, len: usize) -> usize {
    len.min(if capacity >= 16 {
        capacity / 16 * 16
    } else {
        capacity
    })
}

struct Tiling<'a> {
    operands: &'a [Operand<'a>; 4],
    outer: Plan<4>,
    rows: Step<4>,
    columns: Step<4>,
    /// The size of a tile, and the number of tiles along the rows and the columns.
    size: [usize; 2],
    tile_counts: [usize; 2],
    /// Whether each tile is passed to the op as one long row.
    is_flattened: bool,
    /// The number of padding elements after each row of a tile.
    row_padding: usize,
    /// Whether each operand is copied through a tile.
    is_copied: [bool; 4],
}

impl<'a> Tiling<'a> {
    fn new(operands: &'a [Operand; 4]) -> Self {
        let sizes = operands[0].layout.sizes();
        operands
            .iter()
            .for_each(|operand| operand.layout.assert_broadcasts_to(sizes));
        let element_sizes = operands.map(|operand| operand.bytes.size as isize);
        let mut outer = Plan::in_memory_order((0..sizes.rank()).map(|axis| Step {
            size: sizes[axis],
            strides: from_fn(|operand_index| {
                operands[operand_index].layout.broadcast_stride(sizes, axis)
                    * element_sizes[operand_index]
            }),
        }));
        let columns = outer.take(0);

        // An input that is transposed relative to the output is read in 2-D tiles, so that both use
        // whole cache lines.
        let transposed_axis = (1..4).find_map(|operand_index| {
            let stride_magnitudes = outer
                .steps()
                .iter()
                .map(|step| step.strides[operand_index].abs())
                .enumerate();
            stride_magnitudes
                .filter(|&(_, stride)| 0 < stride && stride < columns.strides[operand_index].abs())
                .min_by_key(|&(_, stride)| stride)
        });
        let rows = outer.take(transposed_axis.map_or(0, |(level, _)| level));

        let is_flat = |operand_index: usize| {
            columns.strides[operand_index] == element_sizes[operand_index]
                && rows.strides[operand_index]
                    == element_sizes[operand_index] * columns.size as isize
        };
        let accepts_any_strides = operands[1].loops == Loops::Any
            && transposed_axis.is_some()
            && (rows.size < 8
                || !rows.strides[0]
                    .unsigned_abs()
                    .is_multiple_of(CRITICAL_STRIDE));
        let is_flattened = !accepts_any_strides
            && columns.size < SHORT_ROW
            && rows.size > 1
            && (is_flat(0) || columns.strides[0] != element_sizes[0]);
        let mut has_repeated_operand = false;
        let is_copied: [bool; 4] = from_fn(|operand_index| {
            let repeats = columns.strides[operand_index] == 0
                && (!is_flattened || rows.strides[operand_index] == 0);
            let is_direct = if is_flattened {
                is_flat(operand_index)
            } else {
                accepts_any_strides
                    || columns.strides[operand_index] == element_sizes[operand_index]
            };
            !(is_direct
                || repeats
                    && operands[operand_index].loops != Loops::Contiguous
                    && !core::mem::replace(&mut has_repeated_operand, true))
        });

        let max_element_size = element_sizes.into_iter().fold(1, isize::max) as usize;
        let tile_count = is_copied.iter().filter(|&&is_copied| is_copied).count();
        let (size, row_padding) = if transposed_axis.is_some()
            && !is_flattened
            && rows.size >= SHORT_ROW
        {
            let capacity = SCRATCH_BYTES / tile_count.max(1) / 64 * 64 / max_element_size;
            let row_padding = 64 / max_element_size;
            let width =
                (4 * TILE_BYTES / tile_count.max(1) / max_element_size / rows.size.min(TILE_ROWS))
                    .max(SHORT_ROW);
            let width = columns
                .size
                .min(width / SHORT_ROW * SHORT_ROW)
                .min(capacity / 2);
            // Without an output tile, the rows of a strip must fit the few cache sets that they may map
            // to.
            let max_rows = if accepts_any_strides && rows.strides[0] % 128 == 0 {
                TILE_ROWS / 2
            } else {
                capacity
            };
            (
                [
                    align_tile_len(max_rows.min(capacity / (width + row_padding)), rows.size),
                    width,
                ],
                row_padding,
            )
        } else {
            let capacity = if tile_count > 0 {
                TILE_BYTES / 2
            } else {
                4 * TILE_BYTES
            } / max_element_size;
            let width = columns.size.min(if transposed_axis.is_some() {
                align_tile_len(capacity / rows.size.min(SHORT_ROW), capacity).max(SHORT_ROW)
            } else {
                capacity
            });
            ([align_tile_len(capacity / width, rows.size), width], 0)
        };
        let tile_counts = [rows.size.div_ceil(size[0]), columns.size.div_ceil(size[1])];
        Self {
            operands,
            outer,
            rows,
            columns,
            size,
            tile_counts,
            is_flattened,
            row_padding,
            is_copied,
        }
    }

    fn len(&self) -> usize {
        self.outer.len() * self.tile_counts[0] * self.tile_counts[1]
    }

    /// # Safety
    ///
    /// As for `walk`, and no other thread may run the same tiles.
    unsafe fn run(&self, range: core::ops::Range<usize>, is_in_place: bool, op: &dyn Fn(&Block)) {
        let mut scratch = Tile::<SCRATCH_BYTES>::new();
        let mut used_bytes = 0;
        let scratch = scratch.as_mut_ptr();
        let tiles: [_; 4] = from_fn(|operand_index| {
            let tile = scratch.wrapping_add(used_bytes);
            if self.is_copied[operand_index] {
                used_bytes += (self.size[0]
                    * (self.size[1] + self.row_padding)
                    * self.operands[operand_index].bytes.size)
                    .next_multiple_of(64);
            }
            tile
        });
        assert!(used_bytes <= SCRATCH_BYTES);
        // The block that each operand's tile holds. A broadcast input often has the same one in the next
        // iteration.
        let mut cached_blocks = [None; 4];
        for tile_index in range {
            let row_band = tile_index / self.tile_counts[1];
            let column = tile_index % self.tile_counts[1] * self.size[1];
            let outer = row_band / self.tile_counts[0];
            let row = row_band % self.tile_counts[0] * self.size[0];
            let size = [
                self.size[0].min(self.rows.size - row),
                self.size[1].min(self.columns.size - column),
            ];
            let offsets = self.outer.offsets(outer);
            let operand_grids: [Grid; 4] = from_fn(|operand_index| {
                let first = self.operands[operand_index]
                    .first
                    .wrapping_offset(offsets[operand_index]);
                let grid = Grid {
                    first,
                    row: self.rows.strides[operand_index],
                    column: self.columns.strides[operand_index],
                };
                Grid {
                    first: grid.at(row, column),
                    ..grid
                }
            });
            let mut grids = operand_grids;
            for operand_index in (0..4).filter(|&operand_index| self.is_copied[operand_index]) {
                let bytes = self.operands[operand_index].bytes;
                grids[operand_index] = Grid {
                    first: tiles[operand_index],
                    row: ((size[1] + self.row_padding) * bytes.size) as isize,
                    column: bytes.size as isize,
                };
                let block_key = Some((operand_grids[operand_index].first, size));
                if (operand_index > 0 || is_in_place)
                    && core::mem::replace(&mut cached_blocks[operand_index], block_key) != block_key
                {
                    // SAFETY: the block lies in the operand, and `size` was chosen to fit a tile.
                    unsafe {
                        copy_block(
                            grids[operand_index],
                            operand_grids[operand_index],
                            size,
                            bytes,
                        )
                    };
                }
            }
            let [rows, columns] = if self.is_flattened {
                [1, size[0] * size[1]]
            } else {
                size
            };
            op(&Block {
                grids,
                rows,
                columns,
            });
            if self.is_copied[0] {
                // SAFETY: the block lies in the output and fits its tile, which `op` has initialised.
                unsafe { copy_block(operand_grids[0], grids[0], size, self.operands[0].bytes) };
            }
        }
    }
}
