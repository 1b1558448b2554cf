// Exact TreeSHAP. cpu/treeshap_paths.py and cpu/treeshap_background.py derive the two walks.
//
// A thread takes one row, and a warp walks one tree in step: the splits are broadcast, and the
// tile and the credit are read in whole lines. The y axis shares out the trees of each output among
// `n_groups` groups. Each group adds to a (columns, rows) plane of its own, so nothing is atomic.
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

// +1 if the value leads to the first child, and -1 if to the second.
__device__ inline int side_taken(const Split& split, const u32* sets, double value) {
  bool passes = value <= split.threshold;
  if (split.set_words)
    passes = value < 32.0 * split.set_words &&
             sets[split.set_start + ((int)value >> 5)] >> ((int)value & 31) & 1;
  if (value != value) passes = split.missing_passes;
  return passes == split.pass_is_first ? 1 : -1;
}

// A thread's FIELDS words for each level from 1. They lie in shared memory, or in `spill` where a
// tree is too deep for that; either way, the same word of neighbouring threads is adjacent.
template <int FIELDS>
struct Stack {
  double* words;

  __device__ Stack(double* spill, bool is_shared, int depth) {
    i64 block = (i64)blockIdx.y * gridDim.x + blockIdx.x;
    words = is_shared ? dynamic_shared<double>() : spill + block * depth * FIELDS * blockDim.x;
    words += threadIdx.x;
  }
  __device__ double& at(int level, int field) const {
    return words[((i64)(level - 1) * FIELDS + field) * blockDim.x];
  }
  __device__ u64 bits(int level, int field) const { return __double_as_longlong(at(level, field)); }
  __device__ void set_bits(int level, int field, u64 value) const {
    at(level, field) = __longlong_as_double((i64)value);
  }
};

// One row's way into a tile and into a plane of credit.
template <typename T>
struct Row {
  const T* values;
  double* credits;
  i64 stride;

  __device__ double value(const Split& split) const { return widen(values[split.column * stride]); }
  __device__ void credit(const Split& split, double amount) const {
    if (amount != 0) credits[split.column * stride] += amount;
  }
};

// Path-dependent values.

// 1 / p at the point t. Most splits are their column's first, and need no division.
__device__ inline double inverse_chance(const Split& split, double t) {
  return split.earlier ? 1 / (split.prior * (1 - t) + t) : 1;
}

template <typename T, int POINTS>
__device__ inline void walk_paths(const Split* split, const u32* sets, const double (&t)[POINTS],
                                  const double (&weight)[POINTS], Row<T> row,
                                  Stack<1 + 2 * POINTS> stack) {
  constexpr int LEAN = 0, REACH = 1, FIRST_MEAN = 1 + POINTS;
  double reach[POINTS], first[POINTS], second[POINTS];
#pragma unroll
  for (int q = 0; q < POINTS; q++) reach[q] = 1;
  for (const Split* next = split;;) {
    split = next++;
    double lean = (side_taken(*split, sets, row.value(*split)) > 0) - split->share;
    if (split->earlier && !(stack.at(split->earlier, LEAN) * split->earlier_side > 0)) lean = 0;
    if (split->branches) {
      stack.at(split->level, LEAN) = lean;
#pragma unroll
      for (int q = 0; q < POINTS; q++) {
        stack.at(split->level, REACH + q) = reach[q];
        reach[q] *= split->share + lean * t[q] * inverse_chance(*split, t[q]);
      }
      continue;
    }
#pragma unroll
    for (int q = 0; q < POINTS; q++) first[q] = split->first_value, second[q] = split->second_value;

    // Leave splits, until one has a second branch to go down.
    for (bool is_finished = true; is_finished;) {
      double total = 0, mean[POINTS];
#pragma unroll
      for (int q = 0; q < POINTS; q++) {
        double inverse = inverse_chance(*split, t[q]), gap = first[q] - second[q];
        total += weight[q] * inverse * inverse * reach[q] * gap;
        mean[q] = second[q] + (split->share + lean * t[q] * inverse) * gap;
      }
      row.credit(*split, lean * split->prior * total);
      if (!split->up) return;

      bool was_first = split->side > 0;
      split -= split->up;
      is_finished = !was_first || split->branches == 1;
      lean = stack.at(split->level, LEAN);
#pragma unroll
      for (int q = 0; q < POINTS; q++) {
        reach[q] = stack.at(split->level, REACH + q);
        if (is_finished) {
          first[q] = was_first ? mean[q] : stack.at(split->level, FIRST_MEAN + q);
          second[q] = was_first ? split->second_value : mean[q];
        } else {
          stack.at(split->level, FIRST_MEAN + q) = mean[q];
          reach[q] *= 1 - split->share - lean * t[q] * inverse_chance(*split, t[q]);
        }
      }
    }
  }
}

