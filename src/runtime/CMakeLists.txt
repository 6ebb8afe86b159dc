file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/src/model/*.c)
list(FILTER portable_sources EXCLUDE REGEX /src/runtime/arch/)
file(GLOB preemption_sources CONFIGURE_DEPENDS arch/*.c arch/${CMAKE_SYSTEM_PROCESSOR}/*.[cS])
list(FILTER preemption_sources EXCLUDE REGEX /stepping.c$)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND portable_sources base/jump_aarch64.S)
endif()

# jostle_runtime(NAME TYPE PREEMPTION): the runtime as a library of this type.
function(jostle_runtime name type preemption)
  if(preemption AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    add_library(${name} ${type} ${preemption_sources} ${portable_sources})
  elseif(preemption AND ZYDIS)
    add_library(${name} ${type} ${preemption_sources} ${portable_sources})
    target_link_libraries(${name} PUBLIC ${ZYDIS})
  else()
    add_library(${name} ${type} ${portable_sources})
  endif()
  if(NOT type STREQUAL SHARED)
    target_compile_definitions(${name} PRIVATE RUNTIME_IS_LINKED)
  endif()
  # Never instrumented, whatever CFLAGS say. Cancellation and C++ exceptions unwind through its wrappers.
  target_compile_options(${name} PRIVATE -O2 -fno-sanitize=all -U_FORTIFY_SOURCE -fvisibility=hidden -fno-builtin
    -fno-omit-frame-pointer -fasynchronous-unwind-tables -fno-strict-aliasing -fno-stack-protector)
  target_link_libraries(${name} PUBLIC m ${CMAKE_DL_LIBS} pthread)
  foreach(part main loading finalizers stress leaks blame gil interrupts narrow_faults)
    jostle_embed(${name} boot_${part} ${PROJECT_SOURCE_DIR}/python/boot/${part}.py)
  endforeach()
endfunction()

jostle_runtime(jostle-runtime SHARED ON)
target_link_options(jostle-runtime PRIVATE -static-libgcc -Wl,-z,now -Wl,--as-needed -Wl,--no-undefined)
set_target_properties(jostle-runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${JOSTLE_LIB_DIR})

jostle_runtime(jostle_linked_runtime OBJECT ON)

# For libFuzzer harnesses; harnesses/ adds the host. A fuzzer's bytes must never place a breakpoint.
jostle_runtime(jostle_hosted_runtime OBJECT OFF)
target_compile_definitions(jostle_hosted_runtime PRIVATE RUNTIME_IS_HOSTED)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(jostle_hosted_runtime PRIVATE arch/x86_64/stepping.c)
endif()
jostle_embed(jostle_hosted_runtime boot_harness ${PROJECT_SOURCE_DIR}/python/boot/harness.py)
