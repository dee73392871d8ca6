add_executable(slotfeed-generate generator/main.c generator/graphs.c generator/shapes.c)
target_link_libraries(slotfeed-generate PRIVATE sf_base)

add_executable(slotfeed-train train.c)
target_link_libraries(slotfeed-train PRIVATE slotfeed m)
if(SLOTFEED_WITH_CUDA)
  target_sources(slotfeed-train PRIVATE gpu_step.cu)
  target_link_libraries(slotfeed-train PRIVATE CUDA::cudart_static)
endif()

function(slotfeed_register_example_test)
  set(program examples_loss_falls_test)
  set(tests ${PROJECT_BINARY_DIR}/tests)
  configure_file(consumer/examples/loss_falls_test.sh ${tests}/bin/${program} COPYONLY)
  foreach(backend cpu cuda)
    add_test(NAME ${program}.${backend} COMMAND ${tests}/bin/${program} ${backend})
    set_tests_properties(${program}.${backend} PROPERTIES LABELS ${backend} SKIP_RETURN_CODE 77
                                                          TIMEOUT 300)
    file(APPEND ${tests}/list.txt "${program} ${backend}\n")
  endforeach()
endfunction()

# Deferred, because tests/ is configured later and starts list.txt afresh.
if(SLOTFEED_TESTS)
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL slotfeed_register_example_test)
endif()
