//! The literal forms here are stored formats: they must open in every later release.

use serde_json::{from_str, to_string};
use shapewise::prelude::*;
use shapewise::{Complex32, Complex64, Layout, bf16, f16};

#[test]
fn the_json_representation_is_stable() {
    let x = tensor![[0.1f32, f32::INFINITY], [f32::NEG_INFINITY, -0.0]].t();
    let json = r#"{"shape":[2,2],"data":{"f32":[0.1,"-inf","inf",-0.0]}}"#;
    assert_eq!(to_string(&x).unwrap(), json);
    assert_eq!(to_string(&x.view()).unwrap(), json);
    assert_eq!(from_str::<Matrix<2, 2>>(json).unwrap(), x);

    let z: Tensor<(), Complex32> =
        from_str(r#"{"data":{"Complex32":[[1,"NaN"]]},"shape":[]}"#).unwrap();
    assert!(z.item().re == 1.0 && z.item().im.is_nan());
    assert_eq!(
        to_string(&z).unwrap(),
        r#"{"shape":[],"data":{"Complex32":[[1.0,"NaN"]]}}"#
    );

    let layout = Layout::row_major(&[2, 3]).unwrap().flip(0).unwrap();
    let json = r#"{"shape":[2,3],"strides":[-3,1],"offset":3}"#;
    assert_eq!(to_string(&layout).unwrap(), json);
    assert_eq!(from_str::<Layout>(json).unwrap(), layout);
}

#[test]
fn the_binary_representation_is_stable() {
    let (x, bytes) = (tensor![1u16, 258], b"\x01\x02\x01\x03u16\x04\x01\0\x02\x01");
    assert_eq!(postcard::to_vec(&x).unwrap(), bytes);
    assert_eq!(
        postcard::from_bytes::<Tensor<shape![2], u16>>(bytes).unwrap(),
        x
    );
}

#[test]
fn every_type_round_trips_exactly() {
    let wide = Tensor::<shape![5, 7], f64>::randn(3) * 100.0;
    let x = AnyTensor::from(wide.t());
    macro_rules! make_arrays_of_types {
        ($($type:ty),*) => { [$(x.cast::<$type>(),)* tensor![f32::from_bits(0x15ae43fd)].into(), tensor![u64::MAX].into(), tensor![i64::MIN].into(), zeros([0, 2]).into()] };
    }
    for x in make_arrays_of_types!(
        bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, Complex32, Complex64
    ) {
        assert_eq!(from_str::<AnyTensor>(&to_string(&x).unwrap()).unwrap(), x);
        assert_eq!(
            postcard::from_bytes::<AnyTensor>(&postcard::to_vec(&x).unwrap()).unwrap(),
            x
        );
    }
}

#[test]
fn mismatched_data_is_rejected() {
    for (shape, data, cause) in [
        (
            "[3]",
            r#"{"f32":[1,2,3]}"#,
            "expected the shape [2], but found [3]",
        ),
        ("[2]", r#"{"f32":[1]}"#, "cannot fill the shape [2]"),
        (
            "[2]",
            r#"{"f64":[1,2]}"#,
            "expected f32 elements, but found f64",
        ),
        ("[2]", r#"{"f32":[1,1e39]}"#, "too large for f32"),
        ("[2]", r#"{"u8":[1,256]}"#, "256"),
        ("[2]", r#"{"f32":[1,null]}"#, "null"),
        ("[2]", r#"{"f8":[1,2]}"#, "not an element type"),
        ("[2]", r#"{"f32":[1,2],"f64":[]}"#, "one element type"),
        (
            "[4294967296,4294967296]",
            r#"{"f32":[]}"#,
            "too many elements",
        ),
    ] {
        let error = from_str::<Tensor<shape![2]>>(&format!(r#"{{"shape":{shape},"data":{data}}}"#))
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(from_str::<Layout>(r#"{"shape":[3],"strides":[-1],"offset":1}"#).is_err());
    assert!(from_str::<Layout>(r#"{"shape":[3],"strides":[1,1],"offset":0}"#).is_err());
}

#[test]
fn the_json_of_format_version_1_opens() {
    let expected = (
        tensor![[0.5, -2.0], [f32::INFINITY, 1e-40]],
        tensor![1.5, -3.0].cast::<bf16>(),
        tensor![Complex64::new(1.0, -2.0)],
        Layout::row_major(&[2, 3]).unwrap(),
    );
    assert_eq!(expected, from_str(include_str!("serde.json")).unwrap());
}
