// The backend's own Thrust calls, on Thrust's host system.
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP
#include "host/backend/cuda/primitives.cu"
