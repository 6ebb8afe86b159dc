# Helpers for building Jostle itself.

# jostle_part(NAME [LIBRARY...]): the static library jostle_NAME, from every C file under src/NAME.
function(jostle_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
  add_library(jostle_${name} STATIC ${sources})
  target_link_libraries(jostle_${name} PUBLIC ${ARGN})
endfunction()

# jostle_embed(TARGET SYMBOL FILE): FILE's text as `const char SYMBOL[]`, ended by a NUL.
function(jostle_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
  file(CONFIGURE OUTPUT ${source} CONTENT
    ".section .rodata\n.globl ${symbol}\n.hidden ${symbol}\n${symbol}:\n.incbin \"${file}\"\n.byte 0\n.section .note.GNU-stack,\"\",%progbits\n")
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()
