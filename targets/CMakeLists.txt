add_subdirectory(patterns)

# scripts/reproduce builds the specimens, for the interpreter that the user names. This gives their files
# compile commands for the linter.
find_package(Python3 QUIET COMPONENTS Interpreter Development.Module)
if(Python3_Development.Module_FOUND)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS heap_race/*.c signal_unwind/*.c engine/*.c deep_teardown/*.c oracles/*.c)
  add_library(specimen_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(specimen_sources SYSTEM PRIVATE ${Python3_INCLUDE_DIRS})
endif()

# For `scripts/trial prove`.
add_library(fail_malloc MODULE EXCLUDE_FROM_ALL trial/fail_malloc.c)
set_target_properties(fail_malloc PROPERTIES C_VISIBILITY_PRESET default)
