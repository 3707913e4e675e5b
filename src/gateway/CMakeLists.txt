muster_library(gateway
  SOURCES balancer.cc gateway.cc
  USES base
  TESTS balancer_test.cc gateway_test.cc)
