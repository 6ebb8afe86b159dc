// double dot_kernel(const double *left, const double *right, size_t count)
//
// Stands in for the closed-source kernel that vmprof interrupted. The code is correct, but its unwind table
// omits the push. Until the pop, an unwinder takes the end of `left` for the return address.
    .text
    .globl dot_kernel
    .hidden dot_kernel
    .type dot_kernel, @function
dot_kernel:
    .cfi_startproc
    lea (%rdi,%rdx,8), %rax
    push %rax
    xorpd %xmm0, %xmm0
    jmp .Ltest
.Lterm:
    movsd (%rdi), %xmm1
    mulsd (%rsi), %xmm1
    addsd %xmm1, %xmm0
    add $8, %rdi
    add $8, %rsi
.Ltest:
    cmp (%rsp), %rdi
    jne .Lterm
    pop %rax
    ret
    .cfi_endproc
    .size dot_kernel, . - dot_kernel

    .section .note.GNU-stack, "", @progbits
