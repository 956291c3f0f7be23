// GCC emulates `thread_local` on Windows. Its library takes one of a process's 1,088 TLS slots for each DLL, never returns
// it, and aborts when none is left. This replaces that library with one variable in the DLL's own TLS section.
#pragma once

#if defined(__x86_64__) && !defined(__clang__)
extern "C" {

void* _aligned_malloc(__SIZE_TYPE__ bytes, __SIZE_TYPE__ alignment) noexcept;
void _aligned_free(void*) noexcept;

// The start of the DLL's TLS directory, and its place in each thread's table.
extern const struct matog_tls_directory { __UINTPTR_TYPE__ start; } _tls_used;
extern const unsigned _tls_index;

// What GCC emits for each variable.
struct matog_tls_variable {
    __SIZE_TYPE__ bytes, alignment, unused;
    const void* initial;
};

// One thread's copy of a variable. Its value follows it.
struct matog_tls_copy {
    const void* variable;
    void* value;
    matog_tls_copy *next_of_thread, *next_of_all;
};

static matog_tls_copy* matog_tls_of_all;
__attribute__((used, section(".tls$M"))) matog_tls_copy* matog_tls_of_thread = nullptr;

__attribute__((used, noipa)) void* __emutls_get_address(void* address) {
    // The thread's environment block has a table with its copy of each module's TLS section. The offset is computed here,
    // because GNU ld 2.40 has the loader relocate one that the assembler computes.
    char** sections;
    asm("movq %%gs:0x58, %0" : "=r"(sections));
    const auto place = reinterpret_cast<__UINTPTR_TYPE__>(&matog_tls_of_thread) - _tls_used.start;
    const auto own = reinterpret_cast<matog_tls_copy**>(sections[_tls_index] + place);
    for (const matog_tls_copy* copy = *own; copy; copy = copy->next_of_thread)
        if (copy->variable == address) return copy->value;

    const auto& variable = *static_cast<const matog_tls_variable*>(address);
    const auto offset = variable.alignment > sizeof(matog_tls_copy) ? variable.alignment : sizeof(matog_tls_copy);
    const auto copy = static_cast<matog_tls_copy*>(_aligned_malloc(offset + variable.bytes, offset));
    if (!copy) __builtin_abort();
    *copy = {address, reinterpret_cast<char*>(copy) + offset, *own, nullptr};
    if (variable.initial) __builtin_memcpy(copy->value, variable.initial, variable.bytes);
    else __builtin_memset(copy->value, 0, variable.bytes);
    copy->next_of_all = __atomic_exchange_n(&matog_tls_of_all, copy, __ATOMIC_RELAXED);
    *own = copy;
    return copy->value;
}

__attribute__((destructor)) static void matog_tls_free() {
    while (matog_tls_copy* copy = matog_tls_of_all) {
        matog_tls_of_all = copy->next_of_all;
        _aligned_free(copy);
    }
}

}
#endif
