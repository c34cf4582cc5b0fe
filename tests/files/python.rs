use crate::samples::every_type_and_view;
use shapewise::DType;
use shapewise::io::{ArrayWriter, Format, save_npy};
use std::path::PathBuf;

#[test]
#[ignore = "tests/python/check.py runs it, and checks the files"]
fn write_for_python() {
    let directory = PathBuf::from(std::env::var_os("FOLDER").unwrap());
    let arrays = every_type_and_view();
    let (mut numpy, mut safetensors) = (ArrayWriter::new(), ArrayWriter::new());
    for (name, array) in &arrays {
        if array.dtype() != DType::Bf16 {
            save_npy(directory.join(format!("{name}.npy")), array).unwrap();
            numpy.add(format!("größe/\"{name}"), array);
        }
        if array.dtype() != DType::Complex64 {
            safetensors.add(format!("größe/\"{name}"), array);
        }
    }
    numpy
        .save(directory.join("plain.npz"), Format::Npz)
        .unwrap();
    numpy
        .save(directory.join("compressed.npz"), Format::CompressedNpz)
        .unwrap();
    safetensors
        .metadata("format", "pt")
        .save(directory.join("all.safetensors"), Format::Safetensors)
        .unwrap();
}
