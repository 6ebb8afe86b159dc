pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# One cmocka program for each file in unit/.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
get_target_property(parts jostle LINK_LIBRARIES)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${parts} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()
target_sources(test_aarch64_decode PRIVATE ${PROJECT_SOURCE_DIR}/src/runtime/arch/aarch64/decode.c)
target_compile_definitions(test_aarch64_decode PRIVATE RUNTIME_DEFINES_BUILTINS)

add_executable(print_tables print_tables.c)
target_link_libraries(print_tables PRIVATE jostle_model)

add_subdirectory(programs)

if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz)
endif()

add_subdirectory(preemption)

# The tests build these extensions as a user would. This gives each a compile command for the linter.
find_package(Python3 QUIET COMPONENTS Interpreter Development.Module)
if(Python3_Development.Module_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS audit/*.c data/slab/*.c data/lasting/*.c data/pytest/*.c data/world/*.c hangs/*.c)
  add_library(extension_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  # CPython fixes the parameters of a method, and leaves most members of a definition zero.
  target_compile_options(extension_sources PRIVATE -Wno-unused-parameter -Wno-missing-field-initializers)
  target_include_directories(extension_sources SYSTEM PRIVATE ${Python3_INCLUDE_DIRS})
endif()

# Likewise for programs that the tests build in other ways.
file(GLOB sources CONFIGURE_DEPENDS data/released/project/*.c data/toolchains/*.c)
add_library(test_sources OBJECT EXCLUDE_FROM_ALL ${sources})

# Likewise for arm64's files, so that CI on x86-64 at least compiles them. scripts/lint installs the headers.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/runtime/arch/aarch64/*.c preemption/*_aarch64.c)
add_library(aarch64_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(aarch64_sources PRIVATE --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include)
