#include "host/backend/cuda/nvrtc_compiler.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include "host/backend/kernel_cache.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw Error(fmt::format("NVRTC failed: {}", nvrtcGetErrorString(result)));
}

fs::path nvrtc_library() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&nvrtcVersion), &info);
  return fs::canonical(info.dli_fname);
}

/// Kernels include cuRAND's Philox from the toolkit that NVRTC came from, or else from CUDA_HOME.
fs::path toolkit_headers() {
  const char* home = std::getenv("CUDA_HOME");
  for (const fs::path& root :
       {nvrtc_library().parent_path().parent_path(), fs::path(home != nullptr ? home : "/usr/local/cuda")})
    if (exists(root / "include/curand_philox4x32_x.h")) return root / "include";
  throw Error(
      "cannot find cuRAND's headers; install the whole CUDA toolkit, or set CUDA_HOME to where it is");
}

std::vector<std::string> options(int architecture) {
  const fs::path headers = toolkit_headers();
  return {fmt::format("--gpu-architecture=sm_{}", architecture),
          "--std=c++20",
          "--device-as-default-execution-space",
          "--ptxas-options=--verbose",
          "-DSHOAL_KERNEL",
          "-DSHOAL_GPU",
          "-I" + headers.string(),
          "-I" + (headers / "cccl").string()};
}

}  // namespace

std::string cubin_identity(int architecture) {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  return fmt::format("{} {}.{} {}", nvrtc_library().string(), major, minor,
                     fmt::join(options(architecture), " "));
}

Cubin compile_cubin(const std::string& source, int architecture) {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const KernelHeader& header : kernel_headers()) {
    paths.push_back(header.path);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", static_cast<int>(paths.size()),
                           texts.data(), paths.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

  const std::vector<std::string> words = options(architecture);
  std::vector<const char*> pointers;
  pointers.reserve(words.size());
  for (const std::string& word : words) pointers.push_back(word.c_str());
  const nvrtcResult result = nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());

  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };
  const std::string report = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  if (result != NVRTC_SUCCESS)
    throw Error(fmt::format("NVRTC could not compile the kernels for sm_{}: {}\n{:.4000}", architecture,
                            nvrtcGetErrorString(result), report.c_str()));
  return {fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN), report};
}

}  // namespace shoal
