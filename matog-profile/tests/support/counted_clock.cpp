// A clock that counts, for LD_PRELOAD. With it the times that the product measures on a CPU are exact, whatever
// else the machine does.
//
// It acts in the tuner's workers and in the tests' applications. The tuner and the compilers keep real time.

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

namespace {

constexpr long SECOND = 1000000000;

// What a reading of the energy counter takes, and the power of the CPU.
constexpr long METER_NANOSECONDS = SECOND / 100;
constexpr long WATTS = 10;

// The nanoseconds that kernels have declared. They add to it by its address. It is null where the clock is real.
long* spent;

// The nanoseconds that the main thread has slept, or has taken to read the clock and the energy counter.
long waited;

bool ends_with(const char* text, const char* end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// Other threads only compile or wait.
bool is_counted_thread() {
    return spent && syscall(SYS_gettid) == getpid();
}

long spent_so_far() {
    return __atomic_load_n(spent, __ATOMIC_SEQ_CST);
}

template <typename Function>
Function* original(Function*, const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

__attribute__((constructor)) void start(int count, char** words) {
    bool is_application = ends_with(words[0], "/subject") || ends_with(words[0], "/chooser");
    bool is_worker = count == 2 && strcmp(words[1], "worker") == 0;
    if (!is_application && !is_worker) return;
    void* address = reinterpret_cast<void*>(SPENT_ADDRESS);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (mmap(address, sizeof(long), PROT_READ | PROT_WRITE, flags, -1, 0) != address) abort();
    spent = static_cast<long*>(address);
}

// Brings a made-up RAPL counter up to date. It wraps around at the range that lies beside it.
void update_energy(const char* path) {
    char range_path[4096];
    snprintf(range_path, sizeof range_path, "%.*smax_energy_range_uj", int(strlen(path) - strlen("energy_uj")), path);
    long range = 0;
    FILE* file = fopen(range_path, "r");
    if (!file || fscanf(file, "%ld", &range) != 1) abort();
    fclose(file);
    waited += METER_NANOSECONDS;
    file = fopen(path, "r+");
    if (!file) abort();
    fprintf(file, "%-20ld", WATTS * (spent_so_far() + waited) / 1000 % range);
    fclose(file);
}

}  // namespace

extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
    long now;
    if (spent && clock == CLOCK_MONOTONIC_RAW) {
        // PoCL's threads stamp its events with this one, and read it at no fixed moments.
        now = SECOND + spent_so_far();
    } else if (clock == CLOCK_MONOTONIC && is_counted_thread()) {
        waited += TICK_NANOSECONDS;
        now = SECOND + spent_so_far() + waited;
    } else {
        return syscall(SYS_clock_gettime, clock, time);
    }
    *time = {now / SECOND, now % SECOND};
    return 0;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
    if (flags != 0 || !is_counted_thread()) return original(clock_nanosleep, __func__)(clock, flags, time, left);
    waited += time->tv_sec * SECOND + time->tv_nsec;
    return 0;
}

int nanosleep(const timespec* time, timespec* left) {
    return is_counted_thread() ? clock_nanosleep(CLOCK_MONOTONIC, 0, time, left)
                               : original(nanosleep, __func__)(time, left);
}

// A launch on several cores reads the clock for as long as it waits for them, so the process is shown one core.
int sched_getaffinity(pid_t process, size_t size, cpu_set_t* cores) noexcept {
    int status = original(sched_getaffinity, __func__)(process, size, cores);
    if (status != 0 || !is_counted_thread()) return status;
    int first = 0;
    while (!CPU_ISSET_S(first, size, cores)) ++first;
    CPU_ZERO_S(size, cores);
    CPU_SET_S(first, size, cores);
    return 0;
}

int open64(const char* path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    // The tests name their counters by relative paths, so the system's own are never touched.
    if (spent && path[0] != '/' && ends_with(path, "/energy_uj")) update_energy(path);
    return original(open64, __func__)(path, flags, mode);
}

}
