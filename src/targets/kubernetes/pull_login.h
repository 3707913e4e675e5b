#pragma once

#include <string>

namespace muster::targets::kubernetes {

/// The `.dockerconfigjson` of a Secret with which a kubelet pulls `image`.
std::string pull_login(const std::string& image, const std::string& username,
                       const std::string& password);

}  // namespace muster::targets::kubernetes
