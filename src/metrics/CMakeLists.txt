muster_library(metrics
  SOURCES advice.cc series.cc stride.cc summary.cc
  USES protocol
  TESTS advice_test.cc series_test.cc)
