// See jump.h. The buffer holds the registers that a call must keep.
    .text

.macro each_kept_pair operation
    \operation x19, x20, [x0]
    \operation x21, x22, [x0, 16]
    \operation x23, x24, [x0, 32]
    \operation x25, x26, [x0, 48]
    \operation x27, x28, [x0, 64]
    \operation x29, x30, [x0, 80]
    \operation d8, d9, [x0, 96]
    \operation d10, d11, [x0, 112]
    \operation d12, d13, [x0, 128]
    \operation d14, d15, [x0, 144]
.endm

    .globl jump_mark
    .hidden jump_mark
    .type jump_mark, %function
jump_mark:
    each_kept_pair stp
    mov x1, sp
    str x1, [x0, 160]
    mov w0, 0
    ret

    .globl jump_to
    .hidden jump_to
    .type jump_to, %function
jump_to:
    each_kept_pair ldp
    ldr x1, [x0, 160]
    mov sp, x1
    mov w0, 1
    ret

    .section .note.GNU-stack, "", %progbits
