// A tape names an instruction by its build ID and offset. The link fixes both, whatever the compiler.
    .text
    .globl deposit
    .type deposit, @function
deposit:
    .cfi_startproc
    mov (%rdi), %eax
    inc %eax
    mov %eax, (%rdi)
    ret
    .cfi_endproc
    .size deposit, . - deposit
    .section .note.GNU-stack, "", @progbits
