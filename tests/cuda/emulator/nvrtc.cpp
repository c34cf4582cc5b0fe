// NVRTC, as g++ with AddressSanitizer. It keeps each source, which `compile_kernels.py` gives to the real one.
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <unistd.h>

namespace {
enum Result { SUCCESS = 0, COMPILATION_FAILED = 6 };
struct Program { std::string source, image, log; };

std::string read_file(const std::string &path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// To show that the emulation finds faults, a test replaces EMULATOR_REPLACE by EMULATOR_WITH in each source.
bool plant_fault(std::string &source) {
  const char *pattern = getenv("EMULATOR_REPLACE"), *replacement = getenv("EMULATOR_WITH");
  for (size_t index = 0; pattern && (index = source.find(pattern, index)) != std::string::npos; index += strlen(replacement))
    source.replace(index, strlen(pattern), replacement);
  return pattern;
}

// The compiler itself needs no sanitizer.
const int unset_preload = unsetenv("LD_PRELOAD");
} // namespace

extern "C" {
int nvrtcVersion(int *major, int *minor) { return *major = *minor = 0, SUCCESS; }
int nvrtcCreateProgram(Program **program, const char *source, const char *, int, const char **, const char **) { return *program = new Program{source}, SUCCESS; }
int nvrtcDestroyProgram(Program **program) { return delete *program, SUCCESS; }
int nvrtcGetCUBINSize(Program *program, size_t *len) { return *len = program->image.size(), SUCCESS; }
int nvrtcGetCUBIN(Program *program, char *image) { return program->image.copy(image, std::string::npos), SUCCESS; }
int nvrtcGetProgramLogSize(Program *program, size_t *len) { return *len = program->log.size() + 1, SUCCESS; }
int nvrtcGetProgramLog(Program *program, char *log) { return strcpy(log, program->log.c_str()), SUCCESS; }

int nvrtcCompileProgram(Program *program, int, const char **) {
  std::string source = program->source;
  const std::string name = std::to_string(std::hash<std::string>()(source));
  const std::string stem = BUILD_DIRECTORY "/" + name + "-" + std::to_string(getpid());
  if (!plant_fault(source)) std::ofstream(BUILD_DIRECTORY "/sources/" + name + ".cu") << source;
  for (int index = 0; source.find(" kernel" + std::to_string(index) + "(") != std::string::npos; index++) {
    const std::string kernel = "kernel" + std::to_string(index);
    source += "extern \"C\" int call_" + kernel + "(const u64 *arguments) { return call_kernel(" + kernel + ", arguments); }\n";
  }
  std::ofstream(stem + ".cpp") << source;
  const std::string command = "g++ -std=c++17 -w -pipe -shared -fPIC -nostdlib -fno-exceptions -fno-threadsafe-statics -ffp-contract=off -fsanitize=address "
    "-fno-sanitize-address-use-after-scope --param=asan-use-after-return=0 -include '" SOURCE_DIRECTORY "/device.h' '" + stem + ".cpp' -o '" + stem + ".so' "
    "'" BUILD_DIRECTORY "/libcuda.so' -lgcc 2>'" + stem + ".log'";
  const bool is_compiled = system(command.c_str()) == 0;
  const std::string library = read_file(stem + ".so");
  const size_t len = library.size();
  program->image = std::string((const char *)&len, sizeof len) + library;
  program->log = "in sources/" + name + ".cu:\n" + read_file(stem + ".log");
  for (const char *extension : {".cpp", ".so", ".log"}) std::filesystem::remove(stem + extension);
  return is_compiled ? SUCCESS : COMPILATION_FAILED;
}
}
