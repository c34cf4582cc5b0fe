//! Classifies handwritten digits by their nearest neighbour. See `README.md` here for the data.

use shapewise::io::ArrayReader;
use shapewise::prelude::*;
use std::error::Error;

dims! { Image = 1797; Known = 1297; Query = 500; Side = 8; Pixel = 64; Digit = 10 }

/// For each query, the index of the known image at the least squared distance.
fn find_nearest(
    known: &Tensor<shape![Known, Pixel]>,
    queries: &Tensor<shape![Query, Pixel]>,
) -> Tensor<shape![Query], i64> {
    // |q - k|² = |q|² - 2 q·k + |k|², so one matmul compares every pair.
    let distances = queries.square().sum_keepdim::<Pixel>() - 2.0 * queries.matmul(known.t())
        + known.square().sum::<Pixel>();
    distances.argmin::<Known>()
}

type Confusion = Tensor<shape![Digit, Digit], i32>;

/// Counts each pair of a true digit (row) and a prediction (column).
fn compute_confusion(
    truth: &Tensor<shape![Query], u8>,
    predictions: &Tensor<shape![Query], u8>,
) -> Confusion {
    let digits = Tensor::<shape![Digit], u8>::arange();
    let [truth, predictions] =
        [truth, predictions].map(|labels| labels.unsqueeze::<Axis<1>>().eq(&digits).cast::<i32>());
    truth.t().matmul(predictions)
}

fn classify() -> Result<(Confusion, i64), Box<dyn Error>> {
    let file = ArrayReader::from_bytes(include_bytes!("digits.npz"))?;
    let images: Tensor<shape![Image, Side, Side], u8> = file.get("images")?;
    let images = images.reshape::<shape![Image, Pixel]>().cast::<f32>();
    let labels: Tensor<shape![Image], u8> = file.get("labels")?;

    let known = images.narrow::<Image, dim![0], Known>();
    let queries = images.narrow::<Image, Known, Query>();
    let predictions = labels.index_select::<Image>(find_nearest(&known, &queries));
    let truth = labels.narrow::<Image, Known, Query>();
    Ok((
        compute_confusion(&truth, &predictions),
        predictions.eq(&truth).sum_all().item(),
    ))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (confusion, correct) = classify()?;
    println!("Rows are the true digits, and columns the predictions.\n{confusion}");
    println!("{correct} of {} correct", Query::SIZE);
    Ok(())
}

#[test]
fn accuracy_matches_numpy() {
    let (confusion, correct) = classify().unwrap();
    assert_eq!((correct, confusion.sum_all().item()), (480, 500));
}
