# Compilers and their flags.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(SLOTFEED_WITH_CUDA 0)
if(SLOTFEED_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(SLOTFEED_WITH_CUDA 1)
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;80-real;90" CACHE STRING "GPU generations to build for")
    set(CMAKE_CUDA_STANDARD 17)
    set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
    enable_language(CXX CUDA)
    find_package(CUDAToolkit 12.5 REQUIRED)
  endif()
endif()

add_compile_definitions(_GNU_SOURCE SF_WITH_CUDA=${SLOTFEED_WITH_CUDA}
                        SF_VERSION="${PROJECT_VERSION}")

# No fused multiply-add, so that both back ends round alike.
set(c_flags -Wall -Wextra -Wshadow -Wno-unused-parameter -ffp-contract=off)
set(cuda_flags --fmad=false -lineinfo -Xcompiler=-Wall)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND c_flags -march=x86-64-v2)
endif()
if(SLOTFEED_WERROR)
  list(APPEND c_flags -Werror)
  list(APPEND cuda_flags -Werror=all-warnings)
endif()
if(SLOTFEED_SANITIZE)
  list(APPEND c_flags -fsanitize=${SLOTFEED_SANITIZE} -fno-sanitize-recover=all
       -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${SLOTFEED_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
