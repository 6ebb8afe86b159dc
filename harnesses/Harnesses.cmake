# The library behind <jostle/harness.h>, and Jostle's own libFuzzer harnesses.

# The runtime and the host become one object, whose private names are local and so never meet a user's.
file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
target_sources(jostle_hosted_runtime PRIVATE ${host_sources})
set(script ${CMAKE_CURRENT_SOURCE_DIR}/host/one_section.ld)
add_custom_command(OUTPUT harness.o
  COMMAND ${CMAKE_LINKER} -r -T ${script} -o harness.o $<TARGET_OBJECTS:jostle_hosted_runtime>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden harness.o
  DEPENDS jostle_hosted_runtime $<TARGET_OBJECTS:jostle_hosted_runtime> ${script}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(jostle-harness STATIC ${CMAKE_CURRENT_BINARY_DIR}/harness.o)
set_target_properties(jostle-harness PROPERTIES LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${JOSTLE_LIB_DIR})
install(TARGETS jostle-harness ARCHIVE DESTINATION lib/jostle)

# python_fuzzer(SANITIZER FLAG...): runs any Python harness under libFuzzer, if this compiler has the runtimes.
function(python_fuzzer sanitizer)
  set(CMAKE_REQUIRED_LINK_OPTIONS -fsanitize=fuzzer ${ARGN})
  check_c_source_compiles("int LLVMFuzzerTestOneInput(const char *b, unsigned long n) { return 0; }"
    HAVE_${sanitizer}_FUZZER)
  if(NOT HAVE_${sanitizer}_FUZZER)
    return()
  endif()
  set(program jostle-fuzzer-${sanitizer})
  add_executable(${program} python_target.c)
  target_link_libraries(${program} PRIVATE jostle-harness m ${CMAKE_DL_LIBS} pthread)
  target_link_options(${program} PRIVATE -fsanitize=fuzzer ${ARGN} -rdynamic -Wl,-u,LLVMFuzzerTestOneInput)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_LIB_DIR})
  add_dependencies(jostle ${program})
  install(TARGETS ${program} DESTINATION lib/jostle)
endfunction()

if(NOT JOSTLE_FUZZING_ENGINE)
  # libFuzzer's C++ library stays private, since an extension may need a newer one. TSan cannot be linked so.
  set(private_library -static-libgcc -static-libstdc++ -Wl,--exclude-libs,libstdc++.a)
  python_fuzzer(none ${private_library})
  python_fuzzer(address -fsanitize=address,undefined ${private_library})
  python_fuzzer(thread -fsanitize=thread)
endif()

if(JOSTLE_FUZZING_ENGINE)
  enable_language(CXX)
  # OSS-Fuzz wants to see its sanitizer at work in the target itself, and a Python target's own code is in its
  # extensions. So the code that parses and mutates inputs is checked too, though it gives no coverage.
  if("$ENV{SANITIZER}" STREQUAL address)
    set_source_files_properties(host/mutator.c host/feedback.c ${PROJECT_SOURCE_DIR}/src/model/tape.c
      ${PROJECT_SOURCE_DIR}/src/model/mutate.c
      TARGET_DIRECTORY jostle_hosted_runtime PROPERTIES COMPILE_OPTIONS
      # With dead stripping ASan's constructors are in section groups, which one_section.ld would break.
      "-fsanitize=address;-fno-sanitize-address-globals-dead-stripping")
  endif()
elseif(NOT JOSTLE_BUILD_TESTS)
  return()
endif()
find_package(Python3 QUIET COMPONENTS Interpreter Development.Embed)
if(NOT Python3_Development.Embed_FOUND OR NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
  return()
endif()

# own_harness(NAME SPECIMEN [DEFINITION]): the targets harness-NAME[-fixed]-SANITIZER, built only on demand.
function(own_harness name specimen)
  set(targets ${PROJECT_SOURCE_DIR}/targets)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${targets}/${specimen})
  list(FILTER sources INCLUDE REGEX "\\.[cS]$")
  string(REPLACE - _ file ${name})
  foreach(sanitizer address thread)
    foreach(twin "" -fixed)
      set(program ${name}${twin}-${sanitizer})
      jostle_add_harness(harness-${program} ${file}.c objects.c ${sources} SANITIZER ${sanitizer} PYTHON
        EXCLUDE_FROM_ALL)
      target_include_directories(harness-${program} PRIVATE ${targets})
      target_compile_definitions(harness-${program} PRIVATE ${ARGN} $<$<BOOL:${twin}>:FIXED>)
      target_compile_options(harness-${program} PRIVATE $<$<COMPILE_LANGUAGE:ASM>:-Qunused-arguments>)
      set_target_properties(harness-${program} PROPERTIES OUTPUT_NAME ${program}
        RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_LIB_DIR}/harnesses)
    endforeach()
  endforeach()
endfunction()

# The build for OSS-Fuzz compiles this for each of a user's workloads. Here it serves the tests and the linter.
jostle_add_harness(harness-python-function python_function.c PYTHON EXCLUDE_FROM_ALL)
target_compile_definitions(harness-python-function PRIVATE MODULE="workload" FUNCTION="scenario")

own_harness(allocator heap_race/heap.c)
own_harness(gc-tracking heap_race/*)
# The engine has two bugs. Each harness keeps one.
own_harness(finalizer engine/* FIXED_OPERATOR)
own_harness(engine-callbacks engine/* FIXED_HANDLE)
own_harness(graph-teardown deep_teardown/*)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  own_harness(signal-sampling signal_unwind/*)
endif()

if(JOSTLE_BUILD_TESTS)
  jostle_add_harness(harness-oracles ${PROJECT_SOURCE_DIR}/tests/harnesses/oracles.c PYTHON EXCLUDE_FROM_ALL)
endif()
