file(GLOB sources CONFIGURE_DEPENDS *.c table/*.c checkpoint/*.c)
add_library(sf_consumer_objects OBJECT ${sources})
target_include_directories(sf_consumer_objects PRIVATE include)
target_link_libraries(sf_consumer_objects PRIVATE sf_shm sf_kernels deps::xxhash deps::isal)

# For the command and the tests, which also use the layers beneath.
add_library(sf_consumer STATIC $<TARGET_OBJECTS:sf_consumer_objects>)
target_include_directories(sf_consumer PUBLIC include)
target_link_libraries(sf_consumer PUBLIC sf_shm sf_kernels deps::xxhash deps::isal ${CMAKE_DL_LIBS})

# For trainers. Our CUDA runtime stays hidden, so that it cannot clash with theirs.
add_library(slotfeed SHARED $<TARGET_OBJECTS:sf_consumer_objects>)
set_target_properties(slotfeed PROPERTIES VERSION ${PROJECT_VERSION}
                                          SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(slotfeed PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(slotfeed PRIVATE sf_shm sf_kernels deps::xxhash deps::isal ${CMAKE_DL_LIBS})
target_link_options(slotfeed PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/examples/CMakeLists.txt)
  add_subdirectory(examples)
endif()
