// The crossings between translated code and the runtime. All of them keep every register and the flags.
    .text

// The caller has stepped past the red zone and pushed a reason. See struct gate_frame.
    .globl cache_gate
    .hidden cache_gate
cache_gate:
    pushfq
    .irp name, rax, rcx, rdx, rbx, rsi, rdi, r8, r9, r10, r11
    push %\name
    .endr
    mov %rsp, %rbx
    cld
    sub $2816, %rsp // room for the x87, SSE, AVX and AVX-512 state
    and $-64, %rsp
    xor %edx, %edx
    .irp at, 512, 520, 528, 536, 544, 552, 560, 568
    mov %rdx, \at(%rsp)
    .endr
    mov $0xE7, %eax
    xsave (%rsp)
    mov %rbx, %rdi
    call cache_on_gate
    mov $0xE7, %eax
    xor %edx, %edx
    xrstor (%rsp)
    mov %rbx, %rsp
    .irp name, r11, r10, r9, r8, rdi, rsi, rbx, rdx, rcx, rax
    pop %\name
    .endr
    popfq
    ret

// Logs the address in rax, and the site and the program's own rax from the stack. A log ends where the low 16 bits
// of the cursor wrap, since jrcxz is the one test that leaves the flags alone.
    .globl cache_log
    .hidden cache_log
cache_log:
    push %rcx
    push %rdx
    mov trace_cursor@gottpoff(%rip), %rdx
    mov %fs:(%rdx), %rcx
    jrcxz 1f
    mov %rax, (%rcx)
    mov 24(%rsp), %rax
    mov %eax, 8(%rcx)
    mov 32(%rsp), %eax
    mov %eax, 12(%rcx)
    lea 16(%rcx), %rcx
    mov %rcx, %fs:(%rdx)
    movzwl %cx, %ecx
    jrcxz 2f
1:  pop %rdx
    pop %rcx
    ret $8
2:  push $0 // GATE_DRAIN
    call cache_gate
    lea 8(%rsp), %rsp
    jmp 1b

    .globl cache_enter
    .hidden cache_enter
cache_enter:
    jmp *cache_return_stub(%rip)

// The cache keeps this one return as it is, and the return address is the program's own.
    .globl cache_leave
    .hidden cache_leave
cache_leave:
    ret

    .section .note.GNU-stack, "", %progbits
