//! Several elementwise ops in one pass: each runs on a tile, which stays in the cache for the next.

use super::walk::{Block, SHORT_ROW};
use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::erased::AnyMap;
use crate::element::ElementType;
use crate::layout::{Layout, Sizes};
use crate::parallel::partition;
use crate::storage::tile::Tile;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

/// The scratch space for the tiles of all values that are live at the same time.
const SCRATCH_BYTES: usize = 32 << 10;
const TILE_BYTES: usize = 2 << 10;

/// A tensor in one of the buffers of a plan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct BufferRef {
    /// An index into the table of addresses.
    pub buffer: usize,
    pub layout: Layout,
    pub element: &'static ElementType,
}

impl BufferRef {
    /// The index of the buffer whose address the caller passes to each run as `provided`.
    pub(crate) const CALLER_PROVIDED: usize = usize::MAX;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FusedOperand {
    Buffer(usize),
    Op(usize),
}

pub(crate) struct FusedOp {
    pub map: Arc<dyn AnyMap>,
    pub inputs: Vec<FusedOperand>,
    pub element: &'static ElementType,
    /// The row-major buffer that stores its result, if any.
    pub output: Option<usize>,
}

/// The byte offset of a buffer's first element, and its stride in bytes along each loop, innermost
/// first.
struct Stream {
    buffer: usize,
    offset: usize,
    strides: Vec<isize>,
}

impl Stream {
    #[inline(always)]
    fn get_start_pointer(&self, bases: Bases, provided: *mut u8) -> *mut u8 {
        bases
            .0
            .get(self.buffer)
            .unwrap_or(&provided)
            .wrapping_add(self.offset)
    }
}

/// A grid whose start is one of the pointers: first those of the streams, then those of the tiles.
#[derive(Clone, Copy)]
struct GridRef {
    pointer: usize,
    row: isize,
    column: isize,
}

enum Instruction {
    /// Copies an input into a tile. If `is_invariant`, the result is the same for every tile of one
    /// width.
    Load {
        to: GridRef,
        from: GridRef,
        bytes: Bytes,
        is_invariant: bool,
    },
    /// Runs `map`. If `is_flat`, consecutive full rows are merged into one.
    Apply {
        map: Arc<dyn AnyMap>,
        grids: [GridRef; 4],
        is_flat: bool,
    },
}

pub(crate) struct FusedLoop {
    /// Innermost first: the columns, the rows, and any outer loops.
    loops: Vec<usize>,
    streams: Vec<Stream>,
    /// The byte offset of each tile in the scratch space.
    tiles: Vec<usize>,
    instructions: Vec<Instruction>,
    /// The rows and columns of a tile.
    tile: [usize; 2],
    len: usize,
    cost: usize,
}

/// The table of addresses, as threads share it.
#[derive(Clone, Copy)]
pub(crate) struct Bases<'a>(pub &'a [*mut u8]);

// SAFETY: dereferencing an address requires `unsafe`, and each use states why it does not race.
unsafe impl Sync for Bases<'_> {}

impl Bases<'_> {
    /// The base address for the offsets of `operand`'s layout.
    #[inline(always)]
    pub(crate) fn get(self, operand: &BufferRef) -> *mut u8 {
        self.0[operand.buffer]
    }
}

impl FusedLoop {
    pub(crate) const MAX_OPS: usize = 24;
    const MAX_POINTERS: usize = 8 * Self::MAX_OPS + 1;

    /// `sizes` are not empty. A buffer that is written may share its address with one that is read whole.
    /// No loop crosses the start of the axis `row_axis_count`.
    pub(crate) fn new(
        sizes: &Sizes,
        buffers: &[BufferRef],
        ops: &[FusedOp],
        row_axis_count: usize,
    ) -> Self {
        assert!(ops.len() <= Self::MAX_OPS && buffers.len() <= 4 * Self::MAX_OPS);
        let (loops, streams) = plan_loops(sizes, buffers, row_axis_count);
        let mut fused = Self {
            loops,
            streams,
            tiles: vec![],
            instructions: vec![],
            tile: [0; 2],
            len: sizes.count(),
            cost: ops.iter().map(|op| op.map.cost()).sum(),
        };
        let elements = buffers
            .iter()
            .map(|buffer| buffer.element)
            .chain(ops.iter().map(|op| op.element));
        let max_element_size = elements.map(|element| element.size).fold(1, usize::max);
        let mut bytes = TILE_BYTES;
        // Halves `bytes` until all tiles fit in `SCRATCH_BYTES`.
        loop {
            // Up to four tiles are merged into one: the saved calls outweigh the larger working
            // set.
            let len = (bytes / max_element_size).max(1)
                * if fused.len * max_element_size <= 4 * bytes {
                    4
                } else {
                    1
                };
            let columns = fused.loops[0].min(len);
            fused.tile = [(len / columns).min(fused.loops[1]), columns];
            let tile_count = fused.write_instructions(buffers, ops);
            // The extra cache line avoids 4K aliasing between tiles.
            let scratch = (fused.tile[0] * columns * max_element_size).next_multiple_of(64) + 64;
            if tile_count * scratch <= SCRATCH_BYTES {
                fused.tiles = (0..tile_count).map(|index| index * scratch).collect();
                return fused;
            }
            bytes /= 2;
        }
    }

