# The Parquet module. Debian has no Arrow, so it is built on the libraries in Arrow's own wheel,
# pyarrow, and they are copied beside it. Only a producer loads them, never a trainer.
set(SLOTFEED_ARROW_PYTHON "" CACHE FILEPATH "A Python with pyarrow, if not the one being built for")
set(python ${SLOTFEED_ARROW_PYTHON} ${Python_EXECUTABLE} python3)
list(GET python 0 python)
execute_process(
  COMMAND ${python} -c "import importlib.util as u; print(u.find_spec('pyarrow').origin)"
  OUTPUT_VARIABLE pyarrow ERROR_QUIET)
cmake_path(GET pyarrow PARENT_PATH pyarrow)
file(GLOB libraries ${pyarrow}/libparquet.so.* ${pyarrow}/libarrow.so.*)
include(CheckLanguage)
check_language(CXX)
if(NOT pyarrow OR NOT libraries OR NOT CMAKE_CXX_COMPILER)
  message(NOTICE "Building without Parquet: it needs a C++ compiler, and pyarrow in ${python}.")
  return()
endif()
enable_language(CXX)

# A folder of its own, where no other program finds this Arrow.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/slotfeed)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(slotfeed_parquet MODULE ${sources})
target_compile_features(slotfeed_parquet PRIVATE cxx_std_20)
target_compile_options(slotfeed_parquet PRIVATE -Wall -fvisibility=hidden
                                                $<$<BOOL:${SLOTFEED_WERROR}>:-Werror>)
target_include_directories(slotfeed_parquet PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(slotfeed_parquet SYSTEM PRIVATE ${pyarrow}/include)
target_link_libraries(slotfeed_parquet PRIVATE ${libraries})
set_target_properties(slotfeed_parquet PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_dependencies(slotfeed_cli slotfeed_parquet)

file(COPY ${libraries} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(GLOB licences ${pyarrow}-*.dist-info/licenses/*)
file(COPY ${licences} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/arrow-licences)

install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} DESTINATION lib COMPONENT parquet)

# The Python package has a command of its own, and shares these files with the other.
if(TARGET slotfeed_python)
  set(folder ${PROJECT_BINARY_DIR}/python/slotfeed/lib/slotfeed)
  list(TRANSFORM libraries REPLACE .*/ "" OUTPUT_VARIABLE names)
  add_custom_target(slotfeed_parquet_in_package
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND cp -flR libslotfeed_parquet.so ${names} arrow-licences ${folder}
    WORKING_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  add_dependencies(slotfeed_parquet_in_package slotfeed_parquet)
  add_dependencies(slotfeed_python slotfeed_parquet_in_package)
  if(SKBUILD)
    install(DIRECTORY ${folder} DESTINATION slotfeed/lib COMPONENT python)
  endif()
endif()
