#pragma once

#include <string>
#include <string_view>

#include "net/http.h"

/// The pieces of requests to S3. Nothing here does I/O.
namespace muster::clouds::aws {

/// `key` in a URL, with a slash before it.
std::string path_of_key(std::string_view key);

/// It escapes `text`.
std::string xml_element(std::string_view name, std::string_view text);
/// With `content`, which is XML, under `root` as its body.
net::Request xml_request(const char* method, std::string url, std::string_view root,
                         std::string_view content);
/// For the calls that S3 refuses without a checksum of their body.
net::Request with_checksum(net::Request request);

/// `more` is XML for the bucket's configuration, beside its region.
net::Request bucket_creation(std::string url, const std::string& region,
                             std::string_view more = {});

}  // namespace muster::clouds::aws
