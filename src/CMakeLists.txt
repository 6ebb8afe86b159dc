jostle_part(util PkgConfig::JANSSON)

file(GLOB commands CONFIGURE_DEPENDS cli/*.c)
add_executable(jostle ${commands})
target_link_libraries(jostle PRIVATE jostle_util)
set_target_properties(jostle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_BIN_DIR})
