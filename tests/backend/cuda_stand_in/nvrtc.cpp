// A stand-in for NVRTC: the host compiler builds the same kernel text, GPU entry points and cuRAND's
// generator included, at width 1.
#include <nvrtc.h>

#include <span>

#include "host/backend/cpu/compiler.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace {

constexpr const char* prelude = R"(
#include <vector_types.h>
#undef __global__
#define __global__
#define QUALIFIERS static inline
static uint3 blockIdx, blockDim, threadIdx;
#include "kernels/entry.hpp"
template <class Arguments>
static void run_thread(void (*kernel)(Arguments), const void* arguments) { kernel(*static_cast<const Arguments*>(arguments)); }
#undef SHOAL_DEVICE_ENTRY
#define SHOAL_DEVICE_ENTRY(name, Arguments, function) SHOAL_GPU_ENTRY(name, Arguments, function) \
  extern "C" __attribute__((visibility("default"))) void thread_of_##name( \
      const void* arguments, unsigned block, unsigned size, unsigned thread) { \
    blockIdx.x = block, blockDim.x = size, threadIdx.x = thread; \
    run_thread(name, arguments); \
  }
)";

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
struct _nvrtcProgram {
  std::string source;
  std::string log;
  std::string image;
};

extern "C" {

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "the stand-in's compiler failed"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int,
                               const char* const*, const char* const*) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  std::vector<std::string> flags{"-O2"};
  for (const std::string_view option : std::span(options, count))
    if (option.starts_with("-D") || option.starts_with("-I")) flags.emplace_back(option);
  try {
    const shoal::ScratchFolder folder(std::filesystem::temp_directory_path() / "shoal-stand-in-");
    const std::string object = shoal::compile_shared_object(prelude + program->source, flags, folder.path());
    const std::size_t size = object.size();
    program->image = std::string(reinterpret_cast<const char*>(&size), sizeof size) + object;
    return NVRTC_SUCCESS;
  } catch (const shoal::Error& error) {
    program->log = error.what();
    return NVRTC_ERROR_COMPILATION;
  }
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  *size = program->log.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  program->log.copy(log, program->log.size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  *size = program->image.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  program->image.copy(cubin, program->image.size());
  return NVRTC_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
