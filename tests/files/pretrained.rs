//! Checkpoints as other libraries write them: sharded, with tensors left out, or for another model.

use shapewise::io::{ArrayReader, ArrayWriter, ErrorKind, FileError, Format};
use shapewise::nn::BatchNorm;
use shapewise::prelude::*;
use std::fs;
use std::path::Path;

/// Saves a vector of one element for each name.
fn save_values(path: impl AsRef<Path>, values: &[(&str, f32)], metadata: &[(&str, &str)]) {
    let tensors: Vec<_> = values
        .iter()
        .map(|&(name, value)| (name, full([1], value)))
        .collect();
    let mut writer = ArrayWriter::new();
    for (name, tensor) in &tensors {
        writer.add(*name, tensor);
    }
    for &(key, text) in metadata {
        writer.metadata(key, text);
    }
    writer.save(path, Format::Safetensors).unwrap();
}

/// Loads the arrays `0` and `1`.
fn load_pair(path: impl AsRef<Path>) -> Result<[f32; 2], FileError> {
    let mut model = vec![zeros([1]); 2];
    model.load(path)?;
    Ok([model[0][[0]], model[1][[0]]])
}

const INDEX: &str = r#"{"metadata": {"total_size": 8}, "weight_map": {"0": "a.safetensors", "1": "b.safetensors"}}"#;

#[test]
fn shards_load_by_their_index_or_their_directory() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name| directory.path().join(name);
    assert_eq!(
        load_pair(&directory).unwrap_err().kind(),
        ErrorKind::Missing
    );
    save_values(get_path("a.safetensors"), &[("0", 1.0)], &[]);
    save_values(get_path("b.safetensors"), &[("1", 2.0)], &[]);
    assert_eq!(load_pair(&directory).unwrap(), [1.0, 2.0]);

    save_values(get_path("other.safetensors"), &[("0", 8.0)], &[]);
    assert!(
        load_pair(&directory)
            .unwrap_err()
            .to_string()
            .contains("several files")
    );
    fs::write(
        get_path("unet.safetensors.index.json"),
        format!("\u{feff}\r\n{INDEX}"),
    )
    .unwrap();
    assert_eq!(load_pair(&directory).unwrap(), [1.0, 2.0]);

    save_values(
        get_path("model.safetensors"),
        &[("0", 3.0), ("1", 4.0)],
        &[],
    );
    assert_eq!(load_pair(&directory).unwrap(), [3.0, 4.0]);
    let index = get_path("model.safetensors.index.json");
    fs::write(&index, INDEX).unwrap();
    assert_eq!(load_pair(&directory).unwrap(), [1.0, 2.0]);
    assert_eq!(load_pair(&index).unwrap(), [1.0, 2.0]);
    // SAFETY: nothing changes the files.
    let mapped = unsafe { ArrayReader::mmap(&index) }.unwrap();
    assert_eq!(mapped.get::<Tensor<(Dyn,)>>("1").unwrap(), full([1], 2.0));
}

#[cfg(unix)]
#[test]
fn a_snapshot_of_symbolic_links_loads() {
    let cache = tempfile::tempdir().unwrap();
    let snapshot = cache.path().join("snapshot");
    fs::create_dir(&snapshot).unwrap();
    save_values(cache.path().join("blob0"), &[("0", 1.0)], &[]);
    save_values(cache.path().join("blob1"), &[("1", 2.0)], &[]);
    fs::write(cache.path().join("blob2"), INDEX).unwrap();
    let names = [
        "a.safetensors",
        "b.safetensors",
        "model.safetensors.index.json",
    ];
    for (index, name) in names.iter().enumerate() {
        std::os::unix::fs::symlink(format!("../blob{index}"), snapshot.join(name)).unwrap();
    }
    assert_eq!(load_pair(&snapshot).unwrap(), [1.0, 2.0]);
    assert_eq!(load_pair(snapshot.join(names[2])).unwrap(), [1.0, 2.0]);
}

#[test]
fn an_invalid_index_is_an_error_that_names_its_cause() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("model");
    let outside = parent.path().join("b.safetensors");
    fs::create_dir(&directory).unwrap();
    save_values(directory.join("a.safetensors"), &[("0", 1.0)], &[]);
    save_values(&outside, &[("1", 2.0)], &[]);
    let with_shard =
        |shard: &str| INDEX.replace(r#""b.safetensors""#, &serde_json::to_string(shard).unwrap());
    for (json, cause) in [
        (with_shard("../b.safetensors"), "not a path inside"),
        (with_shard(outside.to_str().unwrap()), "not a path inside"),
        (with_shard("b.safetensors"), "b.safetensors: "),
        (
            with_shard("a.safetensors"),
            r#"a.safetensors: no array is named "1""#,
        ),
        (with_shard("index.json"), "it is not a"),
        (with_shard("."), "not a regular file"),
        (INDEX[..40].into(), "not valid JSON"),
        (r#"{"hidden_size": 768}"#.into(), "not a shard index"),
    ] {
        let index = directory.join("index.json");
        fs::write(&index, json).unwrap();
        let error = load_pair(index).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_shared_tensor_that_was_left_out_is_read_through_the_metadata() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.safetensors");
    // As `safetensors.torch.save_model` writes it.
    save_values(&path, &[("1", 2.0)], &[("0", "1"), ("unused", "1")]);
    assert_eq!(load_pair(&path).unwrap(), [2.0, 2.0]);

    // The two tensors of the model share memory, but nothing says that they are tied.
    save_values(&path, &[("1", 2.0)], &[]);
    assert!(
        load_pair(&path)
            .unwrap_err()
            .to_string()
            .contains(r#""0" is missing"#)
    );

    // As `huggingface_hub.save_torch_state_dict` writes it.
    let index = directory.path().join("index.json");
    fs::write(
        &index,
        r#"{"metadata": {"0": "1"}, "weight_map": {"1": "a.safetensors"}}"#,
    )
    .unwrap();
    assert_eq!(load_pair(&index).unwrap(), [2.0, 2.0]);
}

#[test]
fn a_batch_norm_loads_without_its_batch_count() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("norm.safetensors");
    let values = [
        ("weight", 1.0),
        ("bias", 2.0),
        ("running_mean", 3.0),
        ("running_var", 4.0),
    ];
    let mut norm = BatchNorm::<One>::new();
    norm.num_batches_tracked.set(Tensor::scalar(7));
    save_values(&path, &values, &[]);
    norm.load(&path).unwrap();
    assert_eq!(
        (
            norm.running_var.get()[[0]],
            norm.num_batches_tracked.get().item()
        ),
        (4.0, 7)
    );
    save_values(&path, &values[..3], &[]);
    assert!(norm.load(&path).is_err());
}

#[test]
fn a_partial_load_reports_what_it_did_not_load() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    save_values(
        &path,
        &[("0.1", 2.0), ("0.2", 3.0)],
        &[("value:2", "5"), ("value:3", "6")],
    );
    let mut model = (vec![ones([1]); 2], 8u8, 9u8);
    let report = model.load_partial(&path).unwrap();
    assert_eq!(model, (vec![ones([1]), full([1], 2.0)], 8, 5));
    assert_eq!(
        [
            report.missing_keys,
            report.unexpected_keys,
            report.missing_settings,
            report.unexpected_settings
        ],
        [["0.0"], ["0.2"], ["1"], ["3"]]
    );

    let mut model = (vec![ones([2]); 2], 8u8, 9u8);
    assert!(
        model
            .load_partial(&path)
            .unwrap_err()
            .to_string()
            .contains("has the shape")
    );
    assert_eq!(model.2, 9);
}
