// Interventional TreeSHAP, against up to 64 background rows that are the bits of a word.
// cpu/treeshap_background.py and cpu/treeshap_leaves.py derive the walk.
#include "treeshap.cuh"

// +1 if the value leads to the first child, and -1 if to the second.
__device__ inline int side_taken(const Split& split, const u32* sets, double value) {
  bool passes = value <= split.threshold;
  if (split.set_words) passes = is_member(sets + split.set_start, split.set_words, value);
  if (value != value) passes = split.missing_passes;
  return passes == split.pass_is_first ? 1 : -1;
}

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
// For pairs: twice the split's player, plus 1 if the row first strays on the way to that child.
constexpr int SIDE = 0, COMPATIBLE = 1, STRAYED = 2, PENDING = 3, PLAYER = 4;

// A thread's words for each level from 1.
template <bool PAIRS>
struct Stack {
  static constexpr int FIELDS = 4 + PAIRS;
  double* words;

  __device__ double& at(int level, int field) const {
    return words[((level - 1) * FIELDS + field) * WARP];
  }
  __device__ u64 bits(int level, int field) const { return __double_as_longlong(at(level, field)); }
  __device__ void set_bits(int level, int field, u64 value) const {
    at(level, field) = __longlong_as_double((i64)value);
  }
};

// What a walk needs besides its row.
struct Game {
  const Split* __restrict__ splits;
  const u32* __restrict__ sets;
  const u64* __restrict__ followers;
  const double* __restrict__ weights;
  i64 n_weights;
  const i32* __restrict__ players;
  PairTerms pairs;
};

// Gives a leaf's value to the columns that the background strayed on, and returns what is to be
// taken from each that the row strayed on. Background rows with equal counts go together.
template <int BITS, bool PAIRS>
__device__ inline double credit_leaf(double value, int level, u64 compatible,
                                     const Counts<BITS>& counts, const double* weights,
                                     Stack<PAIRS> stack) {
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

// Gives a leaf's value to each pair of levels at which the row or a background row strayed.
template <typename T, int BITS, bool PAIRS>
__device__ inline void credit_pairs(double value, int level, u64 compatible, int n_strayed,
                                    const Counts<BITS>& counts, const Game& game, Row<T> row,
                                    Stack<PAIRS> stack) {
  for (int lower = 2; lower <= level; lower++) {
    int own = (int)stack.bits(lower, PLAYER), strays = own & 1;
    u64 candidates = strays ? compatible : compatible & stack.bits(lower, STRAYED);
    // The weights of the game without the lower column.
    i64 without = 2 * ((n_strayed - strays) * game.n_weights - !strays);
    for (int upper = 1; candidates && upper < lower; upper++) {
      int other = (int)stack.bits(upper, PLAYER), other_strays = other & 1;
      u64 rows = other_strays ? candidates : candidates & stack.bits(upper, STRAYED);
      i64 term = game.pairs.of(own >> 1)[other >> 1];
      if (!rows || term < 0) continue;
      double total = 0;
      while (rows) {
        u64 alike = rows;
        double weight = game.weights[without + 2 * counts.lowest(alike) + other_strays];
        total += weight * __popcll(alike);
        rows ^= alike;
      }
      add_to_own(row.credits + term * row.stride,
                 (strays == other_strays ? 0.5 : -0.5) * value * total);
    }
  }
}

// Every lane of the warp must call. One with no compatible rows writes no credit.
template <typename T, int BITS, bool PAIRS>
__device__ inline void walk_against(const Game& game, i64 index, u64 compatible, Row<T> row,
                                    Stack<PAIRS> stack) {
  Counts<BITS> counts = {};
  int n_strayed = 0, visited = 0;
  double taken = 0;  // Over all leaves so far: a subtree's part is the difference.
  while (true) {
    const Split& split = game.splits[index];
    int level = split.level;
    if (visited == 0) {
      bool arrives = !split.earlier || stack.at(split.earlier, SIDE) == split.earlier_side;
      double value = widen(row.values[split.column * row.stride]);
      stack.at(level, SIDE) = arrives ? side_taken(split, game.sets, value) : 0;
      stack.set_bits(level, COMPATIBLE, compatible);
      stack.at(level, PENDING) = 0;
    }
    double side = stack.at(level, SIDE);
    if (visited > 0) {
      counts.step(stack.bits(level, STRAYED), false);
      if (side == (visited == 1 ? -1 : 1)) n_strayed--, stack.at(level, PENDING) -= taken;
    }
    if (visited == 2) {
      double credit = stack.at(level, PENDING);
      if (credit != 0) add_to_own(row.credits + split.column * row.stride, credit);
      if (!split.up) return;
      visited = split.side > 0 ? 1 : 2;
      index -= split.up;
      continue;
    }
    int child_side = visited == 0 ? 1 : -1;
    u64 strayed = game.followers[2 * index + 1 - visited];
    stack.set_bits(level, STRAYED, strayed);
    counts.step(strayed, true);
    if (side == -child_side) n_strayed++, stack.at(level, PENDING) += taken;
    if (PAIRS) stack.set_bits(level, PLAYER, 2 * game.players[split.column] + (side == -child_side));
    compatible = stack.bits(level, COMPATIBLE);
    if (side != child_side) compatible &= game.followers[2 * index + visited];

    if (visited >= split.branches) {
      double value = visited == 0 ? split.first_value : split.second_value;
      const double* weights = game.weights + 2 * n_strayed * game.n_weights;
      taken += credit_leaf(value, level, compatible, counts, weights, stack);
      if (PAIRS) credit_pairs(value, level, compatible, n_strayed, counts, game, row, stack);
    } else if (__any_sync(ALL_LANES, compatible != 0)) {
      index += visited == 0 ? 1 : 1 + game.splits[index + 1].size;
      visited = 0;
      continue;
    }
    visited++;
  }
}

template <typename T, int BITS, bool SHARED, bool PAIRS>
__global__ void explain_against(const T* tile, i64 n_terms, i64 n_rows, const u8* tree_bytes,
                                const u32* sets, const i64* output_starts, i64 n_planes,
                                int n_groups, double* credit, double* spill, int stack_words,
                                const i32* terms, i64 n_players, const i32* players,
                                const u8* split_bytes, const u64* followers, int count,
                                const double* weights, i64 n_weights) {
  const Split* splits = reinterpret_cast<const Split*>(split_bytes);
  const Tree* trees = reinterpret_cast<const Tree*>(tree_bytes);
  Game game = {splits, sets, followers, weights, n_weights, players, {terms, n_players}};
  Stack<PAIRS> stack = {own_stack<SHARED>(spill, stack_words)};
  for (i64 plane = blockIdx.y; plane < n_planes; plane += gridDim.y) {
    const i64* range = output_starts + (u32)plane / (u32)n_groups;
    for (i64 at = thread_index(); at - lane_index() < n_rows; at += thread_count()) {
      u64 members = at < n_rows ? ~0ull >> (64 - count) : 0;
      i64 own = min(at, n_rows - 1);
      Row<T> row = {tile + own, credit + plane * n_terms * n_rows + own, n_rows};
      for (i64 index = range[0] + (u32)plane % (u32)n_groups; index < range[1]; index += n_groups)
        walk_against<T, BITS>(game, trees[index].start, members, row, stack);
    }
  }
}
