//! The elementwise primitives. A result may have a wider element type than the op's, which the caller narrows.

use super::builder::{GraphBuilder, Value, is_float};
use super::proto::Attribute;
use crate::element::DType::{self, *};
use crate::ir::{BinaryOp, CompareOp, Literal, UnaryOp};

fn is_unsigned(dtype: DType) -> bool {
    matches!(dtype, Bool | U8 | U16 | U32 | U64)
}

impl GraphBuilder {
    /// Widens `x` and preserves its order, by flipping the top bit of a `u64`.
    pub fn encode_ordered(&mut self, x: &Value) -> Value {
        let wide = self.widen(x);
        self.flip_top_bit(wide, x.dtype)
    }

    /// Flips the top bit of an `i64` if it stands for the `dtype` `u64`.
    pub fn flip_top_bit(&mut self, wide: Value, dtype: DType) -> Value {
        if dtype != U64 {
            return wide;
        }
        let top_bit = self.make_constant(&Literal::scalar(i64::MIN));
        self.emit("BitwiseXor", &[&wide, &top_bit])
    }

    pub fn lower_unary(&mut self, op: UnaryOp, x: &Value) -> Value {
        use UnaryOp::*;
        let name = match op {
            Real | Conj => return x.clone(),
            Abs if is_unsigned(x.dtype) => return x.clone(),
            Floor | Round if !is_float(x.dtype) => return x.clone(),
            BitwiseNot => {
                return self.emit(if x.dtype == Bool { "Not" } else { "BitwiseNot" }, &[x]);
            }
            Imag => {
                let shape = self.emit_typed("Shape", &[x], vec![], I64);
                return self.emit_typed("ConstantOfShape", &[&shape], vec![], F32);
            }
            Signbit => {
                let wide = if x.dtype == U64 {
                    self.cast(x, F64)
                } else {
                    self.widen(x)
                };
                let is_negative = self.compare_with_scalar("Less", &wide, 0.0);
                if !is_float(x.dtype) {
                    return is_negative;
                }
                // The reciprocal of -0 is negative. Opset 23 cannot read the sign of a NaN.
                let reciprocal = self.emit("Reciprocal", &[&wide]);
                let has_negative_reciprocal = self.compare_with_scalar("Less", &reciprocal, 0.0);
                return self.emit("Or", &[&is_negative, &has_negative_reciprocal]);
            }
            Neg => "Neg",
            Abs => "Abs",
            Floor => "Floor",
            Round => "Round",
            Exp => "Exp",
            Log => "Log",
            Sqrt => "Sqrt",
            Erf => "Erf",
            Sin => "Sin",
            Cos => "Cos",
            Tan => "Tan",
            Asin => "Asin",
            Acos => "Acos",
            Atan => "Atan",
            Sinh => "Sinh",
            Cosh => "Cosh",
            Tanh => "Tanh",
            Asinh => "Asinh",
            Acosh => "Acosh",
            Atanh => "Atanh",
        };
        let wide = self.widen(x);
        self.emit(name, &[&wide])
    }

    pub fn lower_binary(&mut self, op: BinaryOp, left: &Value, right: &Value) -> Value {
        use BinaryOp::*;
        let dtype = left.dtype;
        let pick = |logical, bitwise| if dtype == Bool { logical } else { bitwise };
        let (name, attributes) = match op {
            Bitand => return self.emit(pick("And", "BitwiseAnd"), &[left, right]),
            Bitor => return self.emit(pick("Or", "BitwiseOr"), &[left, right]),
            Bitxor => return self.emit(pick("Xor", "BitwiseXor"), &[left, right]),
            Shl | Shr => return self.lower_shift(op == Shl, left, right),
            Maximum | Minimum => {
                let [left, right] = [left, right].map(|x| self.encode_ordered(x));
                let result = self.emit(if op == Maximum { "Max" } else { "Min" }, &[&left, &right]);
                return self.flip_top_bit(result, dtype);
            }
            Div | Rem if !is_float(dtype) => {
                return self.lower_integer_division(op == Rem, left, right);
            }
            Pow if !is_float(dtype) => return self.lower_integer_power(left, right),
            Add => ("Add", vec![]),
            Sub => ("Sub", vec![]),
            Mul => ("Mul", vec![]),
            Div => ("Div", vec![]),
            Pow => ("Pow", vec![]),
            Rem => ("Mod", vec![Attribute::from_int("fmod", 1)]),
        };
        let [left, right] = [left, right].map(|x| self.widen(x));
        self.emit_with(name, &[&left, &right], attributes)
    }

