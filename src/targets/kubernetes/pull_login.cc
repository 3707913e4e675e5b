#include "targets/kubernetes/pull_login.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "net/document.h"

namespace muster::targets::kubernetes {
namespace {

/// A kubelet looks for Docker Hub's login under its index, and not under the host that serves it.
std::string registry_of(const std::string& image) {
  const std::size_t slash = image.find('/');
  return slash != std::string::npos &&
                 (image.find_first_of(".:") < slash || image.starts_with("localhost/"))
             ? image.substr(0, slash)
             : "https://index.docker.io/v1/";
}

}  // namespace

std::string pull_login(const std::string& image, const std::string& username,
                       const std::string& password) {
  return fmt::format(R"({{"auths":{{{}:{{"auth":"{}"}}}}}})", net::json_string(registry_of(image)),
                     to_base64(username + ":" + password));
}

}  // namespace muster::targets::kubernetes
