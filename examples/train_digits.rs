//! Trains a small CNN on handwritten digits, saves it, and tests the reloaded copy.
//! See `digits/README.md` for the data.

mod device;

use indicatif::{ProgressBar, ProgressStyle};
use shapewise::io::ArrayReader;
use shapewise::nn::{BatchNorm, Conv2d, Dropout, Init, Linear, cross_entropy};
use shapewise::prelude::*;
use std::error::Error;

dims! { Batch; Image = 1797; Train = 1297; Test = 500; Side = 8; Digit = 10 }

type Images<B = Heap> = Tensor<shape![Batch, 1, Side, Side], f32, B>;
type Labels<B = Heap> = Tensor<shape![Batch], i64, B>;
type Conv3x3<In, Out, B> = Conv2d<In, Out, dim![3], Slide<1, 1>, B>;

const EPOCHS: usize = 12;
const BATCH: usize = 32;

#[derive(Module)]
struct Cnn<B: Backend = Heap> {
    conv1: Conv3x3<One, dim![16], B>,
    conv2: Conv3x3<dim![16], dim![32], B>,
    norm: BatchNorm<dim![32], B>,
    dropout: Dropout<B>,
    output: Linear<dim![512], Digit, B>,
}

impl<B: Backend> Cnn<B> {
    fn new(init: &Init) -> Self {
        Self {
            conv1: Conv2d::new(init),
            conv2: Conv2d::new(init),
            norm: BatchNorm::new(),
            dropout: Dropout::new(0.25, init),
            output: Linear::new(init),
        }
    }

    fn forward(&self, images: &Images<B>) -> Tensor<shape![Batch, Digit], f32, B> {
        let x = self.conv1.forward(images).relu();
        let x = self
            .norm
            .forward(&self.conv2.forward(&x))
            .relu()
            .max_pool2d::<2, 2>();
        self.output
            .forward(&self.dropout.forward(&x.flatten::<Axis<1>>()))
    }
}

fn train<B: Device>(images: &Images<B>, labels: &Labels<B>) -> Result<Cnn<B>, Box<dyn Error>> {
    // Forward, backward and update are one plan, which changes the model in place.
    let step = compile(
        |model: &mut Cnn<Graph>,
         optimizer: &mut AdamW<Graph>,
         images: &Images<Graph>,
         labels: &Labels<Graph>| {
            let loss = cross_entropy(&model.forward(images), labels);
            optimizer.step(model, &loss.grad(model));
            loss
        },
    )
    .on::<B>();
    let (mut model, mut optimizer, random) = (
        Cnn::new(&Init::seeded(0)),
        AdamW::new(0.0).to::<B>(),
        Random::new(1).to::<B>(),
    );
    let steps = EPOCHS * (Train::SIZE / BATCH);
    let progress = ProgressBar::new(steps as u64).with_style(ProgressStyle::with_template(
        "{bar:40} step {pos}/{len}, loss {msg}",
    )?);
    for _ in 0..EPOCHS {
        let order = random.rand::<_, f32>(labels.shape()).argsort::<Batch>();
        for start in (0..=Train::SIZE - BATCH).step_by(BATCH) {
            let batch_indices = order.slice::<Batch>(start, Batch(BATCH));
            optimizer.set_learning_rate(0.01 * (1.0 - optimizer.steps() as f64 / steps as f64));
            let loss = step.run(
                &mut model,
                &mut optimizer,
                &images.index_select::<Batch>(&batch_indices),
                &labels.index_select::<Batch>(&batch_indices),
            );
            progress.set_message(format!("{:.4}", loss.item()));
            progress.inc(1);
        }
    }
    progress.finish();
    Ok(model)
}

fn run<B: Device>() -> Result<(), Box<dyn Error>> {
    let file = ArrayReader::from_bytes(include_bytes!("digits/digits.npz"))?;
    let images: Tensor<shape![Image, Side, Side], f32, B> = file.get_cast("images")?;
    let images = images.unsqueeze::<Axis<1>>() / 16.0;
    let labels: Tensor<shape![Image], i64, B> = file.get_cast("labels")?;
    let slice_dataset = |start, len| {
        (
            images.slice::<Image>(start, Batch(len)),
            labels.slice::<Image>(start, Batch(len)),
        )
    };

    let (train_set, test_set) = (
        slice_dataset(0, Train::SIZE),
        slice_dataset(Train::SIZE, Test::SIZE),
    );
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("digits.safetensors");
    train(&train_set.0, &train_set.1)?
        .to::<Heap>()
        .save(&path)?;

    let mut model: Cnn = Cnn::new(&Init::blank());
    model.load(&path)?;
    model.eval();
    let correct = model
        .to::<B>()
        .forward(&test_set.0)
        .argmax::<Digit>()
        .eq(&test_set.1)
        .sum_all()
        .item();
    println!("{correct} of {} correct", Test::SIZE);
    if correct < 475 {
        return Err("the accuracy is below 95%".into());
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    device::run_on_device!(run)
}
