#pragma once

#include "base/process.h"

namespace muster::targets::kubernetes {

inline Result<> require_kubectl(const Environment& env) {
  if (find_program("kubectl", env)) return {};
  return fail("`kubectl` is not on the PATH", "install it");
}

}  // namespace muster::targets::kubernetes
