// setjmp and longjmp that no sanitizer intercepts, and that may go to another kernel thread's stack.
#pragma once

typedef void *jump_buffer[22];

#ifdef __aarch64__ // clang has no such builtins there.
__attribute__((returns_twice)) int jump_mark(jump_buffer place);
_Noreturn void jump_to(jump_buffer place);
#else
#define jump_mark(place) __builtin_setjmp(place)
#define jump_to(place) __builtin_longjmp(place, 1)
#endif
