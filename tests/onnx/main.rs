//! The options and errors of the ONNX export. The Python scripts in this directory run the exported models.

mod symbolic_sizes;

use shapewise::io::{ErrorKind, FileError, OnnxExport};
use shapewise::nn::{Init, Linear};
use shapewise::prelude::*;
use std::fs;

dims! { Batch; Width = 32 }

type Rows<B = Heap> = Tensor<shape![Batch, Width], f32, B>;

fn make_rows() -> Rows {
    full((Batch(3), Width), 1.0)
}

/// The model's bytes as text, in which names can be searched.
fn export_text(export: OnnxExport) -> Result<String, FileError> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("model.onnx");
    let result = export.save(&path);
    assert_eq!(
        fs::read_dir(&directory)?.count(),
        usize::from(result.is_ok())
    );
    result?;
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

fn apply_layer(layer: &Linear<Width, Width, Graph>, x: &Rows<Graph>) -> Rows<Graph> {
    layer.forward(x)
}

#[test]
fn names_of_weights_inputs_and_dims_are_written() {
    let layer = Linear::new(&Init::blank());
    let forward = compile(apply_layer);
    let text = export_text(
        forward
            .to_onnx(&layer, &make_rows())
            .input_names(["weight"])
            .output_names(["é \"../\n"]),
    )
    .unwrap();
    for name in ["weight_1", "bias", "Batch", "é \"../\n"] {
        assert!(text.contains(name), "{name:?} is missing");
    }
    let text = export_text(forward.to_onnx(&layer, &make_rows()).weight_arguments([])).unwrap();
    assert!(text.contains("arg0.weight") && text.contains("output0"));
}

#[test]
fn invalid_options_are_errors() {
    let x = make_rows();
    let negate = compile(|x: &Rows<Graph>| -x);
    for (export, expected) in [
        (negate.to_onnx(&x).input_names([""]), ErrorKind::Unsupported),
        (
            negate.to_onnx(&x).input_names(["x"]).output_names(["x"]),
            ErrorKind::Unsupported,
        ),
        (
            negate.to_onnx(&x).input_names(["x", "y"]),
            ErrorKind::Mismatch,
        ),
        (
            negate.to_onnx(&x).output_names(["x", "y"]),
            ErrorKind::Mismatch,
        ),
        (
            negate.to_onnx(&x).weight_arguments([1]),
            ErrorKind::Mismatch,
        ),
    ] {
        assert_eq!(export_text(export).unwrap_err().kind(), expected);
    }
}

#[test]
fn changed_argument_is_an_output() {
    let mut x = make_rows();
    let double = compile(|x: &mut Rows<Graph>| *x = &*x * 2.0);
    assert!(
        export_text(double.to_onnx(&mut x).input_names(["state"]))
            .unwrap()
            .contains("state.updated")
    );
    assert!(
        export_text(double.to_onnx(&mut x).weight_arguments([0]))
            .unwrap()
            .contains("arg0.updated")
    );
    assert_eq!(x, make_rows());
}

#[test]
fn unsupported_op_is_reported_with_its_line() {
    let line = line!() + 1;
    let invert = compile(|x: &Tensor<shape![2, 2], f32, Graph>| x.inverse());
    let error = export_text(invert.to_onnx(&Tensor::ones())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(
        error
            .to_string()
            .contains(&format!("`inverse` at {}:{line}:", file!())),
        "{error}"
    );
}

#[test]
fn size_that_is_read_as_a_number_is_an_error() {
    let scale = compile(|x: &Rows<Graph>| x * x.sizes()[0] as f32);
    let error = export_text(scale.to_onnx(&make_rows())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(
        error.to_string().contains("depends on the size of Batch"),
        "{error}"
    );
}

#[test]
fn decomposition_that_reads_a_symbolic_size_is_an_error() {
    let along_batch = compile(|x: &Rows<Graph>| x.cumprod::<Batch>().sum_all().grad(x));
    let error = export_text(along_batch.to_onnx(&make_rows())).unwrap_err();
    assert!(
        error
            .to_string()
            .contains(&format!("`cumprod_gradient` at {}", file!())),
        "{error}"
    );
    let along_width = compile(|x: &Rows<Graph>| x.cumprod::<Width>().sum_all().grad(x));
    export_text(along_width.to_onnx(&make_rows())).unwrap();
}

#[test]
fn external_data_is_aligned_and_in_row_major_order() {
    let directory = tempfile::tempdir().unwrap();
    let first = Tensor::<shape![20, 20]>::from_fn(|[row, column]| (20 * row + column) as f32);
    let second = first.clone().t();
    compile(
        |left: &Tensor<shape![20, 20], f32, Graph>, right: &Tensor<shape![20, 20], f32, Graph>| {
            left + right
        },
    )
    .to_onnx(&first, &second)
    .weight_arguments([0, 1])
    .external_data()
    .save(directory.path().join("a b.onnx"))
    .unwrap();
    let mut expected = Vec::from_iter(first.iter().flat_map(|value| value.to_le_bytes()));
    expected.resize(4096, 0);
    expected.extend(second.iter().flat_map(|value| value.to_le_bytes()));
    assert_eq!(
        fs::read(directory.path().join("a b.onnx.data")).unwrap(),
        expected
    );
}
