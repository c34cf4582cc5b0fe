//! A plan as text, as a picture, and with the time of each step.

use super::plan::{Allocation, Plan, Step};
use crate::cpu::BufferRef;
use crate::ir::{Function, Op};
use std::fmt::{self, Write};
use std::time::Duration;

/// Names the buffers, as the steps write them.
struct Printer<'a> {
    plan: &'a Plan,
    names: Vec<String>,
    /// The ops that have been named.
    op_count: usize,
}

fn format_type(operand: &BufferRef) -> String {
    format!("{}{:?}", operand.element, operand.layout.sizes())
}

fn quote(label: &str) -> String {
    format!(
        "\"{}\"",
        label
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

impl<'a> Printer<'a> {
    fn new(plan: &'a Plan) -> Self {
        let names = plan.allocations.iter().map(|allocation| match *allocation {
            Allocation::Input { index, .. } => {
                plan.input_names.get(index).cloned().unwrap_or_default()
            }
            Allocation::Constant(index) => plan.constants[index]
                .format_scalar()
                .unwrap_or_else(|| format!("constant{index}")),
            _ => String::new(),
        });
        Self {
            plan,
            names: names.collect(),
            op_count: 0,
        }
    }

    /// A view shows its sizes, unless it only broadcasts a scalar.
    fn format_operand(&self, operand: &BufferRef) -> String {
        let whole = &self.plan.buffers[operand.buffer].layout;
        let name = &self.names[operand.buffer];
        if operand.layout == *whole || whole.len() == 1 {
            name.clone()
        } else {
            format!("{name}{:?}", operand.layout.sizes())
        }
    }

    fn make_name(&mut self) -> String {
        self.op_count += 1;
        format!("v{}", self.op_count - 1)
    }

    fn format_step(&mut self, step: &Step) -> String {
        let operands = Vec::from_iter(step.inputs.iter().map(|input| self.format_operand(input)));
        if let Op::Fusion(body) = &step.op {
            return self.format_fusion(step, body, operands);
        }
        let name = self.make_name();
        for (index, output) in step.outputs.iter().enumerate().rev() {
            self.names[output.buffer] = if index == 0 {
                name.clone()
            } else {
                format!("{name}.{index}")
            };
        }
        format!(
            "{name}: {} = {}({})",
            format_type(&step.outputs[0]),
            step.op.name(),
            operands.join(", ")
        )
    }

    /// A value that only one op reads is written inside that op. `texts` starts with the operands.
    fn format_fusion(&mut self, step: &Step, body: &Function, mut texts: Vec<String>) -> String {
        let loop_sizes = step
            .get_call()
            .map_or(&step.outputs[0], |(call, operands)| {
                if body.nodes()[texts.len()].op.is_elementwise() {
                    &operands[0]
                } else {
                    &call.result
                }
            })
            .layout
            .sizes();
        let mut assignments = vec![];
        for node in &body.nodes()[texts.len()..] {
            let name = self.make_name();
            let value = node.output();
            let call = format!(
                "{}({})",
                node.op.name(),
                Vec::from_iter(
                    node.inputs
                        .iter()
                        .map(|input| texts[input.index()].as_str())
                )
                .join(", ")
            );
            let output = body
                .outputs
                .iter()
                .position(|&output| output == value)
                .map(|index| &step.outputs[index]);
            if output.is_none()
                && body
                    .nodes()
                    .iter()
                    .flat_map(|user| &user.inputs)
                    .filter(|&&input| input == value)
                    .count()
                    == 1
            {
                texts.push(call);
                continue;
            }
            let sizes = output.map_or(loop_sizes, |output| output.layout.sizes());
            assignments.push(format!(
                "{name}: {}{sizes:?} = {call}",
                body.get_type(value).element
            ));
            if let Some(output) = output {
                self.names[output.buffer] = name.clone();
            }
            texts.push(name);
        }
        assignments.join("; ")
    }
}

impl Plan {
    /// The plan in the language of Graphviz: a box for each step, and the shapes on the edges.
    /// `dot -Tsvg` draws it.
    pub fn to_graphviz(&self) -> String {
        let mut text = String::new();
        self.write_graphviz(&mut text)
            .expect("writing to a string cannot fail");
        text
    }

    fn write_graphviz(&self, out: &mut String) -> fmt::Result {
        writeln!(
            out,
            "digraph {{\n  node [fontname=Helvetica, shape=box]; edge [fontname=Helvetica, fontsize=11];"
        )?;
        // For each buffer, the node that last wrote it.
        let mut sources =
            Vec::from_iter((0..self.buffers.len()).map(|buffer| format!("given{buffer}")));
        for (source, name) in sources
            .iter()
            .zip(Printer::new(self).names)
            .filter(|(_, name)| !name.is_empty())
        {
            writeln!(out, "  {source} [shape=plain, label={}];", quote(&name))?;
        }
        let format_label = |operand| quote(&format!(" {}", format_type(operand)));
        for (index, step) in self.steps.iter().enumerate() {
            let names = match &step.op {
                Op::Fusion(body) => Vec::from_iter(
                    body.nodes()[step.inputs.len()..]
                        .iter()
                        .map(|node| node.op.name()),
                ),
                op => vec![op.name()],
            };
            writeln!(
                out,
                "  step{index} [style=\"rounded,filled\", fillcolor=lightblue, label={}];",
                quote(&names.join("\n"))
            )?;
            for (_, input) in step
                .inputs
                .iter()
                .enumerate()
                .filter(|&(position, input)| !step.inputs[..position].contains(input))
            {
                writeln!(
                    out,
                    "  {} -> step{index} [label={}];",
                    sources[input.buffer],
                    format_label(input)
                )?;
            }
            step.outputs
                .iter()
                .for_each(|output| sources[output.buffer] = format!("step{index}"));
        }
        for (index, result) in self.results.iter().enumerate() {
            writeln!(
                out,
                "  result{index} [shape=plain];\n  {} -> result{index} [label={}];",
                sources[result.buffer],
                format_label(result)
            )?;
        }
        writeln!(out, "}}")
    }

    pub(crate) fn make_profile(&self, times: Vec<Duration>) -> Profile {
        let mut printer = Printer::new(self);
        Profile {
            steps: self
                .steps
                .iter()
                .map(|step| printer.format_step(step))
                .zip(times)
                .collect(),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer::new(self);
        self.steps
            .iter()
            .try_for_each(|step| writeln!(f, "{}", printer.format_step(step)))?;
        write!(
            f,
            "return {}",
            Vec::from_iter(
                self.results
                    .iter()
                    .map(|result| printer.format_operand(result))
            )
            .join(", ")
        )
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The time of each step in one run. It prints as a table.
///
/// ```
/// # use shapewise::prelude::*;
/// let profile = compile(|x: &Tensor<shape![8], f32, Graph>| x.exp()).profile(&Tensor::ones());
/// assert_eq!(profile.steps[0].0, "v0: f32[8] = exp(arg0)");
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    /// Each step as the plan prints it, and its time.
    pub steps: Vec<(String, Duration)>,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total: Duration = self.steps.iter().map(|(_, time)| time).sum();
        for (step, time) in &self.steps {
            writeln!(
                f,
                "{time:>10.1?} {:>5.1}%  {step}",
                100.0 * time.div_duration_f64(total)
            )?;
        }
        write!(f, "{total:>10.1?} in all")
    }
}
