"""Checks the exported MiniLM and ResNet-18 with `onnx.checker`, and compares ONNX Runtime's results with PyTorch's."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from PIL import Image


def open_session(path: Path) -> Any:
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path)


def compare_results(label: str, actual: Any, expected: Any, tolerance: float) -> None:
    np.testing.assert_allclose(actual, np.array(expected, np.float32), rtol=0, atol=tolerance, strict=True)
    print(f"{label}: maximum error {np.abs(actual - expected).max():.1e}")


def check_minilm(path: Path, answer_directory: Path) -> None:
    """The model is traced with 2 texts of 8 tokens."""
    session = open_session(path)
    cases = json.loads((answer_directory / "minilm.json").read_text())
    for batch in [cases, cases[:3], *([case] for case in cases)]:
        lengths = np.array([len(case["ids"]) for case in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([case["ids"] for case in batch])
        (actual,) = session.run(None, {"input_ids": ids, "attention_mask": mask})
        compare_results(f"MiniLM {ids.shape}", actual, [case["embedding"] for case in batch], 1e-5)


def check_resnet(path: Path, answer_directory: Path) -> None:
    """The model is traced with 2 images."""
    session = open_session(path)
    case = json.loads((answer_directory / "resnet18.json").read_text())
    image = np.asarray(Image.open(answer_directory / case["image"]).convert("RGB")) / 255
    pixels = ((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    for batch_size in (1, 3):
        # The other images differ, so that a result from the wrong image fails.
        batch = np.stack([-pixels] * (batch_size - 1) + [pixels]).astype(np.float32)
        (actual,) = session.run(None, {"pixel_values": batch})
        compare_results(f"ResNet-18 {batch.shape}", actual[batch_size - 1 :], [case["logits"]], 1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answer_directory", type=Path, help="PyTorch's results")
    parser.add_argument("minilm", type=Path, help="the exported MiniLM")
    parser.add_argument("resnet18", type=Path, help="the exported ResNet-18")
    options = parser.parse_args()
    check_minilm(options.minilm, options.answer_directory)
    check_resnet(options.resnet18, options.answer_directory)


if __name__ == "__main__":
    main()
