// Counter-based random numbers: a draw depends only on the seed, chain, iteration and purpose.
#pragma once

#include "kernels/math.hpp"

#ifdef SHOAL_GPU
#include <curand_philox4x32_x.h>
#endif

namespace shoal::kernel {

/// Four 32-bit words a lane, each in the low half of 64 bits.
struct Block {
  Bits word[4];
};

/// Philox4x32-10 (Salmon et al., 2011).
SHOAL_FUNCTION Block philox(Block counter, Word key) {
  constexpr Word low = 0xffffffff;
#ifdef SHOAL_GPU
  const auto half = [](Word x) { return static_cast<unsigned>(x & low); };
  const Bits* c = counter.word;
  const uint4 x = curand_Philox4x32_10(uint4{half(c[0]), half(c[1]), half(c[2]), half(c[3])},
                                       uint2{half(key), half(key >> 32)});
  return {{x.x, x.y, x.z, x.w}};
#else
  Word key0 = key & low;
  Word key1 = key >> 32;
  SHOAL_UNROLL
  for (int round = 0; round < 10; ++round) {
    const Bits a = (counter.word[0] & low) * 0xD2511F53ULL;
    const Bits b = (counter.word[2] & low) * 0xCD9E8D57ULL;
    counter = {{(b >> 32) ^ counter.word[1] ^ key0, b & low, (a >> 32) ^ counter.word[3] ^ key1, a & low}};
    key0 = (key0 + 0x9E3779B9) & low;
    key1 = (key1 + 0xBB67AE85) & low;
  }
  return counter;
#endif
}

enum class Purpose {
  momentum,
  step_size,
  acceptance,
  jump,
  jump_acceptance,
  tree_direction,
  tree_choice,
  host,
  prior,
  noise,
  rejection,
  next_uniform
};

/// The numbers that a chain uses for one purpose in one iteration, or in one stage of it.
class Random {
 public:
  SHOAL_INLINE Random(Word seed, Int chain, Int iteration, Purpose purpose, Int stage = Int{})
      : counter_{{Bits{}, (reinterpret<Bits>(stage) << 8) + static_cast<Word>(purpose),
                  reinterpret<Bits>(iteration) & 0xffffffffULL, reinterpret<Bits>(chain) & 0xffffffffULL}},
        seed_(seed) {}

  /// Uniform on the open interval (0, 1).
  SHOAL_FUNCTION Real uniform() {
    has_uniform_ = !has_uniform_;
    if (!has_uniform_) return spare_uniform_;
    const Block block = philox(counter_, seed_);
    counter_.word[0] += 1ULL;
    spare_uniform_ = to_unit(block.word[2], block.word[3]);
    return to_unit(block.word[0], block.word[1]);
  }

  /// Standard normal, by Box and Muller's transform.
  SHOAL_FUNCTION Real normal() {
    has_normal_ = !has_normal_;
    if (!has_normal_) return spare_normal_;
    const Real radius = sqrt(-2.0 * log(uniform()));
    const Real angle = 6.283185307179586477 * uniform();
    spare_normal_ = radius * sin(angle);
    return radius * cos(angle);
  }

 private:
  SHOAL_INLINE static Real to_unit(Bits high, Bits low) {
    return reinterpret<Real>((high << 20) | (low >> 12) | 0x3ff0000000000000ULL) - (1 - 0x1p-53);
  }

  Block counter_;
  Real spare_uniform_{};
  Real spare_normal_{};
  Word seed_;
  bool has_uniform_ = false;
  bool has_normal_ = false;
};

}  // namespace shoal::kernel
