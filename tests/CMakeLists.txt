file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples SYMBOLIC)
add_library(shoal_test_support STATIC support/problem.cpp)
target_link_libraries(shoal_test_support PUBLIC shoal_inference)

find_package(GTest REQUIRED)
include(GoogleTest)
# The sanitized build runs the same kernels, so it shares their cache.
set(test_environment SHOAL_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/kernel-cache)

function(shoal_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE shoal_test_support GTest::gmock GTest::gtest_main)
  # The work of a test is done in the libraries and kernels, and tests compile twice as fast unoptimised.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES ENVIRONMENT ${test_environment})
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS data/*.cpp diagnostics/*.cpp graph/*.cpp inference/*.cpp kernels/*.cpp
     language/*.cpp model/*.cpp)
shoal_test_program(shoal_tests ${unit_tests} backend/devices_test.cpp backend/shared_device_test.cpp)
shoal_test_program(shoal_contract_tests backend/contract_test.cpp)

if(SHOAL_HAS_CUDA)
  shoal_test_program(shoal_nvrtc_tests backend/nvrtc_test.cpp ../host/backend/cuda/nvrtc_compiler.cpp)
  target_link_libraries(shoal_nvrtc_tests PRIVATE CUDA::nvrtc)
  target_compile_definitions(shoal_nvrtc_tests PRIVATE SHOAL_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

  # It has the real library's name, so LD_LIBRARY_PATH is all that it takes to use it.
  set(stand_in_folder ${PROJECT_BINARY_DIR}/cuda-stand-in)
  file(GLOB stand_in_sources CONFIGURE_DEPENDS backend/cuda_stand_in/*.cpp)
  add_library(shoal_cuda_stand_in MODULE ${stand_in_sources})
  target_link_libraries(shoal_cuda_stand_in PRIVATE shoal_cuda_backend)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE thrust_folders)
  target_include_directories(shoal_cuda_stand_in SYSTEM PRIVATE ${thrust_folders})
  target_link_options(shoal_cuda_stand_in PRIVATE
    LINKER:--wrap=shoal_thrust_sums,--wrap=shoal_thrust_sort,--wrap=shoal_thrust_sort_runs,-Bsymbolic)
  set_target_properties(shoal_cuda_stand_in PROPERTIES OUTPUT_NAME shoal_cuda LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})

  list(APPEND test_environment CUDA_HOME=${CUDAToolkit_BIN_DIR}/..)
  add_test(NAME Contract.OnTheCudaStandIn COMMAND shoal_contract_tests --gtest_filter=*/cuda)
  set_tests_properties(Contract.OnTheCudaStandIn PROPERTIES ENVIRONMENT
                       "${test_environment};LD_LIBRARY_PATH=${stand_in_folder};SHOAL_REQUIRE_CUDA=1")
endif()

add_subdirectory(fuzz)