// A rule of more than POINTS points takes several walks, so the stack stays small at any depth.
template <typename T, int POINTS>
__global__ void explain_paths(const T* tile, i64 n_columns, i64 n_rows, const u8* split_bytes,
                              const u8* tree_bytes, const u32* sets, const i64* output_starts,
                              i64 n_planes, int n_groups, double* credit, double* spill,
                              bool is_shared, int depth, const double* rules) {
  const Split* splits = reinterpret_cast<const Split*>(split_bytes);
  const Tree* trees = reinterpret_cast<const Tree*>(tree_bytes);
  Stack<1 + 2 * POINTS> stack(spill, is_shared, depth);
  for (i64 plane = blockIdx.y; plane < n_planes; plane += gridDim.y) {
    const i64* range = output_starts + (u32)plane / (u32)n_groups;
    for (i64 at = thread_index(); at < n_rows; at += thread_count()) {
      Row<T> row = {tile + at, credit + plane * n_columns * n_rows + at, n_rows};
      for (i64 index = range[0] + (u32)plane % (u32)n_groups; index < range[1]; index += n_groups) {
        const Tree& tree = trees[index];
        for (int done = 0; done < tree.rule_size; done += POINTS) {
          double t[POINTS], weight[POINTS];
#pragma unroll
          for (int q = 0; q < POINTS; q++) {
            const double* point = rules + 2 * (tree.rule_start + min(done + q, tree.rule_size - 1));
            t[q] = point[0];
            weight[q] = done + q < tree.rule_size ? point[1] : 0;
          }
          walk_paths<T, POINTS>(splits + tree.start, sets, t, weight, row, stack);
        }
      }
    }
  }
}

// Interventional values, against up to 64 background rows that are the bits of a word.

// followers[split][child]: the background rows that follow every split on that column to the child.
__global__ void find_followers(const double* background, i64 stride, i64 start, int count,
                               const u8* split_bytes, i64 n_splits, const u32* sets,
                               u64* followers) {
  for (i64 index = thread_index(); index < n_splits; index += thread_count()) {
    const Split* split = reinterpret_cast<const Split*>(split_bytes) + index;
    const double* values = background + split->column * stride + start;
    u64 arriving = ~0ull, going_first = 0;
    for (int k = 0; k < count; k++) going_first |= (u64)(side_taken(*split, sets, values[k]) > 0) << k;
    while (split->earlier) {
      int level = split->earlier, side = split->earlier_side;
      while (split->level > level) split -= split->up;
      for (int k = 0; k < count; k++)
        arriving &= ~((u64)(side_taken(*split, sets, values[k]) != side) << k);
    }
    followers[2 * index] = arriving & going_first;
    followers[2 * index + 1] = arriving & ~going_first;
  }
}

// A count for each of 64 background rows: word k holds bit k of them all.
template <int BITS>
struct Counts {
  u64 words[BITS];

  __device__ void step(u64 rows, bool is_up) {
#pragma unroll
    for (int k = 0; k < BITS; k++) {
      words[k] ^= rows;
      rows &= is_up ? ~words[k] : words[k];
    }
  }

  // The count of the lowest of the rows, which are narrowed down to those with the same count.
  __device__ int lowest(u64& rows) const {
    u64 chosen = rows & (0 - rows);
    int count = 0;
#pragma unroll
    for (int k = 0; k < BITS; k++) {
      bool is_set = words[k] & chosen;
      count |= is_set << k;
      rows &= is_set ? words[k] : ~words[k];
    }
    return count;
  }
};

// The side that the row takes (0 if it strayed on that column above), the background rows that are
// compatible with it, those that first stray on the way to the current child, and credit to come.
constexpr int SIDE = 0, COMPATIBLE = 1, STRAYED = 2, PENDING = 3, BACKGROUND_FIELDS = 4;

