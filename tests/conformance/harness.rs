//! Runs the generated cases on inputs in several layouts, and compares their outputs with the expected ones.

use serde_json::Value;
use shapewise::Primitive;
use shapewise::io::OnnxExport;
use shapewise::prelude::*;
use std::panic;
use std::path::PathBuf;
use std::process::ExitCode;

pub type Case = fn(&Inputs) -> Vec<Outcome>;
type Tensor6d<T> = Tensor<(Dyn, Dyn, Dyn, Dyn, Dyn, Dyn), T>;

#[derive(Clone, Copy, Debug)]
enum InputLayout {
    Contiguous,
    Permuted,
    Reversed,
    Offset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Eager,
    Compiled,
    Gradient,
}

pub struct Inputs<'a> {
    fields: &'a Value,
    layout: InputLayout,
    pub way: Way,
    /// Where the exported model goes, without the extension.
    export_path: Option<PathBuf>,
}

fn parse_sizes(tensor: &Value) -> Vec<usize> {
    serde_json::from_value(tensor["shape"].clone()).unwrap()
}

pub fn element<T: Primitive>(value: &Value) -> T {
    match value {
        Value::Bool(value) => value.cast(),
        Value::String(special) => special.parse::<f64>().unwrap().cast(),
        _ => (value
            .as_i64()
            .map(i64::cast)
            .or(value.as_u64().map(u64::cast)))
        .unwrap_or_else(|| value.as_f64().unwrap().cast()),
    }
}

impl Inputs<'_> {
    /// Saves the model as `.onnx`, or the error of the export as `.error`.
    pub fn export(&self, export: OnnxExport) {
        if let Some(path) = &self.export_path
            && let Err(error) = export
                .weight_arguments([])
                .save(path.with_added_extension("onnx"))
        {
            std::fs::write(path.with_added_extension("error"), error.to_string()).unwrap();
        }
    }

    pub fn get<S: StaticShape, T: Primitive>(&self, index: usize) -> Tensor<S, T> {
        // This only drops axes of size 1, which keeps the strides.
        self.read_with_layout(&self.fields["inputs"][index])
            .reshape_dyn(S::default())
    }

    pub fn cotangent<S: StaticShape, T: Primitive>(&self) -> Tensor<S, T> {
        self.read_with_layout(&self.fields["cotangent"])
            .reshape_dyn(S::default())
    }

    fn read_with_layout<T: Primitive>(&self, tensor: &Value) -> Tensor6d<T> {
        let mut padded = [1; 6];
        padded[6 - parse_sizes(tensor).len()..].copy_from_slice(&parse_sizes(tensor));
        let x = Tensor6d::from_vec(
            padded,
            tensor["data"]
                .as_array()
                .unwrap()
                .iter()
                .map(element)
                .collect(),
        )
        .unwrap();
        let permute = |x: Tensor6d<T>| x.permute::<Axes6<5, 4, 3, 2, 1, 0>>();
        let reverse = |x: Tensor6d<T>| {
            x.flip::<Axis<2>>()
                .flip::<Axis<3>>()
                .flip::<Axis<4>>()
                .flip::<Axis<5>>()
        };
        match self.layout {
            InputLayout::Contiguous => x,
            InputLayout::Permuted => permute(permute(x).contiguous()),
            InputLayout::Reversed => reverse(reverse(x).contiguous()),
            InputLayout::Offset => {
                let wide = x.pad::<Axis<5>, 3, 2>(Pad::Constant(T::from_f64(77.0)));
                wide.slice::<Axis<5>>(3, Dyn(padded[5]))
            }
        }
    }
}

pub struct Outcome {
    dtype: String,
    sizes: Vec<usize>,
    /// Each element as a float, and as an integer.
    values: Vec<(f64, u64)>,
}

/// The outcome of each tensor in `results`.
pub fn outcomes(results: &impl Results) -> Vec<Outcome> {
    results.outcomes()
}

pub trait Results {
    fn outcomes(&self) -> Vec<Outcome>;
}

macro_rules! results {
    ($(($($shape:ident $element:ident $index:tt)*))*) => {$(
        impl<$($shape: Shape, $element: Primitive),*> Results for ($(Tensor<$shape, $element, crate::Target>,)*) {
            fn outcomes(&self) -> Vec<Outcome> {
                vec![$(Outcome::new(self.$index.sizes().to_vec(), self.$index.to_vec())),*]
            }
        }
    )*};
}

results! { (A T 0) (A T 0 B U 1) (A T 0 B U 1 C V 2) (A T 0 B U 1 C V 2 D W 3) (A T 0 B U 1 C V 2 D W 3 E X 4) }

