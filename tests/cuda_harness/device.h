// CUDA's keywords and intrinsics, in plain C++. It offers more than NVRTC does (all of <math.h>):
// the compilation check is what says that a kernel is CUDA.
#pragma once
#include <math.h>

#include <type_traits>
#include <utility>

#include "emulator.h"

#define __global__
#define __device__
#define __host__
#define __constant__ const
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define threadIdx (emulator::position.thread)
#define blockIdx (emulator::position.block)
#define blockDim (emulator::position.block_size)
#define gridDim (emulator::position.grid_size)
#define UNCHECKED __attribute__((no_sanitize("thread"), noinline))

struct __align__(8) float2 { float x, y; };
struct __align__(16) float4 { float x, y, z, w; };
struct __align__(16) double2 { double x, y; };
struct __align__(8) int2 { int x, y; };
struct __align__(16) int4 { int x, y, z, w; };
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline double2 make_double2(double x, double y) { return {x, y}; }

namespace emulator {

template <class T>
UNCHECKED T shuffle(int line, char kind, unsigned mask, T value, int operand, int width = 32) {
  static_assert(std::is_arithmetic_v<T>, "CUDA shuffles numbers only");
  int lane = position.lane, first = lane & -width;
  int source = kind == '=' ? first + (operand & (width - 1))
               : kind == '^' ? lane ^ operand
               : kind == '+' ? lane + operand
                             : lane - operand;
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  const unsigned long long* all = exchange(mask, bits, false, line);
  if (source >= first && source < first + width)
    __builtin_memcpy(&value, all + source, sizeof value);
  return value;
}

// The lanes that offer `wanted`.
UNCHECKED inline unsigned match(int line, unsigned mask, unsigned long long value,
                                unsigned long long wanted) {
  const unsigned long long* all = exchange(mask, value, false, line);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= unsigned(all[lane] == wanted) << lane;
  return lanes;
}

// Atomics are for the integers that CUDA has them for: float sums would vary from run to run.
template <class T>
UNCHECKED T atomic(char operation, T* target, std::common_type_t<T> value, T expected = 0) {
  static_assert(std::is_integral_v<T> && sizeof(T) >= 4, "atomics are for integers");
  record(target, sizeof(T), ATOMIC, __builtin_return_address(0));
  T old = *target;
  switch (operation) {
    case '+': *target = T(std::make_unsigned_t<T>(old) + value); break;
    case '<': *target = value < old ? value : old; break;
    case '>': *target = value > old ? value : old; break;
    case '|': *target = old | value; break;
    case '&': *target = old & value; break;
    case '=': *target = value; break;
    case '?': *target = old == expected ? value : old; break;
  }
  return old;
}

template <class To, class From>
To bits(From value) {
  return __builtin_bit_cast(To, value);
}

// As on the GPU, a conversion saturates, and NaN gives the lowest integer.
inline long long saturate(double whole) {
  if (whole >= 0x1p63) return __LONG_LONG_MAX__;
  return whole > -0x1p63 ? (long long)whole : -__LONG_LONG_MAX__ - 1;
}

template <class... Types, size_t... Index>
UNCHECKED void call(void (*kernel)(Types...), void** arguments, std::index_sequence<Index...>) {
  kernel(*(Types*)arguments[Index]...);
}

template <class... Types>
void call(void (*kernel)(Types...), void** arguments) {
  call(kernel, arguments, std::index_sequence_for<Types...>());
}

// Three letters for each parameter: how it is passed (value, read, write), and NumPy's type code.
template <class... Types>
const char* signature(void (*)(Types...)) {
  static constexpr struct { char passing, kind, bytes; } codes[] = {
      {!std::is_pointer_v<Types> ? 'v' : std::is_const_v<std::remove_pointer_t<Types>> ? 'r' : 'w',
       std::is_same_v<std::decay_t<std::remove_pointer_t<Types>>, bool> ? 'b'
       : std::is_floating_point_v<std::remove_pointer_t<Types>>         ? 'f'
       : std::is_signed_v<std::remove_pointer_t<Types>>                 ? 'i'
                                                                        : 'u',
       '0' + sizeof(std::remove_pointer_t<Types>)}...,
      {}};
  return &codes[0].passing;
}

}  // namespace emulator

#define __syncthreads() (void)emulator::sync_block(false, __LINE__)
#define __syncthreads_count(vote) emulator::sync_block(vote, __LINE__)
#define __syncthreads_or(vote) (emulator::sync_block(vote, __LINE__) > 0)
#define __syncwarp(...) (void)emulator::exchange(~0u, 0, true, __LINE__)
#define __shfl_sync(...) emulator::shuffle(__LINE__, '=', __VA_ARGS__)
#define __shfl_xor_sync(...) emulator::shuffle(__LINE__, '^', __VA_ARGS__)
#define __shfl_down_sync(...) emulator::shuffle(__LINE__, '+', __VA_ARGS__)
#define __shfl_up_sync(...) emulator::shuffle(__LINE__, '-', __VA_ARGS__)
#define __ballot_sync(mask, vote) emulator::match(__LINE__, mask, bool(vote), true)
#define __any_sync(mask, vote) (__ballot_sync(mask, vote) != 0)
#define __all_sync(mask, vote) (__ballot_sync(mask, vote) == ~0u)
#define __match_any_sync(mask, value) emulator::match(__LINE__, mask, value, value)

#define atomicAdd(target, value) emulator::atomic('+', target, value)
#define atomicMin(target, value) emulator::atomic('<', target, value)
#define atomicMax(target, value) emulator::atomic('>', target, value)
#define atomicOr(target, value) emulator::atomic('|', target, value)
#define atomicAnd(target, value) emulator::atomic('&', target, value)
#define atomicExch(target, value) emulator::atomic('=', target, value)
#define atomicCAS(target, expected, value) \
  emulator::atomic<std::decay_t<decltype(*(target))>>('?', target, value, expected)

#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ffsll __builtin_ffsll
#define __expf expf
#define __logf logf
#define __ldg(pointer) (*(pointer))
#define __stcs(pointer, ...) (void)(*(pointer) = __VA_ARGS__)
#define __double_as_longlong emulator::bits<long long, double>
#define __longlong_as_double emulator::bits<double, long long>
#define __float_as_int emulator::bits<int, float>
#define __int_as_float emulator::bits<float, int>
inline int __clz(unsigned value) { return value ? __builtin_clz(value) : 32; }
inline int __clzll(unsigned long long value) { return value ? __builtin_clzll(value) : 64; }
inline int __double2hiint(double value) { return __double_as_longlong(value) >> 32; }
inline long long __double2ll_rd(double value) { return emulator::saturate(floor(value)); }
inline long long __double2ll_rz(double value) { return emulator::saturate(trunc(value)); }
inline float __double2float_rn(double value) { return value; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdividef(float a, float b) { return a / b; }
inline double rsqrt(double value) { return 1 / sqrt(value); }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }

// One type for both, since CUDA's overloads for mixed types convert in surprising ways.
template <class T>
T min(T a, T b) {
  return b < a || a != a ? b : a;
}
template <class T>
T max(T a, T b) {
  return b > a || a != a ? b : a;
}
