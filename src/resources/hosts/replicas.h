#pragma once

#include "resources/adapter.h"

namespace muster::resources::hosts {

extern const Kind on_this_machine;
extern const Kind on_ssh_hosts;

}  // namespace muster::resources::hosts
