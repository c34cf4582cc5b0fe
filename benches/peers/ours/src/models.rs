//! The rows of the pretrained models.

use super::graphs::read_shaped_input;
use super::read;
use shapewise::io::ArrayReader;
use shapewise::prelude::*;
use shapewise_models::{gpt2, minilm, resnet};
use worker::{Case, Job};

fn weights(case: &Case) -> ArrayReader {
    ArrayReader::open(case.directory.join("model.safetensors")).unwrap()
}

fn embed(case: &Case) -> Option<Job> {
    use minilm::*;
    let text = |index| read_shaped_input::<(Batch, Seq)>(case, index).cast::<i64>();
    let texts: Vec<_> = (0..case.shapes.len())
        .map(text)
        .map(|tokens| (tokens.ne(0), tokens))
        .collect();
    let inputs = (
        compile(MiniLm::forward),
        MiniLm::from_file(&weights(case)).unwrap(),
        texts,
    );
    Job::new(
        inputs,
        |(forward, model, texts)| {
            // A stream meets each length for the first time.
            if texts.len() > 1 {
                *forward = compile(MiniLm::forward);
            }
            texts
                .iter()
                .fold(None, |_, (is_real, tokens)| {
                    Some(forward.run(model, tokens, is_real))
                })
                .unwrap()
        },
        read,
    )
}

fn decode<W: Float>(case: &Case) -> Option<Job> {
    use gpt2::*;
    let (tokens, position) = (
        read_shaped_input::<(Batch, Seq)>(case, 0).cast::<i64>(),
        case.shapes[0][1] - 1,
    );
    let (model, mut cache, forward) = (
        Gpt2::<W>::from_file(&weights(case)).unwrap(),
        Cache::new(Batch(1), position + 1),
        compile(Gpt2::forward),
    );
    forward.run(&model, &mut cache, &tokens.slice::<Seq>(0, Seq(position)));
    Job::new(
        (forward, model, cache, tokens.slice::<Seq>(position, Seq(1))),
        move |(forward, model, cache, token)| {
            cache.rewind(position);
            forward.run(model, cache, token)
        },
        read,
    )
}

pub fn prepare(case: &Case) -> Option<Job> {
    match &*case.op {
        "minilm" | "minilm_stream" => embed(case),
        "gpt2" => decode::<f32>(case),
        "gpt2_bf16" => decode::<shapewise::bf16>(case),
        "resnet" => {
            let inputs = (
                compile(resnet::ResNet18::forward),
                resnet::ResNet18::from_file(&weights(case)).unwrap(),
                read_shaped_input(case, 0),
            );
            Job::new(
                inputs,
                |(forward, model, image)| forward.run(model, image),
                read,
            )
        }
        _ => None,
    }
}
