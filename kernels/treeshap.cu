// Path-dependent TreeSHAP. cpu/treeshap_paths.py and cpu/treeshap_pairs.py derive the walk.
//
// Whatever does not depend on the row is worked out first, once for each split, so that the walk
// has no division and few tests. A rule of more than POINTS points takes several launches of both
// kernels, which keeps the steps and the stack small at any depth.
#include "treeshap.cuh"

// The frame of a split with another below it: the row's lean, and then by point its reach and
// its first child's mean. These are offsets into a thread's stack.
template <int POINTS>
struct Frame {
  static constexpr int LEAN = 0, REACH = WARP, FIRST_MEAN = (1 + POINTS) * WARP;
  static constexpr int SIZE = (1 + 2 * POINTS) * WARP;
};

// What the parent does once a split is finished.
constexpr int STOP = 0, GO_TO_SECOND = 1, LEAVE_WITH_LEAF = 2, LEAVE = 3;
// A step's factors by point. The last two are for pairs: what the edge from its parent adds to the
// rate of that column, if the row follows the edge, and if it first strays there.
constexpr int PULL = 0, GAIN = 1, FOLLOWED = 2, STRAYED = 3;

// Fields that are read together share 16 bytes, which is one load.
template <int POINTS, bool PAIRS>
struct alignas(16) Step {
  i64 offset;  // Of its column, in the tile and in the credit.
  i32 set_words, branches;
  double threshold, on_missing;
  double on_pass, on_fail;  // Leans.
  double earlier_side;
  i32 earlier_frame, set_start;  // From its own frame to that of the earlier split, or 0.
  double share, leaf;            // With two leaves, their mean; else the second child's value.
  double gap;                    // Between two leaves.
  i32 up, then;
  double points[POINTS][PAIRS ? 4 : 2];
  i32 player, side;
};
static_assert(sizeof(Step<3, true>) == 112 + 3 * 32, "As in cuda/treeshap.py.");

template <int POINTS, bool PAIRS>
__device__ inline void make_step(const Split* split, const double* rule, int n_points, i64 n_rows,
                                 const i32* players, Step<POINTS, PAIRS>& step) {
  const Split* parent = split - split->up;
  step.offset = split->column * n_rows;
  step.set_words = split->set_words, step.set_start = split->set_start;
  step.branches = split->branches, step.up = split->up, step.side = split->side;
  step.threshold = split->threshold, step.share = split->share;
  step.on_pass = split->pass_is_first - split->share;
  step.on_fail = !split->pass_is_first - split->share;
  step.on_missing = (split->missing_passes == split->pass_is_first) - split->share;
  step.earlier_side = split->earlier_side;
  step.earlier_frame = split->earlier ? (split->earlier - split->level) * Frame<POINTS>::SIZE : 0;
  double gap = split->first_value - split->second_value;
  step.gap = gap, step.leaf = split->second_value + (split->branches ? 0 : split->share * gap);
  int as_first = parent->branches == 2 ? GO_TO_SECOND : LEAVE_WITH_LEAF;
  step.then = !split->up ? STOP : split->side > 0 ? as_first : LEAVE;
  step.player = PAIRS ? players[split->column] : 0;
  for (int q = 0; q < POINTS; q++) {
    double t = rule[2 * min(q, n_points - 1)], weight = q < n_points ? rule[2 * q + 1] : 0;
    double p = split->prior * (1 - t) + t;
    step.points[q][PULL] = t / p;
    step.points[q][GAIN] = weight * split->prior / (p * p);
    if constexpr (PAIRS) {
      double shares = parent->prior * (split->side > 0 ? parent->share : 1 - parent->share);
      double before = (1 - parent->prior) / (parent->prior * (1 - t) + t);
      step.points[q][FOLLOWED] = ((1 - shares) / (shares * (1 - t) + t) - before) / 2;
      step.points[q][STRAYED] = (1 / (t - 1) - before) / 2;
    }
  }
}

// For the points of each tree's rule from `done` on. A block takes a tree.
template <int POINTS, bool PAIRS>
__global__ void make_steps(const u8* split_bytes, const u8* tree_bytes, i64 n_trees,
                           const double* rules, int done, i64 n_rows, const i32* players,
                           u8* step_bytes) {
  const Split* splits = reinterpret_cast<const Split*>(split_bytes);
  auto* steps = reinterpret_cast<Step<POINTS, PAIRS>*>(step_bytes);
  for (i64 index = blockIdx.x; index < n_trees; index += gridDim.x) {
    const Tree& tree = reinterpret_cast<const Tree*>(tree_bytes)[index];
    if (done >= tree.rule_size) continue;
    const double* rule = rules + 2 * (tree.rule_start + done);
    i64 stop = tree.start + splits[tree.start].size;
    for (i64 at = tree.start + threadIdx.x; at < stop; at += blockDim.x)
      make_step(splits + at, rule, tree.rule_size - done, n_rows, players, steps[at]);
  }
}

template <int POINTS, bool PAIRS>
__device__ inline double find_lean(const Step<POINTS, PAIRS>* __restrict__ step,
                                   const u32* __restrict__ sets, double value,
                                   const double* frame) {
  double on_pass = step->on_pass, on_fail = step->on_fail, on_missing = step->on_missing;
  bool passes = value <= step->threshold;
  if (step->set_words) passes = is_member(sets + step->set_start, step->set_words, value);
  double lean = value != value ? on_missing : passes ? on_pass : on_fail;
  if (step->earlier_frame && !(frame[step->earlier_frame] * step->earlier_side > 0)) return 0;
  return lean;
}

