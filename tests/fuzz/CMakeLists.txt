# One libFuzzer program for each fuzz_NAME.c here, and a test that runs a fixed number of inputs through it.
# The code under test is built again with coverage and sanitizers, so the file's first line names its parts:
#     // Parts: triage util
# Its seeds are the files in tests/data/NAME, if there are any.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzzers})
  get_filename_component(fuzzer ${source} NAME_WE)
  string(REPLACE fuzz_ "" name ${fuzzer})
  file(STRINGS ${source} parts REGEX "^// Parts: " LIMIT_COUNT 1)
  string(REPLACE "// Parts: " "" parts "${parts}")
  separate_arguments(parts)

  add_executable(${fuzzer} ${source})
  target_compile_options(${fuzzer} PRIVATE -fsanitize=fuzzer ${sanitizers})
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer ${sanitizers})
  foreach(part ${parts})
    if(NOT TARGET fuzzed_${part})
      add_library(fuzzed_${part} STATIC $<TARGET_PROPERTY:jostle_${part},SOURCES>)
      target_compile_options(fuzzed_${part} PRIVATE -O1 -fsanitize=fuzzer-no-link ${sanitizers})
      target_include_directories(fuzzed_${part} PRIVATE $<TARGET_PROPERTY:jostle_${part},INCLUDE_DIRECTORIES>)
      target_link_libraries(fuzzed_${part} PRIVATE jostle_${part})
    endif()
    target_link_libraries(${fuzzer} PRIVATE fuzzed_${part})
  endforeach()

  # Seeds named as files are only read. In a folder, libFuzzer would add to them.
  file(GLOB seeds CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/data/${name}/*)
  if(seeds)
    list(JOIN seeds "," seeds)
    set(seeds -seed_inputs=${seeds})
  endif()
  add_test(NAME ${fuzzer} COMMAND ${fuzzer} -runs=3000 -seed=1 -max_len=4096 ${seeds})
endforeach()
