# The installation. It has the build folder's layout, and can be moved as a whole.
include(CMakePackageConfigHelpers)

set(loaded_into_targets jostle-runtime)
foreach(driver jostle-driver-address jostle-driver-thread)
  if(TARGET ${driver})
    list(APPEND loaded_into_targets ${driver})
  endif()
endforeach()

install(TARGETS jostle DESTINATION bin)
install(TARGETS ${loaded_into_targets} jostle-instrument DESTINATION lib/jostle)
install(DIRECTORY include/jostle DESTINATION include)
install(DIRECTORY python/jostle python/pytest_jostle DESTINATION lib/jostle/python PATTERN __pycache__ EXCLUDE)

if(JOSTLE_FOR_RELEASE)
  foreach(part driver-address driver-thread fuzzer-none fuzzer-address fuzzer-thread)
    if(NOT TARGET jostle-${part})
      message(FATAL_ERROR "A release needs jostle-${part}, which this compiler cannot link")
    endif()
  endforeach()
  # Old systems' libstdc++ is too old for libFuzzer. The static one must come after TSan, which has its own guards.
  target_link_options(jostle-fuzzer-thread PRIVATE -nostdlib++ -static-libgcc LINKER:--exclude-libs,libstdc++.a)
  target_link_libraries(jostle-fuzzer-thread PRIVATE -l:libstdc++.a)
endif()

write_basic_package_version_file(JostleConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/JostleConfig.cmake cmake/JostleFunctions.cmake ${PROJECT_BINARY_DIR}/JostleConfigVersion.cmake
  DESTINATION lib/cmake/Jostle)

if(JOSTLE_BUNDLE_LIBRARIES)
  # Two folders, so that a target can never pick up the supervisor's zlib in place of its own.
  set_property(TARGET jostle APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib/jostle/bundled/supervisor)
  set_property(TARGET ${loaded_into_targets} APPEND PROPERTY INSTALL_RPATH $ORIGIN/bundled/runtime)
  # Otherwise CMake reserves room with empty entries, and the loader would search the working folder.
  # A release is never run from its build folder, and must not name the folders that it was linked in.
  if(NOT JOSTLE_FOR_RELEASE)
    set_target_properties(jostle ${loaded_into_targets} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
      INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  # RPATH, unlike RUNPATH, also serves the libraries' own dependencies.
  target_link_options(jostle PRIVATE LINKER:--disable-new-dtags)
  install(CODE "set(JOSTLE_FOR_RELEASE ${JOSTLE_FOR_RELEASE})")
  install(SCRIPT cmake/JostleBundle.cmake)
  install(CODE "jostle_bundle(supervisor EXECUTABLES [[$<TARGET_FILE:jostle>]])")
  install(CODE "jostle_bundle(runtime LIBRARIES [[$<TARGET_FILE:jostle-runtime>]])")

  # What is linked statically. GCC's libraries have their licences with their shared forms.
  set(linked_in ${LIBIBERTY} ${LIBYAML} ${LIBGMIME})
  foreach(name libgcc_s.so.1 libstdc++.so.6 libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.a)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE path
      OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(IS_ABSOLUTE ${path} OR JOSTLE_FOR_RELEASE)
      list(APPEND linked_in ${path})
    endif()
  endforeach()
  foreach(library ${linked_in})
    install(CODE "jostle_bundle_licence([[${library}]])")
  endforeach()
endif()
