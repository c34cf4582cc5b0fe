//! Imports follow the layers that `docs/architecture.md` lists.

use std::path::Path;

/// Each may import those before it.
const LAYERS: &[&str] = &[
    "text",
    "error",
    "unwind",
    "element",
    "layout",
    "shape",
    "parallel",
    "storage",
    "cpu",
    "encoding",
    "ir",
    "backend",
    "tensor",
    "module",
    "transform",
    "runtime",
    "cuda",
    "trace",
    "nn",
    "io",
    "interop",
];

fn check_imports(path: &Path, layer: usize) -> usize {
    if path.is_dir() {
        return path
            .read_dir()
            .unwrap()
            .map(|entry| check_imports(&entry.unwrap().path(), layer))
            .sum();
    }
    let source = std::fs::read_to_string(path).unwrap();
    let mut import_count = 0;
    for line in source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
    {
        for import in line.split("crate::").skip(1) {
            assert!(
                !import.starts_with('{'),
                "{}: nested imports hide their layers",
                path.display()
            );
            let name = import.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            assert!(
                !LAYERS[layer + 1..].contains(&name),
                "{}: {line}",
                path.display()
            );
            import_count += 1;
        }
    }
    import_count
}

#[test]
fn no_import_points_to_a_higher_layer() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in source.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        match LAYERS.iter().position(|&layer| layer == name) {
            Some(layer) => {
                assert!(check_imports(&path, layer) > 0 || path.is_file() || name == "parallel")
            }
            None => assert!(
                ["lib", "manual", "prelude"].contains(&name),
                "{name} is not a layer"
            ),
        }
    }
}
