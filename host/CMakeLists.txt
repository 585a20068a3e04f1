# Each folder is a library of its own source files, linked to the ones that it may use.
function(shoal_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(shoal_${name} STATIC ${sources})
  target_link_libraries(shoal_${name} PUBLIC ${ARGN})
endfunction()

shoal_library(support fmt::fmt PkgConfig::utf8proc)
target_include_directories(shoal_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
shoal_library(language shoal_support)
shoal_library(graph shoal_support Boost::headers)
shoal_library(model shoal_language shoal_graph)
shoal_library(data shoal_model ${CSV_LIBRARY})
shoal_library(backend shoal_support Boost::headers TBB::tbb PkgConfig::sleef PkgConfig::xxhash ${CMAKE_DL_LIBS})
shoal_library(diagnostics shoal_backend Eigen3::Eigen)
shoal_library(inference shoal_data shoal_diagnostics Threads::Threads cereal::cereal)
shoal_library(output shoal_inference nlohmann_json::nlohmann_json PkgConfig::netcdf)
shoal_library(report shoal_inference)
target_compile_definitions(shoal_output PUBLIC SHOAL_VERSION="${PROJECT_VERSION}")

# libshoal.so, which exports only what include/ declares.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(shoal_api SHARED ${api_sources})
target_link_libraries(shoal_api PRIVATE shoal_output shoal_report)
target_include_directories(shoal_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(shoal_api PUBLIC cxx_std_20)
target_link_options(shoal_api PRIVATE LINKER:--no-undefined,--exclude-libs,ALL)
set_target_properties(shoal_api PROPERTIES OUTPUT_NAME shoal EXPORT_NAME shoal)

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.hpp)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/kernel_headers.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${embedded} -P
          ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${kernel_headers} ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake)
target_sources(shoal_backend PRIVATE ${embedded} backend/cpu/compiler.cpp backend/cpu/cpu_backend.cpp)

if(SHOAL_HAS_CUDA)
  # The tests link these same objects to a stand-in for the runtime.
  add_library(shoal_cuda_backend OBJECT backend/cuda/cuda_backend.cpp backend/cuda/nvrtc_compiler.cpp)
  target_link_libraries(shoal_cuda_backend PUBLIC shoal_backend)
  target_include_directories(shoal_cuda_backend SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

  add_library(shoal_cuda MODULE backend/cuda/primitives.cu)
  target_link_libraries(shoal_cuda PRIVATE shoal_cuda_backend CUDA::cudart_static CUDA::nvrtc)
endif()

if(SHOAL_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(MPI_FOUND)
  add_library(shoal_mpi MODULE backend/mpi/mpi_team.cpp)
  target_include_directories(shoal_mpi PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(shoal_mpi PRIVATE MPI::MPI_CXX)
endif()

pkg_check_modules(petab IMPORTED_TARGET libsbml yaml-cpp)
if(petab_FOUND)
  file(GLOB petab_sources CONFIGURE_DEPENDS petab/*.cpp)
  add_library(shoal_petab MODULE ${petab_sources})
  target_link_libraries(shoal_petab PRIVATE shoal_data PkgConfig::petab)
endif()

set(plugins "")
foreach(plugin shoal_cuda shoal_mpi shoal_petab)
  if(TARGET ${plugin})
    list(APPEND plugins ${plugin})
  endif()
endforeach()
set(shoal_plugins ${plugins} PARENT_SCOPE)
