// Stands in for /dev/infiniband/rdma_cm: each write is a command of <rdma/rdma_user_cm.h>, and
// becomes a request of sw/cm/uapi.h. The simulator holds every id, as the kernel would, so threads
// and the children of a fork share them with no state here.
#include "sw/preload/rdma_cm_node.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>
#include <vector>

#include "sw/driver/refusal.h"
#include "sw/preload/rdma_cm_formats.h"
#include "sw/server/client.h"

namespace belfry::preload {
namespace {

namespace request = cm::request;
using driver::Refusal;
using driver::Require;

constexpr uint8_t kConsumerReject = 28;

void Check(int error) { Require(error == 0, error); }

std::unique_ptr<uapi::Connection> ConnectToManager() {
  std::vector<client::DeviceEntry> devices;
  Check(client::ListDevices(devices));
  Require(!devices.empty(), ENODEV);
  auto connection = client::Connect(devices.front().host);
  if (!connection) throw Refusal(errno);
  for (const client::DeviceEntry& device : devices) {
    Check(connection->Call(request::UseDevice{.guid = device.guid}));
  }
  return connection;
}

// One for the process, because each takes a doorbell page. It is never destroyed: a thread may wait
// for an event until the process ends.
constinit std::atomic<uapi::Connection*> manager = nullptr;

// Another thread may get there first. A lock would have to be kept from a fork for the whole time.
uapi::Connection& ReplaceManager(uapi::Connection* old) {
  std::unique_ptr<uapi::Connection> made = ConnectToManager();
  return manager.compare_exchange_strong(old, made.get()) ? *made.release() : *old;
}

uapi::Connection& Manager() {
  uapi::Connection* const known = manager.load();
  return known != nullptr ? *known : ReplaceManager(nullptr);
}

template <typename Request>
typename Request::Reply Call(const Request& request) {
  typename Request::Reply reply{};
  Check(Manager().Call(request, reply));
  return reply;
}

void* PointerOf(uint64_t address) {
  Require(address != 0, EFAULT);
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Releases of librdmacm differ in the lengths of commands and responses, which only grow at the
// end.
class Command {
 public:
  Command(int descriptor, std::span<const std::byte> bytes) : descriptor_(descriptor) {
    Require(bytes.size() >= sizeof header_);
    std::memcpy(&header_, bytes.data(), sizeof header_);
    Require(header_.in <= bytes.size() - sizeof header_);
    body_ = bytes.subspan(sizeof header_, header_.in);
  }

  [[nodiscard]] uint32_t number() const { return header_.cmd; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] uint32_t channel() const { return client::ChannelOf(descriptor_); }

  template <typename Body>
  [[nodiscard]] Body As() const {
    Body body{};
    std::memcpy(&body, body_.data(), std::min(body_.size(), sizeof body));
    return body;
  }

  template <typename Response>
  void Respond(uint64_t address, const Response& response) const {
    std::memcpy(PointerOf(address), &response, std::min<size_t>(header_.out, sizeof response));
  }

 private:
  int descriptor_;
  rdma_ucm_cmd_hdr header_{};
  std::span<const std::byte> body_;
};

void CreateId(const Command& command) {
  const auto body = command.As<rdma_ucm_create_id>();
  const bool datagram = body.ps == RDMA_PS_UDP || body.ps == RDMA_PS_IPOIB;
  const uint32_t implied_type = datagram ? IBV_QPT_UD : IBV_QPT_RC;
  const uapi::Handle id =
      Call(request::CreateId{.cookie = body.uid,
                             .channel = command.channel(),
                             .port_space = body.ps,
                             .qp_type = body.qp_type != 0 ? body.qp_type : implied_type});
  command.Respond(body.response, rdma_ucm_create_id_resp{id.handle});
}

void DestroyId(const Command& command) {
  const auto body = command.As<rdma_ucm_destroy_id>();
  const request::EventCount events = Call(request::DestroyId{.id = body.id});
  command.Respond(body.response, rdma_ucm_destroy_id_resp{events.reported});
}

void MigrateId(const Command& command) {
  const auto body = command.As<rdma_ucm_migrate_id>();
  const request::EventCount events =
      Call(request::MigrateId{.id = body.id, .channel = command.channel()});
  command.Respond(body.response, rdma_ucm_migrate_resp{events.reported});
}

void SetOption(const rdma_ucm_set_option& body) {
  const bool is_byte =
      body.optname == RDMA_OPTION_ID_TOS || body.optname == RDMA_OPTION_ID_ACK_TIMEOUT;
  const bool is_int =
      body.optname == RDMA_OPTION_ID_REUSEADDR || body.optname == RDMA_OPTION_ID_AFONLY;
  Require(body.level == RDMA_OPTION_ID && (is_byte || is_int), ENOSYS);
  Require(body.optlen == (is_byte ? sizeof(uint8_t) : sizeof(uint32_t)));
  const void* const value = PointerOf(body.optval);
  Call(request::SetOption{.id = body.id,
                          .option = body.optname,
                          .value = is_byte ? *static_cast<const uint8_t*>(value)
                                           : *static_cast<const uint32_t*>(value)});
}

void Bind(const rdma_ucm_bind_ip& body) {
  Call(request::Bind{.id = body.id, .source = EndpointOf(body.addr), .ipv6 = IsIpv6(body.addr)});
}

void ResolveAddress(const rdma_ucm_resolve_ip& body) {
  const bool has_source = body.src_addr.sin6_family != AF_UNSPEC;
  Call(request::ResolveAddress{
      .id = body.id,
      .source = has_source ? EndpointOf(body.src_addr) : request::Endpoint{},
      .destination = EndpointOf(body.dst_addr),
      .ipv6 = IsIpv6(body.dst_addr)});
}

void QueryRoute(const Command& command) {
  const auto body = command.As<rdma_ucm_query>();
  command.Respond(body.response, RouteResponse(Call(request::QueryRoute{.id = body.id})));
}

void InitQpAttributes(const Command& command) {
  const auto body = command.As<rdma_ucm_init_qp_attr>();
  command.Respond(body.response,
                  QpResponse(Call(request::QpAttributes{.id = body.id, .state = body.qp_state})));
}

void Listen(const rdma_ucm_listen& body) {
  Call(request::Listen{.id = body.id, .backlog = static_cast<int32_t>(body.backlog)});
  client::ReportListening();
}

void Connect(const rdma_ucm_connect& body) {
  Require(body.conn_param.valid != 0);
  Call(request::Connect{.id = body.id, .parameters = ParametersOf(body.conn_param, body.ece)});
}

// Without parameters, it is the active side that accepts the REP.
void Accept(const rdma_ucm_accept& body) {
  if (body.conn_param.valid == 0) {
    Call(request::Establish{.id = body.id});
  } else {
    Call(request::Accept{
        .cookie = body.uid, .id = body.id, .parameters = ParametersOf(body.conn_param, body.ece)});
  }
}

void Reject(const rdma_ucm_reject& body) {
  Call(request::Reject{.id = body.id,
                       .reason = body.reason != 0 ? body.reason : kConsumerReject,
                       .data = PrivateDataOf(body.private_data, body.private_data_len)});
}

void Notify(const rdma_ucm_notify& body) {
  Require(body.event == IBV_EVENT_COMM_EST);
  Call(request::Notify{.id = body.id});
}

void Join(const Command& command) {
  const auto body = command.As<rdma_ucm_join_ip_mcast>();
  const uapi::Handle membership =
      Call(request::Join{.cookie = body.uid, .id = body.id, .group = EndpointOf(body.addr).ip});
  command.Respond(body.response, rdma_ucm_create_id_resp{membership.handle});
}

void Leave(const Command& command) {
  const auto body = command.As<rdma_ucm_destroy_id>();
  const request::EventCount events = Call(request::Leave{.membership = body.id});
  command.Respond(body.response, rdma_ucm_destroy_id_resp{events.reported});
}

// Between the two steps another thread may destroy the id or migrate it. The wait then goes on.
void GetEvent(const Command& command) {
  const uint32_t channel = command.channel();
  request::Event event;
  int error = EAGAIN;
  while (error == EAGAIN) {
    uapi::Event posted;
    Check(client::ReadEvent(command.descriptor(), posted));
    error = Manager().Call(
        request::TakeEvent{.id = static_cast<uint32_t>(posted.cookie), .channel = channel}, event);
  }
  Check(error);
  command.Respond(command.As<rdma_ucm_get_event>().response, EventResponse(event));
}

void Execute(const Command& command) {
  // clang-format off
  switch (command.number()) {
    case RDMA_USER_CM_CMD_CREATE_ID:     return CreateId(command);
    case RDMA_USER_CM_CMD_DESTROY_ID:    return DestroyId(command);
    case RDMA_USER_CM_CMD_MIGRATE_ID:    return MigrateId(command);
    case RDMA_USER_CM_CMD_SET_OPTION:    return SetOption(command.As<rdma_ucm_set_option>());
    case RDMA_USER_CM_CMD_BIND_IP:       return Bind(command.As<rdma_ucm_bind_ip>());
    case RDMA_USER_CM_CMD_RESOLVE_IP:    return ResolveAddress(command.As<rdma_ucm_resolve_ip>());
    case RDMA_USER_CM_CMD_QUERY_ROUTE:   return QueryRoute(command);
    case RDMA_USER_CM_CMD_INIT_QP_ATTR:  return InitQpAttributes(command);
    case RDMA_USER_CM_CMD_LISTEN:        return Listen(command.As<rdma_ucm_listen>());
    case RDMA_USER_CM_CMD_CONNECT:       return Connect(command.As<rdma_ucm_connect>());
    case RDMA_USER_CM_CMD_ACCEPT:        return Accept(command.As<rdma_ucm_accept>());
    case RDMA_USER_CM_CMD_REJECT:        return Reject(command.As<rdma_ucm_reject>());
    case RDMA_USER_CM_CMD_NOTIFY:        return Notify(command.As<rdma_ucm_notify>());
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return Join(command);
    case RDMA_USER_CM_CMD_LEAVE_MCAST:   return Leave(command);
    case RDMA_USER_CM_CMD_GET_EVENT:     return GetEvent(command);
    // clang-format on
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
      Call(request::ResolveRoute{.id = command.As<rdma_ucm_resolve_route>().id});
      return;
    case RDMA_USER_CM_CMD_DISCONNECT:
      Call(request::Disconnect{.id = command.As<rdma_ucm_disconnect>().id});
      return;
    default:
      // The library tries BIND with an AF_IB address once. Refused, it keeps to the commands above.
      throw Refusal(ENOSYS);
  }
}

template <typename Work>
auto AsSystemCall(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    errno = refusal.code().value();
    return -1;
  }
}

}  // namespace

int OpenRdmaCm() {
  return AsSystemCall([] {
    uapi::Connection& known = Manager();
    auto channel = known.OpenChannel(uapi::ChannelKind::kManagement);
    // A daemon that has closed every descriptor starts afresh.
    if (!channel && known.dead()) {
      channel = ReplaceManager(&known).OpenChannel(uapi::ChannelKind::kManagement);
    }
    if (!channel) throw Refusal(errno);
    return channel->Release();
  });
}

ssize_t WriteRdmaCm(int descriptor, std::span<const std::byte> command) {
  return AsSystemCall([&] {
    Execute(Command(descriptor, command));
    return std::ssize(command);
  });
}

}  // namespace belfry::preload
