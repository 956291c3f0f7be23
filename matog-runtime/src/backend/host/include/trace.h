// Logs the accesses of one block to the launch's arrays. The compiler's address sanitizer calls the functions below
// before each access that its optimiser has left, so plain pointers and libraries are seen too.
#pragma once

// The same as `Log` and `LoggedAccess` in Rust.
struct matog_logged_access {
    unsigned long long offset;
    unsigned bytes;
    unsigned short thread;
    unsigned char array, is_store;
};

struct matog_log {
    unsigned long long arrays, count;
    // For each array: its address, its bytes, and all the accesses to it, logged or not.
    unsigned long long address[64], bytes[64], seen[64];
    unsigned short logged[64][1024];
    matog_logged_access accesses[1 << 19];
};

extern "C" { __attribute__((visibility("default"))) matog_log matog_trace; }
static volatile unsigned matog_traced_thread;

#define MATOG_HOOK extern "C" __attribute__((used, noinline, no_sanitize("kernel-address"))) void

MATOG_HOOK matog_note(void* at, size_t bytes, bool is_store) {
    matog_log& log = matog_trace;
    for (unsigned array = 0; array < log.arrays; ++array) {
        const unsigned long long offset = (unsigned long long)at - log.address[array];
        if (offset >= log.bytes[array]) continue;
        ++log.seen[array];
        // A long loop in one thread must leave room for the others.
        unsigned short& logged = log.logged[array][matog_traced_thread];
        if (logged == 512 || log.count == sizeof(log.accesses) / sizeof(log.accesses[0])) return;
        ++logged;
        log.accesses[log.count++] = {offset, unsigned(bytes), (unsigned short)matog_traced_thread, (unsigned char)array, is_store};
        return;
    }
}

#define MATOG_HOOKS(size)                                                          \
    MATOG_HOOK __asan_load##size##_noabort(void* at) { matog_note(at, size, false); } \
    MATOG_HOOK __asan_store##size##_noabort(void* at) { matog_note(at, size, true); }
MATOG_HOOKS(1) MATOG_HOOKS(2) MATOG_HOOKS(4) MATOG_HOOKS(8) MATOG_HOOKS(16)
MATOG_HOOK __asan_loadN_noabort(void* at, long bytes) { matog_note(at, bytes, false); }
MATOG_HOOK __asan_storeN_noabort(void* at, long bytes) { matog_note(at, bytes, true); }
MATOG_HOOK __asan_handle_no_return() {}
#undef MATOG_HOOKS
#undef MATOG_HOOK

#define MATOG_TRACE_THREAD(number) matog_traced_thread = number
