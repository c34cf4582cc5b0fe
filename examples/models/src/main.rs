//! Runs the three models from the command line.

#![forbid(unsafe_code)]

use anyhow::{Error, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use serde_json::json;
use shapewise::bf16;
use shapewise::prelude::*;
use shapewise_models::files::Files;
use shapewise_models::gpt2::{self, Cache, Gpt2};
use shapewise_models::minilm::{self, MiniLm};
use shapewise_models::photo;
use shapewise_models::resnet::{self, Class, ResNet18};
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tokenizers::{DecodeOptions, EncodeOptions, Override, Tokenizer};

/// Pretrained models on shapewise. Weights are downloaded on first use.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    files: Files,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Where the model runs
    #[arg(long, global = true, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    Cpu,
    Cuda,
}

#[derive(Subcommand)]
enum Command {
    /// Show how similar some texts are, by MiniLM
    Embed {
        #[arg(required = true, value_name = "TEXT")]
        texts: Vec<String>,
    },
    /// Continue a text with GPT-2's likeliest tokens
    Generate {
        prompt: String,
        /// The most tokens to add
        #[arg(long, default_value_t = 32, value_name = "N")]
        tokens: usize,
        /// Keep the weights as bf16, which is about twice as fast
        #[arg(long)]
        bf16: bool,
    },
    /// Show the five likeliest classes of an image, by ResNet-18
    Classify { image: PathBuf },
    /// Write a model with its weights as an ONNX file
    Export { model: ExportedModel, file: PathBuf },
}

#[derive(Clone, Copy, ValueEnum)]
enum ExportedModel {
    /// From `input_ids` and `attention_mask` to `sentence_embedding`
    Minilm,
    /// From normalised `pixel_values` to `logits`
    Resnet18,
}

/// The tokens of a whole text, without padding.
fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Vec<i64>> {
    let mut options = EncodeOptions::default();
    (options.padding, options.truncation) = (Override::Off, Override::Off);
    let encoded = tokenizer
        .encode(text, &options)
        .wait()
        .map_err(Error::from_boxed)?;
    Ok(encoded[0].ids().iter().map(|&id| id.into()).collect())
}

fn embed<B: Device>(
    Options { files, json, .. }: &Options,
    texts: &[String],
    out: &mut impl Write,
) -> Result<()> {
    use minilm::{Batch, MAX_TOKENS, NAME, Seq};
    let (tokenizer, model) = (
        files.tokenizer(NAME)?,
        MiniLm::from_file(&files.weights(NAME)?)?.try_to::<B>()?,
    );
    let mut encoded = texts
        .iter()
        .map(|text| encode(&tokenizer, text))
        .collect::<Result<Vec<_>>>()?;
    for (number, ids) in (1..)
        .zip(&mut encoded)
        .filter(|(_, ids)| ids.len() > MAX_TOKENS)
    {
        eprintln!(
            "note: text {number} has {} tokens, and the model reads the first {MAX_TOKENS}",
            ids.len()
        );
        // The last token ends the text, and stays.
        ids.drain(MAX_TOKENS - 1..ids.len() - 1);
    }
    let (forward, mut parts) = (compile(MiniLm::forward).on::<B>(), vec![]);
    for batch in encoded.chunks(32) {
        let shape = (
            Batch(batch.len()),
            Seq(batch.iter().map(Vec::len).fold(0, usize::max)),
        );
        let tokens = Tensor::from_fn_of(shape, |[text, position]| {
            batch[text].get(position).copied().unwrap_or(0)
        });
        parts.push(
            forward
                .try_run(
                    &model,
                    &tokens,
                    &Tensor::from_fn_of(shape, |[text, position]| position < batch[text].len()),
                )?
                .try_to::<Heap>()?,
        );
    }
    let vectors = parts.concat_all::<Batch>();
    if *json {
        let rows: Vec<_> = vectors
            .axis_iter::<Axis<0>>()
            .map(|row| row.to_vec())
            .collect();
        return Ok(writeln!(out, "{}", serde_json::to_string(&rows)?)?);
    }
    for (row, text) in vectors
        .matmul(vectors.t())
        .axis_iter::<Axis<0>>()
        .zip(texts)
    {
        row.iter()
            .try_for_each(|similarity| write!(out, "{similarity:6.3} "))?;
        writeln!(out, " {:.60}", text.replace(char::is_control, " "))?;
    }
    Ok(())
}

