//! A model's files, from the Hugging Face hub or from a directory.

use anyhow::{Context, Result, anyhow};
use hf_hub::HFClientSync;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressStyle};
use shapewise::io::ArrayReader;
use std::path::PathBuf;
use tokenizers::Tokenizer;

/// Where the files come from.
#[derive(Default, clap::Args)]
pub struct Files {
    /// A directory with the model's files, in place of the hub
    #[arg(long = "model", value_name = "DIR", global = true)]
    pub directory: Option<PathBuf>,
}

impl Files {
    fn find(&self, model: &str, name: &str) -> Result<PathBuf> {
        if let Some(directory) = &self.directory {
            return Ok(directory.join(name));
        }
        let (owner, repository) = hf_hub::split_id(model);
        let hub = HFClientSync::new()?.model(owner, repository);
        let file = || hub.download_file().filename(name);
        file().local_files_only(true).send()
            .or_else(|_| file().progress(Bar::new(name)).send())
            .map_err(|error| anyhow!("cannot download {name} of {model}; pass a directory with `--model` to use local files ({error})"))
    }

    /// Opens its weights.
    pub fn weights(&self, model: &str) -> Result<ArrayReader> {
        Ok(ArrayReader::open(self.find(model, "model.safetensors")?)?)
    }

    /// Reads its tokenizer.
    pub fn tokenizer(&self, model: &str) -> Result<Tokenizer> {
        let path = self.find(model, "tokenizer.json")?;
        tokenizers::from_file(&path).map_err(|error| anyhow!("{}: {error}", path.display()))
    }

    /// Reads its config.
    pub fn config<Config: serde::de::DeserializeOwned>(&self, model: &str) -> Result<Config> {
        let path = self.find(model, "config.json")?;
        let read = || {
            anyhow::Ok(serde_json::from_str(
                std::fs::read_to_string(&path)?.trim_start_matches('\u{feff}'),
            )?)
        };
        read().with_context(|| path.display().to_string())
    }
}

struct Bar(ProgressBar);

impl Bar {
    fn new(name: &str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
            .expect("the progress template is valid");
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_message(name.to_owned()),
        )
    }
}

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.0.set_length(*total_bytes)
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => files
                .iter()
                .for_each(|file| self.0.set_position(file.bytes_completed)),
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => self.0.set_position(*bytes_completed),
            _ => {}
        }
    }
}
