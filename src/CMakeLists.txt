jostle_part(util PkgConfig::JANSSON)
jostle_part(triage jostle_util ${LIBIBERTY})
jostle_part(report jostle_triage m)
jostle_embed(jostle_report report_page_style ${CMAKE_CURRENT_SOURCE_DIR}/report/html/style.css)

jostle_part(tape)
jostle_part(search jostle_tape jostle_triage PkgConfig::LIBDW m)

jostle_part(nightly jostle_report jostle_search ${LIBYAML})

add_subdirectory(runtime)

add_library(jostle-instrument STATIC instrument/callbacks.c)
set_target_properties(jostle-instrument PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${JOSTLE_LIB_DIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/jostle ${PROJECT_BINARY_DIR}/include/jostle SYMBOLIC)
file(MAKE_DIRECTORY ${JOSTLE_LIB_DIR}/python)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/jostle ${JOSTLE_LIB_DIR}/python/jostle SYMBOLIC)

file(GLOB commands CONFIGURE_DEPENDS cli/*.c)
add_executable(jostle ${commands})
target_link_libraries(jostle PRIVATE jostle_nightly jostle_report jostle_search jostle_triage jostle_util)
add_dependencies(jostle jostle-runtime jostle-instrument)
set_target_properties(jostle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_BIN_DIR})
