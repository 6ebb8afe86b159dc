// The few facts about the processor that the rest of the runtime needs.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#if defined(__x86_64__)

static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

typedef greg_t machine_word;
enum { MACHINE_REGISTERS = REG_RIP + 1 };
#define MACHINE_REGISTER(context, index) ((context)->uc_mcontext.gregs[index])
#define MACHINE_PC(context) MACHINE_REGISTER(context, REG_RIP)
#define MACHINE_SP(context) MACHINE_REGISTER(context, REG_RSP)
// Where a signal's frame keeps the floating-point and vector registers.
enum { MACHINE_VECTOR_BYTES = 384 };
#define MACHINE_VECTORS(context) ((uintptr_t)(context)->uc_mcontext.fpregs + 32)

// The shortest instruction, and the part of a probe that is exchanged for a jump.
typedef uint8_t code_unit;
typedef uint16_t probe_head __attribute__((aligned(1)));
#define MACHINE_TRAP 0x06 // invalid in 64-bit mode
#define MACHINE_NO_OPERATION 0x90
#define MACHINE_RSEQ_SIGNATURE 0x53053053u // glibc's
enum { MACHINE_LONGEST_RELOCATION = 256 };

// The addresses that a program can use, and those of ASan's shadow among them.
enum { MACHINE_ADDRESS_BITS = 47 };
#define MACHINE_SHADOW_START UINT64_C(0x7FFF8000)

// Whether the fault came through a pointer that is no address.
static inline bool machine_is_wild_access(const siginfo_t *fault) {
    return fault->si_code == SI_KERNEL;
}

// Whether the code starts with a hint that spin loops use.
enum { MACHINE_SPIN_HINT_SIZE = 2 };
static inline bool machine_is_spin_hint(const uint8_t *code) {
    return code[0] == 0xF3 && code[1] == 0x90;
}

// Whether the two bytes read the cycle counter.
static inline bool machine_reads_cycles(const uint8_t *code) {
    return code[0] == 0x0F && code[1] == 0x31;
}

// Whether the code starts a table of jumps to imported functions, which the unwinder takes for a function.
static inline bool machine_is_import_table(const uint8_t *code) {
    code += code[0] == 0xF3 && code[1] == 0x0F && code[2] == 0x1E ? 4 : 0; // endbr64
    code += code[0] == 0xF2;                                               // bnd
    return code[0] == 0xFF && (code[1] == 0x25 || code[1] == 0x35);
}

// After a call through a bad pointer, moves the context back to the caller so that it can be unwound.
static inline void machine_undo_call(ucontext_t *context) {
    MACHINE_PC(context) = *(greg_t *)MACHINE_SP(context) - 1;
    MACHINE_SP(context) += 8;
}

#elif defined(__aarch64__)

static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

typedef unsigned long long machine_word;
enum { MACHINE_REGISTERS = 31 };
#define MACHINE_REGISTER(context, index) ((context)->uc_mcontext.regs[index])
#define MACHINE_PC(context) ((context)->uc_mcontext.pc)
#define MACHINE_SP(context) ((context)->uc_mcontext.sp)
enum { MACHINE_VECTOR_BYTES = 512 };
#define MACHINE_VECTORS(context) ((uintptr_t)(context)->uc_mcontext.__reserved + 16)

typedef uint32_t code_unit, probe_head;
#define MACHINE_TRAP 0x4A42u // udf
#define MACHINE_NO_OPERATION 0xD503201Fu
#define MACHINE_RSEQ_SIGNATURE 0xD428BC00u
// The longest is an exclusive sequence in which every instruction has an exit.
enum { MACHINE_LONGEST_RELOCATION = 1024, MACHINE_JUMP_REACH = 128 << 20 };

enum { MACHINE_ADDRESS_BITS = 48 };
#define MACHINE_SHADOW_START (UINT64_C(1) << 36)

static inline bool machine_is_wild_access(const siginfo_t *fault) {
    return (uintptr_t)fault->si_addr >> MACHINE_ADDRESS_BITS;
}

enum { MACHINE_SPIN_HINT_SIZE = 4 };
static inline bool machine_is_spin_hint(const uint8_t *code) {
    uint32_t instruction;
    __builtin_memcpy(&instruction, code, sizeof instruction);
    return instruction == 0xD503203F || instruction == 0xD503205F ||
           instruction == 0xD5033FDF; // yield, wfe, isb
}

static inline bool machine_reads_cycles(const uint8_t *code) {
    return code[0] == 0xE0 && code[1] == 0x3B; // the middle of MRS from the generic timer
}

static inline bool machine_is_import_table(const uint8_t *code) {
    const uint32_t *instruction = (const uint32_t *)code;
    instruction += *instruction == 0xD503245F; // bti c
    return *instruction == 0xA9BF7BF0;         // stp x16, lr, [sp, -16]!
}

static inline void machine_undo_call(ucontext_t *context) {
    MACHINE_PC(context) = MACHINE_REGISTER(context, 30) - 4;
}

#else
#error "Jostle's runtime knows x86-64 and AArch64; add this processor to machine.h"
#endif

// Makes instruction fetch see what was written. That costs nothing where the processor sees to it itself.
static inline void machine_flush_code(void *start, size_t size) {
    __builtin___clear_cache((char *)start, (char *)start + size);
}
