muster_library(protocol
  SOURCES assignment.cc codec.cc journal.cc leftovers.cc mailbox.cc output.cc preamble.cc
          sample.cc setup_key.cc tally.cc
  USES base
  TESTS journal_test.cc setup_key_test.cc tally_test.cc)