    /// The remainder comes from the quotient, as ONNX Runtime computes a truncated `Mod` in `f64`.
    fn lower_integer_division(&mut self, is_remainder: bool, left: &Value, right: &Value) -> Value {
        let [dividend, divisor] = [left, right].map(|x| {
            if x.dtype == U64 {
                x.clone()
            } else {
                self.widen(x)
            }
        });
        let quotient = if matches!(left.dtype, I32 | I64) {
            // `MIN / -1` wraps, where a division instruction would trap.
            let is_negation = self.compare_with_scalar("Equal", &divisor, -1.0);
            let safe_divisor = self.fill_where(&is_negation, 1.0, &divisor);
            let quotient = self.emit("Div", &[&dividend, &safe_divisor]);
            let negated = self.emit("Neg", &[&dividend]);
            self.select(&is_negation, &negated, &quotient)
        } else {
            self.emit("Div", &[&dividend, &divisor])
        };
        if !is_remainder {
            return quotient;
        }
        let multiple = self.emit("Mul", &[&quotient, &divisor]);
        self.emit("Sub", &[&dividend, &multiple])
    }

    /// Exponentiation by squaring, as ONNX Runtime computes `Pow` in `f64`, which neither wraps nor is exact.
    fn lower_integer_power(&mut self, base: &Value, exponent: &Value) -> Value {
        let bit_count = 8 * base.dtype.size();
        let [mut square, exponent] = [base, exponent].map(|x| self.cast(x, I64));
        let one = self.make_scalar(1.0, I64);
        let mut factors = vec![];
        for bit in 0..bit_count {
            if bit > 0 {
                square = self.emit("Mul", &[&square, &square]);
            }
            let mask = self.make_constant(&Literal::scalar(1i64 << bit));
            let masked = self.emit("BitwiseAnd", &[&exponent, &mask]);
            let is_set = self.cast(&masked, Bool);
            factors.push(self.select(&is_set, &square, &one));
        }
        self.fold("Mul", factors)
    }

    /// `BitShift` takes only unsigned types, and is undefined for a shift by the width or more.
    fn lower_shift(&mut self, is_left: bool, x: &Value, amount: &Value) -> Value {
        let [mut wide, amount] = [x, amount].map(|x| self.cast(x, I64));
        // An arithmetic shift of a negative number is the complement of a logical shift of its complement.
        let sign_mask = (!is_left && !is_unsigned(x.dtype)).then(|| {
            let is_negative = self.compare_with_scalar("Less", &wide, 0.0);
            let sign = self.cast(&is_negative, I64);
            self.emit("Neg", &[&sign])
        });
        if let Some(mask) = &sign_mask {
            wide = self.emit("BitwiseXor", &[&wide, mask]);
        }
        let bounded = self.emit_with_scalar("BitwiseAnd", &amount, 63.0);
        let is_in_range = self.emit_predicate("Equal", &[&bounded, &amount]);
        let [bits, bounded] = [&wide, &bounded].map(|x| self.cast(x, U64));
        let direction = Attribute::from_string("direction", if is_left { "LEFT" } else { "RIGHT" });
        let shifted = self.emit_with("BitShift", &[&bits, &bounded], vec![direction]);
        let [shifted, factor] = [&shifted, &is_in_range].map(|x| self.cast(x, I64));
        let result = self.emit("Mul", &[&shifted, &factor]);
        match &sign_mask {
            Some(mask) => self.emit("BitwiseXor", &[&result, mask]),
            None => result,
        }
    }

    pub fn lower_compare(&mut self, op: CompareOp, left: &Value, right: &Value) -> Value {
        let name = match op {
            CompareOp::Eq | CompareOp::Ne => "Equal",
            CompareOp::Lt => "Less",
            CompareOp::Le => "LessOrEqual",
            CompareOp::Gt => "Greater",
            CompareOp::Ge => "GreaterOrEqual",
        };
        let [left, right] = [left, right].map(|x| self.encode_ordered(x));
        let result = self.emit_predicate(name, &[&left, &right]);
        if op == CompareOp::Ne {
            self.emit("Not", &[&result])
        } else {
            result
        }
    }

    /// From a float to an integer it saturates, and NaN gives 0.
    pub fn lower_cast(&mut self, x: &Value, dtype: DType) -> Value {
        if !is_float(x.dtype) || is_float(dtype) || dtype == Bool {
            return self.cast(x, dtype);
        }
        let limit = 2f64.powi(8 * dtype.size() as i32 - i32::from(!is_unsigned(dtype)));
        let wide = self.cast(x, F64);
        let is_nan = self.emit_predicate("IsNaN", &[&wide]);
        let is_too_large = self.compare_with_scalar("GreaterOrEqual", &wide, limit);
        let is_invalid = self.emit("Or", &[&is_nan, &is_too_large]);
        let valid = self.fill_where(&is_invalid, 0.0, &wide);
        let clamped =
            self.emit_with_scalar("Max", &valid, if is_unsigned(dtype) { 0.0 } else { -limit });
        let truncated = self.cast(&clamped, dtype);
        self.fill_where(&is_too_large, f64::INFINITY, &truncated)
    }
}
