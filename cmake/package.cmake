# Two Debian packages: slotfeed, and slotfeed-parquet with Arrow's libraries, which are much larger.
set(CPACK_GENERATOR DEB)
# The project has no address. Whoever hands a package on gives theirs, as docs/operations.md says.
set(CPACK_PACKAGE_CONTACT "The slotfeed project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${summary})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_COMPONENTS_ALL main)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME slotfeed)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The service, its command, and the C library with its headers.")
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS "procps, systemd | systemd-standalone-sysusers")
set(CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA conf/debian/*)
# `cmake --install` must not write over an operator's file. dpkg knows better.
install(FILES conf/systemd/slotfeed.ini DESTINATION /etc/slotfeed EXCLUDE_FROM_ALL)

if(TARGET slotfeed_parquet)
  list(APPEND CPACK_COMPONENTS_ALL parquet)
  set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS slotfeed-parquet)
  set(CPACK_DEBIAN_PARQUET_DESCRIPTION "The module that reads Parquet, with Apache Arrow.")
  set(CPACK_DEBIAN_PARQUET_PACKAGE_DEPENDS "slotfeed (= ${PROJECT_VERSION})")
endif()

include(CPack)
