"""Each op as an ONNX model, for ONNX Runtime and rten."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from rows import Row

# The inputs are `a`, `b` and `c`.
BODIES = {
    "add": "y = Add(a, b)",
    "add_row": "y = Add(a, b)",
    "add_column": "y = Add(a, b)",
    "add_transposed": "t = Transpose(b) y = Add(a, t)",
    "exp": "y = Exp(a)",
    "tanh": "y = Tanh(a)",
    "gelu": "y = Gelu(a)",
    "fused": "p = Mul(a, b) s = Add(p, c) t = Tanh(s) h = Constant<value = float {0.5}>() y = Mul(t, h)",
    "sum": "y = ReduceSum<keepdims = 0>(a)",
    "sum_0": "x = Constant<value = int64[1] {0}>() y = ReduceSum<keepdims = 0>(a, x)",
    "sum_1": "x = Constant<value = int64[1] {1}>() y = ReduceSum<keepdims = 0>(a, x)",
    "max_1": "x = Constant<value = int64[1] {1}>() y = ReduceMax<keepdims = 0>(a, x)",
    "argmax_1": "y = ArgMax<axis = 1, keepdims = 0>(a)",
    "sum_0_2": "x = Constant<value = int64[2] {0, 2}>() y = ReduceSum<keepdims = 0>(a, x)",
    "softmax": "y = Softmax(a)",
    "layer_norm": "y = LayerNormalization(a, b, c)",
    "transpose": "y = Transpose(a)",
    "channels_last": "y = Transpose<perm = [0, 2, 3, 1]>(a)",
    "matmul": "y = MatMul(a, b)",
    "matmul_transposed": "y = Gemm<transB = 1>(a, b)",
    "matvec": "y = MatMul(a, b)",
    "batched": "y = MatMul(a, b)",
    "conv3": "y = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(a, b)",
    "conv1": "y = Conv<kernel_shape = [1, 1]>(a, b)",
    "chain": "s = Add(a, b) p = Mul(s, a) y = Sub(p, b)",
    "squared_error": "d = Sub(a, b) s = Mul(d, d) y = ReduceMean<keepdims = 0>(s)",
    "dense": "p = Gemm<transB = 1>(a, b, c) y = Relu(p)",
}


def write(row: Row, inputs: list[np.ndarray], result: np.ndarray, path: Path) -> None:
    """A layer's weight is a constant, as in a real model, so these peers pack it ahead."""
    path.unlink(missing_ok=True)
    if row.op not in BODIES:
        return
    kind = "double" if row.double else "float"
    fed = inputs[:1] if row.group == "conv" or row.op == "dense" else inputs
    arguments = ", ".join(f"{kind}{list(x.shape)} {name}" for name, x in zip("abc", fed))
    output = ("int64" if row.op == "argmax_1" else kind) + (str(list(result.shape)) if result.shape else "")
    header = '<ir_version: 10, opset_import: ["" : 20]>'
    model = onnx.parser.parse_model(f"{header} row ({arguments}) => ({output} y) {{ {BODIES[row.op]} }}")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, inputs[len(fed) :], "abc"[len(fed) :]))
    onnx.save(model, path)
