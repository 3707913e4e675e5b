#pragma once

#include <string>
#include <vector>

#include "base/process.h"
#include "targets/hosts/host.h"

namespace muster::targets::slurm {

/// The machine on which Slurm's commands are run. It shares Muster's folder with the nodes.
class Login {
 public:
  /// `host` is what `ssh` takes, or empty for this machine.
  Login(std::string host, Environment env);

  bool is_this_machine() const { return host_.empty(); }

  /// Runs one line of shell there, which finds `arguments` from $1 on.
  Command command(std::string_view line, const std::vector<std::string>& arguments,
                  bool terminal = false) const;
  /// Blocks. What the line prints.
  Result<std::string> run(std::string_view line, const std::vector<std::string>& arguments = {},
                          std::string_view input = {}) const;
  /// Blocks. Copies the agent into `folder`, which is absolute or below the home folder.
  Result<hosts::Host> install_agent(const std::string& folder) const;

  Error explain(ExitStatus status, std::string_view errors) const;

 private:
  std::string host_;
  Environment env_;
};

}  // namespace muster::targets::slurm
