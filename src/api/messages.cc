#include "api/messages.h"

#include <sys/stat.h>

#include "api/login.h"
#include "base/codec_impl.h"
#include "base/crypto.h"
#include "base/text.h"
#include "base/version.h"

MUSTER_CBOR_CODEC(muster::api::Request);
MUSTER_CBOR_CODEC(muster::api::Reply);
MUSTER_JSON_CODEC(muster::api::Login);

namespace muster::api {

Build Build::own() {
  Build build;
  for (const std::string_view part : split(version(), '.')) {
    build.release.push_back(parse_number<int>(part).value_or(0));
  }
  struct stat file{};
  if (::stat("/proc/self/exe", &file) == 0) build.modified = file.st_mtime;
  return build;
}

std::string new_run_id() { return random_token(10); }

}  // namespace muster::api
