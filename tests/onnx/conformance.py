"""Runs the models that `tests/conformance/run FILE --onnx DIRECTORY` exported, with ONNX Runtime."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime

FLOATS: dict[str, Any] = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


class SkippedError(Exception):
    """ONNX Runtime cannot run the case."""


def parse_tensor(tensor: dict[str, Any]) -> Any:
    name = tensor["dtype"]
    if name in FLOATS:
        values = np.array([float(value) for value in tensor["data"]]).astype(FLOATS[name])
    else:
        dtype = name if name == "bool" else {"i": "int", "u": "uint"}[name[0]] + name[1:]
        values = np.array(tensor["data"], dtype=dtype)
    return values.reshape(tensor["shape"])


def run_model(path: Path, inputs: list[Any]) -> list[Any]:
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    # ONNX Runtime exchanges no bf16 arrays with NumPy, so casts to and from f32 wrap the graph.
    graph = model.graph
    for index, value in enumerate([*graph.input, *graph.output]):
        if value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
            inner, value.name = value.name, f"{value.name}.f32"
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            if index < len(graph.input):
                graph.node.insert(0, onnx.helper.make_node("Cast", [value.name], [inner], to=onnx.TensorProto.BFLOAT16))
            else:
                graph.node.append(onnx.helper.make_node("Cast", [inner], [value.name], to=onnx.TensorProto.FLOAT))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented as error:
        if all(array.dtype != np.float64 for array in inputs):
            raise
        raise SkippedError(f"ONNX Runtime has no f64 kernel: {error}") from error
    arrays = [array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array for array in inputs]
    return list(session.run(None, {value.name: array for value, array in zip(graph.input, arrays, strict=True)}))


def compare_output(actual: Any, tensor: dict[str, Any]) -> None:
    """Uses the tolerances of tests/conformance/harness.rs."""
    expected = parse_tensor(tensor)
    if tensor["dtype"] == "bf16":
        expected = expected.astype(np.float32)
    if tensor["dtype"] in FLOATS:
        absolute, relative = (1e-3, 2e-3) if tensor["dtype"] in ("f16", "bf16") else (1e-6, 1e-4)
        np.testing.assert_allclose(actual, expected, rtol=relative, atol=absolute, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def check_case(case: dict[str, Any], prefix: Path) -> None:
    if case.get("refused"):
        raise SkippedError("the case expects an error, and has no outputs")
    runs = [("Compiled", case["inputs"], case["outputs"])]
    if case.get("cotangent"):
        runs.append(("Gradient", [*case["inputs"], case["cotangent"]], case["gradients"]))
    for way, inputs, outputs in runs:
        error_path = Path(f"{prefix}.{way}.error")
        if error_path.exists():
            raise RuntimeError(error_path.read_text())
        results = run_model(Path(f"{prefix}.{way}.onnx"), [parse_tensor(tensor) for tensor in inputs if tensor])
        for actual, tensor in zip(results, filter(None, outputs), strict=True):
            compare_output(actual, tensor)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="one JSON case a line")
    parser.add_argument("directory", type=Path, help="the exported models")
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.file.read_text().splitlines() if line.strip()]
    counts: Counter[str] = Counter()
    for index, case in enumerate(cases):
        try:
            check_case(case, options.directory / str(index))
            counts["passed"] += 1
        except Exception as error:  # noqa: BLE001
            status = "skipped" if isinstance(error, SkippedError) else "failed"
            counts[status] += 1
            print(f"{status.upper()} {case['name']}: {' '.join(str(error).split())}")
    print(f"{counts['passed']} passed, {counts['skipped']} skipped, {counts['failed']} failed")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
