// What all kernels share. There are no system headers: NVRTC alone has none.
#ifndef FASTMETA_COMMON_CUH
#define FASTMETA_COMMON_CUH

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr int WARP = 32;
constexpr int BLOCK = 256;  // As in launch.py.
constexpr int WIDEST_BLOCK = 1024;  // For a block that must keep a multiprocessor busy alone.
constexpr u32 ALL_LANES = 0xffffffffu;

// A thread's or warp's place along x, and the stride of a loop over the whole grid.
__device__ inline i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline i64 thread_count() { return (i64)gridDim.x * blockDim.x; }
__device__ inline i64 warp_index() { return thread_index() / WARP; }
__device__ inline i64 warp_count() { return thread_count() / WARP; }
__device__ inline int lane_index() { return threadIdx.x % WARP; }

// The bytes that the launch asked for with `shared=`.
template <typename T>
__device__ inline T* dynamic_shared() {
  extern __shared__ __align__(16) u8 shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }
__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }

// CuPy compiles with -ftz, under which a plain cast would turn a denormal float into zero.
__device__ inline double widen(float value) {
#ifdef __CUDA_ARCH__
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
#else
  return value;
#endif
}
__device__ inline double widen(double value) { return value; }

// NaN and infinity both mean a missing value.
__device__ inline bool is_present(double value) { return fabs(value) < infinity(); }

// How many of the ascending items lie strictly below the value.
template <typename Item, typename Value>
__device__ inline i64 count_below(const Item* items, i64 size, Value value) {
  i64 low = 0, high = size;
  while (low < high) {
    i64 middle = (low + high) / 2;
    if (items[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// CUDA adds only unsigned 64-bit integers atomically; two's complement makes that enough.
__device__ inline i64 atomic_add(i64* total, i64 term) {
  return (i64)atomicAdd(reinterpret_cast<u64*>(total), (u64)term);
}
__device__ inline u32 atomic_add(u32* total, u32 term) { return atomicAdd(total, term); }

// Reductions over a whole warp, in a fixed order. Every lane must call, and all get the same bits.
template <typename T>
__device__ inline T warp_sum(T value) {
  for (int gap = WARP / 2; gap; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
  return value;
}

__device__ inline double warp_min(double value) {
  for (int gap = WARP / 2; gap; gap /= 2)
    value = fmin(value, __shfl_xor_sync(ALL_LANES, value, gap));
  return value;
}

__device__ inline double warp_max(double value) { return -warp_min(-value); }

// The sum over a one-dimensional block of whole warps. Every thread must call, and all get it.
template <typename T>
__device__ inline T block_sum(T value) {
  __shared__ T of_warp[WARP];
  value = warp_sum(value);
  if (lane_index() == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  T total = 0;
  for (u32 warp = 0; warp < blockDim.x / WARP; warp++) total += of_warp[warp];
  __syncthreads();  // The next call overwrites the warps' sums.
  return total;
}

#endif
