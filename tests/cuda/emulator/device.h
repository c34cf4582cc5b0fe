// What NVRTC predefines, for g++. It includes nothing, so that a module compiles quickly.

#define __global__
#define __launch_bounds__(thread_count)
// Blocks run one at a time.
#define __shared__ static
#define memcpy __builtin_memcpy

struct Index { unsigned x; };
extern "C" {
extern Index threadIdx, blockIdx;
void __syncthreads();
unsigned long long exchange_in_warp(unsigned long long value, unsigned source_lane);
}

template <class T> T __shfl_sync(unsigned, T value, int source_lane) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = exchange_in_warp(bits, source_lane);
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int lane_mask) { return __shfl_sync(mask, value, threadIdx.x % 32 ^ lane_mask); }

template <class T> T atomicCAS(T *address, T expected, T value) {
  T old = *address;
  if (old == expected) *address = value;
  return old;
}

#define UNARY(name) \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name) \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(fabs) UNARY(floor) UNARY(rint) UNARY(sqrt) UNARY(erf) UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(log2) UNARY(log10)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(fmod) BINARY(fmax) BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(copysign)
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define ldexp __builtin_ldexp
#define ilogb __builtin_ilogb
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit

template <unsigned... INDICES> struct Indices {
  template <class... Parameters> static void call(void (*kernel)(Parameters...), const unsigned long long *arguments) { kernel(Parameters(arguments[INDICES])...); }
};

// Returns the parameter count, and calls the kernel unless `arguments` is null.
template <class... Parameters> int call_kernel(void (*kernel)(Parameters...), const unsigned long long *arguments) {
  if (arguments) Indices<__integer_pack(sizeof...(Parameters))...>::call(kernel, arguments);
  return sizeof...(Parameters);
}