    /// Generates the instructions for `ops`, and returns the number of scratch tiles that they use.
    fn write_instructions(&mut self, buffers: &[BufferRef], ops: &[FusedOp]) -> usize {
        let columns = self.loops[0];
        let rows = self.loops[1];
        let width = self.tile[1];
        let is_short = columns < SHORT_ROW && rows > 1;
        let get_stream_grid = |buffer: usize| GridRef {
            pointer: buffer,
            row: self.streams[buffer].strides[1],
            column: self.streams[buffer].strides[0],
        };
        let is_flat =
            |grid_ref: GridRef| grid_ref.row == grid_ref.column * columns as isize || rows == 1;
        let mut tile_count = 0;
        let mut free_tiles = vec![];
        let mut results = Vec::<GridRef>::new();
        let mut allocate_tile = |element: &ElementType, recycled: Option<usize>| GridRef {
            pointer: recycled.unwrap_or_else(|| {
                tile_count += 1;
                buffers.len() + tile_count
            }),
            row: (width * element.size) as isize,
            column: element.size as isize,
        };
        let mut instructions = vec![];
        let mut loaded = vec![None; buffers.len()];
        for (index, op) in ops.iter().enumerate() {
            // An input that this op overwrites, and that it or a later one reads, is copied first.
            let overwritten = (0..buffers.len()).filter(|&buffer| {
                op.output.is_some_and(|output| {
                    output != buffer && buffers[output].buffer == buffers[buffer].buffer
                })
            });
            let mut loads: Vec<_> = overwritten
                .filter(|&buffer| {
                    ops[index..]
                        .iter()
                        .any(|later| later.inputs.contains(&FusedOperand::Buffer(buffer)))
                })
                .collect();
            let mut allows_scalar_operand = op.map.has_scalar_loops();
            for &operand in &op.inputs {
                if let FusedOperand::Buffer(buffer) = operand {
                    let grid_ref = get_stream_grid(buffer);
                    let is_direct = (!is_short || is_flat(grid_ref))
                        && (grid_ref.column == buffers[buffer].element.size as isize
                            || grid_ref.column == 0 && std::mem::take(&mut allows_scalar_operand));
                    loads.extend((!is_direct).then_some(buffer));
                }
            }
            for buffer in loads {
                loaded[buffer].get_or_insert_with(|| {
                    let to = allocate_tile(buffers[buffer].element, None);
                    let from = get_stream_grid(buffer);
                    let is_invariant = self.streams[buffer].strides[1..]
                        .iter()
                        .all(|&stride| stride == 0)
                        && (from.column == 0 || width == columns && rows > 1);
                    instructions.push(Instruction::Load {
                        to,
                        from,
                        bytes: buffers[buffer].element.bytes(),
                        is_invariant,
                    });
                    to
                });
            }
            let mut grids = [GridRef {
                pointer: buffers.len(),
                row: 0,
                column: 0,
            }; 4];
            grids[0] = op.output.map_or_else(
                || allocate_tile(op.element, free_tiles.pop()),
                get_stream_grid,
            );
            for (grid_ref, &operand) in grids[1..].iter_mut().zip(&op.inputs) {
                *grid_ref = match operand {
                    FusedOperand::Buffer(buffer) => {
                        loaded[buffer].unwrap_or(get_stream_grid(buffer))
                    }
                    FusedOperand::Op(producer) => results[producer],
                };
            }
            for producer in (0..index).filter(|&producer| ops[producer].output.is_none()) {
                let is_read = |op: &FusedOp| op.inputs.contains(&FusedOperand::Op(producer));
                if is_read(op) && !ops[index + 1..].iter().any(is_read) {
                    free_tiles.push(results[producer].pointer);
                }
            }
            results.push(grids[0]);
            instructions.push(Instruction::Apply {
                map: op.map.clone(),
                grids,
                is_flat: grids.into_iter().all(is_flat),
            });
        }
        self.instructions = instructions;
        tile_count
    }

