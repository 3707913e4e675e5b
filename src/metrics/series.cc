#include "metrics/series.h"

#include <algorithm>
#include <bit>

#include "metrics/stride.h"
#include "protocol/journal.h"

namespace muster::metrics {
namespace {

constexpr std::size_t newest_kept = 120;
/// The older points become this many at most, and at least half as many.
constexpr std::int64_t most_buckets = 160;

template <class Point>
std::optional<Point> take_point(std::string_view& bytes) {
  const std::optional<Frame> frame = take_frame(bytes).value_or(std::nullopt);
  if (!frame) return std::nullopt;
  Result<Point> point = Point::unpack(frame->payload);
  return point ? std::optional(std::move(*point)) : std::nullopt;
}

template <class Point>
std::optional<Point> last_of(const protocol::Journal& journal) {
  const std::string record = journal.read_before(journal.size()).value_or("");
  std::string_view bytes = record;
  return take_point<Point>(bytes);
}

}  // namespace

template <class Point>
Result<> Series<Point>::add(Point point) const {
  protocol::Journal journal = TRY(protocol::Journal::open(file_));
  if (const std::optional<Point> last = last_of<Point>(journal)) {
    if (point.to <= last->to) return {};
    point.from = std::max(point.from, last->to);
  }
  std::string record;
  append_frame(record, Frame::Kind::data, point.pack());
  TRY(journal.append(record));
  return journal.size() >= most_points * record.size() ? thin() : Result<>();
}

template <class Point>
Result<> Series<Point>::thin() const {
  const std::vector<Point> points = all();
  // Points differ in size while a GPU does not answer.
  if (points.size() < most_points) return {};
  const Instant start = points.front().to;
  // A power of two, so that buckets that were merged before are never split between new ones.
  const Millis width(
      std::bit_ceil<std::uint64_t>((points.back().to - start).count() / most_buckets + 1));
  std::vector<Point> kept;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const bool is_old = i > 1 && i + newest_kept < points.size();
    if (is_old && (points[i].to - start) / width == (kept.back().to - start) / width) {
      kept.back().absorb(points[i]);
    } else {
      kept.push_back(points[i]);
    }
  }
  std::string records;
  for (const Point& point : kept) append_frame(records, Frame::Kind::data, point.pack());
  return write_file_atomically(file_, records);
}

template <class Point>
std::vector<Point> Series<Point>::all() const {
  const std::string records = read_file(file_).value_or("");
  std::string_view bytes = records;
  std::vector<Point> points;
  while (std::optional<Point> point = take_point<Point>(bytes)) points.push_back(std::move(*point));
  return points;
}

template <class Point>
std::optional<Point> Series<Point>::newest() const {
  const auto journal = protocol::Journal::open_to_read(file_);
  return journal ? last_of<Point>(*journal) : std::nullopt;
}

template class Series<protocol::Sample>;
template class Series<Stride>;

}  // namespace muster::metrics
