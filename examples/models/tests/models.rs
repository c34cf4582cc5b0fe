//! The models against PyTorch's outputs, and the program on edge cases. They download the weights, and
//! read the reference outputs from the directory `MODEL_ANSWERS`.

use serde_json::Value;
use shapewise::bf16;
use shapewise::prelude::*;
use shapewise_models::files::Files;
use shapewise_models::{gpt2, minilm, photo, resnet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Two tests must not download one file at the same time.
static FILES: LazyLock<Files> = LazyLock::new(|| {
    let files = Files::default();
    [minilm::NAME, gpt2::NAME, resnet::NAME]
        .iter()
        .for_each(|name| _ = files.weights(name).unwrap());
    [minilm::NAME, gpt2::NAME]
        .iter()
        .for_each(|name| _ = files.tokenizer(name).unwrap());
    files.config::<Value>(resnet::NAME).unwrap();
    files
});

fn get_reference_path(name: &str) -> PathBuf {
    Path::new(
        &std::env::var_os("MODEL_ANSWERS")
            .expect("MODEL_ANSWERS names the directory of the reference outputs"),
    )
    .join(name)
}

fn read_reference(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(get_reference_path(name)).unwrap()).unwrap()
}

fn parse_list<T: serde::de::DeserializeOwned>(value: &Value) -> Vec<T> {
    serde_json::from_value(value.clone()).unwrap()
}

fn compute_max_error(actual: &[f32], expected: &[f32]) -> f32 {
    let [actual, expected] = [actual, expected].map(|values| Tensor::from(values.to_vec()));
    (actual - expected).abs().max_all().item()
}

/// The JSON that the program prints, or its one line of error.
fn run_with(arguments: &[&str], variables: &[(&str, &str)]) -> Result<Value, String> {
    LazyLock::force(&FILES);
    let output = Command::new(env!("CARGO_BIN_EXE_shapewise-models"))
        .arg("--json")
        .args(arguments)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    if output.status.success() {
        return Ok(serde_json::from_slice(&output.stdout).unwrap());
    }
    assert_eq!(
        (output.status.code(), message.lines().count()),
        (Some(1), 1),
        "{message}"
    );
    Err(message)
}

fn run(arguments: &[&str]) -> Result<Value, String> {
    run_with(arguments, &[])
}

#[test]
fn minilm_embeds_as_pytorch_does() {
    use minilm::*;
    let (cases, model) = (
        parse_list::<Value>(&read_reference("minilm.json")),
        MiniLm::from_file(&FILES.weights(NAME).unwrap()).unwrap(),
    );
    let ids: Vec<Vec<i64>> = cases.iter().map(|case| parse_list(&case["ids"])).collect();
    let shape = (
        Batch(ids.len()),
        Seq(ids.iter().map(Vec::len).max().unwrap()),
    );
    let tokens = Tensor::from_fn_of(shape, |[text, position]| {
        *ids[text].get(position).unwrap_or(&0)
    });
    let expected: Vec<f32> = cases
        .iter()
        .flat_map(|case| parse_list(&case["embedding"]))
        .collect();
    let texts = cases.iter().map(|case| case["text"].as_str().unwrap());
    let printed =
        parse_list::<Vec<f32>>(&run(&Vec::from_iter(["embed"].into_iter().chain(texts))).unwrap())
            .concat();
    let compiled = compile(MiniLm::forward);
    let [first, second] = [(); 2].map(|()| compiled.run(&model, &tokens, &tokens.ne(0)).to_vec());
    assert_eq!(first, second);
    let errors = [
        model.forward(&tokens, &tokens.ne(0)).to_vec(),
        second,
        printed,
    ]
    .map(|actual| compute_max_error(&actual, &expected));
    println!("MiniLM, eager, compiled and printed: {errors:?}");
    assert!(errors.iter().all(|&error| error < 1e-4));
}

#[test]
fn gpt2_picks_the_tokens_that_pytorch_does() {
    use gpt2::*;
    let file = FILES.weights(NAME).unwrap();
    let (model, bf16_model) = (
        Gpt2::<f32>::from_file(&file).unwrap(),
        Gpt2::<bf16>::from_file(&file).unwrap(),
    );
    let (compiled, compiled_bf16) = (compile(Gpt2::forward), compile(Gpt2::forward));
    for case in parse_list::<Value>(&read_reference("gpt2.json")) {
        let (mut next, mut caches, mut max_errors) = (
            parse_list::<i64>(&case["prompt_ids"]),
            [(); 3].map(|()| Cache::new(Batch(1), 64)),
            [0f32; 2],
        );
        for (index, expected) in parse_list::<i64>(&case["ids"]).into_iter().enumerate() {
            let tokens = Tensor::from_vec((Batch(1), Seq(next.len())), next).unwrap();
            let both = [
                model.forward(&mut caches[0], &tokens),
                compiled.run(&model, &mut caches[1], &tokens),
            ];
            for logits in &both {
                assert_eq!(logits.argmax_all().item(), expected);
                let (best, ids) = logits.topk::<Vocab>(Size::<5>);
                assert!(
                    index > 0
                        || ids.to_vec() == parse_list::<i64>(&case["top5_ids"])
                            && compute_max_error(&best.to_vec(), &parse_list(&case["top5_logits"]))
                                < 1e-3
                );
            }
            let rounded = compiled_bf16.run(&bf16_model, &mut caches[2], &tokens);
            let step_errors = [
                &rounded - &both[1],
                rounded.softmax::<Vocab>() - both[1].softmax::<Vocab>(),
            ]
            .map(|difference| difference.abs().max_all().item());
            (max_errors, next) = (
                [0, 1].map(|index| max_errors[index].max(step_errors[index])),
                vec![expected],
            );
        }
        println!("GPT-2 as bf16 moves a logit and a probability by up to {max_errors:?}");
        assert!(max_errors[1] < 0.05);
        let printed = run(&[
            "generate",
            case["prompt"].as_str().unwrap(),
            "--tokens",
            "32",
        ])
        .unwrap();
        assert_eq!(
            (&printed["ids"], &printed["text"]),
            (&case["ids"], &case["text"])
        );
    }
    assert_eq!(compiled.plan_count(), 3);
}

