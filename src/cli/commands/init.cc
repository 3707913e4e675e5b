#include <fstream>

#include <fmt/core.h>

#include "base/process.h"
#include "base/text.h"
#include "cli/commands/commands.h"

namespace muster::cli {
namespace {

constexpr const char* examples_folder = "muster-examples";

/// Those of an installation, or else of the checkout that this was built in.
Result<fs::path> own_examples() {
  const fs::path prefix = own_executable().parent_path().parent_path();
  for (const fs::path& folder : {prefix / "share/muster/examples", prefix / "examples"}) {
    if (path_exists(folder / "quickstart")) return folder;
  }
  return fail(fmt::format("{} is missing", printable((prefix / "share/muster/examples").native())),
              "install Muster again, whole");
}

/// It runs as it is, and takes up what the folder already has.
std::string starter_job(const fs::path& folder) {
  const bool has_script = path_exists(folder / "train.py");
  return fmt::format(
      "# `muster check job.yaml` finds mistakes, and `muster run job.yaml` runs this folder.\n"
      "where: local # Or ssh/POOL, kubernetes, slurm, aws, gcp, azure or any.\n"
      "nodes: 1\n"
      "gpus: [any:1, none] # For each node, such as H100:8.\n"
      "{}setup: pip install -r requirements.txt\n"
      "launcher: torch # One process for each GPU, with the variables that torchrun sets.\n"
      "run: {}\n"
      "# secrets: [HF_TOKEN]\n"
      "# model: {{name: llama-3-8b, tokens: 2B}} # For `muster plan job.yaml --where any`.\n"
      "# limits: {{budget: 500, time: 24h, restarts: 3}}\n"
      "#\n"
      "# What the job saves in $MUSTER_CHECKPOINT_DIR is there again after a restart, and\n"
      "# `muster get` fetches what it leaves in $MUSTER_OUTPUT_DIR.\n",
      path_exists(folder / "requirements.txt") ? "" : "# ",
      has_script ? "python3 train.py" : "echo \"Hello from rank $RANK of $WORLD_SIZE\"");
}

/// Muster's own files are private, but this one is the user's, and follows their umask.
Result<> write_for_sharing(const fs::path& path, const std::string& text) {
  if (std::ofstream(path) << text << std::flush) return {};
  return fail_errno("write", path.native());
}

Result<> copy_examples(const fs::path& from, const fs::path& to) {
  using enum fs::copy_options;
  std::error_code error;
  fs::copy(from, to, recursive | skip_existing, error);
  if (error)
    return fail(fmt::format("cannot write {}: {}", printable(to.native()), error.message()));
  return {};
}

Result<int> perform(const Arguments& arguments) {
  const fs::path folder = arguments.operands().empty() ? "." : arguments.operands().front();
  const fs::path job = (folder / "job.yaml").lexically_normal();
  const fs::path examples = (folder / examples_folder).lexically_normal();
  const fs::path originals = TRY(own_examples());
  TRY(make_folder(folder));
  std::error_code unknown;
  const bool has_job = fs::exists(fs::symlink_status(job, unknown));
  if (!has_job) TRY(write_for_sharing(job, starter_job(folder)));
  TRY(copy_examples(originals, examples));
  return report(
      fmt::format("{} {}, and put the examples in {}. Try:\n\n  muster run {}\n  muster run {}\n",
                  has_job ? "Kept" : "Wrote", printable(job.native()), printable(examples.native()),
                  printable(shell_quote(job.native())),
                  printable(shell_quote((examples / "quickstart/job.yaml").native()))));
}

}  // namespace

Subcommand init_command() {
  return {
      .name = "init",
      .summary = "Write a starter job and the examples",
      .details = "Writes job.yaml and muster-examples/. A file that is there already is kept.",
      .operands = {{.name = "DIR",
                    .help = "Where to; default: here",
                    .count = Operand::Count::optional,
                    .completes = Completes::folders}},
      .examples = {{"Start in this folder", "muster init"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