    /// The length of its innermost loop.
    pub(crate) fn columns(&self) -> usize {
        self.loops[0]
    }

    pub(crate) fn work(&self) -> usize {
        self.len.saturating_mul(self.cost)
    }

    /// # Safety
    ///
    /// Each buffer must hold its layout's elements at its address, and the caller must have
    /// exclusive access to those that are written. The buffers and ops must have the element types
    /// that the maps take.
    #[inline]
    pub(crate) unsafe fn run(&self, bases: Bases, provided: *mut u8) {
        let tile_len = self.tile[0] * self.tile[1];
        let provided = partition::SharedPtr(provided);
        // SAFETY: the buffers are valid and the outputs exclusive, as `run` requires, and the
        // threads' ranges are disjoint.
        unsafe {
            if self.len == tile_len {
                return self.with_pointers(
                    #[inline(always)]
                    |pointers| {
                        for (pointer, stream) in pointers.iter_mut().zip(&self.streams) {
                            pointer.write(stream.get_start_pointer(bases, provided.get()));
                        }
                        self.run_tile(pointers, self.tile, false)
                    },
                );
            }
            partition::split(self.len.div_ceil(tile_len), self.work(), &|tile_range| {
                self.run_range(
                    bases,
                    provided.get(),
                    tile_range.start * tile_len..self.len.min(tile_range.end * tile_len),
                )
            });
        }
    }

    /// Runs on a range of the elements in row-major order.
    ///
    /// # Safety
    ///
    /// As for `run`, for those elements.
    pub(crate) unsafe fn run_range(
        &self,
        bases: Bases,
        provided: *mut u8,
        mut range: Range<usize>,
    ) {
        let columns = self.columns();
        while !range.is_empty() {
            let row = range.start / columns;
            let column = range.start % columns;
            let (rows, width) = match range.len() / columns {
                full_rows @ 1.. if column == 0 => (full_rows, columns),
                _ => (1, range.len().min(columns - column)),
            };
            // SAFETY: the rectangle is within `range`, for which the buffers are valid and the
            // outputs exclusive.
            unsafe { self.run_rectangle(bases, provided, row..row + rows, column..column + width) };
            range.start += rows * width;
        }
    }

    /// Runs on `rows` by `columns`. A row index is a flattened index over all loops but the
    /// innermost.
    ///
    /// # Safety
    ///
    /// As for `run`, for those elements.
    pub(crate) unsafe fn run_rectangle(
        &self,
        bases: Bases,
        provided: *mut u8,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        assert!(columns.end <= self.loops[0] && rows.end * self.loops[0] <= self.len);
        self.with_pointers(
            #[inline(always)]
            |pointers| {
                let mut row = rows.start;
                let mut loaded_size = [0; 2];
                while row < rows.end {
                    let (outer, inner) = if row < self.loops[1] {
                        (0, row)
                    } else {
                        (row / self.loops[1], row % self.loops[1])
                    };
                    let height = self.tile[0].min(self.loops[1] - inner).min(rows.end - row);
                    let mut column = columns.start;
                    for (pointer, stream) in pointers.iter_mut().zip(&self.streams) {
                        pointer.write(stream.get_start_pointer(bases, provided).wrapping_offset(
                            self.compute_byte_offset(stream, [column, inner, outer]),
                        ));
                    }
                    while column < columns.end {
                        let size = [height, self.tile[1].min(columns.end - column)];
                        let reuses_invariants =
                            size[0] <= loaded_size[0] && size[1] <= loaded_size[1];
                        // SAFETY: the tile is within the rectangle, for which the buffers are valid
                        // and the outputs exclusive. Every pointer that a grid refers to is
                        // initialised.
                        unsafe {
                            self.run_tile(pointers, size, reuses_invariants);
                            for (pointer, stream) in pointers.iter_mut().zip(&self.streams) {
                                pointer.write(
                                    pointer
                                        .assume_init()
                                        .wrapping_offset(size[1] as isize * stream.strides[0]),
                                );
                            }
                        }
                        loaded_size = if reuses_invariants { loaded_size } else { size };
                        column += size[1];
                    }
                    row += height;
                }
            },
        )
    }