fn logits(image: &Path) -> Vec<f32> {
    parse_list(&run(&["classify", image.to_str().unwrap()]).unwrap()["logits"])
}

#[test]
fn resnet_gives_the_logits_that_pytorch_does() {
    use resnet::*;
    let (reference, path) = (
        read_reference("resnet18.json"),
        get_reference_path("photo.png"),
    );
    let (model, pixels) = (
        ResNet18::from_file(&FILES.weights(NAME).unwrap()).unwrap(),
        photo::read(&path, &FILES.config(NAME).unwrap()).unwrap(),
    );
    let compiled = compile(ResNet18::forward);
    let [first, second] = [(); 2].map(|()| compiled.run(&model, &pixels).to_vec());
    assert_eq!(first, second);
    let errors = [model.forward(&pixels).to_vec(), second, logits(&path)]
        .map(|actual| compute_max_error(&actual, &parse_list(&reference["logits"])));
    println!("ResNet-18, eager, compiled and printed: {errors:?}");
    assert!(errors.iter().all(|&error| error < 1e-3));
    assert_eq!(
        run(&["classify", path.to_str().unwrap()]).unwrap()["top5_ids"],
        reference["top5_ids"]
    );
}

#[test]
fn any_kind_of_image_is_classified() {
    let (directory, photo) = (
        tempfile::tempdir().unwrap(),
        image::open(get_reference_path("photo.png")).unwrap(),
    );
    let classify_image = |image: image::DynamicImage| {
        let path = directory.path().join("misnamed.jpg");
        image
            .save_with_format(&path, image::ImageFormat::Png)
            .unwrap();
        logits(&path)
    };
    let best = |logits: Vec<f32>| Tensor::from(logits).argmax_all().item();
    assert_eq!(
        classify_image(photo.to_rgba16().into()),
        classify_image(photo.clone())
    );
    let grey = photo.grayscale();
    assert_eq!(
        classify_image(grey.to_luma8().into()),
        classify_image(grey.to_rgb8().into())
    );
    assert_eq!(
        best(classify_image(photo.resize_exact(
            700,
            690,
            image::imageops::Triangle
        ))),
        best(classify_image(photo))
    );
    assert_eq!(
        classify_image(image::RgbImage::new(1, 100_000).into()),
        classify_image(image::RgbImage::new(224, 224).into())
    );
}

#[test]
fn any_text_is_embedded_or_continued() {
    let long = "word ".repeat(3000);
    let vectors = parse_list::<Vec<f32>>(
        &run(&["embed", "", "猫がマットに座った。", &long, &long[..5 * 254]]).unwrap(),
    );
    assert!(
        vectors
            .iter()
            .all(|vector| (Tensor::from(vector.clone()).norm_all().item() - 1.0).abs() < 1e-5)
    );
    assert!(compute_max_error(&vectors[2], &vectors[3]) < 1e-6);
    for (prompt, count) in [("", 3), ("Привет, мир", 3), ("None", 0)] {
        assert_eq!(
            parse_list::<i64>(
                &run(&["generate", prompt, "--tokens", &count.to_string()]).unwrap()["ids"]
            )
            .len(),
            count
        );
    }
    assert!(
        run(&["generate", &long])
            .unwrap_err()
            .contains("exceed the 1024")
    );
}

#[test]
fn a_missing_or_wrong_file_is_one_line() {
    let directory = tempfile::tempdir().unwrap();
    let (path, photo) = (
        directory.path().to_str().unwrap(),
        get_reference_path("photo.png"),
    );
    let classify = ["classify", photo.to_str().unwrap(), "--model", path];
    assert!(
        run(&["classify", "nowhere.png"])
            .unwrap_err()
            .starts_with("error: nowhere.png: ")
    );
    assert!(run(&classify).unwrap_err().contains("config.json"));
    std::fs::write(
        directory.path().join("config.json"),
        FILES.config::<Value>(resnet::NAME).unwrap().to_string(),
    )
    .unwrap();
    shapewise::io::ArrayWriter::new()
        .add("conv1.weight", &zeros([32, 3, 7, 7]))
        .save(
            directory.path().join("model.safetensors"),
            shapewise::io::Format::Safetensors,
        )
        .unwrap();
    assert!(
        run(&classify)
            .unwrap_err()
            .contains(r#""conv1.weight" has the shape [32, 3, 7, 7], not [64, 3, 7, 7]"#)
    );

    // A mock hub that closes every connection.
    let hub = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", hub.local_addr().unwrap());
    std::thread::spawn(move || hub.incoming().for_each(drop));
    let error = run_with(
        &["embed", "ok"],
        &[("HF_ENDPOINT", &address), ("HF_HUB_CACHE", path)],
    )
    .unwrap_err();
    assert!(
        error.starts_with("error: cannot download tokenizer.json"),
        "{error}"
    );
}
