cmake_minimum_required(VERSION 3.20)
include(cmake/JostleCompiler.cmake)
project(Jostle VERSION 0.1.0 LANGUAGES C ASM)

option(JOSTLE_BUILD_TESTS "Build the unit tests and the programs that the tests run" ${PROJECT_IS_TOP_LEVEL})
option(JOSTLE_WARNINGS_ARE_ERRORS "Stop at a compiler warning" $ENV{CI})
option(JOSTLE_BUNDLE_LIBRARIES "Install copies of the shared libraries that Jostle needs" ON)
option(JOSTLE_ONLY_HARNESSES "Build only what libFuzzer harnesses need, which takes no other library" OFF)
option(JOSTLE_FOR_RELEASE "Refuse to go without any part, or any library's licence; scripts/wheel sets it" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE JOSTLE_VERSION="${PROJECT_VERSION}")
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${JOSTLE_WARNINGS_ARE_ERRORS}>>:-Werror>")
include_directories(include src)

# The build folder has the layout of an installation, so the tool finds its parts one way: beside itself.
set(JOSTLE_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(JOSTLE_LIB_DIR ${PROJECT_BINARY_DIR}/lib/jostle)

include(cmake/JostleParts.cmake)

if(JOSTLE_ONLY_HARNESSES)
  set(JOSTLE_BUILD_TESTS OFF)
  add_custom_target(jostle) # Other targets attach themselves to the command.
  add_subdirectory(src/runtime)
  add_subdirectory(harnesses)
  return()
endif()

include(cmake/JostleDependencies.cmake)
add_subdirectory(src)
add_subdirectory(harnesses)
include(cmake/JostleInstall.cmake)

if(JOSTLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(targets)
  add_subdirectory(tests)
  # OSS-Fuzz's build compiles this. Here it gets a compile command for the linter.
  add_library(presets_source OBJECT EXCLUDE_FROM_ALL oss-fuzz/presets.c)
endif()
