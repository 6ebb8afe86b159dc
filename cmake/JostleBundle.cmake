# Runs at install time.

# Copies the licence of the Debian package that holds LIBRARY, where there is one.
function(jostle_bundle_licence library)
  get_filename_component(name ${library} NAME)
  execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:, ]+" package "${owner}")
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    file(INSTALL ${licence} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/jostle/bundled/licences RENAME ${package})
  endif()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

# jostle_bundle(FOLDER EXECUTABLES|LIBRARIES FILE): copies what FILE needs, other than the C library.
function(jostle_bundle folder)
  file(GET_RUNTIME_DEPENDENCIES ${ARGN} RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util|gcc_s)\\.so")
  foreach(library ${libraries})
    get_filename_component(name ${library} NAME)
    file(REAL_PATH ${library} content) # A wheel cannot hold a link.
    file(INSTALL ${content} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/jostle/bundled/${folder} RENAME ${name})
    jostle_bundle_licence(${content})
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()
