# Every *_test.c is one cmocka program, named after its path: shm/ring_test.c is shm_ring_test.
set(test_folder ${PROJECT_BINARY_DIR}/tests)
set(test_list "")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(sf_test_support STATIC ${support_sources})
target_link_libraries(sf_test_support PUBLIC sf_producer sf_consumer deps::cmocka deps::xxhash
                                             deps::jansson deps::z)

# A test's label is the back end that it needs. The back end is also its argument, if given.
function(slotfeed_register_test program)
  string(JOIN . name ${program} ${ARGN})
  string(JOIN " " line ${program} ${ARGN})
  set(label cpu ${ARGN})
  list(GET label -1 label)
  add_test(NAME ${name} COMMAND ${program} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 900)
  set(test_list "${test_list}${line}\n" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
list(FILTER test_sources EXCLUDE REGEX "^bench/")
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "\\.c$" "" program ${source})
  string(REPLACE / _ program ${program})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE sf_test_support)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${test_folder}/bin)
  add_dependencies(${program} slotfeed_cli)

  file(STRINGS ${source} takes_backend REGEX "^#include \"tests/support/backend\\.h\"")
  if(takes_backend)
    slotfeed_register_test(${program} cpu)
    slotfeed_register_test(${program} cuda)
  else()
    slotfeed_register_test(${program})
  endif()
endforeach()

# For running the programs where there is no CTest.
file(WRITE ${test_folder}/list.txt "${test_list}")

# Read by CTest when it starts, so that the caller's own setting wins.
file(WRITE ${test_folder}/environment.cmake
     "if(NOT DEFINED ENV{SLOTFEED_TEST_DATA})\n"
     "  set(ENV{SLOTFEED_TEST_DATA} \"${PROJECT_SOURCE_DIR}/../shared/data\")\n"
     "endif()\n")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${test_folder}/environment.cmake)

# Preloaded into a service, to make its disk slow.
add_library(slow_disk MODULE support/preload/slow_disk.c)
if(SLOTFEED_WITH_CUDA)
  add_library(nvtx_log MODULE support/preload/nvtx_log.c)
  target_link_libraries(nvtx_log PRIVATE CUDA::toolkit)
endif()

add_subdirectory(fuzz)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
