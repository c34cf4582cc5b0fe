use crate::memory::with_allocation_limit;
use crate::samples::*;
use shapewise::io::{self, ArrayReader, ArrayWriter, ErrorKind, Format};
use shapewise::prelude::*;
use shapewise::{Complex32, DType};

dims! { Batch }

fn read_only_array<X: io::Load>(bytes: Vec<u8>) -> X {
    ArrayReader::from_bytes(bytes).unwrap().only().unwrap()
}

#[test]
fn every_header_version_reads_in_fortran_order_and_big_endian() {
    for version in 1..=3 {
        let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
        let x: Matrix<2, 3, i16> = read_only_array(make_npy_with_header(
            version,
            header,
            &[0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 1, 0],
        ));
        assert_eq!(x, [[1, 3, 5], [2, 4, 256]]);
    }
}

#[test]
fn each_half_of_a_big_endian_complex_is_swapped() {
    let bytes = [1f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    let x: Tensor<(), Complex32> = read_only_array(make_npy("'>c8'", "()", &bytes));
    assert_eq!(x.item(), Complex32::new(1.0, 2.0));
}

#[test]
fn any_byte_but_zero_is_true() {
    let file = make_npy("'|b1'", "(3,)", &[0, 1, 98]);
    for bytes in [make_zip(&[("a.npy", &file)]), file] {
        let x: Tensor<shape![3], bool> = read_only_array(bytes);
        assert_eq!(x.cast::<u8>(), [0, 1, 1]);
    }
}

#[test]
fn data_reads_at_any_alignment() {
    for padding in 0..8 {
        let header = r#"{"w":{"dtype":"F64","shape":[1],"data_offsets":[0,8]}}"#.to_owned()
            + &" ".repeat(padding);
        let x: Tensor<shape![1], f64> =
            read_only_array(make_safetensors(&header, &2.5f64.to_le_bytes()));
        assert_eq!(x, [2.5]);
    }
}

#[test]
fn a_large_file_reads_in_chunks() {
    let directory = tempfile::tempdir().unwrap();
    let (path, len) = (directory.path().join("x"), 1_300_001);
    let data: Vec<u8> = (0..len).flat_map(i32::to_be_bytes).collect();
    let file = make_npy("'>i4'", &format!("({len},)"), &data);
    for bytes in [make_zip(&[("a.npy", &file)]), file] {
        std::fs::write(&path, bytes).unwrap();
        let x: Tensor<shape![Batch], i32> = io::load(&path).unwrap();
        assert!(x.iter().copied().eq(0..len));
    }
}

#[test]
fn a_mismatch_names_the_file_the_array_and_both_sides() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.npz");
    let x = tensor![[1.5f64, 2.0, 3.0]];
    ArrayWriter::new()
        .add("bias", &x)
        .add("model.layer.weight", &x)
        .save(&path, Format::Npz)
        .unwrap();
    let file = ArrayReader::open(&path).unwrap();
    let format_error =
        |error: io::FileError| error.to_string().replace(&*path.to_string_lossy(), "FILE");

    assert_eq!(
        format_error(
            file.get::<Tensor<shape![Batch, 4], f64>>("bias")
                .unwrap_err()
        ),
        r#"FILE: array "bias": expected the shape [Batch, 4], but found [1, 3]"#
    );
    assert_eq!(
        format_error(file.get::<Tensor<shape![Batch, 3]>>("bias").unwrap_err()),
        r#"FILE: array "bias": expected f32 elements, but found f64; to convert them, call `get_cast` instead"#
    );
    assert_eq!(
        file.get_cast::<Tensor<shape![Batch, 3]>>("bias")
            .unwrap()
            .to_vec(),
        [1.5, 2.0, 3.0]
    );
    assert_eq!(
        format_error(file.get::<AnyTensor>("weight").unwrap_err()),
        r#"FILE: no array is named "weight"; the nearest names are "model.layer.weight", "bias""#
    );
    assert_eq!(
        format_error(io::load::<AnyTensor>(&path).unwrap_err()),
        r#"FILE: it holds 2 arrays, so pick one with `ArrayReader::get`: "bias", "model.layer.weight""#
    );
}

#[test]
fn a_mapped_tensor_shares_the_file_and_outlives_its_replacement() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("w.safetensors");
    let save = |x: &Tensor<_>| {
        ArrayWriter::new()
            .add("odd", &tensor![1u8])
            .add("w", x)
            .save(&path, Format::Safetensors)
            .unwrap()
    };
    save(&ones([100_000]));
    // SAFETY: the file is only ever replaced.
    let file = unsafe { ArrayReader::mmap(&path) }.unwrap();
    let (mut x, y): (Tensor<(Dyn,)>, Tensor<(Dyn,)>) =
        with_allocation_limit(1000, || (file.get("w").unwrap(), file.get("w").unwrap()));
    assert_eq!(
        x.as_slice().unwrap().as_ptr(),
        y.as_slice().unwrap().as_ptr()
    );
    drop(file);
    save(&zeros([1]));
    x += 1.0;
    assert_eq!([x.sum_all().item(), y.sum_all().item()], [2e5, 1e5]);
}

