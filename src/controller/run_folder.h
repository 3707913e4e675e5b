#pragma once

#include <string>

#include "base/home.h"

namespace muster::controller {

/// A run's files on the controller's machine. Their names are part of the stored format.
class RunFolder {
 public:
  RunFolder(const Home& home, const std::string& run_id) : path_(home.run(run_id)) {}

  const fs::path& path() const { return path_; }
  /// The store for a job that names none.
  fs::path checkpoints() const { return path_ / "checkpoints"; }
  /// Kept for a run that could be resumed.
  fs::path snapshot() const { return path_ / "work.tar.zst"; }
  /// The copy of a node's journal. Nodes go by their serials.
  fs::path journal(int node) const { return path_ / ("journal-" + std::to_string(node)); }
  /// Each is a `metrics::Series`.
  fs::path samples(int node) const { return path_ / ("samples-" + std::to_string(node)); }
  fs::path strides() const { return path_ / "strides"; }
  fs::path outputs(int node) const {
    return path_ / ("outputs-" + std::to_string(node) + ".tar.zst");
  }

 private:
  fs::path path_;
};

}  // namespace muster::controller
