use crate::memory::with_allocation_limit;
use crate::samples::*;
use shapewise::io::{self, ArrayReader, ArrayWriter, ErrorKind, Format};
use shapewise::prelude::*;
use shapewise::{DType, bf16};
use std::fs;

#[test]
fn every_type_and_view_round_trips_or_is_rejected() {
    for (name, array) in every_type_and_view() {
        for (format, unsupported_dtype) in [
            (Format::Npz, DType::Bf16),
            (Format::CompressedNpz, DType::Bf16),
            (Format::Safetensors, DType::Complex64),
        ] {
            let mut bytes = Vec::new();
            let written = ArrayWriter::new()
                .add(&name, &array)
                .write(&mut bytes, format);
            if array.dtype() == unsupported_dtype {
                assert_eq!(written.unwrap_err().kind(), ErrorKind::Unsupported);
            } else {
                written.unwrap();
                assert_eq!(
                    ArrayReader::from_bytes(bytes)
                        .unwrap()
                        .get::<AnyTensor>(&name)
                        .unwrap(),
                    array
                );
            }
        }
    }
}

#[test]
fn a_large_view_is_written_in_order_without_a_full_copy() {
    let x = Tensor::<_, i32>::arange_of([1500 * 2001]).reshape_dyn([1, 1500, 2001]);
    let mut bytes = Vec::with_capacity(4 * x.len() + 200);
    with_allocation_limit(x.len() * 2, || {
        io::write_npy(&mut bytes, &x.transpose::<Axis<1>, Axis<2>>())
    })
    .unwrap();
    let expected = (0..2001).flat_map(|column| (0..1500).map(move |row| row * 2001 + column));
    assert!(bytes.ends_with(&expected.flat_map(i32::to_le_bytes).collect::<Vec<_>>()));
}

#[test]
fn names_and_metadata_round_trip() {
    let x = tensor![1u8];
    let names = ["", "a\"b\\c\n", "../größe/層", "/root", "x.npy"];
    let mut archive = ArrayWriter::new();
    for name in names {
        archive.add(name, &x);
    }
    for format in [Format::Npz, Format::Safetensors] {
        let mut bytes = Vec::new();
        archive.write(&mut bytes, format).unwrap();
        let file = ArrayReader::from_bytes(bytes).unwrap();
        assert!(file.names().eq(names));
        assert!(
            names
                .iter()
                .all(|name| file.get::<Vector<1, u8>>(name).unwrap() == [1])
        );
    }
    let mut bytes = Vec::new();
    archive
        .metadata("\"}", "\0")
        .write(&mut bytes, Format::Safetensors)
        .unwrap();
    assert_eq!(
        ArrayReader::from_bytes(bytes).unwrap().metadata()["\"}"],
        "\0"
    );
}

#[test]
fn data_that_the_format_cannot_store_is_rejected() {
    let x = tensor![1u8];
    let is_rejected = |archive: &ArrayWriter, format| {
        archive.write(Vec::new(), format).unwrap_err().kind() == ErrorKind::Unsupported
    };
    assert!(is_rejected(
        ArrayWriter::new().add("a", &x).add("a", &x),
        Format::Safetensors
    ));
    assert!(is_rejected(
        ArrayWriter::new().add("__metadata__", &x),
        Format::Safetensors
    ));
    assert!(is_rejected(ArrayWriter::new().add("a\0b", &x), Format::Npz));
    assert!(is_rejected(
        ArrayWriter::new().metadata("a", "b"),
        Format::Npz
    ));
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("x.npz");
    fs::write(&path, "old").unwrap();
    let (valid, invalid) = (zeros([100_000]), tensor![bf16::ONE]);
    let error = ArrayWriter::new()
        .add("good", &valid)
        .add("bad", &invalid)
        .save(&path, Format::Npz)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains(r#"x.npz: array "bad": NumPy has no bf16"#)
    );
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn equal_archives_have_equal_bytes() {
    let x = tensor![1u8];
    let write = |format, metadata: &[&str]| {
        let mut archive = ArrayWriter::new();
        for &key in metadata {
            archive.metadata(key, "");
        }
        let mut bytes = Vec::new();
        archive.add("x", &x).write(&mut bytes, format).unwrap();
        bytes
    };
    let header = r#"{"__metadata__":{"a":"","b":"","c":"","d":""},"x":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}"#;
    assert!(write(Format::Safetensors, &["d", "b", "a", "c"])[8..].starts_with(header.as_bytes()));
    // A zip member's time and date, in MS-DOS format: midnight on 1 January 1980.
    assert_eq!(write(Format::Npz, &[])[10..14], [0, 0, 0x21, 0]);
}

#[test]
fn a_full_writer_is_an_error() {
    let x = randn([10_000], 1);
    assert!(io::write_npy(&mut [0; 200][..], &x).is_err());
    for format in [Format::Npz, Format::CompressedNpz, Format::Safetensors] {
        assert!(
            ArrayWriter::new()
                .add("x", &x)
                .write(&mut [0; 100][..], format)
                .is_err()
        );
    }
}

#[cfg(unix)]
#[test]
fn a_save_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = tempfile::tempdir().unwrap();
    let [target, link, new_file] =
        ["target", "link", "fresh"].map(|name| directory.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&target, "old").unwrap();
    io::save_npy(&new_file, &tensor![1u8]).unwrap();
    assert_eq!(mode(&new_file), mode(&target));

    let dangling = directory.path().join("dangling");
    symlink("later", &dangling).unwrap();
    io::save_npy(&dangling, &tensor![1u8]).unwrap();
    assert!(dangling.is_symlink() && directory.path().join("later").is_file());

    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    io::save_npy(&link, &tensor![1u8]).unwrap();
    assert!(link.is_symlink());
    assert_eq!(
        (fs::read(&target).unwrap(), mode(&target)),
        (fs::read(&new_file).unwrap(), 0o640)
    );
}
