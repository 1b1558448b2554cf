// The emulator's side of a kernel: what device.h may call. scheduler.cpp and memory.cpp define it.
#pragma once
#include <stddef.h>

struct dim3 {
  unsigned x, y, z;
};

namespace emulator {

struct Position {
  dim3 thread, block, block_size, grid_size;
  unsigned lane;
};
extern Position position;

enum Access { READ, WRITE, ATOMIC };

// Waits for the block, and counts the threads that voted.
int sync_block(bool vote, int line);
// Waits for the warp, and gives the 32 lanes' values. Only __syncwarp also orders their memory.
const unsigned long long* exchange(unsigned mask, unsigned long long value, bool orders, int line);

void* static_shared(const void* key, size_t bytes, size_t item_bytes);
void* dynamic_shared();
void record(const void* address, size_t bytes, Access access, const void* instruction);

// Between the scheduler and the memory checks.
struct Moment {
  unsigned block, barriers, warp_barriers;  // Blocks count from 1, so that zero means never.
  short warp, lane;
};
struct Argument {
  char *pointer, *low, *high;
  size_t item_bytes, is_written;
};
Moment now();
bool on_own_stack(const void* address);
[[noreturn]] void fail(const void* instruction, const char* format, ...);
void begin_launch(const Argument* arrays, int n_arguments, size_t shared_bytes, size_t limit);
void begin_block();
void end_launch();

}  // namespace emulator
