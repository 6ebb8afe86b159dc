# programs/NAME in the build folder, for each source here. Its argument names the scenario to run.
enable_language(CXX)
find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
add_custom_target(programs)

add_library(program_common OBJECT common/scenario.c)
target_link_libraries(program_common PUBLIC Threads::Threads)

function(add_program name source)
  add_executable(program-${name} ${source})
  target_link_libraries(program-${name} PRIVATE program_common ${ARGN})
  set_target_properties(program-${name} PROPERTIES OUTPUT_NAME ${name} CXX_STANDARD 20)
  add_dependencies(programs program-${name})
endfunction()

foreach(name locks waits threads time io signals spinning stuck)
  add_program(${name} ${name}.c)
endforeach()
add_program(standard standard.cc)

# A library that starts a thread and sets fork handlers as it is loaded, before Jostle's own constructor runs.
add_library(program_pool SHARED common/pool.c)
target_link_libraries(program_pool PRIVATE Threads::Threads)
add_program(pooled pooled.c program_pool)

# With OpenMP by gcc's runtime, which makes its futex calls inline. The program calls it as gcc's code would.
add_program(openmp openmp.c -l:libgomp.so.1)

add_library(program_fixed_personality SHARED common/fixed_personality.c)
set_target_properties(program_fixed_personality PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(programs program_fixed_personality)
