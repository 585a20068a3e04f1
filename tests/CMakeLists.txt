file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples SYMBOLIC)
add_library(shoal_test_support STATIC support/problem.cpp)
target_link_libraries(shoal_test_support PUBLIC shoal_inference)
