// The crossings between translated code and the runtime. The caller has pushed a struct scratch_frame. They
// keep the flags, and every register but those in it.
    .arch armv8-a+sve
    .text

.macro each_integer_pair operation
    \operation x0, x1, [sp]
    \operation x2, x3, [sp, 16]
    \operation x4, x5, [sp, 32]
    \operation x6, x7, [sp, 48]
    \operation x8, x9, [sp, 64]
    \operation x10, x11, [sp, 80]
    \operation x12, x13, [sp, 96]
    \operation x14, x15, [sp, 112]
    \operation x16, x17, [sp, 128]
    \operation x18, x19, [sp, 144]
    \operation x20, x21, [sp, 160]
    \operation x22, x30, [sp, 176]
.endm

.macro each_vector operation
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \operation q\n, [sp, 16 * \n]
    .endr
.endm

// The predicates take an eighth of a vector each, and lie above the vectors. x1 points at them.
.macro each_scalable_vector operation
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \operation z\n, [sp, \n, mul vl]
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \operation p\n, [x1, \n, mul vl]
    .endr
.endm

// See struct gate_frame. With SVE the whole of each vector is saved, since writing its low part or making a
// system call clears the rest.
    .globl cache_gate
    .hidden cache_gate
    .type cache_gate, %function
cache_gate:
    sub sp, sp, 192
    each_integer_pair stp
    mov x19, sp
    mov x0, sp
    mrs x20, nzcv
    mrs x21, fpsr
    adrp x22, cache_saves_scalable_vectors
    ldrb w22, [x22, :lo12:cache_saves_scalable_vectors]
    cbnz w22, 1f
    sub sp, sp, 512
    each_vector str
    bl cache_on_gate
    each_vector ldr
    b 2f
1:  addvl sp, sp, -3
    mov x1, sp
    addvl sp, sp, -32
    each_scalable_vector str
    rdffr p0.b
    str p0, [x1, 16, mul vl]
    bl cache_on_gate
    addvl x1, x19, -3
    ldr p0, [x1, 16, mul vl]
    wrffr p0.b
    each_scalable_vector ldr
2:  msr fpsr, x21
    msr nzcv, x20
    mov sp, x19
    each_integer_pair ldp
    add sp, sp, 192
    isb // Another processor may have written the block that comes next.
    ret

// Logs the address in x16, the instruction in w17, and what the scratch frame says is expected. A log ends where
// the low 16 bits of the cursor wrap.
    .globl cache_log
    .hidden cache_log
    .type cache_log, %function
cache_log:
    stp x0, x1, [sp, -16]!
    mrs x0, tpidr_el0
    adrp x1, :gottprel:trace_cursor
    ldr x1, [x1, :gottprel_lo12:trace_cursor]
    add x0, x0, x1
    ldr x1, [x0]
    cbz x1, 1f
    str x16, [x1], 16
    ldr w16, [sp, 16 + 24]
    stp w17, w16, [x1, -8]
    str x1, [x0]
    and x17, x1, 0xFFFF
    cbz x17, 2f
1:  ldp x0, x1, [sp], 16
    ret
2:  ldp x0, x1, [sp], 16
    b cache_gate // x17 is GATE_DRAIN.

    .globl cache_enter
    .hidden cache_enter
    .type cache_enter, %function
cache_enter:
    adrp x16, cache_return_stub
    ldr x16, [x16, :lo12:cache_return_stub]
    br x16

// The cache keeps this one return as it is, and the return address is the program's own.
    .globl cache_leave
    .hidden cache_leave
    .type cache_leave, %function
cache_leave:
    ret

    .section .note.GNU-stack, "", %progbits
