//! A tensor's elements, as a map with one entry: from their type's name to their values.

use super::text::{Text, TextElement};
use crate::element::{DType, Primitive, with_dtype};
use crate::encoding::{encode, fill_bytes};
use crate::storage::Strided;
use crate::tensor::AnyTensor;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::marker::PhantomData;

pub(super) struct Tagged<'a, T>(pub Strided<'a, T>);

impl<T: Primitive> Serialize for Tagged<'_, T> {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        out.collect_map([(DType::of::<T>().to_string(), Values(self.0))])
    }
}

struct Values<'a, T>(Strided<'a, T>);

impl<T: Primitive> Serialize for Values<'_, T> {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        if out.is_human_readable() {
            // The cast is the identity. It makes the type concrete, so that callers need no `TextElement` bound.
            return with_dtype!(DType::of::<T>(), U => out.collect_seq(self.0.iter().map(|&x| Text(x.cast::<U>()))));
        }
        let mut bytes = Vec::new();
        encode(self.0, &mut bytes).map_err(serde::ser::Error::custom)?;
        out.serialize_bytes(&bytes)
    }
}

/// The elements, as a tensor of rank 1.
pub(super) struct TaggedVector(pub AnyTensor);

impl<'de> Deserialize<'de> for TaggedVector {
    fn deserialize<In: Deserializer<'de>>(input: In) -> Result<Self, In::Error> {
        input.deserialize_map(TaggedVisitor).map(Self)
    }
}

struct TaggedVisitor;

impl<'de> Visitor<'de> for TaggedVisitor {
    type Value = AnyTensor;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map from one element type, such as \"f32\", to the elements")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<AnyTensor, Map::Error> {
        let name: String = map
            .next_key()?
            .ok_or_else(|| Error::invalid_length(0, &self))?;
        let Some(&dtype) = DType::ALL.iter().find(|dtype| dtype.to_string() == name) else {
            return Err(Error::custom(format_args!(
                "{name:?} is not an element type"
            )));
        };
        let vector = with_dtype!(dtype, T => {
            let Elements::<T>(elements) = map.next_value()?;
            AnyTensor::from_vec(&[elements.len()], elements).map_err(Error::custom)?
        });
        match map.next_key::<IgnoredAny>()? {
            None => Ok(vector),
            Some(_) => Err(Error::invalid_length(2, &self)),
        }
    }
}

struct Elements<T>(Vec<T>);

impl<'de, T: TextElement> Deserialize<'de> for Elements<T> {
    fn deserialize<In: Deserializer<'de>>(input: In) -> Result<Self, In::Error> {
        // Inside a flattened or untagged type, serde reports even a binary format as human-readable.
        if input.is_human_readable() {
            input.deserialize_any(ElementsVisitor(PhantomData))
        } else {
            input.deserialize_byte_buf(ElementsVisitor(PhantomData))
        }
    }
}

struct ElementsVisitor<T>(PhantomData<T>);

impl<'de, T: TextElement> Visitor<'de> for ElementsVisitor<T> {
    type Value = Elements<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a list of {} elements, or their bytes", DType::of::<T>())
    }

    fn visit_seq<List: SeqAccess<'de>>(self, mut list: List) -> Result<Elements<T>, List::Error> {
        let mut elements = Vec::new();
        while let Some(Text(element)) = list.next_element()? {
            elements.push(element);
        }
        Ok(Elements(elements))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Elements<T>, E> {
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        let mut elements = vec![T::from_bool(false); bytes.len() / size_of::<T>()];
        fill_bytes(&mut elements, false, |destination| {
            destination.copy_from_slice(bytes);
            Ok(())
        })?;
        Ok(Elements(elements))
    }
}
