//! One model source runs and trains on both devices.

use crate::{assert_close, run_on_gpu};
use shapewise::io::{ArrayReader, CudaCheckpoint};
use shapewise::nn::{
    BatchNorm, Conv2d, Dropout, Embedding, Init, KvCache, LayerNorm, Linear, RmsNorm,
    cross_entropy, rotary_from,
};
use shapewise::prelude::*;

dims! { Batch; Seq; Side = 8; Digit = 10; Vocab = 50; Width = 64; Heads = 4; Depth = 16; Inner = 160 }

type Images<B = Heap> = Tensor<shape![Batch, 1, Side, Side], f32, B>;
type Labels<B = Heap> = Tensor<shape![Batch], i64, B>;
type Conv3x3<In, Out, B> = Conv2d<In, Out, dim![3], Slide<1, 1>, B>;

/// The model of `examples/train_digits.rs`.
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
        let x = self.conv2.forward(&self.conv1.forward(images).relu());
        let x = self.norm.forward(&x).relu().max_pool2d::<2, 2>();
        self.output
            .forward(&self.dropout.forward(&x.flatten::<Axis<1>>()))
    }
}

/// Returns the model, and the loss of each step.
fn train_digits<B: Device>() -> (Cnn<B>, Vec<f32>) {
    let file = ArrayReader::from_bytes(include_bytes!("../../examples/digits/digits.npz")).unwrap();
    let images: Tensor<shape![Batch, Side, Side], f32, B> = file.get_cast("images").unwrap();
    let images = images.unsqueeze::<Axis<1>>() / 16.0;
    let labels: Labels<B> = file.get_cast("labels").unwrap();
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
    let mut model = Cnn::<B>::new(&Init::seeded(0));
    let mut optimizer = AdamW::new(0.0).to::<B>();
    let losses = Vec::from_iter((0..6).map(|index| {
        optimizer.set_learning_rate(0.002 / (1.0 + index as f64));
        step.run(
            &mut model,
            &mut optimizer,
            &images.slice::<Batch>(index % 2 * 16, Batch(16)),
            &labels.slice::<Batch>(index % 2 * 16, Batch(16)),
        )
        .item()
    }));
    assert_eq!(optimizer.steps(), 6);
    (model, losses)
}

#[test]
fn training_follows_the_cpu_and_gives_the_same_bits_twice() {
    run_on_gpu(|| {
        let (_, expected) = train_digits::<Heap>();
        let (model, losses) = train_digits::<Cuda>();
        assert!(expected[4] < expected[0] - 0.2, "{expected:?}");
        assert!(
            losses
                .iter()
                .zip(&expected)
                .all(|(actual, expected)| (actual - expected).abs() < 2e-3),
            "{losses:?}, expected {expected:?}"
        );
        let (again, _) = train_digits::<Cuda>();
        assert_eq!(again.conv1.weight.to_vec(), model.conv1.weight.to_vec());

        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("cnn.safetensors");
        model.save(&path).unwrap();
        let mut on_host = Cnn::<Heap>::new(&Init::blank());
        let mut on_gpu = Cnn::<Cuda>::new(&Init::blank());
        on_host.load(&path).unwrap();
        on_gpu.load(&path).unwrap();
        assert_close(&model.output.weight, &on_host.output.weight, 0.0, "saved");
        on_host.eval();
        on_gpu.eval();
        let images = Images::randn_of((Batch(3), One, Side, Side), 1);
        assert_close(
            &on_gpu.forward(&images.to()),
            &on_host.forward(&images),
            1e-5,
            "loaded",
        );
    });
}

#[test]
fn each_optimiser_follows_the_cpu_eagerly() {
    fn train<B: Device>(scale: f32) -> Tensor<shape![40], f32, B> {
        let mut x = Tensor::<shape![40], f32, B>::randn(1);
        let mut optimizers = (
            Sgd::new(0.1 / f64::from(scale)).weight_decay(0.1),
            Sgd::new(0.1 / f64::from(scale)).momentum(0.9).nesterov(),
            Adam::new(0.01).weight_decay(0.2),
            AdamW::new(0.01),
        )
            .to::<B>();
        for _ in 0..3 {
            let gradient = x.sin() * scale;
            optimizers.0.step(&mut x, &gradient);
            optimizers.1.step(&mut x, &gradient);
            optimizers.2.step(&mut x, &gradient);
            optimizers.3.step(&mut x, &gradient);
        }
        x
    }
    run_on_gpu(|| {
        [1.0, 1e30].into_iter().for_each(|scale| {
            assert_close(
                &train::<Cuda>(scale),
                &train::<Heap>(scale),
                1e-5,
                "parameters",
            )
        })
    });
}

