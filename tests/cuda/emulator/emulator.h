// What the emulated libraries share.
#include <cstdint>
#include <functional>
#include <vector>

// It returns the kernel's parameter count, and calls the kernel unless the arguments are null.
typedef int (*Kernel)(const uint64_t *arguments);

void run_grid(Kernel kernel, unsigned block_count, unsigned thread_count, const uint64_t *arguments);

// Runs work now, or adds it to the graph that is being captured.
void submit(std::function<void()> work);