    /// Calls `body` with the pointer table, in which the entries of the streams are uninitialised.
    #[inline(always)]
    fn with_pointers(&self, body: impl FnOnce(&mut [MaybeUninit<*mut u8>])) {
        let mut scratch = Tile::<SCRATCH_BYTES>::new();
        let mut pointers = [MaybeUninit::<*mut u8>::uninit(); Self::MAX_POINTERS];
        let scratch = scratch.as_mut_ptr();
        pointers[self.streams.len()].write(scratch);
        for (pointer, &start) in pointers[self.streams.len() + 1..]
            .iter_mut()
            .zip(&self.tiles)
        {
            pointer.write(scratch.wrapping_add(start));
        }
        body(&mut pointers)
    }

    #[inline(always)]
    fn compute_byte_offset(&self, stream: &Stream, [column, row, mut outer]: [usize; 3]) -> isize {
        let mut byte_offset =
            column as isize * stream.strides[0] + row as isize * stream.strides[1];
        for (&size, &stride) in self.loops[2..].iter().zip(&stream.strides[2..]) {
            let index;
            (outer, index) = if outer < size {
                (0, outer)
            } else {
                (outer / size, outer % size)
            };
            byte_offset += index as isize * stride;
        }
        byte_offset
    }

    /// # Safety
    ///
    /// `pointers` must be initialised and valid for a tile of `size`.
    #[inline(always)]
    unsafe fn run_tile(
        &self,
        pointers: &[MaybeUninit<*mut u8>],
        size: [usize; 2],
        reuses_invariants: bool,
    ) {
        // SAFETY: `pointers` are initialised and valid for a tile of `size`. `write_instructions`
        // gave each map only strides that it supports.
        unsafe {
            let grid = |grid_ref: &GridRef| Grid {
                first: pointers.get_unchecked(grid_ref.pointer).assume_init(),
                row: grid_ref.row,
                column: grid_ref.column,
            };
            for instruction in &self.instructions {
                match instruction {
                    Instruction::Load {
                        is_invariant: true, ..
                    } if reuses_invariants => {}
                    Instruction::Load {
                        to, from, bytes, ..
                    } => copy_block(grid(to), grid(from), size, *bytes),
                    Instruction::Apply {
                        map,
                        grids,
                        is_flat,
                    } => {
                        let [rows, columns] = if *is_flat && size[1] == self.loops[0] {
                            [1, size[0] * size[1]]
                        } else {
                            size
                        };
                        map.apply(&Block {
                            grids: [
                                grid(&grids[0]),
                                grid(&grids[1]),
                                grid(&grids[2]),
                                grid(&grids[3]),
                            ],
                            rows,
                            columns,
                        });
                    }
                }
            }
        }
    }
}

/// Merges the axes whose strides are contiguous in every buffer. Returns at least two loops.
fn plan_loops(
    sizes: &Sizes,
    buffers: &[BufferRef],
    row_axis_count: usize,
) -> (Vec<usize>, Vec<Stream>) {
    let make_stream = |buffer: &BufferRef| Stream {
        buffer: buffer.buffer,
        offset: buffer.layout.offset() * buffer.element.size,
        strides: Vec::with_capacity(4),
    };
    buffers
        .iter()
        .for_each(|buffer| buffer.layout.assert_broadcasts_to(sizes));
    let mut loops = vec![];
    let mut streams: Vec<_> = buffers.iter().map(make_stream).collect();
    let mut inner_axis = 0;
    for axis in (0..sizes.rank()).rev().filter(|&axis| sizes[axis] > 1) {
        let strides = buffers.iter().map(|buffer| {
            buffer.layout.broadcast_stride(sizes, axis) * buffer.element.size as isize
        });
        let level = loops.len().wrapping_sub(1);
        match loops.last_mut() {
            Some(len)
                if (axis < row_axis_count) == (inner_axis < row_axis_count)
                    && strides.clone().zip(&streams).all(|(stride, stream)| {
                        stride == stream.strides[level] * *len as isize
                    }) =>
            {
                *len *= sizes[axis]
            }
            _ => {
                loops.push(sizes[axis]);
                streams
                    .iter_mut()
                    .zip(strides)
                    .for_each(|(stream, stride)| stream.strides.push(stride));
            }
        }
        inner_axis = axis;
    }
    while loops.len() < 2 {
        for (stream, buffer) in streams.iter_mut().zip(buffers) {
            stream.strides.push(if loops.is_empty() {
                buffer.element.size as isize
            } else {
                0
            });
        }
        loops.push(1);
    }
    (loops, streams)
}
