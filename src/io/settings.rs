//! A module's settings, as the metadata of a safetensors file. `docs/files.md` describes the keys.

use super::reader::ArrayReader;
use crate::backend::Heap;
use crate::module::{Module, Path as FieldPath, SettingKind, State, Visitor, follow_path};
use crate::tensor::Tensor;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

const PREFIXES: [(SettingKind, &str); 6] = [
    (SettingKind::Value, "value"),
    (SettingKind::Length, "length"),
    (SettingKind::Presence, "option"),
    (SettingKind::Variant, "variant"),
    (SettingKind::Seed, "seed"),
    (SettingKind::Optimizer, "optimizer"),
];

/// The number of container items that a file may create without a metadata entry for each, such as those of a
/// `Vec<()>`. It bounds the memory that a false length can take.
const MAX_UNBACKED_ITEMS: usize = 1 << 16;

/// A metadata key: `kind:path`, or `kind#occurrence:path`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SettingKey {
    path: String,
    kind: SettingKind,
    /// The number of earlier settings with this path and kind, as in an `Option<Option<u8>>`.
    occurrence: usize,
}

impl SettingKey {
    fn parse(text: &str) -> Option<Self> {
        let (prefix, path) = text.split_once(':')?;
        let (prefix, occurrence) = prefix.split_once('#').unwrap_or((prefix, "0"));
        Some(Self {
            path: path.into(),
            kind: PREFIXES.iter().find(|row| row.1 == prefix)?.0,
            occurrence: occurrence.parse().ok()?,
        })
    }
}

impl fmt::Display for SettingKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let row = PREFIXES.iter().find(|row| row.0 == self.kind);
        f.write_str(row.expect("PREFIXES lists every kind").1)?;
        if self.occurrence > 0 {
            write!(f, "#{}", self.occurrence)?;
        }
        write!(f, ":{}", self.path)
    }
}

/// Assigns keys to settings in the order of a visit.
#[derive(Default)]
struct KeyGenerator {
    occurrences: BTreeMap<(SettingKind, String), usize>,
    is_in_hyperparameter: bool,
}

impl KeyGenerator {
    /// `None` for a setting that comes from the code.
    fn generate_key(&mut self, kind: SettingKind, path: &FieldPath) -> Option<SettingKey> {
        if self.is_in_hyperparameter && kind != SettingKind::Seed {
            return None;
        }
        let count = self.occurrences.entry((kind, path.0.clone())).or_default();
        *count += 1;
        Some(SettingKey {
            path: path.0.clone(),
            kind,
            occurrence: *count - 1,
        })
    }
}

/// The methods that are common to the visitors with the fields `path` and `keys`.
macro_rules! follow_keys {
    () => {
        follow_path!();

        fn within_hyperparameter(&mut self, visit: impl FnOnce(&mut Self)) {
            let outer = std::mem::replace(&mut self.keys.is_in_hyperparameter, true);
            visit(self);
            self.keys.is_in_hyperparameter = outer;
        }

        fn transient_seed(&mut self, _: &State<(), u64>) {}
    };
}

/// Collects the metadata for a module's settings.
#[derive(Default)]
pub(super) struct SettingWriter {
    path: FieldPath,
    keys: KeyGenerator,
    metadata: BTreeMap<String, String>,
}

impl SettingWriter {
    pub(super) fn collect_metadata(module: &impl Module) -> BTreeMap<String, String> {
        let mut writer = Self::default();
        module.visit(&mut writer);
        writer.metadata
    }

    fn add_setting(&mut self, kind: SettingKind, text: Option<String>) {
        if let (Some(key), Some(text)) = (self.keys.generate_key(kind, &self.path), text) {
            self.metadata.insert(key.to_string(), text);
        }
    }
}

impl<'a> Visitor<'a, Heap> for SettingWriter {
    fn describe_setting(&mut self, kind: SettingKind, get_text: impl FnOnce() -> Option<String>) {
        self.add_setting(kind, get_text());
    }

    fn seed(&mut self, seed: &State<(), u64>) {
        self.add_setting(SettingKind::Seed, Some(seed.get().item().to_string()));
    }

    follow_keys!();
}

/// Writes a file's settings into a module, and records what does not match.
pub(super) struct SettingReader<'a> {
    path: FieldPath,
    keys: KeyGenerator,
    file: &'a ArrayReader,
    /// The file's name for each array, by the module's name for it.
    array_names: &'a HashMap<String, String>,
    /// The file's settings that the visit has not reached.
    unread: BTreeMap<SettingKey, String>,
    /// The paths of the items and variants that were created as placeholders, and so have no value to keep.
    created_paths: HashSet<String>,
    remaining_item_count: usize,
    /// The paths of the values and seeds that the file lacks.
    pub missing: Vec<String>,
    /// A message for each container whose length could not be restored.
    pub length_errors: Vec<String>,
    pub errors: Vec<String>,
}

impl<'a> SettingReader<'a> {
    pub(super) fn new(
        file: &'a ArrayReader,
        array_names: &'a HashMap<String, String>,
        rename: &dyn Fn(String) -> Option<String>,
    ) -> Self {
        let rename_entry = |(key, text): (String, String)| {
            let key = SettingKey::parse(&key)?;
            let path = rename(key.path)?;
            Some((SettingKey { path, ..key }, text))
        };
        let unread: BTreeMap<_, _> = file
            .metadata()
            .into_iter()
            .filter_map(rename_entry)
            .collect();
        Self {
            path: FieldPath::default(),
            keys: KeyGenerator::default(),
            file,
            array_names,
            remaining_item_count: unread.len() + MAX_UNBACKED_ITEMS,
            unread,
            created_paths: HashSet::new(),
            missing: vec![],
            length_errors: vec![],
            errors: vec![],
        }
    }

