# Libraries from the system's packages, each as a target deps::NAME.
find_package(Threads REQUIRED)

# Debian's iniparser and Random123 have no pkg-config or CMake file, so all are found alike.
set(missing_packages)
function(slotfeed_dependency name header)
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  find_path(${name}_INCLUDE_DIR ${header})
  target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
  if(ARGN)
    find_library(${name}_LIBRARY NAMES ${ARGN})
    target_link_libraries(deps::${name} INTERFACE ${${name}_LIBRARY})
  endif()
  if(NOT ${name}_INCLUDE_DIR OR (ARGN AND NOT ${name}_LIBRARY))
    set(missing_packages "${missing_packages} lib${name}-dev" PARENT_SCOPE)
  endif()
endfunction()

# Archives first: the command then runs without these packages. Debian has none of ISA-L or
# of libsystemd.
slotfeed_dependency(uring liburing.h liburing.a uring)
slotfeed_dependency(iniparser iniparser/iniparser.h libiniparser.a iniparser)
slotfeed_dependency(jansson jansson.h libjansson.a jansson)
slotfeed_dependency(xxhash xxhash.h libxxhash.a xxhash)
slotfeed_dependency(zstd zstd.h libzstd.a zstd)
slotfeed_dependency(isal isa-l/igzip_lib.h libisal.a isal)
slotfeed_dependency(event event2/http.h libevent.a event)
slotfeed_dependency(systemd systemd/sd-daemon.h systemd)
slotfeed_dependency(random123 Random123/philox.h)
if(SLOTFEED_TESTS)
  slotfeed_dependency(cmocka cmocka.h cmocka)
  slotfeed_dependency(z zlib.h libz.a z) # libz-dev is zlib1g-dev
endif()

if(missing_packages)
  message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install${missing_packages}")
endif()
