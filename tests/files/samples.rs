//! Files built byte by byte from the formats' specifications, and tensors of every type.

use shapewise::io::{ArrayReader, FileError};
use shapewise::prelude::*;
use shapewise::{Complex32, Complex64, Primitive, bf16, f16};
use std::io::{Cursor, Write};

pub fn make_npy_with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u32 + 1).to_le_bytes();
    let len = if version == 1 { &len[..2] } else { &len[..] };
    [
        b"\x93NUMPY",
        &[version, 0][..],
        len,
        header.as_bytes(),
        b"\n",
        data,
    ]
    .concat()
}

pub fn make_npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    make_npy_with_header(
        1,
        &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"),
        data,
    )
}

pub fn make_safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

pub fn make_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn read_all(bytes: &[u8]) -> Result<Vec<AnyTensor>, FileError> {
    let file = ArrayReader::from_reader(bytes)?;
    file.names().map(|name| file.get(name)).collect()
}

/// The numbers 0 to 23, as each type and through each kind of view. `check.py` builds the same.
pub fn every_type_and_view() -> Vec<(String, AnyTensor)> {
    fn make_views<T: Primitive>(x: Tensor<shape![2, 3, 4], T>) -> Vec<(String, AnyTensor)> {
        let row = x.select::<Axis<0>>(1).select::<Axis<0>>(2);
        let views: [(_, AnyTensor); _] = [
            ("plain", x.clone().into()),
            ("permuted", x.permute::<Axes3<2, 0, 1>>().into()),
            ("flipped", x.flip::<Axis<1>>().into()),
            ("sliced", x.slice::<Axis<2>>(1, Dyn(2)).into()),
            ("broadcast", row.broadcast((Size::<2>, Size::<4>)).into()),
            ("scalar", row.select::<Axis<0>>(3).into()),
            ("empty", x.slice::<Axis<1>>(1, Dyn(0)).into()),
        ];
        views
            .map(|(view, x)| (format!("{}-{view}", x.dtype()), x))
            .into()
    }
    let x = Tensor::<shape![24]>::arange().reshape::<shape![2, 3, 4]>();
    let z = x.map(|x| Complex32::new(x, -2.0 * x));
    macro_rules! make_views_of_types {
        ($($type:ty),*) => { [$(make_views(x.cast::<$type>()),)* make_views(z.cast::<Complex64>()), make_views(z)].concat() };
    }
    make_views_of_types!(
        bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64
    )
}
