//! Common subexpression elimination.

use super::rewrite::{ValueMap, find_live_nodes};
use crate::ir::Function;
use rustc_hash::FxHashMap;

pub(crate) fn eliminate_common_subexpressions(source: &Function) -> Function {
    let mut target = Function::default();
    let mut map = ValueMap::new(source);
    let mut known = FxHashMap::default();
    for node in find_live_nodes(source, &source.outputs) {
        let results = known
            .entry((&node.op, map.get_all(&node.inputs)))
            .or_insert_with_key(|(_, inputs)| {
                target.push_copy(source, node, inputs.clone()).outputs()
            });
        map.insert(node.outputs(), results.clone());
    }
    target.outputs = map.get_all(&source.outputs);
    target
}
