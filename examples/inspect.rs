//! Lists the arrays in a `.npy`, `.npz` or `.safetensors` file.

use clap::{arg, value_parser};
use shapewise::io::ArrayReader;
use shapewise::prelude::*;
use shapewise::{Complex64, DType};
use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

type InspectResult = Result<(), Box<dyn Error>>;

/// Lists every array that can be read, and then reports the first that cannot.
fn print_arrays(file: &ArrayReader, out: &mut impl Write) -> InspectResult {
    let mut result = Ok(());
    for name in file.names() {
        match file.get::<AnyTensor>(name) {
            Ok(array) => {
                let (dtype, sizes) = (array.dtype(), array.sizes());
                let title = if name.is_empty() {
                    "array".into()
                } else {
                    format!("{name:?}")
                };
                writeln!(out, "{title}: {dtype} {sizes:?}")?;
                writeln!(out, "Tensor<shape!{sizes:?}, {dtype}>\n{array}\n")?;
            }
            Err(error) => result = result.and(Err(error)),
        }
    }
    Ok(result?)
}

fn get_numpy_name(dtype: DType) -> String {
    let kind = match dtype {
        DType::Bool => return "bool".into(),
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => "int",
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => "uint",
        DType::Bf16 => "bfloat",
        DType::Complex32 | DType::Complex64 => "complex",
        _ => "float",
    };
    format!("{kind}{}", 8 * dtype.size())
}

/// The elements in row-major order, as Python's `json` formats floats. A complex element gives two numbers.
fn format_elements(array: &AnyTensor) -> Vec<String> {
    let float = |x: f64| format!("{x:?}").replace("inf", "Infinity");
    match array.dtype() {
        // An `f64` would round these.
        DType::I64 => array
            .to_vec::<i64>()
            .iter()
            .map(|x| format!("{x}.0"))
            .collect(),
        DType::U64 => array
            .to_vec::<u64>()
            .iter()
            .map(|x| format!("{x}.0"))
            .collect(),
        DType::Complex32 | DType::Complex64 => array
            .to_vec::<Complex64>()
            .iter()
            .flat_map(|z| [z.re, z.im].map(float))
            .collect(),
        _ => array.to_vec().into_iter().map(float).collect(),
    }
}

fn print_json(file: &ArrayReader, out: &mut impl Write) -> InspectResult {
    let mut entries = Vec::new();
    for name in file.names() {
        let array: AnyTensor = file.get(name)?;
        entries.push(format!(
            r#"{}: {{"dtype": "{}", "shape": {:?}, "data": [{}]}}"#,
            serde_json::to_string(name)?,
            get_numpy_name(array.dtype()),
            array.sizes(),
            format_elements(&array).join(", ")
        ));
    }
    Ok(writeln!(
        out,
        r#"{{"arrays": {{{}}}}}"#,
        entries.join(", ")
    )?)
}

fn inspect(path: &Path, as_json: bool) -> InspectResult {
    let (file, mut out) = (ArrayReader::open(path)?, BufWriter::new(io::stdout()));
    if as_json {
        print_json(&file, &mut out)?
    } else {
        print_arrays(&file, &mut out)?
    }
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    let args = clap::Command::new("inspect")
        .about("Lists the arrays in a .npy, .npz or .safetensors file")
        .arg(arg!(<FILE>).value_parser(value_parser!(PathBuf)))
        .arg(arg!(--json "Print every element, as JSON"))
        .get_matches();
    let path: &PathBuf = args.get_one("FILE").expect("clap requires FILE");
    match inspect(path, args.get_flag("json")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
