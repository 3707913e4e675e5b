muster_library(server
  SOURCES http.cc settings.cc stream.cc team.cc
  USES base net spec store
  TESTS server_test.cc)
