//! Decoding bytes into tensors. The sizes in a header never cause a larger allocation than the file's data justifies.

use super::error::{ErrorKind, FileError, Result, fail};
use super::source::{Source, get_bytes};
use crate::backend::Buffer;
use crate::element::{DType, Primitive, with_dtype};
use crate::encoding::fill_bytes;
use crate::layout::{Layout, MAX_RANK, Sizes};
use crate::parallel::partition::split_slice;
use crate::storage::pool::prefer_huge_pages;
use crate::tensor::AnyTensor;
use bytemuck::{CheckedBitPattern, Zeroable};
use positioned_io::ReadAt;
use std::io;
use std::sync::OnceLock;

/// The number of bytes per read. A chunk is still in the CPU cache when its byte order is swapped.
const CHUNK_BYTES: usize = 1 << 20;

/// How an array is stored.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub dtype: DType,
    pub layout: Layout,
    pub is_big_endian: bool,
}

impl Header {
    /// Row-major and little-endian.
    pub(super) fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        if shape.len() > MAX_RANK {
            return fail!(
                Unsupported,
                "it has {} axes, and the limit is {MAX_RANK}",
                shape.len()
            );
        }
        match Layout::row_major(shape) {
            Ok(layout) if layout.len().checked_mul(dtype.size()).is_some() => Ok(Self {
                dtype,
                layout,
                is_big_endian: false,
            }),
            _ => fail!(
                Invalid,
                "the shape {shape:?} has too many elements to count"
            ),
        }
    }

    pub(super) fn sizes(&self) -> &Sizes {
        self.layout.sizes()
    }

    pub(super) fn byte_count(&self) -> u64 {
        (self.layout.len() * self.dtype.size()) as u64
    }

    pub(super) fn check_available_bytes(&self, available: u64) -> Result<()> {
        if self.byte_count() <= available {
            return Ok(());
        }
        fail!(
            Invalid,
            "the file is cut short: {:?} of {} needs {} bytes, but there are {available}",
            self.sizes(),
            self.dtype,
            self.byte_count()
        )
    }

    /// Reads the elements at the byte offset `start`. An in-memory `source` is shared without a copy if the
    /// elements are aligned, valid and in native byte order.
    pub(super) fn read_at(&self, source: &Source, start: u64) -> Result<AnyTensor> {
        self.check_available_bytes(source.len().saturating_sub(start))?;
        with_dtype!(self.dtype, T => match self.try_share::<T>(source, start) {
            Some(buffer) => Ok(buffer),
            None => self.read_copy::<T>(source, start),
        }.map(AnyTensor::new))
    }

    fn try_share<T: Primitive + CheckedBitPattern>(
        &self,
        source: &Source,
        start: u64,
    ) -> Option<Buffer<T>> {
        let Source::Memory(bytes) = source else {
            return None;
        };
        if self.is_big_endian != cfg!(target_endian = "big") {
            return None;
        }
        let shared = Buffer::from_owner(bytes.clone(), |bytes| {
            let bytes = get_bytes(bytes)
                .get(start as usize..(start + self.byte_count()) as usize)
                .ok_or(())?;
            bytemuck::checked::try_cast_slice(bytes)
                .map(|elements| (elements, self.layout))
                .map_err(drop)
        });
        shared.ok()
    }

    fn read_copy<T: Primitive + Zeroable>(&self, source: &Source, start: u64) -> Result<Buffer<T>> {
        let len = self.layout.len();
        let mut elements =
            bytemuck::try_zeroed_vec::<T>(len).map_err(|()| self.make_allocation_error())?;
        prefer_huge_pages(elements.as_mut_ptr().cast(), self.byte_count() as usize);
        let first_error = OnceLock::new();
        split_slice(&mut elements, 1, len, |first, part| {
            let mut position = start + (first * size_of::<T>()) as u64;
            for chunk in part.chunks_mut(CHUNK_BYTES / size_of::<T>()) {
                if let Err(error) = fill_bytes(chunk, self.is_big_endian, |bytes| {
                    source.read_exact_at(position, bytes)
                }) {
                    return drop(first_error.set(error));
                }
                position += CHUNK_BYTES as u64;
            }
        });
        match first_error.into_inner() {
            Some(error) => Err(error.into()),
            None => Ok(Buffer::from_vec(elements, self.layout)),
        }
    }

    /// Reads elements from `stream`, whose declared length is unverified. It reserves `stored_bytes`, the
    /// stream's size in the file, and then grows the buffer as data arrives.
    #[cfg(feature = "npy")]
    pub(super) fn read_from(
        &self,
        stream: &mut dyn io::Read,
        stored_bytes: usize,
    ) -> Result<AnyTensor> {
        with_dtype!(self.dtype, T => self.read_incrementally::<T>(stream, stored_bytes).map(AnyTensor::new))
    }

    #[cfg(feature = "npy")]
    fn read_incrementally<T: Primitive>(
        &self,
        stream: &mut dyn io::Read,
        stored_bytes: usize,
    ) -> Result<Buffer<T>> {
        let mut elements = Vec::<T>::new();
        let len = self.layout.len();
        while elements.len() < len {
            let read_count = elements.len();
            let next_len = len.min(read_count + CHUNK_BYTES / size_of::<T>());
            if next_len > elements.capacity() {
                let capacity = (2 * read_count)
                    .max(stored_bytes / size_of::<T>())
                    .clamp(next_len, len);
                elements
                    .try_reserve_exact(capacity - read_count)
                    .map_err(|_| self.make_allocation_error())?;
                // `madvise` splits the allocation's mapping, so a later reallocation would have to copy.
                if capacity == len {
                    prefer_huge_pages(elements.as_mut_ptr().cast(), self.byte_count() as usize);
                }
            }
            elements.resize(next_len, T::from_bool(false));
            fill_bytes(&mut elements[read_count..], self.is_big_endian, |bytes| {
                stream.read_exact(bytes)
            })?;
        }
        Ok(Buffer::from_vec(elements, self.layout))
    }

    fn make_allocation_error(&self) -> FileError {
        FileError::new(
            ErrorKind::Io(io::ErrorKind::OutOfMemory),
            format_args!(
                "there is not enough memory for its {} bytes",
                self.byte_count()
            ),
        )
    }
}
