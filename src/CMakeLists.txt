jostle_part(util PkgConfig::JANSSON)
# Static, and free of libstdc++: it is only for its demanglers.
find_library(LIBIBERTY libiberty.a REQUIRED)
jostle_part(triage jostle_util ${LIBIBERTY})
jostle_part(report jostle_triage m)
jostle_embed(jostle_report report_page_style ${CMAKE_CURRENT_SOURCE_DIR}/report/html/style.css)

file(GLOB commands CONFIGURE_DEPENDS cli/*.c)
add_executable(jostle ${commands})
target_link_libraries(jostle PRIVATE jostle_report jostle_triage jostle_util)
set_target_properties(jostle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOSTLE_BIN_DIR})
