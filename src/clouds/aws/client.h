#pragma once

#include <functional>

#include "clouds/aws/signing.h"
#include "clouds/calls.h"
#include "net/document.h"

namespace muster::clouds::aws {

/// As botocore's models have it.
struct Service {
  std::string_view name;  ///< In signatures and IAM's actions.
  std::string_view host;  ///< What comes before the region.
  /// The `Version` of one that takes forms, or the prefix of the targets of one that takes JSON.
  std::string_view api;
  std::string_view id = name;  ///< In endpoint settings.
};
inline constexpr Service ec2{"ec2", "ec2", "2016-11-15"};
inline constexpr Service sts{"sts", "sts", "2011-06-15"};
inline constexpr Service pricing{"pricing", "api.pricing", "AWSPriceListService"};
inline constexpr Service ecr{"ecr", "api.ecr", "AmazonEC2ContainerRegistry_V20150921"};
inline constexpr Service iam{"iam", "iam", "2010-05-08"};
inline constexpr Service quotas{"servicequotas", "servicequotas", "ServiceQuotasV20190624",
                                "service_quotas"};
inline constexpr Service s3{"s3", "s3"};
inline constexpr Service sagemaker{"sagemaker", "api.sagemaker", "SageMaker"};
inline constexpr Service ssm{"ssm", "ssm", "AmazonSSM"};

/// Calls AWS, where and as the variables and the profile say. Each call blocks, is repeated after a
/// passing failure, and so must be safe to repeat. Any thread may call.
class Client {
 public:
  /// Asked for each try. Credentials with no key leave a request unsigned.
  using Keys = std::function<Result<Credentials>()>;

  Client(net::World& world, Environment env, Keys keys);

  /// The user's, or else us-east-1.
  std::string home_region() const;

  Result<net::Document> call_form(const Service& service, const std::string& region,
                                  std::string_view action, net::Fields fields = {}) const;
  Result<net::Document> call_json(const Service& service, const std::string& region,
                                  std::string_view action, std::string body) const;

  /// The URL of `request` is a path, perhaps with a query. A HEAD is refused by its status alone,
  /// so that is left to the caller. `permission` is for errors.
  Result<net::Response> call_s3(const std::string& region, std::string_view permission,
                                net::Request request) const;

  Result<std::string> url_of(const Service& service, const std::string& region,
                             std::string_view path) const;
  /// For the caller to send. Its URL is a path.
  Result<net::Request> signed_request(const Service& service, const std::string& region,
                                      net::Request request) const;

  /// The address that this machine's connections seem to come from.
  Result<std::string> own_address() const;
  std::string ca_bundle() const { return setting({"AWS_CA_BUNDLE"}, {"ca_bundle"}); }

 private:
  using Parse = Result<net::Document> (*)(std::string_view);

  Result<net::Document> call(const Service& service, const std::string& region,
                             std::string_view action, net::Request request, Parse parse) const;
  Result<> sign(net::Request& request, const Service& service, const std::string& region) const;
  Result<net::Response> send_signed(net::Request request, const Service& service,
                                    const std::string& region) const;
  std::string own_endpoint(std::string_view id) const;
  Result<std::string> endpoint(const Service& service, const std::string& region) const;
  std::string setting(std::initializer_list<std::string> variables,
                      std::initializer_list<std::string> keys) const;

  net::World& world_;
  Environment env_;
  Environment profile_;
  Keys keys_;
};

using clouds::read_pages;

}  // namespace muster::clouds::aws
