# Prefers clang, whose sanitizers the drivers need, unless a compiler was named. Include it before project().

# Under pip, CC is always set: if not by the user, then to the compiler that built Python.
if(NOT SKBUILD)
  set(JOSTLE_GIVEN_CC "$ENV{CC}")
endif()
if(NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT JOSTLE_GIVEN_CC)
  set(names clang-19)
  foreach(version RANGE 30 15 -1)
    list(APPEND names clang-${version})
  endforeach()
  find_program(JOSTLE_CLANG NAMES ${names} clang)
  if(JOSTLE_CLANG)
    set(CMAKE_C_COMPILER ${JOSTLE_CLANG})
  endif()
endif()