// Gives a leaf's value to the columns that the background strayed on, and returns what is to be
// taken from each that the row strayed on. Background rows with equal counts go together.
template <int BITS>
__device__ inline double credit_leaf(double value, int level, u64 compatible,
                                     const Counts<BITS>& counts, const double* weights,
                                     Stack<BACKGROUND_FIELDS> stack) {
  double taken = 0;
  while (compatible) {
    u64 alike = compatible;
    const double* weight = weights + 2 * counts.lowest(alike);
    double given = value * weight[0];
    taken += value * weight[1] * __popcll(alike);
    for (int above = 1; above <= level; above++)
      stack.at(above, PENDING) += given * __popcll(alike & stack.bits(above, STRAYED));
    compatible ^= alike;
  }
  return taken;
}

// Every lane of the warp must call. One with no compatible rows writes no credit.
template <typename T, int BITS>
__device__ inline void walk_against(const Split* splits, i64 index, const u32* sets,
                                    const u64* followers, u64 compatible, const double* weights,
                                    i64 n_weights, Row<T> row, Stack<BACKGROUND_FIELDS> stack) {
  Counts<BITS> counts = {};
  int n_strayed = 0, visited = 0;
  double taken = 0;  // Over all leaves so far: a subtree's part is the difference.
  while (true) {
    const Split& split = splits[index];
    int level = split.level;
    if (visited == 0) {
      bool arrives = !split.earlier || stack.at(split.earlier, SIDE) == split.earlier_side;
      stack.at(level, SIDE) = arrives ? side_taken(split, sets, row.value(split)) : 0;
      stack.set_bits(level, COMPATIBLE, compatible);
      stack.at(level, PENDING) = 0;
    }
    double side = stack.at(level, SIDE);
    if (visited > 0) {
      counts.step(stack.bits(level, STRAYED), false);
      if (side == (visited == 1 ? -1 : 1)) n_strayed--, stack.at(level, PENDING) -= taken;
    }
    if (visited == 2) {
      row.credit(split, stack.at(level, PENDING));
      if (!split.up) return;
      visited = split.side > 0 ? 1 : 2;
      index -= split.up;
      continue;
    }
    int child_side = visited == 0 ? 1 : -1;
    u64 strayed = followers[2 * index + 1 - visited];
    stack.set_bits(level, STRAYED, strayed);
    counts.step(strayed, true);
    if (side == -child_side) n_strayed++, stack.at(level, PENDING) += taken;
    compatible = stack.bits(level, COMPATIBLE);
    if (side != child_side) compatible &= followers[2 * index + visited];

    if (visited >= split.branches) {
      double value = visited == 0 ? split.first_value : split.second_value;
      taken += credit_leaf(value, level, compatible, counts, weights + 2 * n_strayed * n_weights, stack);
    } else if (__any_sync(ALL_LANES, compatible != 0)) {
      index += visited == 0 ? 1 : 1 + splits[index + 1].size;
      visited = 0;
      continue;
    }
    visited++;
  }
}

template <typename T, int BITS>
__global__ void explain_against(const T* tile, i64 n_columns, i64 n_rows, const u8* split_bytes,
                                const u8* tree_bytes, const u32* sets, const i64* output_starts,
                                i64 n_planes, int n_groups, double* credit, double* spill,
                                bool is_shared, int depth, const u64* followers, int count,
                                const double* weights, i64 n_weights) {
  const Split* splits = reinterpret_cast<const Split*>(split_bytes);
  const Tree* trees = reinterpret_cast<const Tree*>(tree_bytes);
  Stack<BACKGROUND_FIELDS> stack(spill, is_shared, depth);
  for (i64 plane = blockIdx.y; plane < n_planes; plane += gridDim.y) {
    const i64* range = output_starts + (u32)plane / (u32)n_groups;
    for (i64 at = thread_index(); at - lane_index() < n_rows; at += thread_count()) {
      u64 members = at < n_rows ? ~0ull >> (64 - count) : 0;
      i64 own = min(at, n_rows - 1);
      Row<T> row = {tile + own, credit + plane * n_columns * n_rows + own, n_rows};
      for (i64 index = range[0] + (u32)plane % (u32)n_groups; index < range[1]; index += n_groups)
        walk_against<T, BITS>(splits, trees[index].start, sets, followers, members, weights,
                              n_weights, row, stack);
    }
  }
}
