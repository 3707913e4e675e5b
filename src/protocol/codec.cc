#include "base/codec_impl.h"
#include "protocol/events.h"
#include "protocol/host_facts.h"
#include "protocol/link.h"
#include "protocol/mailbox.h"
#include "protocol/serving.h"
#include "protocol/tags.h"

MUSTER_CBOR_CODEC(muster::protocol::Event);
MUSTER_CBOR_CODEC(muster::protocol::ToAgent);
MUSTER_CBOR_CODEC(muster::protocol::FromAgent);
MUSTER_CBOR_CODEC(muster::protocol::Mandate);
MUSTER_CBOR_CODEC(muster::protocol::Orders);
MUSTER_CBOR_CODEC(muster::protocol::Past);
MUSTER_JSON_CODEC(muster::protocol::HostFacts);
MUSTER_JSON_CODEC(muster::protocol::Mandate);
MUSTER_JSON_CODEC(muster::protocol::Serving);
MUSTER_JSON_CODEC(muster::protocol::Tags);
