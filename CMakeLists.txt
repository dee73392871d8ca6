cmake_minimum_required(VERSION 3.22)
project(slotfeed VERSION 0.1.0 LANGUAGES C)

option(SLOTFEED_CUDA "Build the CUDA back end if nvcc is found" ON)
option(SLOTFEED_PYTHON "Build the Python package if Python's headers are found" ON)
option(SLOTFEED_PARQUET "Build the Parquet module if pyarrow is found" ON)
option(SLOTFEED_TESTS "Build the tests and benchmarks" ON)
option(SLOTFEED_WERROR "Treat warnings as errors" OFF)
set(SLOTFEED_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

# A static library of the sources in the given folders.
function(slotfeed_layer name)
  set(patterns)
  foreach(folder IN LISTS ARGN)
    list(APPEND patterns ${folder}/*.c)
    if(SLOTFEED_WITH_CUDA)
      list(APPEND patterns ${folder}/*.cu)
    endif()
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
endfunction()

# Each layer links only what it may use.
slotfeed_layer(sf_base base)
target_include_directories(sf_base PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sf_base PUBLIC Threads::Threads m PRIVATE deps::zstd deps::isal)

slotfeed_layer(sf_device kernels/device)
target_link_libraries(sf_device PUBLIC sf_base)
if(SLOTFEED_WITH_CUDA)
  target_link_libraries(sf_device PUBLIC CUDA::cudart_static)
endif()

slotfeed_layer(sf_kernels kernels/arrays kernels/graph kernels/parse kernels/gather kernels/transform
               kernels/cache kernels/dedup kernels/rows kernels/sample kernels/table kernels/walk
               kernels/topk)
target_link_libraries(sf_kernels PUBLIC sf_device PRIVATE deps::random123)

slotfeed_layer(sf_shm shm)
target_link_libraries(sf_shm PUBLIC sf_device)

slotfeed_layer(sf_config producer/config)
target_link_libraries(sf_config PUBLIC sf_base PRIVATE deps::iniparser)

slotfeed_layer(sf_producer producer/io producer/epoch producer/slots producer/graph
               producer/neighbors producer/parquet producer/walks producer/service producer/status)
target_link_libraries(sf_producer PUBLIC sf_config sf_shm sf_kernels deps::jansson
                      PRIVATE deps::uring deps::random123 deps::xxhash deps::zstd deps::isal
                              deps::event deps::systemd ${CMAKE_DL_LIBS})

add_subdirectory(consumer)
add_subdirectory(cli)
if(SLOTFEED_PYTHON)
  add_subdirectory(consumer/python)
endif()
if(SLOTFEED_PARQUET)
  add_subdirectory(producer/parquet/arrow)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
  include(cmake/package.cmake)
endif()
if(SLOTFEED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
