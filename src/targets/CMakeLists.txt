muster_library(targets
  SOURCES codec.cc command_link.cc context.cc options.cc preparation.cc registry.cc topology.cc
          aws/aws_target.cc aws/examination.cc aws/permissions.cc aws/roles.cc aws/tags.cc
          aws/ec2/belongings.cc aws/ec2/ec2.cc aws/ec2/forms.cc aws/ec2/instances.cc
          aws/ec2/launching.cc aws/ec2/quota.cc aws/ec2/releasing.cc aws/ec2/site.cc
          aws/sagemaker/definition.cc aws/sagemaker/sagemaker.cc
          aws/sagemaker/stint.cc aws/sagemaker/submitting.cc aws/sagemaker/training_job.cc
          azure/azure_target.cc azure/container.cc azure/permissions.cc azure/quota.cc azure/wallet.cc
          azure/ml/command_job.cc azure/ml/definitions.cc azure/ml/ml.cc azure/ml/stint.cc
          azure/ml/workspace.cc
          azure/vm/definitions.cc azure/vm/instances.cc azure/vm/launching.cc azure/vm/releasing.cc
          azure/vm/site.cc azure/vm/vm.cc
          clusters/cluster_target.cc
          gcp/bucket.cc gcp/gcp_target.cc gcp/permissions.cc gcp/prices.cc
          gcp/gce/belongings.cc gcp/gce/boot_script.cc gcp/gce/definitions.cc gcp/gce/gce.cc
          gcp/gce/instances.cc gcp/gce/launching.cc gcp/gce/operations.cc gcp/gce/quota.cc
          gcp/gce/fabric.cc gcp/gce/releasing.cc gcp/gce/site.cc
          gcp/vertex/custom_job.cc gcp/vertex/definition.cc gcp/vertex/packages.cc
          gcp/vertex/quota.cc gcp/vertex/stint.cc gcp/vertex/vertex.cc
          hosts/host.cc hosts/host_target.cc hosts/sharing.cc
          kubernetes/fabric.cc kubernetes/gang.cc kubernetes/kubectl.cc kubernetes/kubernetes.cc
          kubernetes/manifests.cc kubernetes/nodes.cc kubernetes/pods.cc kubernetes/settings.cc
          kubernetes/choice.cc kubernetes/export.cc kubernetes/export_entry.cc
          kubernetes/gang_scheduling.cc kubernetes/pull_login.cc kubernetes/site.cc
          local/local.cc
          pool/pool.cc pool/pool_target.cc pool/slots.cc pool/state.cc pool/tending.cc
          pool/upkeep.cc
          rented/accounts.cc rented/depot.cc rented/facts.cc rented/farewells.cc rented/handover.cc
          rented/job_mailbox.cc rented/labels.cc rented/logins.cc rented/mailbox_link.cc
          rented/permissions.cc rented/preparing.cc rented/rented_target.cc rented/settings.cc
          rented/symptoms.cc
          slurm/allocation.cc slurm/login.cc slurm/partition.cc slurm/slurm.cc slurm/submission.cc
          ssh/client.cc ssh/codec.cc ssh/config_entry.cc ssh/pools.cc ssh/probing.cc ssh/ssh.cc
  USES archive clouds protocol spec storage
  TESTS blocks_test.cc registry_test.cc topology_test.cc
        aws/permissions_test.cc aws/ec2/forms_test.cc
        aws/sagemaker/definition_test.cc aws/sagemaker/training_job_test.cc
        gcp/definitions_test.cc gcp/gce/quota_test.cc
        kubernetes/choice_test.cc kubernetes/nodes_test.cc kubernetes/pull_login_test.cc
        slurm/submission_test.cc
        hosts/host_target_test.cc hosts/sharing_test.cc rented/mailbox_link_test.cc
        pool/state_test.cc
        ssh/client_test.cc ssh/config_entry_test.cc ssh/pools_test.cc)
muster_embed(muster_targets src/targets/aws/ec2/boot.sh)
muster_embed(muster_targets src/targets/aws/sagemaker/start.sh)
muster_embed(muster_targets src/targets/azure/ml/command.sh)
muster_embed(muster_targets src/targets/azure/vm/custom_data.sh)
muster_embed(muster_targets src/targets/gcp/gce/gpudirect.sh)
muster_embed(muster_targets src/targets/gcp/gce/startup.sh)
muster_embed(muster_targets src/targets/gcp/vertex/entry.sh)
muster_embed(muster_targets src/targets/kubernetes/pod.sh)
muster_embed(muster_targets src/targets/kubernetes/exported.sh)
muster_embed(muster_targets src/targets/kubernetes/exported_agent.sh)
muster_embed(muster_targets src/targets/rented/machine.sh)
muster_embed(muster_targets src/targets/slurm/batch.sh)
muster_embed(muster_targets src/targets/slurm/node.sh)
if(TARGET targets_test)
  muster_embed(targets_test schema/job.schema.json)
endif()

add_executable(topology_bench EXCLUDE_FROM_ALL topology_bench.cc)
target_link_libraries(topology_bench PRIVATE muster_targets)
