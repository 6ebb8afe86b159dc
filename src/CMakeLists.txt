jostle_part(util PkgConfig::JANSSON)
# Static, and free of libstdc++: it is only for its demanglers.
find_library(LIBIBERTY libiberty.a REQUIRED)
jostle_part(triage jostle_util ${LIBIBERTY})

file(GLOB commands CONFIGURE_DEPENDS cli/*.c)
add_executable(jostle ${commands})
target_link_libraries(jostle PRIVATE jostle_triage jostle_util)
set_target_properties(jostle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_BIN_DIR})
