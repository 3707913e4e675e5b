muster_library(foreign
  SOURCES draft.cc foreign.cc hardware.cc insertion.cc narrowing.cc prelude.cc printing.cc
          serving.cc software.cc variables.cc

          aws/training_job.cc azure/command_job.cc
          dstack/commands.cc dstack/fleet.cc dstack/folders.cc dstack/groups.cc dstack/machines.cc
          dstack/run.cc
          skypilot/mounts.cc skypilot/resources.cc skypilot/service.cc skypilot/task.cc
  USES spec
  TESTS foreign_test.cc insertion_test.cc)
