muster_library(clouds
  SOURCES buckets.cc calls.cc images.cc jwt.cc prices.cc sha256.cc text_files.cc
          aws/bucket.cc aws/client.cc aws/credentials.cc aws/ecr.cc aws/errors.cc
          aws/event_stream.cc aws/metadata.cc aws/prices.cc aws/profile.cc
          aws/s3_requests.cc aws/session.cc aws/signing.cc
          azure/credentials.cc azure/errors.cc azure/operations.cc azure/passes.cc azure/prices.cc
          azure/session.cc azure/settings.cc
          gcp/buckets.cc gcp/credentials.cc gcp/errors.cc gcp/federation.cc gcp/grants.cc
          gcp/metadata.cc gcp/prices.cc gcp/session.cc gcp/settings.cc gcp/variables.cc
  USES net
  LINKS static::sodium
  TESTS images_test.cc aws/bucket_test.cc aws/client_test.cc aws/credentials_test.cc
        azure/session_test.cc gcp/session_test.cc)
target_include_directories(muster_clouds SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})
