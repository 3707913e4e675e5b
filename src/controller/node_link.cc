#include "controller/node_link.h"

#include "base/codec.h"
#include "metrics/series.h"
#include "metrics/stride.h"

namespace muster::controller {
namespace {

/// Keeps the runs that lost a host together from all knocking at once.
Millis jittered(Millis delay, const std::string& folder) {
  const auto half = static_cast<std::size_t>(delay.count() / 2);
  return delay - Millis(std::hash<std::string>()(folder) % (half + 1));
}

}  // namespace

void NodeLink::connect(Millis delay) {
  if (link_) return;
  connecting_ = loop_.after(jittered(delay, machine_.folder), [this] {
    if (const auto opened = open(); !opened) close(opened.error());
  });
}

Result<> NodeLink::open() {
  TRY(make_folder(files_.journal.parent_path()));
  journal_ = TRY(protocol::Journal::open(files_.journal));
  link_ = TRY(target_->connect(
      loop_, machine_, {.run_id = run_id_, .offset = journal_->size()},
      {.on_message = [this](const auto& message) { return hear(message); },
       .on_records = [this](auto records) { return receive(records); },
       .on_closed = [this](const Error& why) { close(why); },
       .on_waiting =
           [this](const std::string& why) { handlers_.on_event(event::Suspended{why}); }}));
  return {};
}

void NodeLink::close(const Error& why) {
  const event::LinkBroke broke{.node = node_, .why = why};
  link_.reset();
  courier_.reset();
  attached_ = false;
  dismissal_.reset();
  closing_.reset();
  handlers_.on_event(broke);
}

void NodeLink::tell(const protocol::ToAgent& message) {
  if (attached_) link_->send(message);
}

Result<> NodeLink::hear(const protocol::FromAgent& message) {
  if (closing_) return {};  // It would come before the records that were dropped.
  const auto report = [this](const Event& event) -> Result<> {
    handlers_.on_event(event);
    return {};
  };
  return std::visit(
      Overloaded{
          [&](const protocol::Attached& attached) -> Result<> {
            if (attached.version > protocol::link_version) {
              return fail("its agent is from a newer Muster", "use that one");
            }
            attached_ = true;
            return report(event::Linked{node_, attached.assigned, attached.clock});
          },
          [&](const protocol::WantCourier&) -> Result<> {
            send_courier();
            return {};
          },
          [&](const protocol::WantSnapshot& want) {
            const auto sending = link_->send_snapshot(want.patch ? files_.patch : files_.snapshot);
            return sending ? sending : report(event::SnapshotMissing{sending.error()});
          },
          [&](const protocol::Died& died) {
            return report(event::AgentDied{node_, died.has_outputs});
          },
          [&](const protocol::Sampled& sampled) -> Result<> {
            keep(sampled);
            return {};
          },
          [&](const protocol::Dismissed& gone) {
            return report(event::Dismissed{node_, gone.kept});
          },
      },
      message);
}

/// If this fails, the agent asks again.
void NodeLink::send_courier() {
  courier_ = target_->agent_command(machine_, {"courier", machine_.folder}, false)
                 .and_then([this](const Command& to_node) {
                   return Courier::start(loop_, to_node, handlers_.roots());
                 })
                 .value_or(nullptr);
}

Result<> NodeLink::receive(std::string_view records) {
  if (closing_) return {};
  const auto copied = copy(records);
  copy_problem_ = copied ? std::nullopt : std::optional(copied.error());
  // The link stays a moment longer, so that a job can be cancelled though its log cannot be kept.
  if (!copied) closing_ = loop_.after(Millis(500), [this, copied] { close(copied.error()); });
  handlers_.on_output();
  return {};
}

Result<> NodeLink::copy(std::string_view records) {
  bool has_events = false;
  for (std::string_view rest = records; !rest.empty();) {
    const std::optional<Frame> record = TRY(take_frame(rest));
    if (!record) return fail("the agent sent half a record");
    if (record->kind != Frame::Kind::message) continue;
    protocol::Event event = TRY(decode<protocol::Event>(record->payload));
    if (const auto* sampled = std::get_if<protocol::Sampled>(&event.what)) {
      keep(*sampled);
      continue;
    }
    if (const auto* stepped = std::get_if<protocol::Stepped>(&event.what)) keep(*stepped, event.at);
    handlers_.on_event(event::Journaled{.node = node_,
                                        .end = journal_->size() + records.size() - rest.size(),
                                        .event = std::move(event)});
    has_events = true;
  }
  if (has_events) TRY(handlers_.save());
  TRY(journal_->append(records));
  dismiss_if_copied();
  return {};
}

/// Metrics that cannot be stored are not worth a broken link.
void NodeLink::keep(const protocol::Sampled& sampled) const {
  if (auto sample = protocol::Sample::unpack(sampled.packed)) {
    std::ignore = metrics::Series<protocol::Sample>(files_.samples).add(std::move(*sample));
  }
}

void NodeLink::keep(const protocol::Stepped& stepped, Instant at) const {
  if (!stepped.step_seconds && !stepped.loss) return;
  std::ignore =
      metrics::Series<metrics::Stride>(files_.strides).add(metrics::Stride::of(stepped, at));
}

void NodeLink::dismiss(protocol::Dismiss message, std::uint64_t journal_size) {
  if (!attached_) return;
  dismissal_ = {.message = message, .journal_size = journal_size};
  dismiss_if_copied();
}

void NodeLink::dismiss_if_copied() {
  if (!dismissal_ || dismissal_->syncing || journal_->size() < dismissal_->journal_size) return;
  dismissal_->syncing =
      loop_.in_background([path = files_.journal] { return sync_file(path); },
                          [this](const Result<>& synced) {
                            synced ? tell(dismissal_->message) : close(synced.error());
                          });
}

}  // namespace muster::controller