#[test]
fn one_unreadable_array_does_not_hide_the_others() {
    let (valid, invalid) = (
        make_npy("'|u1'", "()", &[7]),
        make_npy("'|O'", "(1,)", b"pickle"),
    );
    let members = [
        ("bad.npy", &invalid[..]),
        ("good.npy", &valid),
        ("__MACOSX/._good.npy", b"x"),
        ("notes.txt", b"x"),
    ];
    let file = ArrayReader::from_bytes(make_zip(&members)).unwrap();
    assert!(file.names().eq(["bad", "good"]));
    assert_eq!(file.describe("good").unwrap().0, DType::U8);
    assert_eq!(
        file.describe("bad").unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn each_error_names_its_cause_and_takes_little_memory() {
    let entry = |dtype, shape, end: u64| {
        format!(r#"{{"w":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}}}"#)
    };
    let huge = make_npy("'<f4'", "(1000000000,)", &[0; 8]);
    let mut wrong_size_zip = make_zip(&[("a.npy", &huge)]);
    let directory = wrong_size_zip
        .windows(4)
        .position(|bytes| bytes == b"PK\x01\x02")
        .unwrap();
    wrong_size_zip[directory + 24..][..4].copy_from_slice(&(u32::MAX - 1).to_le_bytes());
    let cases = [
        (vec![], "empty"),
        (
            b"a,b\n1,2\n".to_vec(),
            "is not a .npy, .npz or .safetensors file",
        ),
        (
            b"version https://git-lfs.github.com/spec/v1".to_vec(),
            "Git LFS",
        ),
        (b"\x80\x04\x95".to_vec(), "pickle"),
        (make_zip(&[("model/data.pkl", b"")]), "torch.save"),
        (
            b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(),
            "claims 4294967295 bytes",
        ),
        (make_npy_with_header(4, "{}", &[]), "version 4.0"),
        (
            make_npy("'<f4'", "(4294967296, 4294967296)", &[]),
            "too many elements",
        ),
        (
            make_npy("'<f4'", "(0xffffffffff, 0xffffffffff)", &[]),
            "too many elements",
        ),
        (
            make_npy("'<c16'", "(4611686018427387904,)", &[]),
            "too many elements",
        ),
        (make_npy("'<f4'", "(-1,)", &[]), "cannot be counted"),
        (
            make_npy("'<f4'", &format!("({})", "1+1,".repeat(64)), &[]),
            "cannot be read",
        ),
        (make_npy("'<f4'", "None", &[]), "cannot be read"),
        (make_npy("'<f4'", &"(".repeat(5000), &[]), "cannot be read"),
        (make_npy("[('a', '<f4')]", "(1,)", &[0; 4]), "structured"),
        (make_npy("'|O'", "(1,)", &[0; 8]), "pickled"),
        (make_npy("'<U3'", "()", &[0; 12]), "text"),
        (make_npy("'<M8[ns]'", "()", &[0; 8]), "times"),
        (
            make_npy("'|u1'", "(1, 1, 1, 1, 1, 1, 1)", &[0]),
            "7 axes, and the limit is 6",
        ),
        (
            make_zip(&[("a.npy", &huge)]),
            "needs 4000000000 bytes, but there are 8",
        ),
        (wrong_size_zip, "cut short"),
        (huge, "needs 4000000000 bytes, but there are 8"),
        (b"\0\0\0\x05\0\0\0\0{}".to_vec(), "claims 83886080 bytes"),
        (
            make_safetensors(&entry("U8", "[4000000000]", 4000000000), &[0]),
            "cut short",
        ),
        (
            make_safetensors(&entry("F32", "[4294967296,4294967296]", 0), &[]),
            "overflow",
        ),
        (
            make_safetensors(&entry("F32", "[0,4294967296,4294967296]", 0), &[]),
            "too many elements",
        ),
        (
            make_safetensors(&entry("F8_E4M3", "[1]", 1), &[0]),
            "F8_E4M3",
        ),
    ];
    for (bytes, cause) in cases {
        let message = with_allocation_limit(1 << 20, || read_all(&bytes))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(cause),
            "{message:?} does not contain {cause:?}"
        );
    }
}
