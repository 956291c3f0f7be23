// Makes one simulated GPU fail for the tuner's workers, through LD_PRELOAD.
//
// While the file `broken` exists, a worker for the GPU `FAILING_GPU` cannot open it. With `FAILING_REQUEST`, that worker
// makes the file and crashes when it gets a request that has this text, as if a variant had faulted.

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

namespace {

const char* fatal_request;

__attribute__((constructor)) void start(int count, char** words) {
    if (count < 3 || strcmp(words[1], "worker") != 0) return;
    const char* equals = strchr(words[2], '=');
    if (strcmp(equals ? equals + 1 : "0", getenv("FAILING_GPU")) != 0) return;
    fatal_request = getenv("FAILING_REQUEST");
    // CUDA_ERROR_UNKNOWN.
    if (access("broken", F_OK) == 0) setenv("MATOG_SIM_INIT", "999", 1);
}

}  // namespace

extern "C" ssize_t recv(int socket, void* buffer, size_t capacity, int flags) {
    ssize_t size = reinterpret_cast<decltype(recv)*>(dlsym(RTLD_NEXT, __func__))(socket, buffer, capacity, flags);
    if (size > 0 && fatal_request && memmem(buffer, size, fatal_request, strlen(fatal_request))) {
        creat("broken", 0600);
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    return size;
}
