muster_library(storage
  SOURCES assembly.cc bucket_remote.cc bucket_uri.cc buckets.cc checkpoint_folder.cc codec.cc
          errands.cc ferry.cc folder_reader.cc folder_remote.cc folder_writer.cc format.cc
          generations.cc input_plan.cc link_remote.cc local_files.cc mount_share.cc mounts.cc
          peers.cc progress.cc rclone.cc rclone_log.cc rclone_program.cc remote.cc restore.cc
          scan.cc seal.cc serve_roots.cc service_azure.cc service_gcs.cc service_s3.cc services.cc
          stage.cc store.cc transfers.cc vault.cc wire.cc
  USES archive base protocol
  LINKS muster_clouds
  TESTS buckets_test.cc checkpoints_test.cc transfers_test.cc)
if(TARGET storage_test)
  target_link_libraries(storage_test PRIVATE muster_clouds)
endif()
