"""Compiles each kernel that the emulator has run with NVIDIA's NVRTC, for sm_80 and sm_90. It needs no GPU."""

import ctypes
import itertools
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KERNEL_START = '\nextern "C" __global__'
# As in src/runtime/cuda/nvrtc.rs.
OPTIONS = [b"--std=c++17", b"--device-as-default-execution-space", b"--fmad=false"]
BATCH_LEN = 50


def compile_source(nvrtc, source, architecture):
    """Returns the compiler's log if it fails."""
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None)
    options = [*OPTIONS, f"--gpu-architecture=sm_{architecture}".encode()]
    result = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    size = ctypes.c_size_t()
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return log.value.decode() or f"error {result}" if result else None


def main():
    library = next(file for file in files("nvidia-cuda-nvrtc") if re.fullmatch(r"libnvrtc\.so\.\d+", file.name))
    nvrtc = ctypes.CDLL(library.locate())
    prelude = (ROOT / "src/runtime/cuda/codegen/prelude.cuh").read_text()
    # Kernels that differ only in their constants are compiled once.
    kernels = {}
    for path in sorted(ROOT.glob("target/cuda-emulator/*/sources/*.cu")):
        head, *definitions = path.read_text().split(KERNEL_START)
        for definition in definitions if head == prelude else []:
            kernels.setdefault(re.sub(r"kernel\d+|,? ?const i64 n\d+( = \w+; )?| ", "", definition), definition)
    if not kernels:
        sys.exit("no kernels were found; run the tests under the emulator first")
    definitions = [KERNEL_START + re.sub(r"kernel\d+", f"kernel{index}", text) for index, text in enumerate(kernels.values())]
    sources = [prelude + "".join(definitions[start : start + BATCH_LEN]) for start in range(0, len(kernels), BATCH_LEN)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for log in pool.map(lambda job: compile_source(nvrtc, *job), itertools.product(sources, [80, 90])):
            if log:
                sys.exit(log)
    print(f"{len(kernels)} kernels compile for sm_80 and sm_90")


if __name__ == "__main__":
    main()
