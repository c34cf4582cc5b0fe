"""Writes one ONNX case as Rust. The inputs are `x0`, `x1`, ..., each with its static shape."""

import json
import math
from collections.abc import Callable, Iterable
from typing import Any


class Unsupported(Exception):
    """The case has an op or an attribute that is not translated."""


class Case:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.op: str = fields["op"]
        self.inputs: list[dict[str, Any] | None] = fields["inputs"]
        self.cotangent: dict[str, Any] | None = fields.get("cotangent")
        self.gradients: list[Any] = fields.get("gradients") or []
        self.outputs = len(fields.get("outputs") or [None])
        self.unread: dict[str, Any] = dict(fields.get("attrs") or {})
        self.shape: list[int] = self.shape_of(0)
        self.rank = len(self.shape)
        self.dtype: str = fields["inputs"][0]["dtype"]

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.unread.pop(name, default)

    def has(self, nth: int) -> bool:
        return nth < len(self.inputs) and self.inputs[nth] is not None

    def shape_of(self, nth: int) -> list[int]:
        return (self.inputs[nth] or {})["shape"]

    def constant(self, nth: int, default: Any = None) -> Any:
        """An input that goes into the types."""
        return (self.inputs[nth] or {})["data"] if self.has(nth) else default

    def axis(self, default: int) -> int:
        return self.position(self.attribute("axis", default))

    def position(self, axis: int) -> int:
        return axis + self.rank if axis < 0 else axis

    def known(self, nth: int) -> str:
        """An input that the op takes as a plain number."""
        return f"element::<{self.dtype}>(&serde_json::json!({json.dumps(self.constant(nth)[0])}))"

    def scalar(self, value: float) -> str:
        return f"<{self.dtype} as Primitive>::from_f64({float(value)!r})"


def shape(sizes: Iterable[int]) -> str:
    return f"shape!{list(sizes)}"


def axes(positions: Iterable[int]) -> str:
    return "(" + "".join(f"Axis<{position}>," for position in positions) + ")"


def narrow(axis: int, start: int, length: int) -> str:
    return f".narrow::<Axis<{axis}>, dim![{start}], dim![{length}]>()"


def reduction(method: str) -> Callable[[Case], str]:
    def write(case: Case) -> str:
        chosen = case.attribute("axes") or case.constant(1)
        is_noop = case.attribute("noop_with_empty_axes", 0)
        chosen = chosen or ([] if is_noop else range(case.rank))
        widened = ".cast::<f64>()" if method in ("mean", "norm", "logsumexp") and "f" not in case.dtype else ""
        keep = "_keepdim" if case.attribute("keepdims", 1) else ""
        return f"x0{widened}.{method}{keep}::<{axes(chosen)}>().cast::<{case.dtype}>()"

    return write


def position_of(method: str) -> Callable[[Case], str]:
    return lambda case: f"x0.{method}{'_keepdim' * case.attribute('keepdims', 1)}::<Axis<{case.axis(0)}>>()"


def scan(method: str, identity: int) -> Callable[[Case], str]:
    def write(case: Case) -> str:
        axis = case.position(case.constant(1)[0])
        flip = f".flip::<Axis<{axis}>>()" * case.attribute("reverse", 0)
        shift = f".pad::<Axis<{axis}>, 1, 0>(Pad::Constant({case.scalar(identity)}))" + narrow(axis, 0, case.shape[axis])
        return f"x0{flip}{shift * case.attribute('exclusive', 0)}.{method}::<Axis<{axis}>>(){flip}.cast::<{case.dtype}>()"

    return write


def slides(case: Case) -> list[str]:
    count = case.rank - 2
    strides, dilations = (case.attribute(name, [1] * count) for name in ("strides", "dilations"))
    pads = case.attribute("pads", [0] * 2 * count)
    return [f"Slide<{strides[n]}, {pads[n]}, {dilations[n]}, {pads[count + n]}>" for n in range(count)]


def convolution(case: Case) -> str:
    case.attribute("kernel_shape")
    along = slides(case)
    bias = f" + x2.reshape::<{shape(case.shape_of(2) + [1] * len(along))}>()" if case.has(2) else ""
    return f"x0.conv{len(along)}d_with::<{', '.join(along)}, {case.attribute('group', 1)}>(&x1){bias}"


