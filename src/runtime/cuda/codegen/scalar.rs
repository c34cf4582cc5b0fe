//! The C expression of each elementwise op.

use super::generator::{Generator, Position};
use super::operation::Operation;
use crate::element::{DType, ElementType};
use crate::ir::elementwise::*;
use crate::ir::{CompositeOp, Op};
use crate::runtime::cuda::status::Check;

pub(super) fn generate_elementwise(generator: &Generator, operation: &Operation) {
    let result = &operation.outputs[0];
    let position = &Position::flat(result.layout.sizes(), "i");
    if let Some(statements) = operation.format_group(generator, position) {
        return generator.launch_each(result.layout.len(), &statements);
    }
    let operands = Vec::from_iter(
        operation
            .inputs
            .iter()
            .map(|input| generator.load_at(input, position)),
    );
    generator.launch_elementwise(
        result,
        &format_op(
            generator,
            operation.op,
            operation.inputs[0].element,
            &operands,
            operation.make_check(None),
        ),
    );
}

/// The operands have their native types, and the caller converts the result. `element` is the type of the first.
pub(super) fn format_op(
    generator: &Generator,
    op: &Op,
    element: &ElementType,
    operands: &[String],
    check: Check,
) -> String {
    let is_float = element.is_float();
    let formula = match op {
        Op::Unary(op) => get_unary_formula(*op, element),
        Op::Binary(op) => get_binary_formula(*op, is_float),
        Op::Compare(op) => match op {
            Eq => "$a == $b",
            Ne => "$a != $b",
            Lt => "$a < $b",
            Le => "$a <= $b",
            Gt => "$a > $b",
            Ge => "$a >= $b",
        },
        Op::Select => "$a ? $b : $c",
        Op::Cast(_) => "$a",
        Op::Composite(CompositeOp::Elementwise(op)) => {
            get_composite_formula(op).expect("the others were decomposed")
        }
        _ => unreachable!("{op:?} is not elementwise"),
    };
    let mut text = formula
        .replace("$T", &element.to_string())
        .replace("$Wide", if element.size == 8 { "Extended" } else { "f64" });
    if text.contains("$fail") {
        text = text.replace("$fail", &generator.format_failure(check, "0"));
    }
    ["$a", "$b", "$c"]
        .into_iter()
        .zip(operands)
        .fold(text, |text, (name, operand)| text.replace(name, operand))
}

/// Integers are computed as `u64`, for which C defines wrapping.
fn get_unary_formula(op: UnaryOp, element: &ElementType) -> &'static str {
    match op {
        Neg if element.is_float() => "-$a",
        Neg => "0 - u64($a)",
        Abs if element.is_float() => "fabs($a)",
        Abs => "$a < $T(0) ? 0 - u64($a) : u64($a)",
        BitwiseNot if element.dtype == Some(DType::Bool) => "!$a",
        BitwiseNot => "~u64($a)",
        Signbit if element.is_float() => "bool(signbit($a))",
        Signbit => "$a < $T(0)",
        Floor | Round if !element.is_float() => "$a",
        Floor => "floor($a)",
        Round => "rint($a)",
        Exp => "exp($a)",
        Log => "log($a)",
        Sqrt => "sqrt($a)",
        Erf => "erf($a)",
        Sin => "sin($a)",
        Cos => "cos($a)",
        Tan => "tan($a)",
        Asin => "asin($a)",
        Acos => "acos($a)",
        Atan => "atan($a)",
        Sinh => "sinh($a)",
        Cosh => "cosh($a)",
        Tanh => "tanh($a)",
        Asinh => "asinh($a)",
        Acosh => "acosh($a)",
        Atanh => "atanh($a)",
        Real | Conj => "$a",
        Imag => "0",
    }
}

fn get_binary_formula(op: BinaryOp, is_float: bool) -> &'static str {
    match (op, is_float) {
        (Add, true) => "$a + $b",
        (Sub, true) => "$a - $b",
        (Mul, true) => "$a * $b",
        (Div, true) => "$a / $b",
        (Rem, true) => "fmod($a, $b)",
        (Pow, true) => "pow($a, $b)",
        (Add, _) => "u64($a) + u64($b)",
        (Sub, _) => "u64($a) - u64($b)",
        (Mul, _) => "u64($a) * u64($b)",
        // The lowest value over -1 overflows.
        (Div, _) => {
            "$b == 0 ? u64($fail) : $b < $T(1) && $b == $T(-1) ? 0 - u64($a) : u64($a / $b)"
        }
        (Rem, _) => "$b == 0 ? u64($fail) : $b < $T(1) && $b == $T(-1) ? 0ull : u64($a % $b)",
        // A negative exponent gives the truncated reciprocal.
        (Pow, _) => {
            "[&] {
                u64 base = $a, exponent = $b, power = 1;
                if ($b < $T(0)) base = $a == 0 ? $fail : 1 / $a, exponent = 2 + (exponent & 1);
                for (; exponent; base *= base, exponent >>= 1) if (exponent & 1) power *= base;
                return power;
            }()"
        }
        (Maximum, _) => "maximum($a, $b)",
        (Minimum, _) => "minimum($a, $b)",
        (Bitand, _) => "$a & $b",
        (Bitor, _) => "$a | $b",
        (Bitxor, _) => "$a ^ $b",
        (Shl, _) => "u64($b) < 8 * sizeof($T) ? u64($a) << $b : 0",
        (Shr, _) => "u64($b) < 8 * sizeof($T) ? i64($a >> $b) : -i64($a < $T(0))",
    }
}

/// The composites whose decompositions are less accurate, or lose range.
pub(super) fn get_composite_formula(op: &CompositeElementwise) -> Option<&'static str> {
    Some(match op {
        Expm1 => "expm1($a)",
        Log1p => "log1p($a)",
        Log2 => "log2($a)",
        Log10 => "log10($a)",
        Atan2 => "atan2($a, $b)",
        Hypot => "hypot($a, $b)",
        Copysign => "copysign($a, $b)",
        // Far below zero, the sigmoid is subnormal although the product is not.
        Silu => {
            "$a < -40 ? decltype($a)(fmax(f64($a), -2000.0) * exp(f64($a) / 2) * exp(f64($a) / 2)) : $a / (1 + exp(-$a))"
        }
        MulDiv => "$Wide($a) * $Wide($b) / $Wide($c)",
        _ => return None,
    })
}
