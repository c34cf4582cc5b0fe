//! GPT-2 (Radford et al., 2019), with a cache of keys and values. Its matrices are stored as `W`, and its
//! arithmetic is in `f32`.

use shapewise::io::{ArrayReader, FileError};
use shapewise::nn::{Embedding, Init, KvCache, LayerNorm};
use shapewise::prelude::*;

dims! {
    /// The number of texts.
    pub Batch;
    /// The number of new tokens.
    pub Seq;
    /// The vocabulary size.
    pub Vocab = 50257;
    /// The maximum number of tokens in a text.
    pub Position = 1024;
    Embed = 768; Heads = 12; Depth = 64; Inner = 3072
}

/// Its name on the hub.
pub const NAME: &str = "openai-community/gpt2";

/// The end-of-text token.
pub const END: u32 = 50256;

const LAYERS: usize = 12;

type States<D, B> = Tensor<shape![Batch, Seq, D], f32, B>;

/// A linear layer whose weight has a row for each input.
#[derive(Module)]
struct Dense<In: Dim, Out: Dim, W: Float, B: Backend = Heap> {
    weight: Tensor<shape![In, Out], W, B>,
    bias: Tensor<shape![Out], f32, B>,
}

impl<In: StaticDim, Out: StaticDim, W: Float, B: Backend> Dense<In, Out, W, B> {
    fn new(init: &Init) -> Self {
        Self {
            weight: init.normal((In::default(), Out::default()), 0.02),
            bias: Tensor::zeros(),
        }
    }

    fn forward(&self, x: &States<In, B>) -> States<Out, B> {
        x.matmul(self.weight.cast::<f32>()) + &self.bias
    }
}

#[derive(Module)]
struct Block<W: Float, B: Backend = Heap> {
    ln_1: LayerNorm<Embed, B>,
    #[module(name = "attn.c_attn")]
    project: Dense<Embed, dim![2304], W, B>,
    #[module(name = "attn.c_proj")]
    output: Dense<Embed, Embed, W, B>,
    ln_2: LayerNorm<Embed, B>,
    #[module(name = "mlp.c_fc")]
    up: Dense<Embed, Inner, W, B>,
    #[module(name = "mlp.c_proj")]
    down: Dense<Inner, Embed, W, B>,
}

impl<W: Float, B: Backend> Block<W, B> {
    fn new(init: &Init) -> Self {
        Self {
            ln_1: LayerNorm::new(),
            project: Dense::new(init),
            output: Dense::new(init),
            ln_2: LayerNorm::new(),
            up: Dense::new(init),
            down: Dense::new(init),
        }
    }

    fn forward(
        &self,
        x: States<Embed, B>,
        cache: &mut KvCache<Batch, Heads, Depth, B>,
    ) -> States<Embed, B> {
        let parts = self
            .project
            .forward(&self.ln_1.forward(&x))
            .chunk::<Axis<2>, 3>();
        let [q, k, v] = parts.map(|part| {
            part.split::<Axis<2>, Heads, Depth>()
                .transpose::<Seq, Heads>()
        });
        let attended = cache
            .attend(&q, &k, &v)
            .transpose::<Heads, Seq>()
            .merge::<Heads, Embed>();
        let x = self.output.forward(&attended) + x;
        self.down
            .forward(&self.up.forward(&self.ln_2.forward(&x)).gelu_tanh())
            + x
    }
}

/// The keys and values of the tokens so far.
#[derive(Clone, Module)]
pub struct Cache<B: Backend = Heap>([KvCache<Batch, Heads, Depth, B>; LAYERS]);

impl Cache {
    /// An empty cache with a capacity of `tokens` tokens.
    pub fn new(batch: Batch, tokens: usize) -> Self {
        Self(std::array::from_fn(|_| {
            KvCache::new((batch, Heads, Depth), tokens)
        }))
    }

    /// Truncates the cache to its first `tokens` tokens.
    pub fn rewind(&mut self, tokens: usize) {
        self.0
            .iter_mut()
            .for_each(|layer| layer.len = layer.len.minimum(tokens as i64));
    }
}

/// The model.
#[derive(Module)]
pub struct Gpt2<W: Float = f32, B: Backend = Heap> {
    wte: Embedding<Vocab, Embed, B, W>,
    wpe: Embedding<Position, Embed, B>,
    h: [Block<W, B>; LAYERS],
    ln_f: LayerNorm<Embed, B>,
}

impl<W: Float> Gpt2<W> {
    /// Reads the weights.
    pub fn from_file(file: &ArrayReader) -> Result<Self, FileError> {
        let init = &Init::blank();
        let mut model = Self {
            wte: Embedding::new(init),
            wpe: Embedding::new(init),
            h: std::array::from_fn(|_| Block::new(init)),
            ln_f: LayerNorm::new(),
        };
        // These are causal masks. A copy that was saved with its head has a prefix.
        let is_used =
            |name: &String| !name.ends_with(".attn.bias") && !name.ends_with(".attn.masked_bias");
        model.load_from(file, |name| {
            Some(name.trim_start_matches("transformer.").into()).filter(is_used)
        })?;
        Ok(model)
    }
}

impl<W: Float, B: Backend> Gpt2<W, B> {
    /// Appends `tokens` to `cache`, and returns the logits of the next token.
    pub fn forward(
        &self,
        cache: &mut Cache<B>,
        tokens: &Tensor<shape![Batch, Seq], i64, B>,
    ) -> Tensor<shape![Batch, Vocab], f32, B> {
        let (_, seq) = tokens.shape();
        let positions = Tensor::<_, i64, B>::arange_of((seq,)) + &cache.0[0].len;
        let x = self.wte.forward(tokens).cast::<f32>() + self.wpe.forward(&positions);
        let x = self
            .h
            .iter()
            .zip(&mut cache.0)
            .fold(x, |x, (block, cache)| block.forward(x, cache));
        self.ln_f
            .forward(&x.select::<Seq>(seq.size() - 1))
            .matmul(self.wte.weight.cast::<f32>().t())
    }
}
