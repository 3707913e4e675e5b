muster_library(resources
  SOURCES adapter.cc execution.cc file.cc machines.cc plan.cc records.cc references.cc scene.cc
          survey.cc
          aws/autoscaling.cc aws/bucket.cc aws/endpoint.cc aws/hosting.cc aws/machines.cc
          aws/models.cc aws/registry.cc aws/variants.cc
          azure/autoscale.cc azure/azure_adapter.cc azure/bucket.cc azure/compute.cc
          azure/endpoint.cc azure/machines.cc azure/registry.cc azure/workspaces.cc
          fleets/machine_image.cc fleets/machine_pool.cc fleets/service.cc
          gcp/bucket.cc gcp/cluster.cc gcp/endpoint.cc gcp/gcp_adapter.cc gcp/gke.cc
          gcp/machines.cc gcp/network.cc gcp/node_pool.cc gcp/registry.cc
          hosts/charter.cc hosts/replicas.cc hosts/steward.cc
          images/context.cc images/image.cc
          kubernetes/deployment.cc kubernetes/objects.cc
          services/bridged_image.cc services/definition.cc services/expiry.cc services/forecast.cc
          services/managed.cc services/own_places.cc services/rollout.cc
          services/service_adapter.cc services/weights.cc
  USES api archive catalog clouds gateway performance spec storage targets
  TESTS plan_test.cc hosts/demand_test.cc images/context_test.cc)
