# A stock program with one race, hidden behind whatever makes tracing or patching hard.
find_package(Threads REQUIRED)
add_library(preemption_plugin MODULE plugin.c)
add_executable(awkward awkward.c)
target_link_libraries(awkward PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
target_compile_definitions(awkward PRIVATE PLUGIN="$<TARGET_FILE:preemption_plugin>")
add_dependencies(awkward preemption_plugin)

add_executable(hidden hidden.c)
target_link_libraries(hidden PRIVATE Threads::Threads)

add_executable(buried buried.c)
target_link_libraries(buried PRIVATE Threads::Threads)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_executable(atomics_aarch64 atomics_aarch64.c)
  target_link_libraries(atomics_aarch64 PRIVATE Threads::Threads)
  target_compile_options(atomics_aarch64 PRIVATE -moutline-atomics -mbranch-protection=standard)
endif()
