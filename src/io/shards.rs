//! Locating the files of a sharded checkpoint, from its index or its directory.

use super::error::{Result, fail};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

const EXTENSION: &str = ".safetensors";
const INDEX_EXTENSION: &str = ".safetensors.index.json";

/// The limit on the size of an index in bytes, which is that of a safetensors header.
pub(super) const MAX_INDEX_SIZE: u64 = 100_000_000;

/// The files of a checkpoint.
#[derive(Default)]
pub(super) struct ShardIndex {
    /// Each file, and the names of the arrays to take from it. `None` takes all of them.
    pub shards: Vec<(PathBuf, Option<Vec<String>>)>,
    pub metadata: BTreeMap<String, String>,
}

impl ShardIndex {
    /// Parses the contents of the index at `path`, which is in Hugging Face's format.
    pub(super) fn parse(json: &[u8], path: &Path) -> Result<Self> {
        let index: Value = match serde_json::from_slice(json) {
            Ok(index) => index,
            Err(error) => return fail!(Invalid, "the shard index is not valid JSON: {error}"),
        };
        let Some(weight_map) = index["weight_map"].as_object() else {
            return fail!(
                Invalid,
                "it is JSON, but not a shard index: it has no \"weight_map\" object"
            );
        };
        let mut names_by_shard = BTreeMap::<_, Vec<_>>::new();
        for (name, shard) in weight_map {
            // The check is lexical: a snapshot in the Hugging Face cache consists of symbolic links that leave it.
            let Some(shard) = shard
                .as_str()
                .map(Path::new)
                .filter(|shard| is_descendant(shard))
            else {
                return fail!(
                    Invalid,
                    "the shard {shard} of {name:?} is not a path inside the directory of the index"
                );
            };
            names_by_shard.entry(shard).or_default().push(name.clone());
        }
        let metadata = index["metadata"].as_object().into_iter().flatten();
        Ok(Self {
            shards: names_by_shard
                .into_iter()
                .map(|(shard, names)| (path.with_file_name(shard), Some(names)))
                .collect(),
            metadata: metadata
                .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
                .collect(),
        })
    }
}

fn is_descendant(path: &Path) -> bool {
    path.components()
        .all(|component| matches!(component, Component::Normal(_) | Component::CurDir))
}

/// What a directory holds.
pub(super) enum DirectoryContents {
    /// The path of an index, or of a whole checkpoint.
    Single(PathBuf),
    /// Safetensors files without an index.
    Shards(ShardIndex),
}

pub(super) fn find_checkpoint(directory: &Path) -> Result<DirectoryContents> {
    // An index comes first: a sharded save leaves an older `model.safetensors` in place.
    let is_present = |path: &PathBuf| path.symlink_metadata().is_ok();
    let standard_paths =
        [INDEX_EXTENSION, EXTENSION].map(|extension| directory.join(format!("model{extension}")));
    if let Some(path) = standard_paths.into_iter().find(is_present) {
        return Ok(DirectoryContents::Single(path));
    }
    match &list_files(directory, INDEX_EXTENSION)?[..] {
        [] => {}
        [index] => return Ok(DirectoryContents::Single(index.clone())),
        indexes => {
            return fail!(
                Missing,
                "the directory has several shard indexes, so pass one of them: {indexes:?}"
            );
        }
    }
    let paths = list_files(directory, EXTENSION)?;
    if paths.is_empty() {
        return fail!(
            Missing,
            "the directory has no *{EXTENSION} or *{INDEX_EXTENSION} file"
        );
    }
    Ok(DirectoryContents::Shards(ShardIndex {
        shards: paths.into_iter().map(|path| (path, None)).collect(),
        ..ShardIndex::default()
    }))
}

/// The sorted paths in `directory` that end in `extension`, without hidden files such as those that macOS adds.
fn list_files(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = vec![];
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        if text.ends_with(extension) && !text.starts_with('.') {
            paths.push(directory.join(&name));
        }
    }
    paths.sort();
    Ok(paths)
}
