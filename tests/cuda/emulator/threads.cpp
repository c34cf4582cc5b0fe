// Runs the threads of a block as fibers, which switch only at barriers and shuffles.
//
// A warp runs to its next block barrier before the next warp starts, and blocks alternate the order of their warps and
// lanes. So a kernel that lacks a barrier reads stale values, and gives a wrong result.
#include "emulator.h"
#include <cstdio>
#include <cstdlib>
#include <ucontext.h>

extern "C" {
struct Index { unsigned x; } threadIdx, blockIdx;
}

namespace {
enum State { AtShuffle, AtBarrier, Finished };
constexpr unsigned WARP_LEN = 32, MAX_THREADS = 1024;

// `swapcontext` makes a system call, so it only starts a fiber, and these jumps resume it.
typedef void *JumpBuffer[5];
struct Fiber {
  JumpBuffer context;
  bool is_started;
  State state;
  uint64_t shuffled;
  alignas(16) char stack[128 << 10];
} fibers[MAX_THREADS];
JumpBuffer scheduler;
Kernel current_kernel;
const uint64_t *current_arguments;

[[gnu::noipa]] void jump(JumpBuffer target) { __builtin_longjmp(target, 1); }

[[gnu::noipa]] void suspend(State state) {
  fibers[threadIdx.x].state = state;
  if (!__builtin_setjmp(fibers[threadIdx.x].context)) jump(scheduler);
}

[[gnu::noipa]] void resume(Fiber &fiber) {
  if (__builtin_setjmp(scheduler)) return;
  if (fiber.is_started) jump(fiber.context);
  fiber.is_started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
  makecontext(&context, [] { for (;;) current_kernel(current_arguments), suspend(Finished); }, 0);
  setcontext(&context);
}

// Returns how many of its threads wait at a barrier.
unsigned run_warp(unsigned first, bool is_reversed, bool is_starting) {
  for (;; is_starting = false) {
    unsigned counts[3] = {};
    for (unsigned lane = 0; lane < WARP_LEN; lane++) {
      Fiber &fiber = fibers[threadIdx.x = first + (is_reversed ? WARP_LEN - 1 - lane : lane)];
      if (is_starting || fiber.state != Finished) resume(fiber);
      counts[fiber.state]++;
    }
    if (counts[AtShuffle] == 0) return counts[AtBarrier];
    if (counts[AtShuffle] < WARP_LEN) fprintf(stderr, "emulator: divergent shuffle in block %u\n", blockIdx.x), abort();
  }
}
} // namespace

extern "C" void __syncthreads() { suspend(AtBarrier); }

extern "C" uint64_t exchange_in_warp(uint64_t value, unsigned source_lane) {
  fibers[threadIdx.x].shuffled = value;
  suspend(AtShuffle);
  value = fibers[threadIdx.x / WARP_LEN * WARP_LEN + source_lane].shuffled;
  suspend(AtShuffle);
  return value;
}

void run_grid(Kernel kernel, unsigned block_count, unsigned thread_count, const uint64_t *arguments) {
  current_kernel = kernel, current_arguments = arguments;
  for (blockIdx.x = 0; blockIdx.x < block_count; blockIdx.x++) {
    const bool is_reversed = blockIdx.x % 2;
    for (bool is_starting = true;; is_starting = false) {
      unsigned waiting_count = 0;
      for (unsigned first = 0; first < thread_count; first += WARP_LEN)
        waiting_count += run_warp(is_reversed ? thread_count - WARP_LEN - first : first, is_reversed, is_starting);
      if (waiting_count == 0) break;
      if (waiting_count < thread_count) fprintf(stderr, "emulator: divergent barrier in block %u\n", blockIdx.x), abort();
    }
  }
}
