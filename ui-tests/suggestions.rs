//! Applies the bounds that an error suggests, and compiles the result.

use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The starts of rustc's own suggestions. Ours are notes or labels with "add the bound".
const HELP_PREFIXES: &[&str] = &[
    "consider further restricting",
    "consider restricting",
    "consider introducing a `where`",
    "consider extending the `where`",
    "call `Into::into`",
];

/// rustc prints a name without its path if no other item has that name.
const IMPORTS: &str = "
#[allow(unused_imports)]
use shapewise::{rules::*, op::{add, conv1d, gather, inverse, max_pool, unsqueeze}};
";

fn get_number(value: &Value, key: &str) -> usize {
    value[key].as_u64().unwrap() as usize
}

/// A copy of `source` for each suggestion of `error`.
pub fn apply_each(source: &str, error: &Value) -> Vec<String> {
    let apply = |child: &Value| {
        let message = child["message"].as_str().or(child["label"].as_str())?;
        if HELP_PREFIXES
            .iter()
            .any(|prefix| message.starts_with(prefix))
        {
            let [span] = &child["spans"].as_array().unwrap()[..] else {
                panic!("expected one edit: {child}");
            };
            let range = get_number(span, "byte_start")..get_number(span, "byte_end");
            let mut program = source.to_owned();
            program.replace_range(range, span["suggested_replacement"].as_str().unwrap());
            return Some(program);
        }
        let bound = message.split_once("add the bound `")?.1.split_once('`')?.0;
        let function = source[..get_number(&error["spans"][0], "byte_start")].rfind("fn ")?;
        // Such a note says that it is for generic code.
        if source[function..].starts_with("fn main") {
            return None;
        }
        let (signature, body) = source.split_at(function + source[function..].find(" {\n")?);
        Some(format!("{signature} where {bound}{body}"))
    };
    ["children", "spans"]
        .iter()
        .flat_map(|key| error[key].as_array().unwrap())
        .filter_map(apply)
        .map(|program| program + IMPORTS)
        .collect()
}

/// Runs the recorded command of a case on `program`.
pub fn check_program(command_path: &Path, program: &str) -> Result<(), String> {
    let source_path = command_path.with_extension("rs");
    fs::write(&source_path, program).unwrap();
    let recorded = fs::read_to_string(command_path).unwrap();
    let mut arguments = recorded.lines();
    let mut command = Command::new(arguments.next().unwrap());
    while let Some(argument) = arguments.next() {
        match argument {
            "--out-dir" => {
                arguments.next();
                command.arg(argument).arg(source_path.parent().unwrap())
            }
            _ if argument.ends_with(".rs") => command.arg(&source_path),
            _ if argument.starts_with("--error-format") || argument.starts_with("--json") => {
                continue;
            }
            _ => command.arg(argument),
        };
    }
    let output = command.output().unwrap();
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}
