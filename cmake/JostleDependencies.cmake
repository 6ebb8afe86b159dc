if(CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_LESS 15)
  message(FATAL_ERROR "${CMAKE_C_COMPILER} is clang ${CMAKE_C_COMPILER_VERSION}, and Jostle needs 15 or later. "
    "Install one, or set CC=gcc to build without the sanitizers.")
endif()

# Finds the libraries that Jostle cannot be built without, and names all that are missing at once.

find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
  pkg_check_modules(GLIB IMPORTED_TARGET glib-2.0>=2.52)
  pkg_check_modules(LIBDW IMPORTED_TARGET libdw libelf)
endif()
# Static, and free of libstdc++: it is only for its demanglers.
find_library(LIBIBERTY libiberty.a)
# Static where possible: its mail codecs need only GLib, and the shared library would bring in GnuPG.
find_library(LIBGMIME NAMES libgmime-3.0.a gmime-3.0)
find_path(GMIME_INCLUDE_DIR gmime/gmime-encodings.h PATH_SUFFIXES gmime-3.0)
find_library(LIBYAML NAMES libyaml.a yaml)

# Zydis 4 changed the decoder's interface.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(ZYDIS Zydis)
  find_path(ZYDIS_HEADERS Zydis/Zydis.h)
  if(ZYDIS AND ZYDIS_HEADERS)
    file(STRINGS ${ZYDIS_HEADERS}/Zydis/Zydis.h version REGEX "^#define ZYDIS_VERSION ")
    string(REGEX MATCH "0x[0-9A-Fa-f][0-9A-Fa-f][0-9A-Fa-f][0-9A-Fa-f]" major "${version}")
  endif()
  if(NOT major GREATER_EQUAL 4)
    set(ZYDIS OFF)
    if(JOSTLE_FOR_RELEASE)
      message(FATAL_ERROR "A release needs Zydis 4 or later (Debian: libzydis-dev)")
    endif()
    message(STATUS "Jostle: there is no Zydis 4 or later (Debian: libzydis-dev), so this build cannot stop a "
      "thread between two instructions. A wheel can.")
  endif()
endif()

set(checks PKG_CONFIG_FOUND JANSSON_FOUND LIBDW_FOUND GLIB_FOUND LIBGMIME LIBIBERTY LIBYAML)
set(debian_packages pkg-config libjansson-dev libdw-dev libglib2.0-dev libgmime-3.0-dev libiberty-dev libyaml-dev)
set(missing "")
foreach(check package IN ZIP_LISTS checks debian_packages)
  if(NOT ${check})
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "Jostle needs packages that were not found. On Debian or Ubuntu:\n  apt-get install${missing}\n"
    "Elsewhere, install their equivalents. A wheel from scripts/wheel needs none of them.")
endif()
