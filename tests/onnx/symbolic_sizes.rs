//! Exports ops on symbolic sizes and extreme values, with our results at other sizes than the traced ones.
//! `conformance.py target/tmp/onnx/cases.jsonl target/tmp/onnx` compares ONNX Runtime's results with those.

use serde_json::{Value, json};
use shapewise::prelude::*;
use shapewise::{Primitive, bf16};
use std::{fs, path::Path};

dims! { Row; Column }

type Grid<T, B = Heap> = Tensor<shape![Row, Column], T, B>;

const FLOATS: &[f32] = &[
    1.5,
    f32::NAN,
    -0.0,
    0.0,
    f32::INFINITY,
    -2.5,
    1e19,
    1.5,
    f32::NEG_INFINITY,
    300.0,
    -3e9,
];
const FINITE: &[f32] = &[1.5, -0.25, 3.0, 0.5, -2.0, 0.75, 1.25];
const SIGNED: &[i64] = &[
    i64::MIN,
    -1,
    3,
    i64::MAX,
    64,
    -7,
    (1 << 53) + 1,
    5,
    1 << 31,
    1 << 53,
    2,
];
const UNSIGNED: &[u64] = &[u64::MAX, 1, 3, 1 << 63, 64, 7, (1 << 53) + 1];
const BYTES: &[i8] = &[-128, -1, 3, 127, 8, -7, 2];

fn make_grid<T: Primitive>(values: &[T], [rows, columns]: [usize; 2]) -> Grid<T> {
    Tensor::from_fn_of((Row(rows), Column(columns)), |[row, column]| {
        values[(row * columns + column) % values.len()]
    })
}

fn describe_tensor<S: Shape, T: Primitive>(tensor: &Tensor<S, T>) -> Value {
    let dtype = T::DTYPE.unwrap().to_string();
    let data = Vec::from_iter(
        tensor
            .to_vec()
            .into_iter()
            .map(|value| match dtype.as_bytes() {
                [b'u', ..] => json!(value.cast::<u64>()),
                [b'i', ..] | b"bool" => json!(value.cast::<i64>()),
                _ => json!(value.cast::<f64>().to_string()),
            }),
    );
    json!({"dtype": dtype, "shape": tensor.sizes().to_vec(), "data": data})
}

#[test]
fn ops_export_with_symbolic_sizes() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("onnx");
    fs::create_dir_all(&directory).unwrap();
    let mut lines = vec![];
    macro_rules! export_cases {
        ($values:ident: $element:ty, $sizes:expr, |$x:ident| $($body:expr;)*) => {$({
            let function = compile(|$x: &Grid<$element, Graph>| $body);
            for sizes in $sizes {
                let path = directory.join(format!("{}.Compiled.onnx", lines.len()));
                function.to_onnx(&make_grid($values, [3, 4])).save(path).unwrap();
                let input = make_grid($values, sizes);
                let name = format!("{} of {} {sizes:?}", stringify!($body), stringify!($values));
                let output = describe_tensor(&function.run(&input));
                lines.push(json!({"name": name, "inputs": [describe_tensor(&input)], "outputs": [output]}).to_string());
            }
        })*};
    }
    let nonempty = [[5, 7], [1, 2]];
    let any = [[5, 7], [1, 2], [0, 2], [2, 0]];
    export_cases! { FLOATS: f32, any, |x|
        x.max::<Column>();
        x.relu();
        x.sigmoid();
        x.clamp(-1.0, 1.0);
        x.maximum(x.flip::<Column>());
        x.argsort::<Column>();
        x.argsort_descending::<Row>();
        x.signbit();
        x.cast::<i8>();
        x.cast::<i64>();
        x.cast::<u64>();
        x.softmax::<Column>();
    }
    export_cases! { FLOATS: f32, nonempty, |x|
        x.argmin_all();
        x.argmax::<Row>();
    }
    export_cases! { FINITE: f32, any, |x|
        x.cumprod::<Column>();
        x.cumsum::<Row>();
        x.mean::<Row>();
        x.roll::<Column>(3);
        x.tril(1);
        x.mish();
        x.mish().sum_all().grad(x);
        x.matmul(x.t());
        (x.cast::<bf16>() * x.cast::<bf16>()).cast::<f32>();
        (x.cumsum::<Row>() * x.softmax::<Column>()).sum_all().grad(x);
    }
    export_cases! { FINITE: f32, nonempty, |x|
        einsum!("ij,kj->ik", x, x).diagonal();
        x.flatten::<Row>().cumsum::<Axis<0>>();
        rearrange!(x.flatten::<Row>().cumsum::<Axis<0>>(), "(r c) -> c r");
        slice!(x, -1, 1..; -2);
        slice!(x, ..; 2, NewAxis, ..=-2);
    }
    export_cases! { SIGNED: i64, any, |x|
        x / x.roll::<Column>(-1);
        x % x.flip::<Column>();
        x >> x.flip::<Column>();
        x << x.flip::<Column>();
        x.maximum(x.flip::<Column>());
        x.max::<Column>();
        x.sum::<Column>();
        x.prod::<Row>();
        x.pow(x & 7);
        x.argsort::<Column>();
    }
    export_cases! { UNSIGNED: u64, any, |x|
        x % x.flip::<Column>();
        x >> x.flip::<Column>();
        x.lt(x.flip::<Column>());
        x.min::<Column>();
    }
    export_cases! { BYTES: i8, any, |x|
        x / x.roll::<Column>(-1);
        x * x;
        x.min::<Row>();
        x.gt(0).any::<Row>();
        x.gt(0).all::<Row>();
    }
    fs::write(directory.join("cases.jsonl"), lines.join("\n")).unwrap();
}
