muster_library(resources
  SOURCES adapter.cc execution.cc file.cc machines.cc plan.cc records.cc references.cc scene.cc
          survey.cc
          aws/bucket.cc aws/machines.cc aws/registry.cc
          azure/azure_adapter.cc azure/bucket.cc azure/compute.cc azure/machines.cc
          azure/registry.cc
          fleets/machine_image.cc fleets/machine_pool.cc fleets/service.cc
          gcp/bucket.cc gcp/cluster.cc gcp/gcp_adapter.cc gcp/gke.cc gcp/network.cc
          gcp/machines.cc gcp/node_pool.cc gcp/registry.cc
          images/context.cc images/image.cc
  USES archive catalog clouds spec targets
  TESTS plan_test.cc images/context_test.cc)
