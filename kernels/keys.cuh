// A key is a distance in single precision above its row, so that keys sort as neighbours do.
#ifndef FASTMETA_KEYS_CUH
#define FASTMETA_KEYS_CUH
#include "common.cuh"

constexpr u64 NO_KEY = ~0ull;

__device__ inline u64 key_of(double distance, i64 row) {
  return (u64)(u32)__float_as_int((float)distance) << 32 | (u64)row;
}

__device__ inline u64 warp_least(u64 key) {
  for (int gap = WARP / 2; gap; gap /= 2) {
    const u64 other = __shfl_xor_sync(ALL_LANES, key, gap);
    key = other < key ? other : key;
  }
  return key;
}

// Over a block of BLOCK threads. Every thread must call, and all get it.
__device__ inline u64 block_least(u64 key) {
  __shared__ u64 of_warp[BLOCK / WARP];
  key = warp_least(key);
  if (lane_index() == 0) of_warp[threadIdx.x / WARP] = key;
  __syncthreads();
  for (int warp = 0; warp < BLOCK / WARP; warp++) key = min(key, of_warp[warp]);
  __syncthreads();  // The next call overwrites the warps' keys.
  return key;
}

#endif
