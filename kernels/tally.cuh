// Counting by a one-dimensional block of whole warps.
#ifndef FASTMETA_TALLY_CUH
#define FASTMETA_TALLY_CUH
#include "common.cuh"

// How many values a thread loads before it uses any: one at a time would leave the bus idle.
template <typename T>
constexpr int BATCH = 32 / sizeof(T);

__device__ inline u32 batch_row(u32 first, int k) { return first + k * blockDim.x + threadIdx.x; }

template <typename T>
__device__ inline void load_batch(T (&batch)[BATCH<T>], const T* values, u32 first, u32 end) {
#pragma unroll
  for (int k = 0; k < BATCH<T>; k++)
    batch[k] = batch_row(first, k) < end ? values[batch_row(first, k)] : T(0);
}

// Adds to totals[index * stride]. Counts gather in the first `room` words of dynamic shared memory
// if they fit and there are enough values to repay clearing them, and go straight to global memory
// otherwise. Every thread of the block must make every call.
template <typename Count>
struct Tally {
  Count* totals;
  i64 stride;
  u32 size;
  bool is_local;

  __device__ Tally(Count* totals, i64 stride, u32 size, u32 n_values, u32 room)
      : totals(totals), stride(stride), size(size), is_local(size <= room && size <= n_values) {
    if (!is_local) return;
    for (u32 i = threadIdx.x; i < size; i += blockDim.x) dynamic_shared<u32>()[i] = 0;
    __syncthreads();
  }

  __device__ void add(int index, bool is_counted) const {
    if (is_local) {
      if (is_counted) atomicAdd(dynamic_shared<u32>() + index, 1u);
      return;
    }
    // With heavy ties the whole card would queue for one address: a warp's equals go together.
    u32 equals = __match_any_sync(ALL_LANES, is_counted ? index : -1);
    if (is_counted && lane_index() == __ffs(equals) - 1)
      atomic_add(totals + index * stride, (Count)__popc(equals));
  }

  // A next tally may follow at once: each word is cleared by the thread that read it here.
  __device__ void finish() const {
    if (!is_local) return;
    __syncthreads();
    for (u32 i = threadIdx.x; i < size; i += blockDim.x)
      if (u32 count = dynamic_shared<u32>()[i]) atomic_add(totals + i * stride, (Count)count);
  }
};

#endif
