# The programs that run.py drives. Each prints one JSON object.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(sf_bench_trainer STATIC trainer.c)
target_link_libraries(sf_bench_trainer PUBLIC slotfeed sf_device)

function(slotfeed_bench name library)
  add_executable(${name} ${name}.c ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

slotfeed_bench(copy_bench sf_bench_trainer)
slotfeed_bench(first_batch_bench sf_bench_trainer)
slotfeed_bench(handoff_bench sf_bench_trainer)
slotfeed_bench(index_bench sf_bench_trainer)
if(SLOTFEED_WITH_CUDA)
  slotfeed_bench(busy_trainer_bench sf_bench_trainer busy_step.cu)
endif()
slotfeed_bench(parse_bench sf_producer ../support/load.c)
slotfeed_bench(unpack_bench "sf_base;deps::isal;deps::zstd")
slotfeed_bench(graph_load_bench sf_producer)
slotfeed_bench(walk_bench sf_producer ../support/load.c)
slotfeed_bench(cache_bench "sf_bench_trainer;sf_kernels")
slotfeed_bench(cache_policy_bench sf_bench_trainer)
