//! A `RUSTC_WRAPPER` that saves the compiler's diagnostics for each case, before trybuild
//! normalises them. It writes rustc's JSON to `$DIAGNOSTICS_DIRECTORY/<rule>/<case>.json`, and the
//! command, an argument to a line, to `<case>.command`.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

fn main() -> io::Result<ExitCode> {
    // trybuild adds `--verbose`, which prints types differently from a user's build. Cargo requests
    // ANSI escape codes, which the tests do not parse.
    let arguments: Vec<_> = env::args()
        .skip(1)
        .filter(|argument| argument != "--verbose")
        .map(|argument| argument.replace("diagnostic-rendered-ansi,", ""))
        .collect();
    let case = arguments
        .iter()
        .filter(|argument| argument.ends_with(".rs"))
        .find_map(|source| {
            Path::new(source)
                .strip_prefix(env!("CARGO_MANIFEST_DIR"))
                .ok()
        });
    let mut compiler = Command::new(&arguments[0]);
    compiler.args(&arguments[1..]);
    let status = match (case, env::var_os("DIAGNOSTICS_DIRECTORY")) {
        (Some(case), Some(directory)) => {
            let output = compiler.stdout(Stdio::inherit()).output()?;
            let path = Path::new(&directory).join(case).with_extension("json");
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path.with_extension("command"), arguments.join("\n"))?;
            fs::write(path, &output.stderr)?;
            io::stderr().write_all(&output.stderr)?;
            output.status
        }
        _ => compiler.status()?,
    };
    Ok(ExitCode::from(u8::from(!status.success())))
}
