//! Makes each case's fixed program a test, so that one build compiles them all.

mod cases;

use std::{env, fs, path::Path};

fn main() {
    let generate_module = |case: &Path| {
        let (rule, name) = (
            case.parent().unwrap().display(),
            case.file_stem().unwrap().display(),
        );
        let fixed_path = format!("{}/{rule}/fixed/{name}.rs", env!("CARGO_MANIFEST_DIR"));
        format!(
            "mod {rule}_{name} {{ include!({fixed_path:?}); #[test] fn runs() {{ main() }} }}\n"
        )
    };
    let modules: String = cases::cases()
        .iter()
        .map(|case| generate_module(case))
        .collect();
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap()).join("fixed_programs.rs"),
        modules,
    )
    .unwrap();
}
