muster_library(agent
  SOURCES attempt.cc bridge.cc checkpoints.cc checkup.cc codec.cc commit_rule.cc container.cc
          courier.cc daemon.cc errands.cc failure.cc farewell.cc gang.cc gang_follow.cc gang_lead.cc
          hang_watch.cc helper_process.cc keeper.cc leader.cc leftovers.cc limit_clock.cc masker.cc
          member.cc meter.cc node.cc node_ending.cc node_folder.cc notice_watch.cc output_pipe.cc
          pedometer.cc preflight.cc preparation.cc probe.cc process_tree.cc recorder.cc relay.cc
          resident.cc roster.cc shell.cc uploads.cc variables.cc vault_server.cc workload.cc
          deputy/deputy.cc deputy/host_lists.cc deputy/mailbox_post.cc deputy/printing_post.cc
          deputy/roll_call.cc deputy/standalone.cc
          launch/desk.cc launch/flag_shims.cc launch/launch.cc launch/login_shims.cc
          launch/logins.cc launch/mpi.cc launch/porter.cc launch/remote.cc launch/shims.cc
          launch/stand_in.cc profiling/profiler.cc
  USES archive health net protocol storage gateway
  TESTS checkpoints_test.cc commit_rule_test.cc container_test.cc gang_test.cc leader_test.cc
        leftovers_test.cc limit_clock_test.cc pedometer_test.cc preflight_test.cc probe_test.cc
        recorder_test.cc roster_test.cc variables_test.cc deputy/deputy_test.cc
        launch/launch_test.cc launch/logins_test.cc)
muster_embed(muster_agent src/agent/profiling/sitecustomize.py)
muster_embed(muster_agent src/agent/profiling/under_nsys.sh)

muster_program(muster-agent agent)
# Templates that both use are then kept among the event loop's code, and fewer pages are resident.
target_link_libraries(muster-agent PRIVATE muster_base)
if(NOT MUSTER_SANITIZE)
  target_link_options(muster-agent PRIVATE -static $<$<CONFIG:Release>:-s>)
endif()