#[derive(Module)]
struct Decoder<B: Backend = Heap> {
    embedding: Embedding<Vocab, Width, B>,
    attention_norm: RmsNorm<Width, B>,
    projections: [Linear<Width, Width, B>; 4],
    norm: LayerNorm<Width, B>,
    up: Linear<Width, Inner, B>,
    down: Linear<Inner, Width, B>,
}

type Cache<B = Heap> = KvCache<Batch, Heads, Depth, B>;

impl<B: Backend> Decoder<B> {
    fn forward(
        &self,
        cache: &mut Cache<B>,
        tokens: &Tensor<shape![Batch, Seq], i64, B>,
    ) -> Tensor<shape![Batch, Seq, Width], f32, B> {
        let x = self.embedding.forward(tokens);
        let normalized = self.attention_norm.forward(&x);
        let [q, k, v] = [0, 1, 2].map(|index| {
            self.projections[index]
                .forward(&normalized)
                .split::<Width, Heads, Depth>()
                .transpose::<Seq, Heads>()
        });
        let [q, k] = [q, k].map(|x| rotary_from(&x, 1e4, &cache.len));
        let x = x + self.projections[3].forward(
            &cache
                .attend(&q, &k, &v)
                .transpose::<Heads, Seq>()
                .merge::<Heads, Width>(),
        );
        self.down
            .forward(&self.up.forward(&self.norm.forward(&x)).gelu())
            + x
    }
}

#[test]
fn a_decoder_keeps_its_cache_on_the_device() {
    run_on_gpu(|| {
        let init = &Init::seeded(0);
        let model: Decoder = Decoder {
            embedding: Embedding::new(init),
            attention_norm: RmsNorm::new(),
            projections: [(); 4].map(|()| Linear::new(init)),
            norm: LayerNorm::new(),
            up: Linear::new(init),
            down: Linear::new(init),
        };
        let on_gpu = model.to::<Cuda>();
        let compiled = compile(Decoder::forward).on::<Cuda>();
        let mut cache = Cache::new((Batch(4), Heads, Depth), 70);
        let [mut eager_cache, mut compiled_cache] = [(); 2].map(|()| cache.to::<Cuda>());
        for len in [60, 1, 1, 1, 1] {
            let tokens = (arange((Batch(4), Seq(len))).cast::<i64>() * 7 + cache.len.item()) % 50;
            let expected = model.forward(&mut cache, &tokens);
            assert_close(
                &on_gpu.forward(&mut eager_cache, &tokens.to()),
                &expected,
                1e-5,
                "eager",
            );
            assert_close(
                &compiled.run(&on_gpu, &mut compiled_cache, &tokens.to()),
                &expected,
                1e-5,
                "compiled",
            );
        }
    });
}

#[derive(Module)]
struct ResidualBlock<B: Backend = Heap> {
    convs: [Conv3x3<dim![24], dim![24], B>; 2],
    norms: [BatchNorm<dim![24], B>; 2],
}

type Maps<B = Heap> = Tensor<shape![Batch, 24, 15, 15], f32, B>;

impl<B: Backend> ResidualBlock<B> {
    fn forward(&self, x: &Maps<B>) -> Maps<B> {
        let [first, second] = [0, 1].map(|index| {
            move |x: &Maps<B>| {
                self.norms[index]
                    .forward(&self.convs[index].forward(x))
                    .reshape_dyn(x.shape())
            }
        });
        (second(&first(x).relu()) + x).relu()
    }
}

#[test]
fn a_residual_block_gives_the_cpu_outputs_in_both_modes() {
    run_on_gpu(|| {
        let init = &Init::seeded(0);
        let mut block: ResidualBlock = ResidualBlock {
            convs: [(); 2].map(|()| Conv2d::new(init)),
            norms: [(); 2].map(|()| BatchNorm::new()),
        };
        let mut on_gpu = block.to::<Cuda>();
        let compiled = compile(ResidualBlock::forward).on::<Cuda>();
        let x = Maps::randn_of((Batch(2), Size, Size, Size), 1);
        assert_close(
            &compiled.run(&on_gpu, &x.to()),
            &block.forward(&x),
            1e-5,
            "training",
        );
        block.eval();
        on_gpu.eval();
        assert_close(
            &compiled.run(&on_gpu, &x.to()),
            &block.forward(&x),
            1e-5,
            "evaluation",
        );
    });
}