    /// The paths of the file's values and seeds that the module lacks.
    pub(super) fn list_unread_paths(&self) -> Vec<String> {
        let keys = self.unread.keys().filter(|key| is_reported(key.kind));
        keys.map(|key| key.path.clone()).collect()
    }

    /// The file's text for the next setting.
    fn take_text(&mut self, kind: SettingKind) -> Option<String> {
        let key = self.keys.generate_key(kind, &self.path)?;
        let text = self.unread.remove(&key);
        if text.is_none() && self.is_in_placeholder() {
            self.errors.push(format!("{:?} is missing", key.path));
        } else if text.is_none() && is_reported(kind) {
            self.missing.push(key.path);
        }
        text
    }

    fn is_in_placeholder(&self) -> bool {
        let path = &self.path.0;
        let ends = path.match_indices('.').map(|(end, _)| end);
        ends.chain([0, path.len()])
            .any(|end| self.created_paths.contains(&path[..end]))
    }

    fn report_invalid(&mut self, text: &str, expected: &str) {
        let text: String = text.chars().take(100).collect();
        let path = &self.path.0;
        self.errors.push(format!(
            "{path:?} is {text:?} in the file, which is not a valid {expected}"
        ));
    }

    fn check_text(&mut self, kind: SettingKind, current: Option<String>) {
        if let (Some(stored), Some(current)) = (self.take_text(kind), current)
            && stored != current
        {
            let path = &self.path.0;
            self.errors.push(match kind {
                SettingKind::Optimizer => format!("the optimiser {path:?} keeps {current} for each parameter, but the file has {stored}"),
                _ => format!("{path:?} is {stored:?} in the file and {current:?} in the model, whose `visit_mut` does not visit it mutably"),
            });
        }
    }

    fn resize_container(
        &mut self,
        kind: SettingKind,
        len: usize,
        resize: &mut dyn FnMut(usize) -> bool,
    ) {
        let Some(text) = self.take_text(kind) else {
            return;
        };
        let max_len = match kind {
            SettingKind::Presence => 1,
            _ => len.saturating_add(self.remaining_item_count),
        };
        let Some(stored_len) = text
            .parse()
            .ok()
            .filter(|&stored_len| stored_len <= max_len)
        else {
            return self.report_invalid(&text, "length");
        };
        if !resize(stored_len) {
            return self.length_errors.push(format!(
                "{:?} has the length {stored_len} in the file and {len} in the model, and a file cannot add or remove layers",
                self.path.0
            ));
        }
        for index in len..stored_len {
            self.remaining_item_count = self.remaining_item_count.saturating_sub(1);
            self.created_paths.insert(match kind {
                SettingKind::Presence => self.path.0.clone(),
                _ => self.path.join(&index.to_string()),
            });
        }
    }

    fn select_variant(&mut self, variant: &str, select: &mut dyn FnMut(&str) -> bool) {
        let Some(stored) = self
            .take_text(SettingKind::Variant)
            .filter(|stored| stored != variant)
        else {
            return;
        };
        let path = &self.path.0;
        if select(&stored) {
            self.created_paths.insert(path.clone());
        } else {
            self.errors.push(format!(
                "{path:?} is the variant {stored:?} in the file and {variant:?} in the model, and a file can only switch between variants that hold no layers"
            ));
        }
    }
}

/// Whether a `LoadReport` lists settings of this kind. The others describe containers, whose items it lists.
fn is_reported(kind: SettingKind) -> bool {
    matches!(kind, SettingKind::Value | SettingKind::Seed)
}

impl<'a> Visitor<'a, Heap> for SettingReader<'_> {
    fn describe_setting(&mut self, kind: SettingKind, get_text: impl FnOnce() -> Option<String>) {
        self.check_text(kind, get_text());
    }

    fn restore_value<V>(&mut self, value: &mut V, parse: fn(&str) -> Option<V>) {
        if let Some(text) = self.take_text(SettingKind::Value) {
            match parse(&text) {
                Some(stored) => *value = stored,
                None => self.report_invalid(&text, std::any::type_name::<V>()),
            }
        }
    }

    fn restore_length(
        &mut self,
        kind: SettingKind,
        len: usize,
        mut resize: impl FnMut(usize) -> bool,
    ) {
        self.resize_container(kind, len, &mut resize);
    }

    fn restore_variant(&mut self, variant: &str, mut select: impl FnMut(&str) -> bool) {
        self.select_variant(variant, &mut select);
    }

    fn get_stored_len(&self, name: fmt::Arguments) -> Option<usize> {
        let name = self.array_names.get(&self.path.join(&name.to_string()))?;
        Some(self.file.describe(name).ok()?.1.count())
    }

    fn seed(&mut self, seed: &State<(), u64>) {
        if let Some(text) = self.take_text(SettingKind::Seed) {
            match text.parse() {
                Ok(stored) => seed.set(Tensor::scalar(stored)),
                Err(_) => self.report_invalid(&text, "seed"),
            }
        }
    }

    follow_keys!();
}
