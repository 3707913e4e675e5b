muster_library(controller
  SOURCES access.cc admission.cc assignment.cc controller.cc controller_queries.cc
          controller_sweeps.cc courier.cc decide.cc decide_journal.cc decide_lease.cc
          decide_nodes.cc decide_recovery.cc decide_roaming.cc decide_spot.cc
          download.cc ledger.cc log_reader.cc measures.cc node_link.cc
          placer.cc port_forward.cc roaming.cc run_state.cc serve.cc supervisor.cc
          supervisor_actions.cc view.cc
  USES api spot storage store targets
  TESTS admission_test.cc assignment_test.cc controller_test.cc decide_recovery_test.cc
        decide_rented_test.cc decide_spot_test.cc decide_test.cc ledger_test.cc log_reader_test.cc
        run_state_test.cc)
