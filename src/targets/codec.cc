// What leases keep as JSON. The codec is slow to compile, so it is in one file for all clouds.

#include "base/codec_impl.h"
#include "targets/aws/ec2/record.h"
#include "targets/aws/sagemaker/record.h"
#include "targets/azure/ml/record.h"
#include "targets/azure/vm/record.h"
#include "targets/gcp/gce/record.h"
#include "targets/gcp/vertex/record.h"
#include "targets/kubernetes/record.h"
#include "targets/pool/state.h"
#include "targets/rented/job_mailbox.h"
#include "targets/slurm/allocation.h"

MUSTER_JSON_CODEC(muster::targets::aws::ec2::Record);
MUSTER_JSON_CODEC(muster::targets::aws::sagemaker::Record);
MUSTER_JSON_CODEC(muster::targets::azure::ml::Record);
MUSTER_JSON_CODEC(muster::targets::azure::vm::Record);
MUSTER_JSON_CODEC(muster::targets::gcp::gce::Record);
MUSTER_JSON_CODEC(muster::targets::gcp::vertex::Record);
MUSTER_JSON_CODEC(muster::targets::kubernetes::Record);
MUSTER_JSON_CODEC(muster::targets::pool::State);
MUSTER_JSON_CODEC(muster::targets::rented::Postbox);
MUSTER_JSON_CODEC(muster::targets::slurm::Record);
