# find_package(Jostle) gives:
#   Jostle::jostle     the command, for add_test() and add_custom_command()
#   Jostle::headers    <jostle/...>
#   Jostle_PYTHON_DIR  for PYTHONPATH: the jostle package and the pytest plugin
# and the functions of JostleFunctions.cmake.

get_filename_component(Jostle_PREFIX ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(Jostle_PYTHON_DIR ${Jostle_PREFIX}/lib/jostle/python)

if(NOT TARGET Jostle::jostle)
  add_executable(Jostle::jostle IMPORTED)
  set_target_properties(Jostle::jostle PROPERTIES IMPORTED_LOCATION ${Jostle_PREFIX}/bin/jostle)
  add_library(Jostle::headers INTERFACE IMPORTED)
  set_target_properties(Jostle::headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${Jostle_PREFIX}/include)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/JostleFunctions.cmake)
