//! Cloned dropout layers, and tied weights.

use shapewise::io::{ArrayReader, ArrayWriter, ErrorKind, Format};
use shapewise::nn::{Dropout, Embedding, Init};
use shapewise::prelude::*;

type Row<B = Heap> = Tensor<(Dyn,), f32, B>;

fn create_dropout() -> Dropout {
    Dropout::new(0.5, &Init::seeded(3))
}

fn draw_mask(layer: &Dropout) -> Row {
    layer.forward(&ones([4096]))
}

/// Clones of a layer, of its clones, and of whole lists, from before and after a draw.
fn create_clones() -> Vec<Dropout> {
    let mut layers = vec![vec![create_dropout(); 3]; 3].concat();
    layers.extend(layers.clone());
    layers.push(layers[0].clone());
    draw_mask(&layers[0]);
    layers.push(layers[0].clone());
    layers
}

#[test]
fn clones_draw_independent_masks() {
    let layers = create_clones();
    let masks: Vec<_> = layers.iter().chain(&layers).map(draw_mask).collect();
    for (index, mask) in masks.iter().enumerate() {
        for other in &masks[..index] {
            // Independent masks agree on half of the elements, with a standard deviation of 32.
            assert!((mask.eq(other).sum_all().item() - 2048).abs() < 200);
        }
    }
}

#[test]
fn clones_are_deterministic_and_leave_the_original_unchanged() {
    for (layer, same) in create_clones().iter().zip(&create_clones()) {
        assert_eq!(draw_mask(layer), draw_mask(same));
    }
    let cloned = create_dropout();
    let reference = create_dropout();
    for _ in 0..3 {
        draw_mask(&cloned.clone());
        assert_eq!(draw_mask(&cloned), draw_mask(&reference));
    }
}

#[test]
fn clones_resume_exactly() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("layers.safetensors");
    let layers = create_clones();
    let mut resumed = vec![Dropout::new(0.5, &Init::blank()); layers.len()];
    layers.snapshot().save(&path).unwrap();
    resumed.load(&path).unwrap();
    for (layer, resumed) in layers.iter().zip(&resumed) {
        assert_eq!(draw_mask(layer), draw_mask(resumed));
        assert_eq!(draw_mask(&layer.clone()), draw_mask(&resumed.clone()));
    }
}

#[test]
fn a_clone_in_a_compiled_function_draws_as_an_eager_one() {
    let apply = compile(|layer: &Dropout<Graph>, x: &Row<Graph>| layer.clone().forward(x));
    let compiled = create_dropout();
    let eager = create_dropout();
    for _ in 0..3 {
        assert_eq!(
            apply.run(&compiled, &ones([4096])),
            draw_mask(&eager.clone())
        );
    }
}

#[derive(Module)]
#[module(tied("head.weight" = "embed.weight"))]
struct LanguageModel<B: Backend = Heap> {
    embed: Embedding<Dyn, Dyn, B>,
}

fn create_model(init: &Init) -> LanguageModel {
    LanguageModel {
        embed: Embedding::new_of((Dyn(2), Dyn(2)), init),
    }
}

#[test]
fn a_tied_weight_is_stepped_once_and_saved_under_both_names() {
    let step = compile(|model: &mut LanguageModel<Graph>, sgd: &mut Sgd<Graph>| {
        let hidden = model.embed.forward(&Tensor::<(), i64, Graph>::scalar(0));
        let loss = hidden.matmul(model.embed.weight.t()).sum_all();
        sgd.step(model, &loss.grad(model));
    });
    let mut model = create_model(&Init::blank());
    model.embed.weight = Tensor::from_fn_of([2, 2], |[row, column]| (2 * row + column + 1) as f32);
    step.run(&mut model, &mut Sgd::new(1.0));
    // The loss is w0.w0 + w0.w1, whose gradients are 2 w0 + w1 and w0.
    assert_eq!(model.embed.weight.to_vec(), [-4.0, -6.0, 2.0, 2.0]);

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    let nested = vec![model];
    nested.save(&path).unwrap();
    assert!(
        ArrayReader::open(&path)
            .unwrap()
            .names()
            .eq(["0.embed.weight", "0.head.weight"])
    );
    let mut loaded = vec![create_model(&Init::blank())];
    loaded.load(&path).unwrap();
    assert_eq!(loaded[0].embed.weight, nested[0].embed.weight);
    assert_eq!(loaded.parameter_count(), 4);
}

#[test]
fn a_tied_weight_loads_from_either_name_but_not_from_differing_ones() {
    let weight = full([2, 2], 3.0);
    let other = full([2, 2], 4.0);
    let load = |writer: &ArrayWriter| {
        let mut bytes = vec![];
        writer.write(&mut bytes, Format::Safetensors).unwrap();
        let mut model = create_model(&Init::blank());
        let result = model.load_from(&ArrayReader::from_bytes(bytes).unwrap(), Some);
        result
            .map(|()| model.embed.weight)
            .map_err(|error| error.kind())
    };
    for name in ["embed.weight", "head.weight"] {
        assert_eq!(
            load(ArrayWriter::new().add(name, &weight)),
            Ok(weight.clone())
        );
    }
    assert_eq!(
        load(
            ArrayWriter::new()
                .add("embed.weight", &weight)
                .add("head.weight", &other)
        ),
        Err(ErrorKind::Mismatch)
    );
}
