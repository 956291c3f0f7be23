// As much of NVIDIA's driver as memory and streams need. Its device memory is the heap, and it runs no kernel.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>

#ifndef INIT
#define INIT 0
#define VERSION 13000
#endif

static std::set<void*> live;

extern "C" {
int cuInit(int) { return INIT; }
int cuDriverGetVersion(int* version) { return *version = VERSION, 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int) { return *device = 0; }
int cuDeviceGetName(char* name, int len, int) { return snprintf(name, len, "Mock"), 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = 1 << 30, 0; }
// Compute capability 9.0, and no memory pools.
int cuDeviceGetAttribute(int* value, int which, int) { return *value = which == 75 ? 9 : which == 76 || which == 115 ? 0 : 1024, 0; }
int cuDevicePrimaryCtxRetain(long* context, int) { return *context = 8, 0; }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxGetCurrent(long* context) { return *context = 8, 0; }
int cuCtxSetCurrent(long) { return 0; }
int cuCtxSynchronize() { return 0; }
int cuStreamCreate(long* stream, int) { return *stream = 16, 0; }
int cuStreamDestroy_v2(long) { return 0; }
int cuStreamSynchronize(long) { return 0; }
int cuStreamWaitEvent(long, long, int) { return 0; }
int cuEventCreate(long* event, int) { return *event = 24, 0; }
int cuEventRecord(long, long) { return 0; }
int cuEventDestroy_v2(long) { return 0; }
int cuMemAlloc_v2(void** memory, size_t bytes) { return live.insert(*memory = aligned_alloc(256, bytes + 256 & -256)), 0; }
int cuMemFree_v2(void* memory) { return live.erase(memory) ? free(memory) : abort(), 0; }
int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, long) { return memset(to, value, bytes), 0; }
int cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, long) { return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, long) { return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, long) { return memcpy(to, from, bytes), 0; }
}