// Credits a split's column, and its pairs with the columns above, with `scale` times the effects.
template <typename T, int POINTS, bool PAIRS>
__device__ inline void credit_split(const Step<POINTS, PAIRS>* __restrict__ step, double scale,
                                    const double (&effect)[POINTS], const double* frame,
                                    PairTerms pairs, Row<T> row) {
  double total = effect[0];
#pragma unroll
  for (int q = 1; q < POINTS; q++) total += effect[q];
  add_to_own(row.credits + step->offset, scale * total);
  if constexpr (PAIRS) {
    const i32* terms = pairs.of(step->player);
    for (; step->up; step -= step->up) {
      frame -= Frame<POINTS>::SIZE;
      double lean = frame[Frame<POINTS>::LEAN] * step->side;
      i64 term = terms[(step - step->up)->player];
      if (term < 0 || lean == 0) continue;
      const double* rates = &step->points[0][0] + (lean > 0 ? FOLLOWED : STRAYED);
      total = 0;
#pragma unroll
      for (int q = 0; q < POINTS; q++) total += effect[q] * rates[4 * q];
      add_to_own(row.credits + term * row.stride, scale * total);
    }
  }
}

template <typename T, int POINTS, bool PAIRS>
__device__ inline void walk_paths(const Step<POINTS, PAIRS>* __restrict__ next,
                                  const u32* __restrict__ sets, PairTerms pairs, Row<T> row,
                                  double* frame) {
  using F = Frame<POINTS>;
  double reach[POINTS], mean[POINTS], effect[POINTS];
#pragma unroll
  for (int q = 0; q < POINTS; q++) reach[q] = 1;
  while (true) {
    const Step<POINTS, PAIRS>* step = next++;
    double lean = find_lean(step, sets, widen(row.values[step->offset]), frame);
    if (step->branches) {
      frame[F::LEAN] = lean;
#pragma unroll
      for (int q = 0; q < POINTS; q++) {
        frame[F::REACH + q * WARP] = reach[q];
        reach[q] *= step->share + lean * step->points[q][PULL];
      }
      frame += F::SIZE;
      continue;
    }
    double swing = lean * step->gap;
#pragma unroll
    for (int q = 0; q < POINTS; q++) {
      effect[q] = reach[q] * step->points[q][GAIN];
      mean[q] = step->leaf + swing * step->points[q][PULL];
    }
    credit_split(step, swing, effect, frame, pairs, row);

    // Leave splits, until one has a second branch to go down.
    while (true) {
      int then = step->then;
      if (then == STOP) return;
      step -= step->up;
      frame -= F::SIZE;
      lean = frame[F::LEAN];
      if (then == GO_TO_SECOND) break;
#pragma unroll
      for (int q = 0; q < POINTS; q++) {
        double first = then == LEAVE ? frame[F::FIRST_MEAN + q * WARP] : mean[q];
        double second = then == LEAVE ? mean[q] : step->leaf, gap = first - second;
        effect[q] = frame[F::REACH + q * WARP] * gap * step->points[q][GAIN];
        mean[q] = second + (step->share + lean * step->points[q][PULL]) * gap;
      }
      credit_split(step, lean, effect, frame, pairs, row);
    }
#pragma unroll
    for (int q = 0; q < POINTS; q++) {
      frame[F::FIRST_MEAN + q * WARP] = mean[q];
      reach[q] = frame[F::REACH + q * WARP] * (1 - step->share - lean * step->points[q][PULL]);
    }
    frame += F::SIZE;
  }
}

template <typename T, int POINTS, bool SHARED, bool PAIRS>
__global__ void explain_paths(const T* __restrict__ tile, i64 n_terms, i64 n_rows,
                              const u8* __restrict__ tree_bytes, const u32* __restrict__ sets,
                              const i64* __restrict__ output_starts, i64 n_planes, int n_groups,
                              double* __restrict__ credit, double* spill, int stack_words,
                              const i32* __restrict__ terms, i64 n_players,
                              const u8* __restrict__ step_bytes, int done) {
  const auto* steps = reinterpret_cast<const Step<POINTS, PAIRS>*>(step_bytes);
  const Tree* trees = reinterpret_cast<const Tree*>(tree_bytes);
  double* stack = own_stack<SHARED>(spill, stack_words);
  for (i64 plane = blockIdx.y; plane < n_planes; plane += gridDim.y) {
    const i64* range = output_starts + (u32)plane / (u32)n_groups;
    for (i64 at = thread_index(); at < n_rows; at += thread_count()) {
      Row<T> row = {tile + at, credit + plane * n_terms * n_rows + at, n_rows};
      for (i64 index = range[0] + (u32)plane % (u32)n_groups; index < range[1]; index += n_groups)
        if (done < trees[index].rule_size)
          walk_paths(steps + trees[index].start, sets, {terms, n_players}, row, stack);
    }
  }
}

// Turns the Shapley values among the (outputs, terms, rows) values into main effects.
__global__ void subtract_pairs(const i32* __restrict__ members, i64 n_pairs, i64 n_outputs,
                               i64 n_terms, i64 n_rows, double* values) {
  for (i64 at = thread_index(); at < n_outputs * n_rows; at += thread_count()) {
    double* own = values + at / n_rows * n_terms * n_rows + at % n_rows;
    for (i64 pair = 0; pair < n_pairs; pair++) {
      double shared = own[(n_terms - n_pairs + pair) * n_rows];
      add_to_own(own + members[2 * pair] * n_rows, -shared);
      add_to_own(own + members[2 * pair + 1] * n_rows, -shared);
    }
  }
}