def pooling(kind: str) -> Callable[[Case], str]:
    def write(case: Case) -> str:
        widths, along = case.attribute("kernel_shape"), slides(case)
        flag = json.dumps(bool(case.attribute("count_include_pad", 0))) if kind == "avg" else ""
        if len(widths) == 2:
            return f"x0.{kind}_pool2d_with::<{widths[0]}, {widths[1]}, {along[0]}, {along[1]}>({flag})"
        swaps = (f".transpose::<Axis<{2 + n}>, Axis<-1>>()" for n in range(len(widths)))
        return "x0" + "".join(f"{s}.{kind}_pool1d_with::<{w}, {a}>({flag}){s}" for s, w, a in zip(swaps, widths, along))

    return write


def padding(case: Case) -> str:
    value = case.known(2) if case.has(2) else case.scalar(0)
    modes = {"constant": f"Constant({value})", "edge": "Replicate", "reflect": "Reflect", "wrap": "Circular"}
    mode, pads, code = modes[case.attribute("mode", "constant")], case.constant(1), "x0"
    for axis, before, after in zip(case.constant(3, range(case.rank)), pads, pads[len(pads) // 2 :]):
        code += f".pad::<Axis<{axis}>, {max(before, 0)}, {max(after, 0)}>(Pad::{mode})"
        code += narrow(axis, max(-before, 0), case.shape[axis] + before + after) * (min(before, after) < 0)
    return code


def slicing(case: Case) -> str:
    starts, code = case.constant(1), "x0.clone()"
    chosen, steps = case.constant(3, range(len(starts))), case.constant(4, [1] * len(starts))
    for axis, start, end, step in zip(chosen, starts, case.constant(2), steps):
        # ONNX clamps a start before the front to the first element, also when it steps backwards.
        picked = range(case.shape[axis])[max(start, -case.shape[axis]) : end : step]
        code += f".slice_step::<Axis<{axis}>>({max(picked.start, 0)}, <dim![{len(picked)}]>::default(), {step})"
    return code


def splitting(case: Case) -> list[str]:
    axis, count = case.axis(0), case.attribute("num_outputs", case.outputs)
    size = case.shape[axis]
    if not case.has(1) and size % count == 0:
        return [f"x0.chunk::<Axis<{axis}>, {count}>()[{n}].clone()" for n in range(count)]
    most = math.ceil(size / count)
    lengths = case.constant(1, [min(most, max(size - n * most, 0)) for n in range(count)])
    return ["x0" + narrow(axis, sum(lengths[:n]), length) for n, length in enumerate(lengths)]


def reshaping(case: Case) -> str:
    copies = not case.attribute("allowzero", 0)
    sizes = [case.shape[n] if size == 0 and copies else size for n, size in enumerate(case.constant(1))]
    known = math.prod(size for size in sizes if size >= 0)
    return f"x0.reshape::<{shape(math.prod(case.shape) // known if size < 0 else size for size in sizes)}>()"


def flattening(case: Case) -> str:
    axis = case.axis(1)
    return f"x0.reshape::<{shape([math.prod(case.shape[:axis]), math.prod(case.shape[axis:])])}>()"


def squeezing(case: Case) -> str:
    chosen = case.constant(1, [axis for axis, size in enumerate(case.shape) if size == 1])
    return "x0" + "".join(f".squeeze::<Axis<{axis}>>()" for axis in sorted(map(case.position, chosen), reverse=True))


def unsqueezing(case: Case) -> str:
    chosen = sorted(axis % (case.rank + len(case.constant(1))) for axis in case.constant(1))
    return "x0" + "".join(f".unsqueeze::<Axis<{axis}>>()" for axis in chosen)


def expansion(case: Case) -> str:
    rank = max(case.rank, len(case.constant(1)))
    own, wanted = ([1] * (rank - len(sizes)) + sizes for sizes in (case.shape, case.constant(1)))
    return f"x0.expand(<{shape(a if b == 1 else b for a, b in zip(own, wanted))}>::default())"


def concatenation(case: Case) -> str:
    axis, rest = case.axis(0), [f"&x{n}" for n in range(1, len(case.inputs))]
    return "x0" + "".join(f".concat::<Axis<{axis}>>(({', '.join(rest[n : n + 7])}))" for n in range(0, len(rest), 7))


def gathering(case: Case) -> str:
    axis = case.axis(0)
    cuts = (narrow(n, 0, size) for n, size in enumerate(case.shape_of(1)) if n != axis and size != case.shape[n])
    return f"x0{''.join(cuts)}.gather::<Axis<{axis}>>(x1.cast::<i64>())"


def general_product(case: Case) -> str:
    left, right = (".t()" * case.attribute(name, 0) for name in ("transA", "transB"))
    alpha, beta = (case.scalar(case.attribute(name, 1)) for name in ("alpha", "beta"))
    return f"x0{left}.matmul(x1{right}.clone()) * {alpha}" + f" + &x2 * {beta}" * case.has(2)


def normalization(method: str) -> Callable[[Case], list[str]]:
    def write(case: Case) -> list[str]:
        axis, epsilon = case.axis(-1), float(case.attribute("epsilon", 1e-5))
        row, reduced = f"<{shape(case.shape[axis:])}>::default()", axes(range(axis, case.rank))
        bias = f"&x2.expand({row}), " if case.has(2) else f"&Tensor::zeros_of({row}), " * (method == "layer_norm")
        deviation = f"(x0.var_keepdim::<{reduced}>() + {case.scalar(epsilon)}).rsqrt()"
        results = [f"x0.{method}(&x1.expand({row}), {bias}{epsilon!r})", f"x0.mean_keepdim::<{reduced}>()", deviation]
        return results[: case.outputs]

    return write


def top(case: Case) -> list[str]:
    case.attribute("sorted")
    method = "topk" if case.attribute("largest", 1) else "topk_smallest"
    call = f"x0.{method}::<Axis<{case.axis(-1)}>>(<dim![{case.constant(1)[0]}]>::default())"
    return [f"{call}.0", f"{call}.1"]


def clipping(case: Case) -> str:
    if case.has(1) and case.has(2) and not case.gradients:
        return f"x0.clamp({case.known(1)}, {case.known(2)})"
    return "x0" + ".maximum(&x1)" * case.has(1) + ".minimum(&x2)" * case.has(2)


def transposition(case: Case) -> str:
    order = case.attribute("perm", range(case.rank)[::-1])
    return f"x0.permute::<{axes(order)}>()" if order else "x0.clone()"


def power(case: Case) -> str:
    if (case.inputs[1] or {})["dtype"] == case.dtype:
        return "x0.pow(&x1)"
    return f"x0.cast::<f64>().pow(x1.cast::<f64>()).cast::<{case.dtype}>()"


def variadic(method: str) -> Callable[[Case], str]:
    return lambda case: "x0.clone()" + "".join(f".{method}(&x{n})" for n in range(1, len(case.inputs)))


SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Det Erf Exp Floor IsNaN Log Reciprocal Relu Round
Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh"""

FIXED = {
    **{op: f"x0.{op.lower()}()" for op in SAME_NAME.split()},
    **{op: f"&x0 {sign} &x1" for op, sign in zip("Add Sub Mul Div And Or Xor".split(), "+-*/&|^")},
    **{f"Bitwise{op}": f"&x0 {sign} &x1" for op, sign in zip("And Or Xor".split(), "&|^")},
    "BitwiseNot": "!&x0",
    "Equal": "x0.eq(&x1)",
    "Greater": "x0.gt(&x1)",
    "GreaterOrEqual": "x0.ge(&x1)",
    "Less": "x0.lt(&x1)",
    "LessOrEqual": "x0.le(&x1)",
    "MatMul": "x0.matmul(&x1)",
    "Neg": "-&x0",
    "Not": "!&x0",
    "Where": "x0.where_(&x1, &x2)",
}

WRITERS: dict[str, Callable[[Case], str | list[str]]] = {
    "ArgMax": position_of("argmax"),
    "ArgMin": position_of("argmin"),
    "AveragePool": pooling("avg"),
    "BatchNormalization": lambda c: f"x0.batch_norm::<Axis<1>>([&x3, &x4], [&x1, &x2], {float(c.attribute('epsilon', 1e-5))!r})",
    "Clip": clipping,
    "Concat": concatenation,
    "Conv": convolution,
    "CumProd": scan("cumprod", 1),
    "CumSum": scan("cumsum", 0),
    "Einsum": lambda c: f"einsum!({json.dumps(c.attribute('equation'))}, {', '.join(f'x{n}' for n in range(len(c.inputs)))})",
    "Expand": expansion,
    "Flatten": flattening,
    "Gather": lambda c: f"x0.index_select::<Axis<{c.axis(0)}>>(x1.cast::<i64>())",
    "GatherElements": gathering,
    "Gelu": lambda c: "x0.gelu_tanh()" if c.attribute("approximate") == "tanh" else "x0.gelu()",
    "Gemm": general_product,
    "GlobalAveragePool": lambda c: f"x0.mean_keepdim::<{axes(range(2, c.rank))}>()",
    "LayerNormalization": normalization("layer_norm"),
    "LeakyRelu": lambda c: f"x0.leaky_relu({c.scalar(c.attribute('alpha', 0.01))})",
    "LogSoftmax": lambda c: f"x0.log_softmax::<Axis<{c.axis(-1)}>>()",
    "Max": variadic("maximum"),
    "MaxPool": pooling("max"),
    "Min": variadic("minimum"),
    "Mod": lambda c: "&x0 % &x1" if c.attribute("fmod", 0) else "x0.remainder(&x1)",
    "Pad": padding,
    "Pow": power,
    "ReduceL2": reduction("norm"),
    "ReduceLogSumExp": reduction("logsumexp"),
    "ReduceMax": reduction("max"),
    "ReduceMean": reduction("mean"),
    "ReduceMin": reduction("min"),
    "ReduceProd": reduction("prod"),
    "ReduceSum": reduction("sum"),
    "Reshape": reshaping,
    "RMSNormalization": normalization("rms_norm"),
    "Slice": slicing,
    "Softmax": lambda c: f"x0.softmax::<Axis<{c.axis(-1)}>>()",
    "Split": splitting,
    "Squeeze": squeezing,
    "Tile": lambda c: "x0" + "".join(f".repeat::<Axis<{n}>, {times}>()" for n, times in enumerate(c.constant(1))),
    "TopK": top,
    "Transpose": transposition,
    "Trilu": lambda c: f"x0.{'triu' if c.attribute('upper', 1) else 'tril'}({c.constant(1, [0])[0]})",
    "Unsqueeze": unsqueezing,
}


def translate(case: Case) -> str:
    """The body of a function from `inputs` to the outcomes."""
    if case.op not in FIXED and case.op not in WRITERS:
        raise Unsupported(f"the op {case.op}")
    results = FIXED.get(case.op) or WRITERS[case.op](case)
    if case.unread:
        raise Unsupported(f"the attributes {', '.join(case.unread)}")
    given = [(nth, tensor) for nth, tensor in enumerate(case.inputs) if tensor]
    results = [results] if isinstance(results, str) else results
    types = "".join(f"Tensor<{shape(x['shape'])}, {x['dtype']}, B>," for _, x in given)
    names, loads = ("".join(form.format(nth) for nth, _ in given) for form in ("x{},", "inputs.get({}),"))
    returned = "".join(f"{result}," for result in results)
    # A closure cannot be generic, so a macro writes it once for each backend.
    code = f"type All<B> = ({types}); macro_rules! op {{ ($b:ty) => {{ |all: &All<$b>| {{ let ({names}) = all.clone(); ({returned}) }} }} }} "
    code += f"let all: All<Heap> = ({loads}); let on_device = all.to::<Target>(); "
    if case.cotangent:
        cotangent = f"Tensor<{shape(case.cotangent['shape'])}, {case.cotangent['dtype']}, Graph>"
        gradients = "".join(f"slopes.{place}," for place, (nth, _) in enumerate(given) if case.gradients[nth])
        code += f"if inputs.way == Way::Gradient {{ let f = compile(|all: &All<Graph>, cotangent: &{cotangent}| "
        code += f"{{ let slopes = (op!(Graph)(all).0 * cotangent).sum_all().grad(all); ({gradients}) }}); let cotangent = inputs.cotangent(); "
        code += "inputs.export(f.to_onnx(&all, &cotangent)); return outcomes(&f.on::<Target>().run(&on_device, &cotangent.to())); } "
    compiled = "let f = compile(op!(Graph)); inputs.export(f.to_onnx(&all)); f.on::<Target>().run(&on_device)"
    return code + f"outcomes(&if inputs.way == Way::Eager {{ op!(Target)(&on_device) }} else {{ {compiled} }})"
