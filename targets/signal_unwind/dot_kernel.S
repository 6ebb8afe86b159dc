// double dot_kernel(const double *left, const double *right, size_t count)
//
// Like many assembly kernels it treats %rbp as one more register, which the ABI allows. Here it holds the end
// of `left`. From the `lea` to the `pop`, a walk by frame pointers takes that for a frame.
    .text
    .globl dot_kernel
    .hidden dot_kernel
    .type dot_kernel, @function
dot_kernel:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    lea (%rdi,%rdx,8), %rbp
    xorpd %xmm0, %xmm0
    jmp .Ltest
.Lterm:
    movsd (%rdi), %xmm1
    mulsd (%rsi), %xmm1
    addsd %xmm1, %xmm0
    add $8, %rdi
    add $8, %rsi
.Ltest:
    cmp %rbp, %rdi
    jne .Lterm
    pop %rbp
    .cfi_def_cfa_offset 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size dot_kernel, . - dot_kernel

    .section .note.GNU-stack, "", @progbits
