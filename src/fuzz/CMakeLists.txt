# Not part of the product: `./dev fuzz` drives these, and the unit test replays their samples.
muster_library(fuzz
  SOURCES readers.cc
  USES clouds foreign health net
  TESTS readers_test.cc)
set_target_properties(muster_fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
if(TARGET fuzz_test)
  set_tests_properties(fuzz PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endif()

add_executable(fuzzer EXCLUDE_FROM_ALL main.cc)
target_link_libraries(fuzzer PRIVATE muster_fuzz)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
