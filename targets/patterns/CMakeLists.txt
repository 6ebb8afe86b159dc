# patterns/NAME and patterns/NAME-fixed in the build folder, optimized whatever the build type.
find_package(Threads REQUIRED)
add_compile_options(-O2 -g)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/patterns)

add_library(pattern_common OBJECT pattern.c)
target_link_libraries(pattern_common PUBLIC Threads::Threads)
add_custom_target(patterns)

foreach(name order-violation atomicity-violation two-stage lost-wakeup lock-order aba)
  string(REPLACE "-" "_" stem ${name})
  foreach(program ${name} ${name}-fixed)
    add_executable(pattern-${program} ${stem}.c)
    target_link_libraries(pattern-${program} PRIVATE pattern_common)
    set_target_properties(pattern-${program} PROPERTIES OUTPUT_NAME ${program})
    add_dependencies(patterns pattern-${program})
  endforeach()
  target_compile_definitions(pattern-${name}-fixed PRIVATE FIXED)
endforeach()
