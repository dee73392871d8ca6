file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(slotfeed_cli ${sources})
set_target_properties(slotfeed_cli PROPERTIES OUTPUT_NAME slotfeed)
target_link_libraries(slotfeed_cli PRIVATE sf_producer sf_consumer deps::jansson)
