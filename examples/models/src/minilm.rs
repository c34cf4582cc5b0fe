//! MiniLM: a BERT encoder (Devlin et al., 2018) whose tokens are averaged into one vector for a text.

use shapewise::io::{ArrayReader, FileError};
use shapewise::nn::{Embedding, Init, LayerNorm, Linear, Mask, attention};
use shapewise::prelude::*;

dims! {
    /// The number of texts.
    pub Batch;
    /// The number of tokens in the longest text.
    pub Seq;
    /// The width of a token's vector.
    pub Hidden = 384;
    Vocab = 30522; Position = 512; Segment = 2; Heads = 12; Depth = 32; Inner = 1536
}

/// Its name on the hub.
pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The maximum number of tokens that the model reads of a text.
pub const MAX_TOKENS: usize = 256;

/// One value per token.
pub type Tokens<T, B = Heap> = Tensor<shape![Batch, Seq], T, B>;
type States<B> = Tensor<shape![Batch, Seq, Hidden], f32, B>;

fn norm() -> LayerNorm<Hidden> {
    LayerNorm {
        eps: 1e-12,
        ..LayerNorm::new()
    }
}

#[derive(Module)]
struct Layer<B: Backend = Heap> {
    #[module(name = "attention.self.query")]
    query: Linear<Hidden, Hidden, B>,
    #[module(name = "attention.self.key")]
    key: Linear<Hidden, Hidden, B>,
    #[module(name = "attention.self.value")]
    value: Linear<Hidden, Hidden, B>,
    #[module(name = "attention.output.dense")]
    output: Linear<Hidden, Hidden, B>,
    #[module(name = "attention.output.LayerNorm")]
    first_norm: LayerNorm<Hidden, B>,
    #[module(name = "intermediate.dense")]
    up: Linear<Hidden, Inner, B>,
    #[module(name = "output.dense")]
    down: Linear<Inner, Hidden, B>,
    #[module(name = "output.LayerNorm")]
    second_norm: LayerNorm<Hidden, B>,
}

impl Layer {
    fn new(init: &Init) -> Self {
        let [query, key, value, output] = std::array::from_fn(|_| Linear::new(init));
        Self {
            query,
            key,
            value,
            output,
            first_norm: norm(),
            up: Linear::new(init),
            down: Linear::new(init),
            second_norm: norm(),
        }
    }
}

impl<B: Backend> Layer<B> {
    fn forward(&self, x: &States<B>, mask: &Mask<Batch, Seq, Seq, B>) -> States<B> {
        let [q, k, v] = [&self.query, &self.key, &self.value].map(|linear| {
            linear
                .forward(x)
                .split::<Hidden, Heads, Depth>()
                .transpose::<Seq, Heads>()
        });
        let attended = attention(&q, &k, &v, mask)
            .transpose::<Heads, Seq>()
            .merge::<Heads, Hidden>();
        let x = self
            .first_norm
            .forward(&(self.output.forward(&attended) + x));
        self.second_norm
            .forward(&(self.down.forward(&self.up.forward(&x).gelu()) + x))
    }
}

/// The model.
#[derive(Module)]
pub struct MiniLm<B: Backend = Heap> {
    #[module(name = "embeddings.word_embeddings")]
    words: Embedding<Vocab, Hidden, B>,
    #[module(name = "embeddings.position_embeddings")]
    positions: Embedding<Position, Hidden, B>,
    #[module(name = "embeddings.token_type_embeddings")]
    segments: Embedding<Segment, Hidden, B>,
    #[module(name = "embeddings.LayerNorm")]
    norm: LayerNorm<Hidden, B>,
    #[module(name = "encoder.layer")]
    layers: [Layer<B>; 6],
}

impl MiniLm {
    /// Reads the weights.
    pub fn from_file(file: &ArrayReader) -> Result<Self, FileError> {
        let init = &Init::blank();
        let mut model = Self {
            words: Embedding::new(init),
            positions: Embedding::new(init),
            segments: Embedding::new(init),
            norm: norm(),
            layers: std::array::from_fn(|_| Layer::new(init)),
        };
        let is_used =
            |name: &String| !name.starts_with("pooler.") && name != "embeddings.position_ids";
        model.load_from(file, |name| Some(name).filter(is_used))?;
        Ok(model)
    }
}

impl<B: Backend> MiniLm<B> {
    /// A unit vector for each text. `is_real` is false for padding.
    pub fn forward(
        &self,
        tokens: &Tokens<i64, B>,
        is_real: &Tokens<bool, B>,
    ) -> Tensor<shape![Batch, Hidden], f32, B> {
        let (_, seq) = tokens.shape();
        let x = self.words.forward(tokens)
            + self.positions.weight.slice::<Position>(0, seq)
            + self.segments.weight.select::<Segment>(0);
        let mask = Mask::none().keys(is_real);
        let x = self
            .layers
            .iter()
            .fold(self.norm.forward(&x), |x, layer| layer.forward(&x, &mask));
        // The sum has the same direction as the mean, so normalising either gives the same vector.
        let sum = x
            .masked_fill(!is_real.unsqueeze::<Axis<2>>(), 0.0)
            .sum::<Seq>();
        &sum / sum.norm_keepdim::<Hidden>()
    }
}
