// Which frames say something about a failure, and which only carry it.
#include "symbols/stack.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

static const char system_modules[] =
    "libc.so* libc-2.* libc.musl* ld-musl* libpthread* libm.so* libm-2.* libdl.so* libdl-2.* librt.so* "
    "ld-linux* "
    "ld-2.* ld.so* linux-vdso* [vdso] libgcc_s* libstdc++* libc++* libstd-* libasan* libtsan* libubsan* "
    "liblsan* "
    "libclang_rt* vgpreload_* libSegFault* libsystem_* libdyld* dyld ntdll.dll ucrtbase.dll libjostle-*";

static const char system_sources[] =
    "*/sysdeps/* */nptl/* */libsanitizer/* */compiler-rt/* "
    "*/sanitizer_common/* */c++/* */libstdc++-v3/* "
    "/rustc/* */rustlib/src/rust/library/* library/std/* library/core/* library/alloc/* ./malloc/* "
    "./stdlib/* ./assert/* ./libio/* ./elf/* "
    "*/glibc-2.* vg_replace_*";

static const char raisers[] =
    "raise gsignal abort kill tgkill pthread_kill __pthread_kill* __GI_raise __GI_abort "
    "__GI___pthread_kill*";

static const char libc_functions[] =
    "__GI_* __libc_* _IO_* _dl_* __pthread_* ___pthread_* pthread_* __lll_* lll_* futex_* __futex_* "
    "do_futex_wait* "
    "__new_sem_* sem_wait sem_timedwait sem_clockwait sem_post syscall __syscall_* __internal_syscall_* "
    "__kernel_* malloc calloc realloc free cfree memalign posix_memalign aligned_alloc malloc_usable_size "
    "_int_malloc _int_free* _int_realloc _int_memalign _mid_memalign malloc_printerr* malloc_consolidate "
    "unlink_chunk munmap_chunk mremap_chunk sysmalloc tcache_* __malloc_assert __assert_* __assert "
    "__stack_chk_fail* __fortify_fail* __chk_fail memcpy memmove memset memcmp memchr bcmp strlen strnlen "
    "strcmp "
    "strncmp strcpy strncpy strcat strchr strrchr strdup __mem* __str* _platform_* printf fprintf sprintf "
    "snprintf "
    "vfprintf vsnprintf __vfprintf* __vsnprintf* printf_common backtrace __backtrace backtrace_symbols* exit "
    "__run_exit_handlers __call_tls_dtors __nptl_* start_thread clone clone3 __clone* _start  _pthread_start "
    " _pthread_body "
    "thread_start nanosleep clock_nanosleep __clock_nanosleep __nanosleep usleep sched_yield";

// Some handlers print names alone. These count as libc's only in a frame that has no module or file, and so
// does any other name that is reserved for the implementation.
static const char bare_libc_functions[] =
    "accept accept4 connect recv recvfrom recvmsg send sendto sendmsg read write pread* pwrite* open open64 "
    "close "
    "ioctl poll ppoll select pselect epoll_wait epoll_pwait waitpid wait4 pause sleep sigwait sigtimedwait "
    "sigaction killpg funlockfile _L_lock_* _L_unlock_* getenv qsort qsort_r bsearch fclose fflush fread "
    "fwrite "
    "fputs fgets fseek strstr strtol strtod strcasecmp strncasecmp memrchr wcslen dlopen dlclose dlsym "
    "on_exit";

static const char crash_handlers[] =
    "google::FailureSignalHandler google::DumpStackTrace absl::WriteFailureInfo absl::debugging_internal::* "
    "*AbslFailureSignalHandler "
    "folly::symbolizer::* ucs_handle_error ucs_debug_* ucs_error_* ucs_log_print_backtrace ucs_fatal_error_* "
    "backward::* llvm::sys::PrintStackTrace llvm::sys::RunSignalHandlers PrintStackTraceSignalHandler "
    "paddle::framework::SignalHandle *::GetCurrentTraceBackString c10::FatalSignalHandler::* "
    "boost::stacktrace::* cpptrace::* show_stackframe opal_backtrace_* TUnixSystem::StackTrace "
    "TUnixSystem::DispatchSignals TVMFFISegFaultHandler tvm::ffi::backtrace_handler print_backtrace "
    "print_enhanced_backtrace sigdie cysigs_signal_handler";

