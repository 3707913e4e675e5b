muster_library(spec
  SOURCES assignment.cc characters.cc common_flags.cc config.cc data.cc deepspeed_config.cc
          delimited.cc env_file.cc expansion.cc field.cc
          gpu.cc invocation.cc job.cc job_commands.cc job_env.cc job_file.cc job_folders.cc
          job_keys.cc job_limits.cc job_model.cc job_mounts.cc job_needs.cc job_profile.cc job_storage.cc json.cc
          launchers.cc loose_json.cc megatron_arguments.cc model_config.cc model_fields.cc
          model_names.cc money.cc node.cc numeral.cc origin.cc overrides.cc path_reader.cc paths.cc
          script.cc shell.cc source.cc table.cc trace.cc trainer.cc tree_builder.cc vocabulary.cc
          yaml.cc
  USES base health performance protocol storage
  LINKS static::yaml-cpp
  TESTS config_test.cc env_file_test.cc gpu_test.cc
        job_env_test.cc job_file_test.cc job_folders_test.cc
        job_keys_test.cc job_limits_test.cc job_model_test.cc job_storage_test.cc launchers_test.cc
        mutation_test.cc overrides_test.cc script_test.cc source_test.cc table_test.cc
        trainer_test.cc yaml_test.cc)
foreach(table aws azure clouds constants gcp gpus images interruptions models networks offers services)
  muster_embed(muster_spec data/${table}.csv)
endforeach()
if(TARGET spec_test)
  muster_embed(spec_test schema/job.schema.json)
endif()
