muster_library(api
  SOURCES client.cc login.cc messages.cc remote.cc
  USES metrics net protocol spec targets)
