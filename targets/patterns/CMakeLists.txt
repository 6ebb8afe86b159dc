# patterns/NAME and patterns/NAME-fixed in the build folder, optimized whatever the build type. Those in
# patterns/deep need several switches, and those in patterns/weak a store buffer.
find_package(Threads REQUIRED)
add_compile_options(-O2 -g)

add_library(pattern_common OBJECT pattern.c)
target_link_libraries(pattern_common PUBLIC Threads::Threads)
add_custom_target(patterns)

# add_patterns(FOLDER NAME...)
function(add_patterns folder)
  foreach(name ${ARGN})
    string(REPLACE "-" "_" stem ${name})
    foreach(program ${name} ${name}-fixed)
      add_executable(pattern-${program} ${folder}/${stem}.c)
      target_link_libraries(pattern-${program} PRIVATE pattern_common)
      set_target_properties(pattern-${program} PROPERTIES OUTPUT_NAME ${program}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/patterns/${folder})
      add_dependencies(patterns pattern-${program})
    endforeach()
    target_compile_definitions(pattern-${name}-fixed PRIVATE FIXED)
  endforeach()
endfunction()

add_patterns(. order-violation atomicity-violation two-stage lost-wakeup lock-order aba)
add_patterns(deep stale-length peterson shared-stack lossy-counter double-collect)
add_patterns(weak dekker)
