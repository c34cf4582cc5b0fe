//! serde for layouts and tensors. `docs/exchange.md` specifies the representation, which is a stored format.

mod elements;
mod text;

use crate::backend::{Backend, Host};
use crate::element::{Primitive, with_dtype};
use crate::layout::Layout;
use crate::shape::Shape;
use crate::tensor::{AnyTensor, Tensor, TensorView, TensorViewMut};
use elements::{Tagged, TaggedVector};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Layout", deny_unknown_fields)]
struct LayoutRepr<'a> {
    shape: Cow<'a, [usize]>,
    strides: Cow<'a, [isize]>,
    offset: usize,
}

impl Serialize for Layout {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        LayoutRepr {
            shape: self.shape().into(),
            strides: self.strides().into(),
            offset: self.offset(),
        }
        .serialize(out)
    }
}

impl<'de> Deserialize<'de> for Layout {
    fn deserialize<In: Deserializer<'de>>(input: In) -> Result<Self, In::Error> {
        let LayoutRepr {
            shape,
            strides,
            offset,
        } = LayoutRepr::deserialize(input)?;
        Self::new(&shape, &strides, offset, isize::MAX as usize).map_err(Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor", deny_unknown_fields)]
struct TensorRepr<'a, Data> {
    shape: Cow<'a, [usize]>,
    data: Data,
}

macro_rules! impl_serialize {
    ($([$($host:ident)?] $tensor:ty;)*) => {$(
        impl<S: Shape, T: Primitive, $($host: Host)?> Serialize for $tensor {
            fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
                TensorRepr { shape: self.layout().shape().into(), data: Tagged(self.read()) }.serialize(out)
            }
        }
    )*};
}

impl_serialize! {
    [B] Tensor<S, T, B>;
    [] TensorView<'_, S, T>;
    [] TensorViewMut<'_, S, T>;
}

impl Serialize for AnyTensor {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        let sizes = self.sizes();
        with_dtype!(self.dtype(), T => TensorRepr { shape: sizes[..].into(), data: Tagged(self.read::<T>()) }.serialize(out))
    }
}

impl<'de> Deserialize<'de> for AnyTensor {
    fn deserialize<In: Deserializer<'de>>(input: In) -> Result<Self, In::Error> {
        let TensorRepr {
            shape,
            data: TaggedVector(vector),
        } = TensorRepr::deserialize(input)?;
        vector.with_shape(&shape).map_err(Error::custom)
    }
}

impl<'de, S: Shape, T: Primitive, B: Backend> Deserialize<'de> for Tensor<S, T, B> {
    fn deserialize<In: Deserializer<'de>>(input: In) -> Result<Self, In::Error> {
        AnyTensor::deserialize(input)?
            .into_backend()
            .map_err(Error::custom)
    }
}
