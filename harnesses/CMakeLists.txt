include(CheckCSourceCompiles)

# jostle_driver(SANITIZER FLAGS): embedded Python under a sanitizer, if this compiler has its runtime.
function(jostle_driver sanitizer flags)
  set(CMAKE_REQUIRED_FLAGS ${flags})
  check_c_source_compiles("int main(void) { return 0; }" HAVE_${sanitizer}_SANITIZER)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT HAVE_${sanitizer}_SANITIZER)
    return()
  endif()
  add_executable(jostle-driver-${sanitizer} driver.c)
  target_link_libraries(jostle-driver-${sanitizer} PRIVATE jostle_linked_runtime)
  # Extensions find the sanitizer and our wrappers among the driver's exported symbols.
  target_link_options(jostle-driver-${sanitizer} PRIVATE ${flags} -rdynamic -static-libgcc)
  set_target_properties(jostle-driver-${sanitizer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_LIB_DIR})
  add_dependencies(jostle jostle-driver-${sanitizer})
endfunction()

jostle_driver(address -fsanitize=address,undefined)
jostle_driver(thread -fsanitize=thread)

include(${PROJECT_SOURCE_DIR}/cmake/JostleFunctions.cmake)
include(Harnesses.cmake)
