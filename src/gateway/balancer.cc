#include "gateway/balancer.h"

#include <algorithm>

namespace muster::gateway {
namespace {

bool takes_requests(const std::shared_ptr<Standing>& each) {
  return each->is_healthy && each->replica.share > 0;
}

}  // namespace

std::vector<std::shared_ptr<Standing>> Balancer::set(const std::vector<Replica>& replicas) {
  std::vector<std::shared_ptr<Standing>> all;
  std::vector<std::shared_ptr<Standing>> added;
  for (const Replica& replica : replicas) {
    const auto known = std::ranges::find_if(all_, [&](const auto& each) {
      return each->replica.id == replica.id && each->replica.port == replica.port;
    });
    all.push_back(known != all_.end() ? *known : added.emplace_back(std::make_shared<Standing>()));
    all.back()->replica = replica;
  }
  all_ = std::move(all);
  std::erase_if(credits_, [&](const auto& credit) {
    return std::ranges::count(replicas, credit.first, &Replica::version) == 0;
  });
  return added;
}

bool Balancer::can_choose() const { return std::ranges::any_of(all_, takes_requests); }

std::shared_ptr<Standing> Balancer::choose() {
  std::map<std::string, std::shared_ptr<Standing>> best;
  const auto busyness = [](const Standing& each) {
    return std::pair(each.in_flight, each.last_turn);
  };
  for (const std::shared_ptr<Standing>& each : all_) {
    if (!takes_requests(each)) continue;
    std::shared_ptr<Standing>& held = best[each->replica.version];
    if (!held || busyness(*each) < busyness(*held)) held = each;
  }
  if (best.empty()) return nullptr;

  // Each version earns its share at every turn, and the richest pays for all: so shares are exact.
  int total = 0;
  for (const auto& [version, each] : best) {
    credits_[version] += each->replica.share;
    total += each->replica.share;
  }
  const auto richest =
      std::ranges::max_element(best, {}, [&](const auto& each) { return credits_[each.first]; });
  credits_[richest->first] -= total;
  richest->second->last_turn = ++turns_;
  return richest->second;
}

}  // namespace muster::gateway
