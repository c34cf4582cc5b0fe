//! A U-Net block, an LSTM and a ViT embedding, which need no `rename` for a size that the types know.

use shapewise::nn::{Conv2d, Init, Linear};
use shapewise::prelude::*;

dims! { Batch; Seq; Height; Width; Rgb = 3; Embed = 4 }

type Image<C, B = Heap> = Tensor<shape![Batch, C, Height, Width], f32, B>;

#[derive(Module)]
struct Block<C: Dim, B: Backend = Heap> {
    conv: Conv2d<C, C, dim![3], Slide<1, 1>, B>,
}

impl<C: Dim, B: Backend> Block<C, B> {
    fn forward(&self, x: &Image<C, B>) -> Image<C, B> {
        // Pooling and upsampling change the sizes, so only they convert.
        let low: Image<C, B> = x.max_pool2d::<2, 2>().with_shape();
        let high = self
            .conv
            .forward(&low)
            .repeat_interleave::<Height, 2>()
            .repeat_interleave::<Width, 2>();
        let high: Image<C, B> = high.with_shape();
        self.conv.forward(x) + high
    }
}

#[test]
fn a_u_net_block_keeps_its_height_and_width() {
    let mut block = Block::<One> {
        conv: Conv2d::new(&Init::blank()),
    };
    block.conv.weight.fill(1.0);
    let x = ones((Batch(1), One, Height(2), Width(4)));
    // Each output counts its neighbours at both resolutions.
    assert_eq!(
        compile(Block::<One, Graph>::forward)
            .run(&block, &x)
            .to_vec(),
        [6.0, 8.0, 8.0, 6.0].repeat(2)
    );
}

#[derive(Module)]
struct Lstm<In: Dim, Hidden: Dim, Gates: Dim, B: Backend = Heap> {
    input: Linear<In, Gates, B>,
    recurrent: Linear<Hidden, Gates, B>,
}

impl<In: Dim, Hidden: Dim, Gates: ProductOf<dim![4], Hidden>, B: Backend>
    Lstm<In, Hidden, Gates, B>
{
    fn forward(
        &self,
        x: &Tensor<shape![Batch, Seq, In], f32, B>,
    ) -> Tensor<shape![Batch, Seq, Hidden], f32, B> {
        let shape = (x.dim::<Batch>(), self.recurrent.weight.dim::<Hidden>());
        let (mut h, mut c) = (Tensor::zeros_of(shape), Tensor::zeros_of(shape));
        let mut outputs = vec![];
        for projected in self.input.forward(x).axis_iter::<Seq>() {
            let [i, f, g, o] =
                (projected + self.recurrent.forward(&h)).chunk_as::<Gates, Hidden, 4>();
            c = f.sigmoid() * c + i.sigmoid() * g.tanh();
            h = o.sigmoid() * c.tanh();
            outputs.push(h.clone());
        }
        outputs.stack_as::<Axis<1>, Seq>()
    }
}

#[test]
fn an_lstm_follows_the_scalar_recurrence() {
    dims! { State = 1 }
    let lstm: Lstm<One, State, dim![4 * State]> = Lstm {
        input: Linear {
            weight: tensor![[0.1], [0.2], [0.3], [0.4]],
            bias: None,
        },
        recurrent: Linear {
            weight: Tensor::ones(),
            bias: None,
        },
    };
    let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
    let (mut h, mut c) = (0.0, 0.0);
    for (step, actual) in lstm
        .forward(&arange((Batch(1), Seq(4), One)))
        .iter()
        .enumerate()
    {
        let [i, f, g, o] = [0.1, 0.2, 0.3, 0.4].map(|weight| weight * step as f32 + h);
        c = sigmoid(f) * c + sigmoid(i) * f32::tanh(g);
        h = sigmoid(o) * f32::tanh(c);
        assert!((actual - h).abs() < 1e-6, "step {step}");
    }
}

#[test]
fn a_vit_counts_its_tokens_in_the_type() {
    type Token = dim![1 + 14 * 14];
    let mut projection: Conv2d<Rgb, Embed, dim![16], Slide<16>> = Conv2d::new(&Init::blank());
    projection.weight.fill(1.0);
    let images = ones((Batch(2), Rgb, Size::<224>, Size::<224>));
    let patches = projection.forward(&images).flatten::<Axis<2>>().t();
    let class_token = zeros((images.dim::<Batch>(), One, Embed));
    let x = class_token.concat::<Axis<1>>(&patches) + Tensor::<shape![1, Token, Embed]>::ones();
    assert_eq!(slice!(x, -1, ..2, 0), [1.0, 769.0]);
    assert_eq!(x.select::<Token>(0).shape(), (Batch(2), Embed));
}
