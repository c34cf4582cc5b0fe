//! From an image file to a model's input.

use crate::resnet::{Batch, Colour, Maps};
use anyhow::{Result, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader};
use serde::Deserialize;
use shapewise::prelude::*;
use std::path::Path;

const SIDE: u32 = 224;

/// The `config.json` of a timm model.
#[derive(Deserialize)]
pub struct Config {
    pretrained_cfg: Preprocessing,
}

#[derive(Deserialize)]
struct Preprocessing {
    /// The fraction of the shorter side that the crop keeps.
    crop_pct: f64,
    mean: [f32; 3],
    std: [f32; 3],
}

/// Detects the format from the contents of the file, and applies its EXIF orientation.
fn open(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?
        .with_guessed_format()?
        .into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn crop_centre(image: &DynamicImage, width: u32, height: u32) -> DynamicImage {
    let margin = |size: u32, kept: u32| (f64::from(size - kept) / 2.0).round_ties_even() as u32;
    image.crop_imm(
        margin(image.width(), width),
        margin(image.height(), height),
        width,
        height,
    )
}

/// Scales the shorter side, and keeps the middle.
fn resize_and_crop(image: &DynamicImage, kept: f64) -> DynamicImage {
    let (short, target) = (
        image.width().min(image.height()),
        (f64::from(SIDE) / kept) as u32,
    );
    // Crops an extreme aspect ratio first, to avoid scaling pixels that the final crop discards.
    let image = crop_centre(
        image,
        image.width().min(4 * short),
        image.height().min(4 * short),
    );
    let [width, height] = [image.width(), image.height()]
        .map(|size| (u64::from(size) * u64::from(target) / u64::from(short)) as u32);
    crop_centre(
        &image.resize_exact(width, height, FilterType::CatmullRom),
        SIDE,
        SIDE,
    )
}

/// A batch of one. As in timm, grey becomes colour, and transparency is ignored.
pub fn read(
    path: &Path,
    Config {
        pretrained_cfg:
            Preprocessing {
                crop_pct,
                mean,
                std,
            },
    }: &Config,
) -> Result<Maps<Colour>> {
    ensure!(
        (0.1..=1.0).contains(crop_pct),
        "the config's crop_pct is {crop_pct}, and not from 0.1 to 1"
    );
    let image = DynamicImage::from(
        open(path)
            .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))?
            .into_rgb8(),
    );
    ensure!(
        image.width().min(image.height()) > 0,
        "{}: the image is empty",
        path.display()
    );
    let image = if [image.width(), image.height()] == [SIDE; 2] {
        image
    } else {
        resize_and_crop(&image, *crop_pct)
    };
    let pixels = Tensor::from_vec(
        (Batch(1), Dyn(SIDE as usize), Dyn(SIDE as usize), Colour),
        image.into_bytes(),
    )?;
    let [mean, std] = [mean, std].map(|values| Tensor::<shape![Colour]>::new(*values));
    Ok(((pixels.cast::<f32>() / 255.0 - mean) / std).permute::<Axes4<0, 3, 1, 2>>())
}
