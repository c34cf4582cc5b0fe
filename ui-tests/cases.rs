//! Finds the cases. Each is `<rule>/<case>.rs`, with its error in `<rule>/<case>.stderr` and its
//! fixed program in `<rule>/fixed/<case>.rs`.

use std::path::{Path, PathBuf};

fn list_entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

/// Their paths, relative to this directory.
pub fn cases() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = list_entries(root)
        .filter(|rule| rule.join("fixed").is_dir())
        .flat_map(|rule| list_entries(&rule));
    let programs = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    let mut cases: Vec<_> = programs
        .map(|case| case.strip_prefix(root).unwrap().to_owned())
        .collect();
    cases.sort();
    cases
}
