#include "storage/peers.h"

#include <unistd.h>

#include "base/crypto.h"
#include "base/socket.h"
#include "base/units.h"
#include "storage/format.h"
#include "storage/handlers.h"
#include "storage/vault.h"
#include "storage/wire.h"

namespace muster::storage {
namespace {

constexpr Millis connect_limit = std::chrono::seconds(3);
constexpr Millis patience = std::chrono::seconds(20);
constexpr std::size_t largest_greeting = kib;

/// The prefix keeps the signature from serving for anything else that the password guards.
std::string statement(const wire::Challenge& challenge) { return "share " + challenge.nonce; }

template <class Expected>
Result<Expected> receive_greeting(wire::Connection& connection) {
  const auto message = TRY(connection.receive(largest_greeting));
  const auto* greeting = message ? std::get_if<Expected>(&*message) : nullptr;
  if (greeting == nullptr) return fail(Remedy::retry, "the other node did not greet this one");
  return *greeting;
}

Result<> send_objects(const wire::Get& request, const Vault& vault, wire::Connection& connection,
                      Progress& progress) {
  for (const std::string& path : request.paths) {
    const std::string object = fs::path(path).filename();
    const Fd content = term_of_object(object) ? vault.open(digest_in(object)) : Fd();
    if (!content) continue;
    const File file{.path = path, .size = ::lseek(content.get(), 0, SEEK_END)};
    TRY(connection.send_file(file, content.get(), progress));
  }
  return {};
}

}  // namespace

Result<> download_from_peer(const Peer& peer, const std::string& password,
                            std::span<const std::string> paths, const fs::path& folder,
                            Progress& progress) {
  const Fd socket = TRY(connect_tcp(peer.address, peer.port, connect_limit));
  close_when_unreachable(socket.get(), patience);
  wire::Connection connection(socket.get(), socket.get(), patience);
  const auto challenge = TRY(receive_greeting<wire::Challenge>(connection));
  TRY(connection.send(wire::Proof{sign(password, statement(challenge))}));
  TRY(connection.receive_items([](const File&) { return Result<>(); }));
  return connection.download("", paths, folder, progress);
}

Result<Answer> run(const Share& errand, Context& context) {
  context.needs_link = context.link < 0;
  if (context.needs_link) return fail("there is no peer to share with");
  close_when_unreachable(context.link, patience);
  wire::Connection connection(context.link, context.link, patience);

  const wire::Challenge challenge{random_token(32)};
  TRY(connection.send(challenge));
  const auto proof = TRY(receive_greeting<wire::Proof>(connection));
  Result<> admitted;
  if (errand.password.empty() || !verify(errand.password, statement(challenge), proof.signature)) {
    admitted = fail("the password for sharing checkpoints is wrong");
  }
  TRY(connection.send_end(admitted));
  TRY(admitted);

  const Vault vault(errand.folder);
  while (const auto message = TRY(connection.receive())) {
    const auto* request = std::get_if<wire::Get>(&*message);
    if (request == nullptr) return fail("the other node asked for more than objects");
    TRY(connection.send_end(send_objects(*request, vault, connection, context.progress)));
  }
  return Answer();
}

}  // namespace muster::storage
