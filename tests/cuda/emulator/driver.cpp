// The calls of libcuda that the library makes. Device memory is host memory, which AddressSanitizer watches.
#include "emulator.h"
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <sanitizer/asan_interface.h>
#include <string>
#include <unistd.h>

namespace {
enum Result { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500, CAPTURE_UNSUPPORTED = 900 };
constexpr size_t CAPACITY = size_t(2) << 30;
typedef std::vector<std::function<void()>> Graph;

Graph *captured;
size_t used_bytes;
std::map<void *, size_t> sizes;
// Freed blocks are reused, as in the real pool, so that addresses recur and graphs replay.
std::map<size_t, std::vector<void *>> free_blocks;
int dummy_handle;

int return_handle(void **handle) { return *handle = &dummy_handle, SUCCESS; }
} // namespace

void submit(std::function<void()> work) { captured ? captured->push_back(work) : work(); }

extern "C" {

int cuInit(unsigned) { return SUCCESS; }
int cuDeviceGet(int *device, int) { return *device = 0, SUCCESS; }
int cuDeviceGetName(char *name, int len, int) { return snprintf(name, len, "emulator"), SUCCESS; }
// Only the compute capability is asked for. 75 is its major part.
int cuDeviceGetAttribute(int *value, int attribute, int) { return *value = attribute == 75 ? 9 : 0, SUCCESS; }
int cuDevicePrimaryCtxRetain(void **context, int) { return return_handle(context); }
int cuCtxSetCurrent(void *) { return SUCCESS; }
int cuDeviceGetDefaultMemPool(void **pool, int) { return return_handle(pool); }
int cuMemPoolSetAttribute(void *, int, void *) { return SUCCESS; }
int cuMemPoolTrimTo(void *, size_t) { return SUCCESS; }
int cuStreamCreate(void **stream, unsigned) { return return_handle(stream); }
int cuStreamSynchronize(void *) { return captured ? CAPTURE_UNSUPPORTED : SUCCESS; }
int cuGetErrorString(int, const char **text) { return *text = "emulated error", SUCCESS; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = CAPACITY - used_bytes, *total = CAPACITY, SUCCESS; }

int cuMemAllocAsync(void **address, size_t bytes, void *) {
  if (captured) return CAPTURE_UNSUPPORTED;
  if (bytes > CAPACITY - used_bytes) return OUT_OF_MEMORY;
  auto &blocks = free_blocks[bytes];
  if (!blocks.empty()) {
    *address = blocks.back();
    blocks.pop_back();
    __asan_unpoison_memory_region(*address, bytes);
  } else if (posix_memalign(address, 256, bytes)) {
    return OUT_OF_MEMORY;
  }
  // An element that no kernel writes is then NaN, or a bad index.
  memset(*address, 0xff, bytes);
  used_bytes += sizes[*address] = bytes;
  return SUCCESS;
}

int cuMemFreeAsync(void *address, void *) {
  if (captured || !sizes.count(address)) abort();
  const size_t bytes = sizes.extract(address).mapped();
  used_bytes -= bytes;
  __asan_poison_memory_region(address, bytes);
  free_blocks[bytes].push_back(address);
  return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void *target, const void *source, size_t bytes, void *) { return captured ? CAPTURE_UNSUPPORTED : (memcpy(target, source, bytes), SUCCESS); }
int cuMemcpyDtoDAsync_v2(void *target, const void *source, size_t bytes, void *stream) { return cuMemcpyHtoDAsync_v2(target, source, bytes, stream); }
int cuMemcpyDtoHAsync_v2(void *target, const void *source, size_t bytes, void *stream) { return cuMemcpyHtoDAsync_v2(target, source, bytes, stream); }

// An image is the length of a shared library, and then that library.
int cuModuleLoadData(void **module, const char *image) {
  size_t len;
  memcpy(&len, image, sizeof len);
  // The loader identifies a library by its path, so no path is used twice.
  static size_t module_count;
  const std::string path = BUILD_DIRECTORY "/module-" + std::to_string(getpid()) + "-" + std::to_string(module_count++);
  FILE *file = fopen(path.c_str(), "wb");
  fwrite(image + sizeof len, 1, len, file);
  fclose(file);
  *module = dlopen(path.c_str(), RTLD_NOW);
  unlink(path.c_str());
  return *module ? SUCCESS : (fprintf(stderr, "%s\n", dlerror()), INVALID_IMAGE);
}

int cuModuleGetFunction(void **function, void *module, const char *name) { return (*function = dlsym(module, ("call_" + std::string(name)).c_str())) ? SUCCESS : NOT_FOUND; }

int cuLaunchKernel(Kernel kernel, unsigned block_count, unsigned, unsigned, unsigned thread_count, unsigned, unsigned, unsigned, void *, uint64_t **pointers, void **) {
  std::vector<uint64_t> arguments;
  for (int index = 0; index < kernel(nullptr); index++) arguments.push_back(*pointers[index]);
  if (block_count == 0 || block_count >> 31 || thread_count > 1024 || thread_count % 32 || arguments.size() > 512) return INVALID_VALUE;
  submit([=] { run_grid(kernel, block_count, thread_count, arguments.data()); });
  return SUCCESS;
}

int cuStreamBeginCapture_v2(void *, int) { return captured = new Graph, SUCCESS; }
int cuStreamEndCapture(void *, Graph **graph) { return *graph = captured, captured = nullptr, SUCCESS; }
int cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, uint64_t) { return *executable = new Graph(*graph), SUCCESS; }
int cuGraphDestroy(Graph *graph) { return delete graph, SUCCESS; }
int cuGraphExecDestroy(Graph *graph) { return delete graph, SUCCESS; }

int cuGraphLaunch(Graph *graph, void *) {
  for (auto &work : *graph) work();
  return SUCCESS;
}
}
