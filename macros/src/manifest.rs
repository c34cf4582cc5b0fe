//! The name under which the calling crate depends on shapewise.
//!
//! The crate proc-macro-crate does the same, but its dependency toml_edit takes three times as long to build as
//! the parser of toml.

use std::path::{Path, PathBuf};
use std::{env, fs};
use toml::de::{DeTable, DeValue};

const PACKAGE_NAME: &str = "shapewise";

/// The identifier of the dependency in the calling crate. It is the package's name unless the manifest renames it.
pub fn find_crate_name() -> String {
    env::var_os("CARGO_MANIFEST_DIR")
        .and_then(|directory| find_dependency_key(Path::new(&directory)))
        .map_or(PACKAGE_NAME.into(), |key| key.replace('-', "_"))
}

/// The key of the last dependency on `PACKAGE_NAME` in the manifest in `directory`.
fn find_dependency_key(directory: &Path) -> Option<String> {
    let text = read_manifest(directory)?;
    let manifest = parse_manifest(&text)?;
    if get_path(&manifest, &["package", "name"])?.as_str() == Some(PACKAGE_NAME) {
        return None;
    }
    let workspace_text = read_workspace_manifest(directory, &manifest).unwrap_or_default();
    let workspace = parse_manifest(&workspace_text)?;
    let targets = list_entries(get_path(&manifest, &["target"])).map(|(_, target)| target);
    let dependencies = [&manifest].into_iter().chain(targets).flat_map(|section| {
        ["dependencies", "dev-dependencies"]
            .into_iter()
            .flat_map(|table| list_entries(get_path(section, &[table])))
    });
    let matches = dependencies.filter(|&(key, dependency)| {
        let package = match dependency.get("workspace") {
            Some(_) => get_path(&workspace, &["workspace", "dependencies", key, "package"]),
            None => get_path(dependency, &["package"]),
        };
        package.and_then(DeValue::as_str).unwrap_or(key) == PACKAGE_NAME
    });
    matches.last().map(|(key, _)| key.into())
}

/// As in Cargo, the workspace root is `package.workspace`, or else the nearest ancestor with a `[workspace]` table.
fn read_workspace_manifest(directory: &Path, manifest: &DeValue) -> Option<String> {
    let candidates: Vec<PathBuf> = match get_path(manifest, &["package", "workspace"]) {
        Some(root) => vec![directory.join(root.as_str()?)],
        None => directory.ancestors().map(PathBuf::from).collect(),
    };
    candidates
        .iter()
        .filter_map(|candidate| read_manifest(candidate))
        .find(|text| parse_manifest(text).is_some_and(|root| root.get("workspace").is_some()))
}

fn read_manifest(directory: &Path) -> Option<String> {
    fs::read_to_string(directory.join("Cargo.toml")).ok()
}

fn parse_manifest(text: &str) -> Option<DeValue<'_>> {
    Some(DeValue::Table(DeTable::parse(text).ok()?.into_inner()))
}

/// The value under the nested `keys` of `table`.
fn get_path<'a>(table: &'a DeValue<'a>, keys: &[&str]) -> Option<&'a DeValue<'a>> {
    keys.iter()
        .try_fold(table, |table, &key| Some(table.get(key)?.get_ref()))
}

fn list_entries<'a>(
    table: Option<&'a DeValue<'a>>,
) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> {
    let entries = table.and_then(DeValue::as_table).into_iter().flatten();
    entries.map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}