fn generate<W: Float, B: Device>(
    Options { files, json, .. }: &Options,
    prompt: &str,
    count: usize,
    out: &mut impl Write,
) -> Result<()> {
    use gpt2::{Batch, END, NAME, Position, Seq, Vocab};
    let tokenizer = files.tokenizer(NAME)?;
    let mut next = if prompt.is_empty() {
        vec![END.into()]
    } else {
        encode(&tokenizer, prompt)?
    };
    let total = next.len().saturating_add(count);
    ensure!(
        total <= Position::SIZE,
        "the prompt has {} tokens, and with {count} more they exceed the {} that GPT-2 can hold",
        next.len(),
        Position::SIZE
    );
    let (model, forward) = (
        Gpt2::<W>::from_file(&files.weights(NAME)?)?.try_to::<B>()?,
        compile(Gpt2::forward).on::<B>(),
    );
    let (mut cache, mut ids, mut stream) = (
        Cache::new(Batch(1), total).try_to::<B>()?,
        vec![],
        tokenizer.decode_stream(vec![], DecodeOptions::default()),
    );
    let mut show = |text: &str| {
        if *json {
            Ok(())
        } else {
            out.write_all(text.as_bytes()).and_then(|()| out.flush())
        }
    };
    show(prompt)?;
    while ids.len() < count && ids.last() != Some(&END) {
        let tokens =
            Tensor::<_, i64>::from_vec((Batch(1), Seq(next.len())), next)?.try_to::<B>()?;
        next = forward
            .try_run(&model, &mut cache, &tokens)?
            .argmax::<Vocab>()
            .try_to::<Heap>()?
            .to_vec();
        ids.push(next[0] as u32);
        show(
            &stream
                .step(&[next[0] as u32])
                .map_err(Error::from_boxed)?
                .unwrap_or_default(),
        )?;
    }
    let text = tokenizer
        .decode(&ids, &DecodeOptions::default())
        .map_err(Error::from_boxed)?;
    Ok(writeln!(
        out,
        "{}",
        if *json {
            json!({"ids": ids, "text": text}).to_string()
        } else {
            String::new()
        }
    )?)
}

/// The model's own files do not name ImageNet's classes, but this one's do. A directory gets numbers alone.
fn class_names(files: &Files) -> Result<HashMap<i64, String>> {
    #[derive(serde::Deserialize)]
    struct Config {
        id2label: HashMap<i64, String>,
    }
    Ok(if files.directory.is_some() {
        HashMap::new()
    } else {
        files.config::<Config>("microsoft/resnet-50")?.id2label
    })
}

fn classify<B: Device>(
    Options { files, json, .. }: &Options,
    image: &Path,
    out: &mut impl Write,
) -> Result<()> {
    let pixels = photo::read(image, &files.config(resnet::NAME)?)?;
    let model = ResNet18::from_file(&files.weights(resnet::NAME)?)?;
    let logits = compile(ResNet18::forward)
        .on::<B>()
        .try_run(&model.try_to::<B>()?, &pixels.try_to::<B>()?)?
        .try_to::<Heap>()?
        .select::<Axis<0>>(0);
    let (_, best) = logits.topk::<Class>(Size::<5>);
    if *json {
        return Ok(writeln!(
            out,
            "{}",
            json!({"top5_ids": best.to_vec(), "logits": logits.to_vec()})
        )?);
    }
    let (names, chances) = (class_names(files)?, logits.softmax::<Class>());
    for &class in &best {
        writeln!(
            out,
            "{:5.1}%  {class:3}  {}",
            100.0 * chances[[class as usize]],
            names.get(&class).map_or("", String::as_str)
        )?;
    }
    Ok(())
}

fn export_model(files: &Files, model: ExportedModel, path: &Path) -> Result<()> {
    match model {
        ExportedModel::Minilm => {
            let model = MiniLm::from_file(&files.weights(minilm::NAME)?)?;
            let shape = (minilm::Batch(2), minilm::Seq(8));
            compile(MiniLm::forward)
                .to_onnx(
                    &model,
                    &Tensor::full_of(shape, 0),
                    &Tensor::full_of(shape, true),
                )
                .input_names(["input_ids", "attention_mask"])
                .output_names(["sentence_embedding"])
                .save(path)?;
        }
        ExportedModel::Resnet18 => {
            let model = ResNet18::from_file(&files.weights(resnet::NAME)?)?;
            let shape = (resnet::Batch(2), resnet::Colour, Dyn(224), Dyn(224));
            compile(ResNet18::forward)
                .to_onnx(&model, &full(shape, 0.0))
                .input_names(["pixel_values"])
                .output_names(["logits"])
                .save(path)?;
        }
    }
    Ok(())
}

fn run_command<B: Device>(options: &Options, out: &mut impl Write) -> Result<()> {
    match &options.command {
        Command::Embed { texts } => embed::<B>(options, texts, out),
        &Command::Generate {
            ref prompt,
            tokens,
            bf16: true,
        } => generate::<bf16, B>(options, prompt, tokens, out),
        &Command::Generate {
            ref prompt, tokens, ..
        } => generate::<f32, B>(options, prompt, tokens, out),
        Command::Classify { image } => classify::<B>(options, image, out),
        Command::Export { model, file } => export_model(&options.files, *model, file),
    }
}

fn main() -> ExitCode {
    let (options, out) = (&Options::parse(), &mut io::stdout().lock());
    let outcome = match options.device {
        DeviceName::Cpu => run_command::<Heap>(options, out),
        DeviceName::Cuda => Cuda::open()
            .map_err(Error::from)
            .and_then(|_| run_command::<Cuda>(options, out)),
    };
    match outcome {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) =>
        {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
