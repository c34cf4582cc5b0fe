// What every generated kernel may use. NVRTC has no standard headers, so this includes none.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
template <class First, class Second> struct Pair { First first; Second second; };

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;

template <class To, class From> inline To from_bits(From bits) {
  To value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T> inline T get_highest() {
  if constexpr (is_float<T>) return from_bits<f32>(0x7f800000);
  else if constexpr (is_same<T, bool>) return true;
  else return T(~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(1))));
}

template <class T> inline T get_lowest() {
  if constexpr (is_float<T>) return -get_highest<T>();
  else if constexpr (is_same<T, bool>) return false;
  else return T(~get_highest<T>());
}

template <class T> inline T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> inline T minimum(T a, T b) { return a < b || a != a ? a : b; }
inline f32 multiply_add(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
inline f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }
inline u64 multiply_add(u64 a, u64 b, u64 c) { return a * b + c; }

// Whether `a` sorts before `b`. NaN is the largest value.
template <class T> inline bool is_less(T a, T b) { return a < b || (b != b && a == a); }

// `mantissa * 2^(512 * exponent)`, for intermediates of `f64` that may leave its range.
struct Extended {
  f64 mantissa;
  i32 exponent;
  Extended() = default;
  inline Extended(f64 value, i32 scale = 0) : mantissa(value), exponent(scale) {
    while (fabs(mantissa) >= 0x1p256 && isfinite(mantissa)) mantissa *= 0x1p-512, exponent++;
    while (fabs(mantissa) < 0x1p-256 && mantissa != 0) mantissa *= 0x1p512, exponent--;
  }
  inline f64 rescale(i32 scale) const { return ldexp(mantissa, 512 * maximum(-4, minimum(exponent - scale, 4))); }
};
inline Extended operator+(Extended a, Extended b) {
  if (a.exponent == b.exponent) return Extended(a.mantissa + b.mantissa, a.exponent);
  i32 scale = b.mantissa == 0 || (a.mantissa != 0 && a.exponent > b.exponent) ? a.exponent : b.exponent;
  return Extended(a.rescale(scale) + b.rescale(scale), scale);
}
inline Extended operator-(Extended a, Extended b) { return a + Extended(-b.mantissa, b.exponent); }
inline Extended operator*(Extended a, Extended b) { return Extended(a.mantissa * b.mantissa, a.exponent + b.exponent); }
inline Extended operator/(Extended a, Extended b) { return Extended(a.mantissa / b.mantissa, a.exponent - b.exponent); }
inline Extended sqrt(Extended x) { return Extended(sqrt(x.mantissa) * (x.exponent & 1 ? 0x1p256 : 1), x.exponent >> 1); }
inline Extended make_power_of_two(i32 exponent) { return Extended(ldexp(1.0, exponent % 512), exponent / 512); }
inline bool is_zero(Extended x) { return x.mantissa == 0; }
inline bool is_zero(f64 x) { return x == 0; }

// `1 / sqrt(variance)`, or 0 in place of a division by zero.
template <class Wide> inline Wide get_inverse_root(Wide variance) { return is_zero(variance) ? Wide(0) : Wide(1) / sqrt(variance); }

// The value in the type that arithmetic uses.
template <class T> inline T widen(T x) { return x; }
inline f64 widen(Extended x) { return x.exponent == 0 ? x.mantissa : x.rescale(0); }
inline f32 widen(bf16 x) { return from_bits<f32>(u32(x.bits) << 16); }
inline bf16 round_to_bf16(f32 x) {
  u32 bits = from_bits<u32>(x);
  return {u16(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}
#ifdef __CUDA_ARCH__
inline f32 widen(f16 x) { f32 wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits)); return wide; }
inline f16 round_to_f16(f32 x) { f16 narrow; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x)); return narrow; }
#else
inline f32 widen(f16 x) { return from_bits<_Float16>(x); }
inline f16 round_to_f16(f32 x) { return from_bits<f16>(_Float16(x)); }
#endif

// Rust's `as`.
template <class To, class From> inline To convert(From source) {
  auto x = widen(source);
  if constexpr (is_same<To, From>) return source;
  else if constexpr (is_same<To, f16>) return round_to_f16(x);
  else if constexpr (is_same<To, bf16>) return round_to_bf16(x);
  else if constexpr (is_same<To, bool> || is_float<To> || is_same<To, Extended> || !is_float<decltype(x)>) return To(x);
  else return x != x ? To(0) : x >= get_highest<To>() ? get_highest<To>() : x <= get_lowest<To>() ? get_lowest<To>() : To(x);
}

// Keeps the first failed check and its value for the host. It returns 0, which is a safe index or quotient.
inline i32 fail(u64 *status, u64 check, u64 value) {
  if (atomicCAS(status, 0ull, check) == 0) status[1] = value;
  return 0;
}

template <class T> inline T shuffle_xor(T value, i32 mask) {
  u32 words[(sizeof value + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (u32 &word : words) word = __shfl_xor_sync(~0u, word, mask);
  memcpy(&value, words, sizeof value);
  return value;
}

// Gives each of `LANES` threads, which are `STRIDE` apart, the merge of their values, in a fixed order.
template <i32 LANES, i32 STRIDE, i32 THREADS, class T, class Merge> inline T merge_lanes(T value, Merge merge) {
  for (i32 mask = STRIDE; mask < STRIDE * LANES && mask < 32; mask *= 2) value = merge(value, shuffle_xor(value, mask));
  if constexpr (LANES > 1 && STRIDE * LANES > 32) {
    constexpr i32 STEP = STRIDE > 32 ? STRIDE : 32;
    __shared__ T partials[THREADS];
    partials[threadIdx.x] = value;
    __syncthreads();
    i32 first = threadIdx.x & ~(STRIDE * LANES - STEP);
    value = partials[first];
    for (i32 offset = STEP; offset < STRIDE * LANES; offset += STEP) value = merge(value, partials[first + offset]);
    __syncthreads();
  }
  return value;
}

struct Add { template <class T> inline T operator()(T a, T b) const { return a + b; } };
struct Maximum { template <class T> inline T operator()(T a, T b) const { return maximum(a, b); } };
