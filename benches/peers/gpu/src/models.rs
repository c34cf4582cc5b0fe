//! The architectures of the rows, with generated weights.

use super::{Tensor1d, Tensor2d, Tensor3d, Tensor4d, make_input};
use shapewise::bf16;
use shapewise::nn::{KvCache, Mask, attention, rotary_from};
use shapewise::prelude::*;

fn make_weight<T: Float>(inputs: usize, outputs: usize) -> Tensor2d<T> {
    make_input([outputs, inputs], (inputs as f32).sqrt().recip())
}

fn split_heads<T: Float, B: Backend>(x: Tensor3d<T, B>, head_count: usize) -> Tensor4d<T, B> {
    let (Dyn(batch), Dyn(len), Dyn(width)) = x.shape();
    x.reshape_dyn([batch, len, head_count, width / head_count])
        .transpose::<Axis<1>, Axis<2>>()
}

fn merge_heads<T: Float, B: Backend>(
    heads: Tensor4d<T, B>,
    like: &Tensor3d<T, B>,
) -> Tensor3d<T, B> {
    heads
        .transpose::<Axis<1>, Axis<2>>()
        .reshape_dyn(like.shape())
}

#[derive(Module)]
pub struct Dense<T: Float, B: Backend = Cuda>(Tensor2d<T, B>, Tensor1d<T, B>);

impl<T: Float> Dense<T> {
    pub fn new(inputs: usize, outputs: usize) -> Self {
        Self(make_weight(inputs, outputs), make_input([outputs], 0.1))
    }
}

impl<T: Float, B: Backend> Dense<T, B> {
    pub fn forward(&self, x: &Tensor3d<T, B>) -> Tensor3d<T, B> {
        x.matmul(self.0.t()) + &self.1
    }
}

#[derive(Module)]
pub struct Block<T: Float, B: Backend = Cuda> {
    projections: [Dense<T, B>; 4],
    up: Dense<T, B>,
    down: Dense<T, B>,
    norms: [Tensor1d<T, B>; 4],
    head_count: usize,
    is_causal: bool,
}

impl<T: Float> Block<T> {
    pub fn new(width: usize, head_count: usize, is_causal: bool) -> Self {
        let projections = [(); 4].map(|()| Dense::new(width, width));
        Self {
            projections,
            up: Dense::new(width, 4 * width),
            down: Dense::new(4 * width, width),
            norms: [(); 4].map(|()| make_input([width], 1.0)),
            head_count,
            is_causal,
        }
    }
}

impl<T: Float, B: Backend> Block<T, B> {
    pub fn forward(&self, x: &Tensor3d<T, B>) -> Tensor3d<T, B> {
        let normalized = x.layer_norm(&self.norms[0], &self.norms[1], 1e-5);
        let [q, k, v] = [0, 1, 2].map(|index| {
            split_heads(
                self.projections[index].forward(&normalized),
                self.head_count,
            )
        });
        let heads = attention(
            &q,
            &k,
            &v,
            &if self.is_causal {
                Mask::causal()
            } else {
                Mask::none()
            },
        );
        let x = self.projections[3].forward(&merge_heads(heads, x)) + x;
        self.down.forward(
            &self
                .up
                .forward(&x.layer_norm(&self.norms[2], &self.norms[3], 1e-5))
                .gelu(),
        ) + x
    }
}

/// MiniLM or GPT-2, by its sizes.
#[derive(Module)]
pub struct Transformer<T: Float, B: Backend = Cuda> {
    pub embedding: Tensor2d<T, B>,
    positions: Tensor2d<T, B>,
    blocks: Vec<Block<T, B>>,
    norm: [Tensor1d<T, B>; 2],
}

impl<T: Float> Transformer<T> {
    pub fn new(
        token_count: usize,
        layer_count: usize,
        width: usize,
        head_count: usize,
        is_causal: bool,
    ) -> Self {
        Self {
            embedding: make_weight(width, token_count),
            positions: make_weight(width, 1024),
            blocks: (0..layer_count)
                .map(|_| Block::new(width, head_count, is_causal))
                .collect(),
            norm: [(); 2].map(|()| make_input([width], 1.0)),
        }
    }
}

impl<T: Float, B: Backend> Transformer<T, B> {
    pub fn embed(&self, tokens: &Tensor2d<i64, B>) -> Tensor3d<T, B> {
        self.embedding.index_select::<Axis<0>>(tokens)
            + self.positions.slice::<Axis<0>>(0, tokens.shape().1)
    }

    pub fn forward(&self, x: &Tensor3d<T, B>) -> Tensor3d<T, B> {
        self.blocks
            .iter()
            .fold(x.clone(), |x, block| block.forward(&x))
            .layer_norm(&self.norm[0], &self.norm[1], 1e-5)
    }
}

type Cache<B> = KvCache<Dyn, Dyn, Dyn, B, bf16>;

/// The query, key, value, output, gate, up and down matrices, and the weights of the two norms.
type DecoderLayer<B> = ([Tensor2d<bf16, B>; 7], [Tensor1d<bf16, B>; 2]);

