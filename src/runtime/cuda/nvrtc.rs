//! Compiles CUDA C, and keeps the cubins on disk.

use super::{Result, make_error};
use cudarc::nvrtc::{result as nvrtc, sys};
use sha2::{Digest, Sha256};
use std::ffi::{CStr, CString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Contraction would make the bits depend on which sizes are constants, so the kernels call `fma` themselves.
const OPTIONS: [&str; 3] = [
    "--std=c++17",
    "--device-as-default-execution-space",
    "--fmad=false",
];

pub(super) fn compile(source: &str, architecture: i32) -> Result<Vec<u8>> {
    let mut options = Vec::from(OPTIONS.map(String::from));
    options.push(format!("--gpu-architecture=sm_{architecture}"));
    let key = Sha256::digest(format!("{:?} {options:?}\n{source}", get_version()));
    let name = String::from_iter(key.iter().map(|byte| format!("{byte:02x}")));
    let path = get_cache_directory().map(|directory| directory.join(name));
    if let Some(cubin) = path.as_deref().and_then(read_entry) {
        return Ok(cubin);
    }
    let cubin = run_compiler(source, &options)?;
    // The cache only saves time, so a read-only directory is no error.
    _ = path.map(|path| write_entry(&path, &cubin));
    Ok(cubin)
}

fn get_cache_directory() -> Option<PathBuf> {
    let directory = std::env::var_os("SHAPEWISE_CACHE_DIR").map(PathBuf::from);
    Some(
        directory
            .or_else(|| Some(dirs::cache_dir()?.join("shapewise")))?
            .join("cuda"),
    )
}

/// An entry is the SHA-256 of the cubin, and then the cubin. `None` if it is missing or damaged.
fn read_entry(path: &Path) -> Option<Vec<u8>> {
    let entry = std::fs::read(path).ok()?;
    let (digest, cubin) = entry.split_at_checked(Sha256::output_size())?;
    (Sha256::digest(cubin)[..] == *digest).then(|| cubin.to_vec())
}

/// A rename publishes the entry, so another process sees all of it or none.
fn write_entry(path: &Path, cubin: &[u8]) -> io::Result<()> {
    let directory = path.parent().expect("an entry is in the cache directory");
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&Sha256::digest(cubin))?;
    file.write_all(cubin)?;
    file.persist(path)?;
    Ok(())
}

fn get_version() -> [i32; 2] {
    let [mut major, mut minor] = [0; 2];
    // SAFETY: both pointers are writable.
    unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) };
    [major, minor]
}

fn run_compiler(source: &str, options: &[String]) -> Result<Vec<u8>> {
    let source = CString::new(source).expect("generated code has no NUL");
    let program = nvrtc::create_program(&source, None)
        .map_err(|error| make_error(format_args!("NVRTC reports {:?}", error.0)))?;
    // SAFETY: the program is destroyed after its last use, the cubin has the size that NVRTC asks for, and the log
    // ends with a NUL.
    unsafe {
        let cubin = nvrtc::compile_program(program, options).and_then(|()| {
            let mut len = 0;
            sys::nvrtcGetCUBINSize(program, &raw mut len).result()?;
            let mut cubin = vec![0u8; len];
            sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
            Ok(cubin)
        });
        let cubin = cubin.map_err(|error| {
            let log = nvrtc::get_program_log(program).unwrap_or_else(|_| vec![0]);
            make_error(format_args!(
                "NVRTC {:?} reports {:?}: {}",
                get_version(),
                error.0,
                CStr::from_ptr(log.as_ptr()).to_string_lossy()
            ))
        });
        _ = nvrtc::destroy_program(program);
        cubin
    }
}
