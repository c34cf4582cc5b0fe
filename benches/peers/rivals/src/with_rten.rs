//! rten runs the same ONNX model as ONNX Runtime does, so it gets its fusions.

use rten::{Model, ModelOptions, Value};
use rten_tensor::{Tensor, TensorView, prelude::*};
use worker::{Case, Job, widen};

fn embed(case: &Case, model: Model) -> Option<Job> {
    let ids =
        ["input_ids", "attention_mask", "token_type_ids"].map(|name| model.node_id(name).unwrap());
    let text = |index: usize| {
        let tokens =
            Tensor::from_data(&case.shapes[index], case.elements::<f32>(index)).map(|&x| x as i32);
        [tokens.clone(), tokens.map(|_| 1), tokens.map(|_| 0)]
    };
    let texts: Vec<_> = (0..case.shapes.len()).map(text).collect();
    Job::new(
        (model, texts),
        move |(model, texts)| {
            let run = |_, text: &[Tensor<i32>; 3]| {
                model
                    .run(
                        ids.into_iter()
                            .zip(text.iter().map(|x| x.view().into()))
                            .collect(),
                        model.output_ids(),
                        None,
                    )
                    .unwrap()
            };
            texts.iter().fold(vec![], run)
        },
        |outputs| match &outputs[0] {
            Value::FloatTensor(x) => worker::pooled(&widen(x.iter()), x.size(1)),
            _ => unreachable!("the states are floats"),
        },
    )
}

pub fn prepare(case: &Case) -> Option<Job> {
    let path = case.directory.join("model.onnx");
    if case.double || !path.exists() {
        return None;
    }
    let model = ModelOptions::with_all_ops()
        .prepack_weights(true)
        .load_file(path)
        .unwrap();
    if case.op.starts_with("minilm") {
        return embed(case, model);
    }
    let inputs: Vec<_> = (model.input_ids().iter().enumerate())
        .map(|(index, &id)| {
            (
                id,
                case.shapes[index].clone(),
                case.buffer::<f32>(index),
                case.skip,
            )
        })
        .collect();
    Job::new(
        (model, inputs),
        |(model, inputs)| {
            let views = inputs.iter().map(|(id, shape, buffer, skip)| {
                (*id, TensorView::from_data(shape, &buffer[*skip..]).into())
            });
            model
                .run(views.collect(), model.output_ids(), None)
                .unwrap()
        },
        |outputs| match &outputs[0] {
            Value::FloatTensor(x) => widen(x.iter()),
            Value::Int32Tensor(x) => x.iter().map(|&x| x.into()).collect(),
            _ => unreachable!("no row has another type"),
        },
    )
}
