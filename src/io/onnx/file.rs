//! Writes a graph with its tensors, inline or as external data.

use super::proto::{Entry, Graph, Model, OperatorSet};
use crate::element::with_dtype;
use crate::encoding::encode;
use crate::io::error::{Result, fail};
use crate::io::replace::replace;
use crate::ir::Literal;
use prost::Message;
use std::io::{self, Read, Write};
use std::path::Path;

const OPSET_VERSION: i64 = 23;
/// The first version that has this opset.
const IR_VERSION: i64 = 11;
/// Protobuf parsers reject a larger message.
const MAX_MESSAGE_BYTES: u64 = i32::MAX as u64;
/// A bound on the tag and length prefixes that the data of one tensor adds.
const FRAMING_BYTES: u64 = 16;
/// Smaller tensors stay inline, where shape inference can read them.
const MIN_EXTERNAL_BYTES: u64 = 1024;
/// The page size, so that an engine can map each external tensor.
const ALIGNMENT: u64 = 4096;

fn count_bytes(tensor: &Literal) -> u64 {
    (tensor.layout().len() as u64).saturating_mul(tensor.element().size as u64)
}

fn write_elements(tensor: &Literal, out: &mut dyn Write) -> io::Result<()> {
    let dtype = tensor
        .element()
        .dtype
        .expect("the element type is built in");
    with_dtype!(dtype, T => encode(tensor.read::<T>().expect("`T` is the element type"), out))
}

/// `tensors` has the elements of each initializer of `graph`.
pub(super) fn save_graph(
    path: &Path,
    graph: Graph,
    tensors: &[Literal],
    forces_external_data: bool,
) -> Result<()> {
    let mut model = Model {
        ir_version: IR_VERSION,
        producer_name: "shapewise".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph,
        opset_import: vec![OperatorSet {
            domain: String::new(),
            version: OPSET_VERSION,
        }],
    };
    let inline_bytes = tensors
        .iter()
        .fold(model.encoded_len() as u64, |sum, tensor| {
            sum.saturating_add(count_bytes(tensor))
                .saturating_add(FRAMING_BYTES)
        });
    let has_external_data = forces_external_data || inline_bytes > MAX_MESSAGE_BYTES;
    let data_path = path.with_added_extension("data");
    let mut external = vec![];
    let mut end = 0u64;
    for (initializer, tensor) in model.graph.initializer.iter_mut().zip(tensors) {
        let length = count_bytes(tensor);
        if !has_external_data || length < MIN_EXTERNAL_BYTES {
            write_elements(
                tensor,
                initializer
                    .raw_data
                    .insert(Vec::with_capacity(length as usize)),
            )?;
            continue;
        }
        let Some(location) = data_path.file_name().and_then(|name| name.to_str()) else {
            return fail!(Unsupported, "external data needs a file name in UTF-8");
        };
        let offset = end.next_multiple_of(ALIGNMENT);
        let entries = [
            ("location", location.into()),
            ("offset", offset.to_string()),
            ("length", length.to_string()),
        ];
        initializer.external_data = entries
            .map(|(key, value)| Entry {
                key: key.into(),
                value,
            })
            .into();
        initializer.is_external = true;
        external.push((offset - end, tensor));
        end = offset + length;
    }
    if model.encoded_len() as u64 > MAX_MESSAGE_BYTES {
        return fail!(
            Unsupported,
            "the graph exceeds 2 GB without its external data"
        );
    }
    // Both files are written before either is replaced.
    replace(path, |out| {
        out.write_all(&model.encode_to_vec())?;
        out.flush()?;
        if external.is_empty() {
            return Ok(());
        }
        replace(&data_path, |out| {
            for (padding, tensor) in external {
                io::copy(&mut io::repeat(0).take(padding), out)?;
                write_elements(tensor, out)?;
            }
            Ok(())
        })
        .map_err(|error| error.in_file(Some(&data_path)))
    })
}
