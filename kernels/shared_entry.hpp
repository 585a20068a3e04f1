// Included first, this makes each kernel of a module serve many fits in one launch, each with arguments of
// its own.
#pragma once

#include "kernels/entry.hpp"

namespace shoal::kernel {

template <class Arguments, void (*function)(const Arguments&, const Item&)>
SHOAL_INLINE void for_its_fit(const SharedArguments& shared, const Item& item) {
  const Arguments& own =
      reinterpret_cast<const Arguments*>(shared.list.data())[item.segment / shared.segments];
  const Index segment = item.segment % shared.segments;
  if (segment < own.grid.segments && item.column < own.grid.chains)
    function(own, {segment, item.column, item.spare});
}

}  // namespace shoal::kernel

#undef SHOAL_ENTRY
#define SHOAL_ENTRY(name, Arguments, function) \
  SHOAL_DEVICE_ENTRY(name, shoal::kernel::SharedArguments, (shoal::kernel::for_its_fit<Arguments, function>))
