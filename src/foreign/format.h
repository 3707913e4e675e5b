#pragma once

#include "foreign/draft.h"

namespace muster::foreign {

/// One tool's kind of file.
struct Format {
  bool (*recognises)(const Field& file);
  /// What a file that it recognises declares.
  Kind (*kind_of)(const Field& file);
  Result<> (*read)(const Field& file, Draft& draft);
  /// Whether the task of a service's file is also a job.
  bool runs_its_services = false;
};

Format skypilot_format();
Format dstack_format();
Format training_job_format();
Format command_job_format();

}  // namespace muster::foreign
