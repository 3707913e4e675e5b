#pragma once

#include <limits>

#include "foreign/draft.h"

/// Other tools' names for clouds and GPUs.
namespace muster::foreign {

/// A cloud that Muster has, with its words for things.
struct Cloud {
  std::string_view name;
  std::string_view machines;       ///< The target that rents them.
  std::string_view endpoints;      ///< The target that serves.
  std::string_view image_key;      ///< In the block of `machines`.
  std::string_view store;          ///< What other tools call its buckets.
  std::string_view bucket_scheme;  ///< Empty if a name alone does not find a bucket.
};

/// By its name, or by that of its buckets. Null if there is none.
const Cloud* find_cloud(std::string_view name);

/// Any of the three may be empty, or `*`, as long as one is not.
Result<std::string> place_for(Kind kind, std::string cloud, std::string region, std::string zone);

/// The cloud that has this region or zone; empty if none is known to.
std::string cloud_at(std::string_view region_or_zone);

struct Range {
  double least = 0;
  double most = std::numeric_limits<double>::infinity();

  bool holds(double value) const { return least <= value && value <= most; }
};

struct GpuModel {
  std::string name;
  double memory_gb = 0;
  bool has_bf16 = false;
};

/// Those in use, smallest first. An empty `vendor` is any.
Result<std::vector<GpuModel>> gpu_models(std::string_view vendor, Range memory_gb);

/// An entry of `gpus`. An empty `name` is any.
Result<std::string> gpu_need(std::string_view name, int count);

}  // namespace muster::foreign
