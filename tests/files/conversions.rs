//! Conversions that would overflow are errors, in the casting loaders and in checkpoints.

use shapewise::io::{ArrayReader, ArrayWriter, ErrorKind, Format};
use shapewise::prelude::*;
use shapewise::{Complex32, Complex64, Primitive, bf16, f16};

fn create_file<T: Primitive>(value: T, format: Format) -> ArrayReader {
    let mut elements = vec![T::from_bool(true); 100];
    elements[67] = value;
    let mut bytes = vec![];
    let array = AnyTensor::from_vec(&[100], elements).unwrap();
    ArrayWriter::new()
        .add("0", &array)
        .write(&mut bytes, format)
        .unwrap();
    ArrayReader::from_bytes(bytes).unwrap()
}

#[track_caller]
fn check_boundary<Source: Primitive, Target: Primitive>(fits: &[Source], overflows: &[Source]) {
    let read = |value| create_file(value, Format::Npz).only_cast::<Tensor<(Dyn,), Target>>();
    for &value in fits {
        assert!(read(value).is_ok(), "{value:?}");
    }
    for &value in overflows {
        assert_eq!(
            read(value).err().map(|error| error.kind()),
            Some(ErrorKind::Mismatch),
            "{value:?}"
        );
    }
}

#[test]
fn a_casting_loader_accepts_exactly_the_values_that_fit() {
    check_boundary::<i64, u8>(&[0, 255], &[-1, 256]);
    check_boundary::<i8, u8>(&[127], &[-1]);
    check_boundary::<f32, u8>(&[-0.9, 255.9], &[-1.0, 256.0, f32::NAN, f32::INFINITY]);
    check_boundary::<u64, i64>(&[i64::MAX as u64], &[1 << 63]);
    let limit = 2f64.powi(63);
    check_boundary::<f64, i64>(&[-limit, limit.next_down()], &[limit, (-limit).next_down()]);
    check_boundary::<f16, i64>(&[f16::MAX], &[f16::INFINITY]);
    check_boundary::<u16, f16>(&[65519], &[65520]);
    check_boundary::<f32, f16>(
        &[65519.996, 1e-30, f32::NAN, f32::NEG_INFINITY],
        &[65520.0, -65520.0],
    );
    check_boundary::<f32, bf16>(
        &[f32::from_bits(0x7f7f_7fff)],
        &[f32::from_bits(0x7f7f_8000), f32::MIN],
    );
    let midpoint = f64::from(f32::MAX) + 2f64.powi(103);
    assert!((midpoint as f32).is_infinite() && (midpoint.next_down() as f32).is_finite());
    check_boundary::<f64, f32>(&[midpoint.next_down()], &[midpoint, f64::MAX]);
    check_boundary::<Complex64, Complex32>(
        &[Complex64::new(1e38, -1e38)],
        &[Complex64::new(0.0, 1e39)],
    );
}

#[test]
fn a_checkpoint_converts_what_fits_and_otherwise_changes_nothing() {
    let mut floats = (Tensor::<_, f16>::zeros_of([100]),);
    let error = floats
        .load_from(&create_file(bf16::from_f32(1e5), Format::Safetensors), Some)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"array "0": converting bf16 to f16 would overflow: 99840.0 is out of range"#
    );
    assert_eq!(floats.0[[0]], f16::ZERO);

    let mut integers = (Tensor::<_, i16>::zeros_of([100]),);
    assert!(
        integers
            .load_from(&create_file(32768i64, Format::Safetensors), Some)
            .is_err()
    );
    integers
        .load_from(&create_file(-32768i64, Format::Safetensors), Some)
        .unwrap();
    assert_eq!([integers.0[[0]], integers.0[[67]]], [1, -32768]);
}