/// SmolLM2-135M.
#[derive(Module)]
pub struct Decoder<B: Backend = Cuda> {
    embedding: Tensor2d<bf16, B>,
    layers: Vec<DecoderLayer<B>>,
    norm: Tensor1d<bf16, B>,
}

impl Decoder {
    pub fn new() -> Self {
        let sizes = [
            (576, 576),
            (576, 192),
            (576, 192),
            (576, 576),
            (576, 1536),
            (576, 1536),
            (1536, 576),
        ];
        let make_layer = |_| {
            (
                sizes.map(|(inputs, outputs)| make_weight(inputs, outputs)),
                [(); 2].map(|()| make_input([576], 1.0)),
            )
        };
        Self {
            embedding: make_weight(576, 49152),
            layers: (0..30).map(make_layer).collect(),
            norm: make_input([576], 1.0),
        }
    }

    pub fn make_caches() -> Vec<Cache<Cuda>> {
        (0..30)
            .map(|_| KvCache::new((Dyn(1), Dyn(3), Dyn(64)), 256))
            .collect()
    }
}

impl<B: Backend> Decoder<B> {
    #[allow(clippy::ptr_arg)]
    pub fn forward(
        &self,
        caches: &mut Vec<Cache<B>>,
        token: &Tensor2d<i64, B>,
        position: &Tensor<(), i64, B>,
    ) -> Tensor3d<bf16, B> {
        let mut x = self.embedding.index_select::<Axis<0>>(token);
        for ((weights, norms), cache) in self.layers.iter().zip(caches) {
            let project = |x: &Tensor3d<bf16, B>, index: usize| x.matmul(weights[index].t());
            let normalized = x.rms_norm(&norms[0], 1e-5);
            let [q, k, v] = [(0, 9), (1, 3), (2, 3)]
                .map(|(index, head_count)| split_heads(project(&normalized, index), head_count));
            // Each call decodes at the same position.
            let len = std::mem::replace(&mut cache.len, position.clone());
            let heads = cache.attend(
                &rotary_from(&q, 1e5, position),
                &rotary_from(&k, 1e5, position),
                &v,
            );
            cache.len = len;
            x = project(&merge_heads(heads, &x), 3) + x;
            let normalized = x.rms_norm(&norms[1], 1e-5);
            x = project(
                &(project(&normalized, 4).silu() * project(&normalized, 5)),
                6,
            ) + x;
        }
        x.rms_norm(&self.norm, 1e-5).matmul(self.embedding.t())
    }
}

/// A convolution, and the scale and the shift of its batch norm in evaluation mode.
#[derive(Module)]
struct NormalizedConv<B: Backend = Cuda>(Tensor4d<f32, B>, [Tensor<(Dyn, One, One), f32, B>; 2]);

impl NormalizedConv {
    fn new(inputs: usize, outputs: usize, width: usize) -> Self {
        let weight = make_input(
            [outputs, inputs, width, width],
            (6.0 / (inputs * width * width) as f32).sqrt(),
        );
        Self(
            weight,
            [(); 2].map(|()| make_input((Dyn(outputs), One, One), 1.0)),
        )
    }
}

impl<B: Backend> NormalizedConv<B> {
    fn normalize(&self, x: Tensor4d<f32, B>) -> Tensor4d<f32, B> {
        x * &self.1[0] + &self.1[1]
    }
}

#[derive(Module)]
pub struct ResNet<B: Backend = Cuda> {
    stem: NormalizedConv<B>,
    /// Two convolutions, and a third for a shortcut that halves the image.
    blocks: Vec<Vec<NormalizedConv<B>>>,
    head: Dense<f32, B>,
}

impl ResNet {
    pub fn new() -> Self {
        let make_block = |pair: &[usize]| {
            let sizes = [(pair[0], 3), (pair[1], 3), (pair[0], 1)];
            sizes[..2 + usize::from(pair[0] != pair[1])]
                .iter()
                .map(|&(inputs, width)| NormalizedConv::new(inputs, pair[1], width))
                .collect()
        };
        Self {
            stem: NormalizedConv::new(3, 64, 7),
            blocks: [64, 64, 64, 128, 128, 256, 256, 512, 512]
                .windows(2)
                .map(make_block)
                .collect(),
            head: Dense::new(512, 1000),
        }
    }
}

impl<B: Backend> ResNet<B> {
    pub fn forward(&self, images: &Tensor4d<f32, B>) -> Tensor3d<f32, B> {
        let stem = self
            .stem
            .normalize(images.conv2d::<2, 3>(&self.stem.0))
            .relu();
        let mut x = stem.max_pool2d_with::<3, 3, Slide<2, 1>, Slide<2, 1>>();
        for block in &self.blocks {
            let (first, shortcut) = match block.get(2) {
                Some(shortcut) => (
                    x.conv2d::<2, 1>(&block[0].0),
                    shortcut.normalize(x.conv2d::<2, 0>(&shortcut.0)),
                ),
                None => (x.conv2d::<1, 1>(&block[0].0), x),
            };
            x = (block[1].normalize(block[0].normalize(first).relu().conv2d::<1, 1>(&block[1].0))
                + shortcut)
                .relu();
        }
        self.head
            .forward(&x.mean::<Axes2<2, 3>>().unsqueeze::<Axis<0>>().to_dyn())
    }
}
