// Indexing for the hand-written kernels, each of which declares its own structs and uses raw pointers.
//
// They take matog's arrays only to find those pointers, so that they run under their example's own host code, on the
// same memory. One of AOS, SOA and AOSOA is 1, and COUNT gives the sizes, so a column's offset is a constant.
#pragma once

struct Raw {
    void* address;
    template <class T> __device__ operator T*() const { return (T*)__builtin_assume_aligned(address, 256); }
};
#define RAW(array) Raw{array.holder->s0}

#if AOS
#define RECORD(alignment) alignas(alignment)
#define COLUMN(count)
#define AT(pointer, i, field) pointer[i].field
#elif SOA
#define RECORD(alignment)
#define COLUMN(count) [((count) + 255) / 256 * 256 + 64]
#define AT(pointer, i, field) pointer->field[i]
#else
#define RECORD(alignment)
#define COLUMN(count) [32]
#define AT(pointer, i, field) pointer[(unsigned long long)(i) / 32].field[(unsigned long long)(i) % 32]
#endif

// The thread's own element. A CPU's loop goes tile by tile, or it could not be vectorised.
#if AOSOA && !defined(__CUDA_ARCH__)
#define OWN(pointer, field) pointer[(unsigned long long)matog::own_run() / 32].field[(MATOG_WALK == 32 ? 0 : matog::own_run() % 32) + matog::own_lane()]
#else
#define OWN(pointer, field) AT(pointer, matog::index(), field)
#endif
