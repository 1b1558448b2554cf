// Shared memory, and a check of every load and store for overruns and data races.
//
// Kernels are compiled with -fsanitize=thread, which calls a hook before each access. The hooks
// are defined here, and know CUDA's rules for what is ordered: ThreadSanitizer is not linked.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <vector>

#include "emulator.h"

namespace emulator {
namespace {

constexpr int SEVERAL = -1;
constexpr int GARBAGE = 0x7b;
const char* const VERBS[] = {"read", "write", "atomic"};

// For each kind of access to one item, the latest ones.
struct History {
  Moment last[3];
};

struct Region {
  char *low, *high;
  int item_shift;
  History* history;  // Null if the kernel only reads the region.
  int argument;      // -1 for shared memory.
  const void* key;

  bool holds(const char* address, size_t bytes) const {
    return low <= address && address + bytes <= high;
  }
};

std::vector<Region> regions;
size_t shared_left;
char* dynamic_bytes;

void add_region(char* low, char* high, size_t item_bytes, bool is_written, int argument,
                const void* key) {
  int shift = __builtin_ctzl(item_bytes);
  void* history = is_written ? calloc(((high - low) >> shift) + 1, sizeof(History)) : nullptr;
  regions.push_back({low, high, shift, (History*)history, argument, key});
}

char* add_shared(size_t bytes, size_t item_bytes, const void* key) {
  char* memory = (char*)memset(malloc(bytes), GARBAGE, bytes);
  add_region(memory, memory + bytes, item_bytes, true, -1, key);
  shared_left -= bytes;
  return memory;
}

bool is_ordered(const Moment& before, const Moment& after, bool is_shared) {
  if (!before.block) return true;
  if (before.block != after.block) return is_shared;  // Each block has its own shared memory.
  if (before.barriers != after.barriers) return true;
  if (before.warp != after.warp) return false;
  return before.warp_barriers != after.warp_barriers || before.lane == after.lane;
}

void check_race(Region& region, size_t item, Access access, const void* instruction) {
  Moment moment = now(), *last = region.history[item].last;
  bool is_shared = region.argument < 0;
  for (Access other : {READ, WRITE, ATOMIC}) {
    bool commutes = other == access && access != WRITE;
    if (commutes || is_ordered(last[other], moment, is_shared)) continue;
    if (is_shared)
      fail(instruction, "data race in shared memory: %s after another thread's %s", VERBS[access],
           VERBS[other]);
    fail(instruction, "data race on item %zu of argument %d: %s after another thread's %s", item,
         region.argument, VERBS[access], VERBS[other]);
  }
  Moment& mine = last[access];
  if (is_ordered(mine, moment, is_shared)) mine = moment;
  else if (mine.block != moment.block) mine.block = SEVERAL;
  else if (mine.warp != moment.warp) mine.warp = SEVERAL;
  else mine.lane = SEVERAL;
}

}  // namespace

void begin_launch(const Argument* arrays, int n_arguments, size_t shared_bytes, size_t limit) {
  // Written arrays first: where two arguments overlap, an access goes to the first.
  for (bool is_written : {true, false})
    for (int i = 0; i < n_arguments; i++)
      if (arrays[i].low && bool(arrays[i].is_written) == is_written)
        add_region(arrays[i].low, arrays[i].high, arrays[i].item_bytes, is_written, i, nullptr);
  shared_left = limit;
  dynamic_bytes = add_shared(shared_bytes, 1, nullptr);
}

void begin_block() {
  for (Region& region : regions)
    if (region.argument < 0) memset(region.low, GARBAGE, region.high - region.low);
}

void end_launch() {
  for (Region& region : regions) {
    free(region.history);
    if (region.argument < 0) free(region.low);
  }
  regions.clear();
}

void* dynamic_shared() { return dynamic_bytes; }

void* static_shared(const void* key, size_t bytes, size_t item_bytes) {
  for (Region& region : regions)
    if (region.key == key) return region.low;
  if (bytes > shared_left) fail(__builtin_return_address(0), "too much shared memory");
  return add_shared(bytes, item_bytes, key);
}

void record(const void* pointer, size_t bytes, Access access, const void* instruction) {
  const char* address = (const char*)pointer;
  if (size_t(address) - size_t(&position) < sizeof position || on_own_stack(address)) return;
  for (Region& region : regions) {
    if (!region.holds(address, bytes)) continue;
    if (region.history)
      check_race(region, (address - region.low) >> region.item_shift, access, instruction);
    else if (access != READ)
      fail(instruction, "write to the const argument %d", region.argument);
    return;
  }
  Dl_info library;
  if (access == READ && dladdr(address, &library)) return;  // A table of constants.
  fail(instruction, "out of bounds: %s of %zu bytes outside every array", VERBS[access], bytes);
}

#define HOOK(name, bytes, access, ...)                             \
  extern "C" void __tsan_##name(void* address, ##__VA_ARGS__) {    \
    record(address, bytes, access, __builtin_return_address(0));   \
  }
#define HOOKS(bytes)                           \
  HOOK(read##bytes, bytes, READ)               \
  HOOK(write##bytes, bytes, WRITE)             \
  HOOK(unaligned_read##bytes, bytes, READ)     \
  HOOK(unaligned_write##bytes, bytes, WRITE)

HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
HOOK(read_range, bytes, READ, size_t bytes)
HOOK(write_range, bytes, WRITE, size_t bytes)
extern "C" void __tsan_init() {}

}  // namespace emulator
