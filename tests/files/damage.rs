//! Truncated and corrupted files give an error or an array: never a panic, nor a large allocation.

use crate::memory::with_allocation_limit;
use crate::samples::read_all;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use shapewise::io::{self, ArrayWriter, Format};
use shapewise::prelude::*;

const ALLOCATION_LIMIT: usize = 1 << 20;

fn make_arrays() -> [AnyTensor; 2] {
    [randn([3, 5], 1).into(), tensor![true, false].into()]
}

fn write_archive(format: Format) -> Vec<u8> {
    let ([a, b], mut bytes) = (make_arrays(), Vec::new());
    ArrayWriter::new()
        .add("a", &a)
        .add("b", &b)
        .write(&mut bytes, format)
        .unwrap();
    bytes
}

/// Checks that `read` rejects every truncation of `original`, and returns its results for the randomly
/// corrupted copies that it accepts.
fn read_corrupted_copies<R, E>(original: &[u8], read: impl Fn(&[u8]) -> Result<R, E>) -> Vec<R> {
    assert!(read(original).is_ok());
    for len in 0..original.len() {
        assert!(
            with_allocation_limit(ALLOCATION_LIMIT, || read(&original[..len])).is_err(),
            "truncation to {len} bytes was not detected"
        );
    }
    let splices: [&[u8]; _] = [
        b"9999999999",
        b"0",
        b"-",
        b",",
        b"(",
        b"[",
        b"\\",
        b"'",
        b"e9",
        &[0xff; 4],
        &[0xff; 8],
        &[0; 4],
    ];
    let rng = &mut SmallRng::seed_from_u64(original.len() as u64);
    let corrupted = (0..4000).map(|_| {
        let mut bytes = original.to_vec();
        for _ in 0..rng.random_range(1..=3) {
            let (offset, splice) = (
                rng.random_range(0..bytes.len()),
                splices.choose(rng).unwrap(),
            );
            let end = bytes.len().min(offset + splice.len());
            match rng.random_range(0..4) {
                0 => bytes[offset] = rng.random(),
                1 => bytes[offset] ^= 1 << rng.random_range(0..8),
                2 => drop(bytes.splice(offset..offset, splice.iter().copied())),
                _ => drop(bytes.splice(offset..end, splice.iter().copied())),
            }
        }
        bytes
    });
    corrupted
        .filter_map(|bytes| with_allocation_limit(ALLOCATION_LIMIT, || read(&bytes)).ok())
        .collect()
}

fn is_consistent(array: &AnyTensor) -> bool {
    array.to_vec::<f64>().len() == array.sizes().iter().product::<usize>()
}

#[test]
fn corrupt_npy_and_safetensors_files_give_errors_or_consistent_arrays() {
    let mut npy = Vec::new();
    io::write_npy(&mut npy, &make_arrays()[0]).unwrap();
    for original in [npy, write_archive(Format::Safetensors)] {
        assert!(
            read_corrupted_copies(&original, read_all)
                .iter()
                .flatten()
                .all(is_consistent)
        );
    }
}

#[test]
fn npz_never_gives_changed_elements() {
    for format in [Format::Npz, Format::CompressedNpz] {
        let (read, written) = (
            read_corrupted_copies(&write_archive(format), read_all),
            make_arrays(),
        );
        assert!(read.iter().flatten().all(|array| written.contains(array)));
    }
}

#[cfg(feature = "serde")]
#[test]
fn corrupt_serde_data_gives_errors_or_consistent_values() {
    use shapewise::Layout;
    fn read_corrupted_serializations<X: serde::Serialize + serde::de::DeserializeOwned>(
        x: &X,
    ) -> Vec<X> {
        let mut read = read_corrupted_copies(&serde_json::to_vec(x).unwrap(), |bytes| {
            serde_json::from_slice(bytes)
        });
        read.extend(read_corrupted_copies(
            &postcard::to_vec(x).unwrap(),
            |bytes| postcard::from_bytes(bytes),
        ));
        read
    }
    assert!(
        make_arrays()
            .iter()
            .flat_map(read_corrupted_serializations)
            .all(|array| is_consistent(&array))
    );
    for layout in
        read_corrupted_serializations(&Layout::row_major(&[2, 3]).unwrap().flip(1).unwrap())
    {
        assert!(
            layout
                .offsets()
                .take(100)
                .all(|offset| offset < layout.min_buffer_len())
        );
    }
}
