# Finds the libraries that Jostle cannot be built without, and names all that are missing at once.

find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
  pkg_check_modules(LIBDW IMPORTED_TARGET libdw libelf)
endif()
# Static, and free of libstdc++: it is only for its demanglers.
find_library(LIBIBERTY libiberty.a)
find_library(LIBYAML NAMES libyaml.a yaml)

set(checks PKG_CONFIG_FOUND JANSSON_FOUND LIBDW_FOUND LIBIBERTY LIBYAML)
set(debian_packages pkg-config libjansson-dev libdw-dev libiberty-dev libyaml-dev)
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