impl Outcome {
    fn new<T: Primitive>(sizes: Vec<usize>, values: Vec<T>) -> Self {
        Self {
            dtype: T::DTYPE.unwrap().to_string(),
            sizes,
            values: values.iter().map(|x| (x.cast(), x.cast())).collect(),
        }
    }

    fn compare(&self, expected: &Value) -> Result<(), String> {
        if expected["dtype"] != self.dtype || parse_sizes(expected) != self.sizes {
            return Err(format!(
                "{} {:?}, not {} {}",
                self.dtype, self.sizes, expected["dtype"], expected["shape"]
            ));
        }
        for (index, (&(float, integer), value)) in self
            .values
            .iter()
            .zip(expected["data"].as_array().unwrap())
            .enumerate()
        {
            let expected_value: f64 = element(value);
            let is_close = |absolute: f64, relative: f64| {
                float == expected_value
                    || float.is_nan() && expected_value.is_nan()
                    || expected_value.is_finite()
                        && (float - expected_value).abs()
                            <= absolute + relative * expected_value.abs()
            };
            let is_match = match &*self.dtype {
                "f16" | "bf16" => is_close(1e-3, 2e-3),
                "f32" | "f64" => is_close(1e-6, 1e-4),
                _ => integer == element::<u64>(value),
            };
            if !is_match {
                return Err(format!("element {index} is {float}, not {value}"));
            }
        }
        Ok(())
    }
}

/// Unlike a panic of the library, this does not count as an expected error.
struct Untranslated(&'static str);

pub fn untranslated(feature: &'static str) -> Vec<Outcome> {
    panic::panic_any(Untranslated(feature))
}

/// `DIRECTORY/INDEX.WAY`, if the second command-line argument is a directory. The files of earlier runs are removed.
fn prepare_export_path(index: usize, way: Way) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::args_os().nth(2)?).join(format!("{index}.{way:?}"));
    for extension in ["onnx", "error"] {
        _ = std::fs::remove_file(path.with_added_extension(extension));
    }
    Some(path)
}

fn check(
    case: Case,
    index: usize,
    fields: &Value,
    layout: InputLayout,
    way: Way,
) -> Result<(), String> {
    let expected = fields[if way == Way::Gradient {
        "gradients"
    } else {
        "outputs"
    }]
    .as_array();
    let outputs: Option<Vec<_>> =
        expected.map(|all| all.iter().filter(|each| !each.is_null()).collect());
    let expects_error = fields["refused"] == true;
    match panic::catch_unwind(|| {
        case(&Inputs {
            fields,
            layout,
            way,
            export_path: matches!(layout, InputLayout::Contiguous)
                .then(|| prepare_export_path(index, way))
                .flatten(),
        })
    }) {
        Ok(_) if expects_error => Err("expected an error, but the case succeeded".into()),
        Ok(outcomes) if Some(outcomes.len()) != outputs.as_ref().map(Vec::len) => {
            Err("the number of outputs differs".into())
        }
        Ok(outcomes) => outcomes
            .iter()
            .zip(outputs.unwrap())
            .try_for_each(|(outcome, expected)| outcome.compare(expected)),
        Err(payload) => match payload.downcast::<Untranslated>() {
            Ok(untranslated) => Err(format!("there is no translation for {}", untranslated.0)),
            Err(_) if expects_error => Ok(()),
            Err(payload) => Err(payload
                .downcast_ref::<&str>()
                .map(|text| text.to_string())
                .or(payload.downcast_ref().cloned())
                .unwrap_or_default()),
        },
    }
}

pub fn run(cases: &[Case]) -> ExitCode {
    use InputLayout::*;
    let file = std::fs::read_to_string(std::env::args_os().nth(1).unwrap()).unwrap();
    panic::set_hook(Box::new(|_| ()));
    let mut failure_count = 0;
    for (index, (&case, line)) in cases
        .iter()
        .zip(file.lines().filter(|line| !line.trim().is_empty()))
        .enumerate()
    {
        let fields: Value = serde_json::from_str(line).unwrap();
        let ways = [Way::Eager, Way::Compiled, Way::Gradient]
            .into_iter()
            .filter(|&way| way != Way::Gradient || fields["cotangent"].is_object());
        let mut configurations = ways
            .flat_map(|way| [Contiguous, Permuted, Reversed, Offset].map(|layout| (way, layout)));
        if let Some((configuration, reason)) = configurations.find_map(|configuration| {
            Some((
                configuration,
                check(case, index, &fields, configuration.1, configuration.0).err()?,
            ))
        }) {
            println!(
                "FAILED {} {configuration:?}: {reason}",
                fields["name"].as_str().unwrap_or_default()
            );
            failure_count += 1;
        }
    }
    println!(
        "{} passed, {failure_count} failed",
        cases.len() - failure_count
    );
    ExitCode::from(u8::from(failure_count > 0))
}
