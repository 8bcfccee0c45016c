// What a CUDA program takes for granted, so that its source compiles and runs on a CPU.
#include <setjmp.h>
#include <ucontext.h>

#define __global__
#define __device__
static struct { unsigned x; } threadIdx, blockIdx, blockDim;

#define BOTH_PRECISIONS(name) \
    inline float name(float x) { return __builtin_##name##f(x); } \
    inline double name(double x) { return __builtin_##name(x); }
BOTH_PRECISIONS(erf) BOTH_PRECISIONS(exp) BOTH_PRECISIONS(log)
BOTH_PRECISIONS(sqrt) BOTH_PRECISIONS(tanh)
inline int __ffs(int x) { return __builtin_ffs(x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

namespace standin {
static void (*program)();
static long threads;

inline void become(long thread) {
    blockIdx.x = thread / blockDim.x;
    threadIdx.x = thread % blockDim.x;
}

// The 32 lanes of a warp take turns, each on a stack of its own. A lane runs up to a meeting, posts
// a value there, and goes on when the others have too. Two boards alternate, since the first lane
// posts again before the last has read.
enum Meeting { SHUFFLE, BALLOT, END };
enum Outcome { DONE = 1, DIVERGED };
static struct Post { Meeting meeting; double value; } boards[2][32];
static struct Lane { ucontext_t start; jmp_buf paused; long meetings; char stack[65536]; } lanes[32];
static jmp_buf launcher;
static int lane;

__attribute__((noinline)) static const Post* meet(Meeting meeting, double value) {
    const auto block = blockIdx, thread = threadIdx;
    Post* const board = boards[lanes[lane].meetings++ % 2];
    board[lane] = {meeting, value};
    if (!_setjmp(lanes[lane].paused)) {
        lane = (lane + 1) % 32;
        if (lanes[lane].meetings) _longjmp(lanes[lane].paused, 1);
        setcontext(&lanes[lane].start);
    }
    if (board[lane].meeting != board[(lane + 1) % 32].meeting) _longjmp(launcher, DIVERGED);
    blockIdx = block, threadIdx = thread;
    return board;
}

static void run_lane() {
    for (long first = threads - 32; first >= 0; first -= 32) {
        become(first + lane);
        program();
        meet(END, 0);
    }
    meet(END, 0);  // so that every lane has checked the meeting before
    _longjmp(launcher, DONE);
}

// False if some lanes of a warp went to a meeting without the others. A GPU promises no order of
// the threads, so they run from the last to the first.
static bool run(void (*function)(), long blocks, long block, bool lanes_meet) {
    program = function, threads = blocks * block, blockDim.x = block;
    if (!lanes_meet) {
        for (long thread = threads - 1; thread >= 0; thread--) become(thread), program();
        return true;
    }
    for (Lane& each : lanes) {
        getcontext(&each.start);
        each.start.uc_stack = {.ss_sp = each.stack, .ss_size = sizeof each.stack};
        makecontext(&each.start, run_lane, 0);
        each.meetings = 0;
    }
    if (int outcome = _setjmp(launcher)) return outcome == DONE;
    setcontext(&lanes[lane = 0].start);
    return false;
}
}  // namespace standin

template <class T> T __shfl_xor_sync(unsigned, T value, int gap) {
    const standin::Post* board = standin::meet(standin::SHUFFLE, value);
    return board[standin::lane ^ gap].value;
}

inline unsigned __ballot_sync(unsigned, bool vote) {
    const standin::Post* board = standin::meet(standin::BALLOT, vote);
    unsigned votes = 0;
    for (int lane = 0; lane < 32; lane++) votes |= unsigned(board[lane].value) << lane;
    return votes;
}
