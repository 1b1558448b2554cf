// What the two TreeSHAP walks share.
//
// A thread takes one row, and a warp walks one tree in step: the splits are broadcast, and the
// tile and the credit are read in whole lines. The y axis shares out the trees of each output among
// `n_groups` groups. Each group adds to a (terms, rows) plane of its own, so every sum has one owner.
#ifndef FASTMETA_TREESHAP_CUH
#define FASTMETA_TREESHAP_CUH
#include "common.cuh"

// As SPLIT and TREE in protocol/treeshap.py.
struct Split {
  double threshold, share, prior, first_value, second_value;
  i32 set_start, set_words, column, level, earlier, slot, up, size;
  i8 branches, side, earlier_side;
  bool missing_passes, pass_is_first;
};
struct Tree {
  i64 start;
  i32 output, rule_start, rule_size;
};
static_assert(sizeof(Split) == 80 && sizeof(Tree) == 24, "The records must match NumPy's.");

__device__ inline bool is_member(const u32* set, int n_words, double code) {
  return code < 32.0 * n_words && set[(int)code >> 5] >> ((int)code & 31) & 1;
}

// A thread's first word of a stack of `n_words`, which lies in `spill` where a tree is too deep for
// shared memory. Either way its next word is WARP further on.
template <bool SHARED>
__device__ inline double* own_stack(double* spill, int n_words) {
  int within_block = threadIdx.x / WARP * WARP * n_words + lane_index();
  if (SHARED) return dynamic_shared<double>() + within_block;
  return spill + ((i64)blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x * n_words + within_block;
}

// Adds to a sum that no other thread touches, so the order is fixed. The atomic only saves waiting
// for the old value. The emulator takes the plain sum, and so would report a second owner.
__device__ inline void add_to_own(double* total, double term) {
#ifdef __CUDA_ARCH__
  atomicAdd(total, term);
#else
  *total += term;
#endif
}

// One row's way into a tile and into a plane of credit.
template <typename T>
struct Row {
  const T* __restrict__ values;
  double* __restrict__ credits;
  i64 stride;
};

// As Pairs in protocol/treeshap.py.
struct PairTerms {
  const i32* __restrict__ terms;
  i64 n_players;

  __device__ const i32* of(int player) const { return terms + player * n_players; }
};

#endif
