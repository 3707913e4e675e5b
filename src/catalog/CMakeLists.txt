muster_library(catalog
  SOURCES catalog.cc constants.cc gpus.cc live_prices.cc own_prices.cc rental.cc
  USES performance spec
  TESTS catalog_test.cc)
