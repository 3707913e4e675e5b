#pragma once

#include <string>
#include <vector>

#include "base/describe.h"
#include "base/process.h"

namespace muster::protocol {

/// What `muster-agent bridge` does as the entry point of a served container. It is a file in the
/// image, beside the agent that reads it, and holds no secret.
struct Serving {
  int outer_port = 0;
  int port = 0;  ///< The server's own.
  std::string health_path;
  std::string predict_path;
  Millis timeout{};

  std::string folder;  ///< Empty for the image's own.
  std::string setup;
  std::string run_text;  ///< Shell text, unless there is a `run_argv`.
  std::vector<std::string> run_argv;
  Environment env;

  /// A folder, or a bucket's URI. If it is `$NAME`, that variable has it.
  std::string weights;
  bool weights_lie_deeper = false;  ///< The platform puts them in a folder of their own there.
};
MUSTER_FIELDS(Serving, outer_port, port, health_path, predict_path, timeout, folder, setup,
              run_text, run_argv, env, weights, weights_lie_deeper)

inline constexpr const char* weights_variable = "MUSTER_WEIGHTS_DIR";
/// If it is set, requests must bear its value.
inline constexpr const char* token_variable = "MUSTER_SERVICE_TOKEN";

}  // namespace muster::protocol