static const char language_runtimes[] = "std::* __gnu_cxx::* __cxxabiv1::* __cxa_* __gxx_personality* "
                                        "_Unwind_* __clang_call_terminate __gthread_* "
                                        "execute_native_thread_routine core::* alloc::* __rust_* __rustc::* "
                                        "__rdl_* rust_panic* rust_begin_unwind "
                                        "panic_abort::* panic_unwind::*";

static const char tools[] =
    "__asan* __tsan* __ubsan* __lsan* __msan* __sanitizer* __interceptor_* "
    "___interceptor_* __interception* asan_thread_start wrap_malloc wrap_free fuzzer::* jostle_*";

static const char cpython_wrappers[] =
    "Py_FatalError _Py_FatalError* _Py_FatalRefcountError* fatal_error fatal_error_exit "
    "_PyObject_AssertFailed "
    "_Py_NegativeRefcount _PyObject_Dump faulthandler_fatal_error faulthandler_dump* faulthandler_user "
    "_Py_Dump* "
    "PyMem_* _PyMem_* PyObject_Malloc PyObject_Calloc PyObject_Realloc PyObject_Free _PyObject_Malloc "
    "_PyObject_Calloc _PyObject_Realloc _PyObject_Free _PyObject_Alloc _PyObject_Debug* _PyObject_Mi* "
    "pymalloc_* "
    "address_in_range mi_* _mi_* Py_INCREF Py_DECREF Py_XINCREF Py_XDECREF _Py_INCREF _Py_DECREF _Py_XINCREF "
    "_Py_XDECREF Py_DECREF_MORTAL Py_IncRef Py_DecRef _Py_IncRef _Py_DecRef Py_NewRef Py_XNewRef _Py_NewRef "
    "_Py_XNewRef Py_TYPE _Py_TYPE Py_IS_TYPE "
    "_Py_IS_TYPE Py_SIZE Py_REFCNT _Py_REFCNT _Py_IsImmortal _Py_Dealloc _Py_atomic_* PyStackRef_* "
    "PyType_HasFeature _PyType_HasFeature PyObject_TypeCheck";

static const char interpreter_loops[] =
    "_PyEval_EvalFrameDefault PyEval_EvalFrameEx _PyEval_EvalFrame PyEval_EvalFrame _TAIL_CALL_*";

static const char call_machinery[] =
    "_PyEval_Eval* PyEval_Eval* _PyEval_Vector PyEval_Call* PyObject_Call* _PyObject_Call* "
    "PyObject_Vectorcall* "
    "_PyObject_Vectorcall* _PyObject_FastCall* _PyObject_MakeTpCall PyVectorcall_Call _PyVectorcall_Call "
    "_PyFunction_Vectorcall _PyFunction_FastCall* PyCFunction_Call _PyCFunction_* _PyMethodDef_RawFastCall* "
    "_PyMethodDescr_FastCall* _Py_VectorCall* _Py_BuiltinCall* _PyCall* cfunction_call* "
    "cfunction_vectorcall* "
    "method_vectorcall* method_call methoddescr_call wrapperdescr_call wrapperdescr_raw_call wrapper_call "
    "instancemethod_call function_call function_code_fastcall fast_function call_function do_call "
    "do_call_core "
    "ext_do_call call_method call_unbound* vectorcall_* object_vacall callmethod slot_tp_call type_call "
    "partial_call partial_vectorcall builtin_exec* builtin_eval* PyRun_* _PyRun_* pyrun_* run_mod "
    "run_eval_code_obj "
    "pymain_* Py_Main Py_RunMain Py_BytesMain _Py_UnixMain t_bootstrap thread_run pythread_wrapper "
    "context_run "
    "ffi_call* _ctypes_callproc _call_function_pointer PyCFuncPtr_call __Pyx_PyObject_* __Pyx_CyFunction_* "
    "__Pyx_PyFunction_* __Pyx_PyCFunction_* __Pyx__PyObject_* pybind11::cpp_function::* "
    "pybind11::detail::argument_loader::* pyo3::impl_::trampoline::*";

static bool is_python_frame(const struct frame *frame) {
    return !frame->module && name_in(frame->file, "*.py <*");
}

// Libraries name such code for the failure and for what it does about it: segv_handler, ReportFatalSignal.
static bool names_crash_handler(const char *name) {
    static const char failure[] =
        "*segv* *segfault* *sigbus* *crash* *fatal* *failure* *fault_* *faulthandler* "
        "*deadly*";
    return lower_name_in(name, failure) && !lower_name_in(name, "*default*") &&
           lower_name_in(name, "*handle* *signal* *logger* *report* *dump*");
}

