find_package(benchmark REQUIRED)

add_executable(shoal_throughput throughput.cpp)
target_link_libraries(shoal_throughput PRIVATE shoal_test_support benchmark::benchmark)

add_executable(shoal_calls calls.cpp)
target_link_libraries(shoal_calls PRIVATE shoal_api)

set(SHOAL_YARDSTICK "" CACHE FILEPATH "The source of the hand-specialised lynx-hare kernel")
if(SHOAL_YARDSTICK)
  add_executable(shoal_against_yardstick against_yardstick.cpp yardstick.cpp)
  target_link_libraries(shoal_against_yardstick PRIVATE shoal_test_support mvec)
  set_target_properties(shoal_against_yardstick PROPERTIES UNITY_BUILD OFF)
  set_source_files_properties(
    yardstick.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_YARDSTICK="${SHOAL_YARDSTICK}"
                             COMPILE_OPTIONS "-march=native;-fno-math-errno;-Wno-return-type")
endif()
