muster_library(health
  SOURCES activity.cc checkup.cc culprit.cc descendants.cc diagnosis.cc evidence.cc gpus.cc
          hang_judge.cc host_counters.cc host_watch.cc last_words.cc pattern.cc processes.cc procfs.cc
          progress_bar.cc save_signal.cc step_lines.cc steps.cc tcp_traffic.cc usage.cc words.cc xid.cc
  USES base protocol
  LINKS static::pcre2-8
  TESTS checkup_test.cc diagnosis_test.cc gauges_test.cc hang_judge_test.cc processes_test.cc
        steps_test.cc)
