//! ResNet-18 (He et al., 2015).

use shapewise::io::{ArrayReader, FileError};
use shapewise::nn::{BatchNorm, Conv2d, Init, Linear};
use shapewise::prelude::*;
use shapewise::rules::Convolve;

dims! {
    /// The number of images.
    pub Batch;
    /// Red, green and blue.
    pub Colour = 3;
    /// The classes of ImageNet.
    pub Class = 1000
}

/// Its name on the hub.
pub const NAME: &str = "timm/resnet18.a1_in1k";

/// Channels of any height and width.
pub type Maps<Channels, B = Heap> = Tensor<shape![Batch, Channels, Dyn, Dyn], f32, B>;

/// Two 3x3 convolutions, beside a shortcut.
#[derive(Module)]
struct Branch<In: Dim, Out: Dim, const STRIDE: usize, B: Backend> {
    conv1: Conv2d<In, Out, dim![3], Slide<STRIDE, 1>, B>,
    bn1: BatchNorm<Out, B>,
    conv2: Conv2d<Out, Out, dim![3], Slide<1, 1>, B>,
    bn2: BatchNorm<Out, B>,
}

impl<In: StaticDim, Out: StaticDim, const STRIDE: usize, B: Backend> Branch<In, Out, STRIDE, B> {
    fn new(init: &Init) -> Self {
        Self {
            conv1: Conv2d::new(init).without_bias(),
            bn1: BatchNorm::new(),
            conv2: Conv2d::new(init).without_bias(),
            bn2: BatchNorm::new(),
        }
    }

    fn forward(&self, x: &Maps<In, B>, shortcut: &Maps<Out, B>) -> Maps<Out, B>
    where
        shape![Batch, In, Dyn, Dyn]: Convolve<
                shape![Out, In, 3, 3],
                (Slide<STRIDE, 1>, Slide<STRIDE, 1>),
                Out = shape![Batch, Out, Dyn, Dyn],
            >,
    {
        let x = self.bn1.forward(&self.conv1.forward(x)).relu();
        (self.bn2.forward(&self.conv2.forward(&x)) + shortcut).relu()
    }
}

/// Two blocks, of which the first halves the height and the width.
#[derive(Module)]
struct Stage<In: Dim, Out: Dim, B: Backend> {
    #[module(name = "0.downsample.0")]
    shortcut: Conv2d<In, Out, One, Slide<2>, B>,
    #[module(name = "0.downsample.1")]
    shortcut_norm: BatchNorm<Out, B>,
    #[module(name = "0")]
    first: Branch<In, Out, 2, B>,
    #[module(name = "1")]
    second: Branch<Out, Out, 1, B>,
}

impl<In: StaticDim, Out: StaticDim, B: Backend> Stage<In, Out, B> {
    fn new(init: &Init) -> Self {
        Self {
            shortcut: Conv2d::new(init).without_bias(),
            shortcut_norm: BatchNorm::new(),
            first: Branch::new(init),
            second: Branch::new(init),
        }
    }

    fn forward(&self, x: &Maps<In, B>) -> Maps<Out, B> {
        let x = self
            .first
            .forward(x, &self.shortcut_norm.forward(&self.shortcut.forward(x)));
        self.second.forward(&x, &x)
    }
}

/// The model.
#[derive(Module)]
pub struct ResNet18<B: Backend = Heap> {
    conv1: Conv2d<Colour, dim![64], dim![7], Slide<2, 3>, B>,
    bn1: BatchNorm<dim![64], B>,
    layer1: [Branch<dim![64], dim![64], 1, B>; 2],
    layer2: Stage<dim![64], dim![128], B>,
    layer3: Stage<dim![128], dim![256], B>,
    layer4: Stage<dim![256], dim![512], B>,
    fc: Linear<dim![512], Class, B>,
}

impl ResNet18 {
    /// Reads the weights, and puts it in evaluation mode.
    pub fn from_file(file: &ArrayReader) -> Result<Self, FileError> {
        let init = &Init::blank();
        let mut model = Self {
            conv1: Conv2d::new(init).without_bias(),
            bn1: BatchNorm::new(),
            layer1: [Branch::new(init), Branch::new(init)],
            layer2: Stage::new(init),
            layer3: Stage::new(init),
            layer4: Stage::new(init),
            fc: Linear::new(init),
        };
        model.load_from(file, Some)?;
        model.eval();
        Ok(model)
    }
}

impl<B: Backend> ResNet18<B> {
    /// The logits of each image.
    pub fn forward(&self, images: &Maps<Colour, B>) -> Tensor<shape![Batch, Class], f32, B> {
        let x = self
            .bn1
            .forward(&self.conv1.forward(images))
            .relu()
            .max_pool2d_with::<3, 3, Slide<2, 1>, Slide<2, 1>>();
        let x = self.layer1.iter().fold(x, |x, block| block.forward(&x, &x));
        let x = self
            .layer4
            .forward(&self.layer3.forward(&self.layer2.forward(&x)));
        self.fc.forward(&x.mean::<Axes2<2, 3>>())
    }
}