bool frame_is_crash_handler(const struct frame *frame) {
    return name_in(frame->function, crash_handlers) || names_crash_handler(frame->function);
}

static bool is_bare_libc_name(const struct frame *frame) {
    const char *name = frame->function;
    return !frame->module && !frame->file &&
           (name_in(name, bare_libc_functions) ||
            (text_starts_with(name, "__") && is_lower(name[2]) && !name_in(name, "__pyx* *__")));
}

bool frame_is_signal(const struct frame *frame) {
    return frame->signal || name_in(frame->function, "__restore_rt _sigtramp __kernel_rt_sigreturn");
}

bool frame_matters(const struct frame *frame) {
    const char *name = frame->function;
    if (frame->reporter || frame_is_signal(frame) || (!name && !frame->module && !frame->file))
        return false;
    if (is_python_frame(frame))
        return !name_in(frame->file, "*/jostle/_* <jostle*") && !name_in(name, "jostle_*");
    if (frame->module && name_in(path_name(frame->module), system_modules))
        return false;
    if (is_bare_libc_name(frame) || name_in(name, crash_handlers))
        return false;
    return !(name_in(frame->file, system_sources) || name_in(name, raisers) ||
             name_in(name, libc_functions) || name_in(name, language_runtimes) || name_in(name, tools) ||
             name_in(name, cpython_wrappers) || text_starts_with(name, "operator new") ||
             text_starts_with(name, "operator delete"));
}

bool frame_raises(const struct frame *frame) {
    return name_in(frame->function, raisers) ||
           name_in(frame->function, "*__assert_* __libc_message* __kernel_vsyscall");
}

bool frame_runs_python(const struct frame *frame) {
    return name_in(frame->function, interpreter_loops);
}

bool frame_is_call_machinery(const struct frame *frame) {
    if (!is_python_frame(frame))
        return frame_runs_python(frame) || name_in(frame->function, call_machinery) ||
               (frame->module && text_starts_with(path_name(frame->module), "libffi"));
    if (name_in(frame->file, "*/threading.py threading.py"))
        return name_in(frame->function, "run _bootstrap* Thread.run Thread._bootstrap*");
    return name_in(frame->file, "*runpy.py <frozen* */_pytest/* */pluggy/* */unittest/* */bin/pytest "
                                "*/pytest/__main__.py */pytest_jostle/* */concurrent/futures/thread.py");
}

// Whether the frames from `start` up to the signal frame at `end` report a crash, rather than have one. A
// handler for a profiling or timer signal that faults is the culprit, and stays.
static bool is_crash_handler(const struct stack *stack, size_t start, size_t end) {
    bool raises = false;
    for (size_t i = start; i < end; i++) {
        const struct frame *frame = &stack->items[i];
        if (frame->reporter || frame_is_crash_handler(frame))
            return true;
        if (name_in(frame->function, "malloc_printerr* *__assert_* __libc_message* *FatalError*"))
            return false;
        raises |= name_in(frame->function, raisers);
    }
    return raises &&
           !lower_name_in(stack->items[end - 1].function, "*prof* *alarm* *alrm* *timer* *sampl* *tick*");
}

size_t stack_first_that_matters(const struct stack *stack) {
    enum { DEEPEST_HANDLER = 24 };
    size_t start = 0;
    for (size_t i = 0; i < stack->count && i < start + DEEPEST_HANDLER; i++)
        if (frame_is_signal(&stack->items[i]) && is_crash_handler(stack, start, i))
            start = i + 1;
    // A nameless frame between libc and the C++ library is one of that library's static helpers.
    for (size_t i = start + 1; i + 1 < stack->count && !frame_matters(&stack->items[i - 1]); i++)
        if (!stack->items[i].function &&
            name_in(stack->items[i + 1].function, "std::mutex::* std::recursive_mutex::* __gnu_cxx::*"))
            start = i + 1;
    // Some unwinders leave the signal frame out, so a handler on top is also known by its name alone.
    for (size_t i = start; i < stack->count; i++)
        if (frame_matters(&stack->items[i]) &&
            (is_python_frame(&stack->items[i]) || !names_crash_handler(stack->items[i].function)))
            return i;
    return 0;
}
