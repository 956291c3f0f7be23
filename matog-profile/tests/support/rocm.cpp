// A mock of the HIP runtime and hiprtc. Its device memory is the heap. It compiles and runs nothing, but says
// when it is asked to.
#include <cstdio>
#include <cstdlib>
#include <cstring>

static bool has_compiled;

extern "C" {
int hipGetDeviceCount(int* count) { *count = 1; return 0; }
int hipSetDevice(int) { return 0; }
int hipDeviceGetName(char* name, int, int) { strcpy(name, "Mock"); return 0; }
int hipDeviceTotalMem(size_t* bytes, int) { *bytes = 1 << 30; return 0; }
int hipDeviceGetAttribute(int* value, int which, int) { *value = which == 87 ? 64 : 1024; return 0; }
int hipGetDeviceProperties(char* properties, int) { strcpy(properties + 400, "gfx90a:xnack-"); return 0; }
int hipStreamCreate(void**) { return 0; }
int hipStreamDestroy(void*) { return 0; }
int hipStreamSynchronize(void*) { return 0; }
int hipMalloc(void** memory, size_t bytes) { return posix_memalign(memory, 256, bytes); }
int hipFree(void* memory) { free(memory); return 0; }
int hipMemsetD8Async(void* to, unsigned char value, size_t bytes, void*) { memset(to, value, bytes); return 0; }
int hipMemcpyDtoDAsync(void* to, void* from, size_t bytes, void*) { memcpy(to, from, bytes); return 0; }
int hipMemcpyHtoDAsync(void* to, void* from, size_t bytes, void*) { memcpy(to, from, bytes); return 0; }
int hipMemcpyDtoHAsync(void* to, void* from, size_t bytes, void*) { memcpy(to, from, bytes); return 0; }
int hipEventCreate(void**) { return 0; }
int hipEventDestroy(void*) { return 0; }
int hipEventRecord(void*, void*) { return 0; }
int hipEventQuery(void*) { return 0; }
int hipEventSynchronize(void*) { return 0; }
int hipEventElapsedTime(float* milliseconds, void*, void*) { *milliseconds = 1; return 0; }
int hipModuleLoadData(void**, const void*) { return getenv("REFUSE_CACHED") && !has_compiled ? 200 : 0; }
int hipModuleUnload(void*) { return 0; }
int hipModuleGetFunction(void**, void*, const char*) { return 0; }
int hipModuleGetGlobal(void**, size_t*, void*, const char*) { return 500; }

int hipModuleLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned x, unsigned y, unsigned z) {
    const char* most = getenv("MOST_THREADS");
    if (most && x * y * z > strtoul(most, nullptr, 10)) return 719;
    fputs("launched\n", stderr);
    return 0;
}

int hiprtcVersion(int* major, int* minor) { *major = 9; *minor = 0; return 0; }
int hiprtcCreateProgram(void**) { return 0; }
int hiprtcDestroyProgram(void**) { return 0; }
int hiprtcCompileProgram(void*) { has_compiled = true; fputs("compiled\n", stderr); return 0; }
int hiprtcGetProgramLogSize(void*, size_t* size) { *size = 0; return 0; }
int hiprtcGetProgramLog(void*, char*) { return 0; }
int hiprtcGetCodeSize(void*, size_t* size) { *size = 4; return 0; }
int hiprtcGetCode(void*, char* code) { memcpy(code, "code", 4); return 0; }
}
