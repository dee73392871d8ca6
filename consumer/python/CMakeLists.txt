# Leaves the package, complete and relocatable, in python/ of the build folder.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  set(reason "it needs Python 3.10 or later, with its headers (apt-get install python3-dev)")
  if(SKBUILD)
    message(FATAL_ERROR "Cannot build the Python package: ${reason}.")
  endif()
  message(NOTICE "Not building the Python package: ${reason}.")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/slotfeed)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(slotfeed_native MODULE ${sources})
set_target_properties(slotfeed_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(slotfeed_native PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
target_link_libraries(slotfeed_native PRIVATE Python::Module sf_consumer)
# Our CUDA runtime stays hidden, so that it cannot clash with a framework's.
target_link_options(slotfeed_native PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

set(copies)
function(slotfeed_add_to_package source name)
  add_custom_command(OUTPUT ${package}/${name} DEPENDS ${source}
                     COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${name})
  set(copies ${copies} ${package}/${name} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/slotfeed
     slotfeed/*.py slotfeed/*.pyi slotfeed/py.typed)
foreach(name IN LISTS modules)
  slotfeed_add_to_package(${CMAKE_CURRENT_SOURCE_DIR}/slotfeed/${name} ${name})
endforeach()
slotfeed_add_to_package($<TARGET_FILE:slotfeed_cli> bin/slotfeed)

add_custom_target(slotfeed_python ALL DEPENDS ${copies})
add_dependencies(slotfeed_python slotfeed_native)

if(SKBUILD)
  install(TARGETS slotfeed_native DESTINATION slotfeed COMPONENT python)
  install(PROGRAMS ${package}/bin/slotfeed DESTINATION slotfeed/bin COMPONENT python)
endif()
