//! The text form of the IR.

use super::dim_expr::Atom;
use super::{DimExpr, Function, Op, TensorType, ValueId};
use std::fmt::{self, Display, Formatter};

fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Symbol(index) => write!(f, "s{index}"),
            Self::FloorDiv(left, right) => write!(f, "floor_divide({left}, {right})"),
            Self::Max(left, right) => write!(f, "max({left}, {right})"),
        }
    }
}

impl Display for DimExpr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Constant(value) => write!(f, "{value}"),
            Self::Polynomial(terms) => f.write_str(&join(
                terms
                    .iter()
                    .map(|term| match (term.coefficient, join(&term.factors, "*")) {
                        (coefficient, factors) if factors.is_empty() => coefficient.to_string(),
                        (1, factors) => factors,
                        (coefficient, factors) => format!("{coefficient}*{factors}"),
                    }),
                " + ",
            )),
        }
    }
}

impl Display for TensorType {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}[{}]", self.element, join(&*self.dims, ", "))
    }
}

impl Display for ValueId {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for node in self.nodes() {
            let results = node
                .outputs()
                .map(|value| format!("{value}: {}", self.get_type(value)));
            let op = match &node.op {
                Op::Fusion(body) => format!(
                    "Fusion {{\n  {}\n}}",
                    body.to_string().replace('\n', "\n  ")
                ),
                op => format!("{op:?}"),
            };
            writeln!(
                f,
                "{} = {op} ({})  // {}",
                join(results, ", "),
                join(&node.inputs, ", "),
                node.origin.location
            )?;
        }
        write!(f, "return {}", join(&self.outputs, ", "))
    }
}
