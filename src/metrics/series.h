#pragma once

#include <optional>
#include <vector>

#include "base/files.h"

namespace muster::metrics {

/// A file of `protocol::Sample`s or of `Stride`s, a frame each, oldest first. It never has more
/// than `most_points`: all but the newest are then merged, so that they cover the whole evenly.
template <class Point>
class Series {
 public:
  static constexpr std::size_t most_points = 320;

  explicit Series(fs::path file) : file_(std::move(file)) {}

  /// Takes only what is later than all it has, so a point may be offered twice.
  Result<> add(Point point) const;

  /// What cannot be read is left out.
  std::vector<Point> all() const;
  std::optional<Point> newest() const;

 private:
  Result<> thin() const;

  fs::path file_;
};

}  // namespace muster::metrics
