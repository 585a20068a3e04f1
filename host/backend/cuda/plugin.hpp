// The entry points of libshoal_cuda.so, which is loaded only when a GPU is asked for.
#pragma once

#include "host/backend/backend.hpp"

extern "C" {

/// How many GPUs there are. Throws shoal::Error, with the reason, if there is none that can be used.
__attribute__((visibility("default"))) int shoal_cuda_device_count();

/// The caller owns the backend.
__attribute__((visibility("default"))) shoal::Backend* shoal_cuda_open(int ordinal);
}
