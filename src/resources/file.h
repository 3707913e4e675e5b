#pragma once

#include "resources/records.h"
#include "resources/scene.h"
#include "spec/source.h"

namespace muster::resources {

struct File {
  std::string path;                 ///< Absolute, and without links. Empty for a pipe.
  std::vector<Resource> resources;  ///< Each comes after those that it refers to.
};

enum class Purpose { apply, destroy };

/// Reads and checks a file, without the network. It may refer to what another has applied. To
/// destroy it, what refers to something that is gone is left out.
Result<File> load_file(const spec::Source& source, const Scene& scene, const RecordMap& records,
                       Purpose purpose = Purpose::apply);

/// The same, for the documents of the file at `path`.
Result<File> load_documents(std::span<const spec::Node> documents, const std::string& path,
                            const Scene& scene, const RecordMap& records, Purpose purpose);

/// Whether the file's first document has a `kind`, and is no job.
bool declares_resources(const spec::Source& source);

/// Whether a resource may be called that.
bool is_name(std::string_view text);

}  // namespace muster::resources
