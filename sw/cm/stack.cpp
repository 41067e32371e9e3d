#include "sw/cm/stack.h"

#include <cstring>
#include <optional>
#include <type_traits>

#include "sw/cm/agents.h"
#include "sw/cm/id_layer.h"
#include "sw/cm/nic_port.h"
#include "sw/driver/context.h"
#include "sw/driver/refusal.h"

namespace belfry::cm {
namespace {

using driver::Require;

struct OpenPort {
  OpenPort(hal::Host& host, driver::Device& device)
      : port(host, device), mads(port), agents(mads) {}

  NicPort port;
  MadLayer mads;
  PortAgents agents;
};

struct ManagedDevice {
  hal::Host* host = nullptr;
  driver::Device* device = nullptr;
  std::unique_ptr<OpenPort> open;
};

// A context that has made a request.
class Session : public Client {
 public:
  Session(driver::Context& context, ManagedDevice& home) : context_(context), home_(home) {}
  ~Session() override {
    for (const auto& [cookie, source] : sources_) context_.DiscardEvents(source);
  }

  [[nodiscard]] const ManagedDevice& home() const { return home_; }

  [[nodiscard]] bool HasChannel(uint32_t channel) const override {
    return context_.HasCompletionChannel(channel);
  }
  void PostEvent(uint32_t channel, uint32_t id) override {
    driver::EventSource& source = sources_[id];
    source.cookie = id;
    context_.PostCompletion(channel, source);
  }
  void DiscardEvents(uint32_t id) override {
    const auto found = sources_.find(id);
    if (found == sources_.end()) return;
    context_.DiscardEvents(found->second);
    sources_.erase(found);
  }

  void Serve(const request::SendMad& request) {
    const auto method = request.mad.Get<Method>(field::kMethod);
    Require(HasChannel(request.channel) && (method == Method::kGet || method == Method::kSet));
    Require(home_.open != nullptr, ENODEV);
    DiscardEvents(kMadCookie);
    response_.reset();
    response_error_ = EAGAIN;
    agent_.emplace(home_.open->mads);
    agent_->SendRequest(
        request.mad, {request.ip}, std::chrono::milliseconds(request.timeout_ms),
        [this, channel = request.channel, start = home_.host->Now()](const Mad* response) {
          const auto taken = static_cast<uint64_t>((home_.host->Now() - start).count());
          if (response != nullptr) response_ = {*response, taken};
          response_error_ = ETIMEDOUT;
          PostEvent(channel, kMadCookie);
        });
    channel_ = request.channel;
  }
  [[nodiscard]] request::MadResponse Serve(const request::ReceiveMad& /*request*/) const {
    if (!response_) throw driver::Refusal(response_error_);
    return *response_;
  }
  void OnPortClosed() {
    agent_.reset();
    if (response_error_ != EAGAIN) return;
    response_error_ = ENODEV;
    PostEvent(channel_, kMadCookie);
  }

 private:
  static constexpr uint32_t kMadCookie = 0;

  driver::Context& context_;
  ManagedDevice& home_;
  std::map<uint32_t, driver::EventSource> sources_;
  std::optional<MadAgent> agent_;
  uint32_t channel_ = 0;
  std::optional<request::MadResponse> response_;
  int response_error_ = EINVAL;  // while there is no answer
};

}  // namespace

class Stack::Impl {
 public:
  Impl() = default;
  ~Impl() {
    for (ManagedDevice& managed : devices_) {
      Stop(managed);
      for (uint32_t i = 0; i < static_cast<uint32_t>(request::Operation::kEnd); ++i) {
        managed.device->AddService(request::KindOf(request::Operation{i}),
                                   [](auto&&...) { return ENODEV; });
      }
    }
    for (const auto& [context, session] : sessions_) {
      context->OnChannelDestroyed(nullptr);
      context->OnClose(nullptr);
    }
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  void AddDevice(hal::Host& host, driver::Device& device) {
    using namespace request;  // NOLINT(google-build-using-namespace)
    AddServices<UseDevice, CreateId, DestroyId, MigrateId, SetOption, Bind, Listen, ResolveAddress,
                ResolveRoute, QueryRoute, QpAttributes, Connect, Accept, Reject, Establish, Notify,
                Disconnect, Join, Leave, TakeEvent, SendMad, ReceiveMad>(
        devices_.emplace_back(ManagedDevice{&host, &device}));
  }

  void Start() {
    for (ManagedDevice& managed : devices_) {
      if (managed.open || !managed.device->loaded()) continue;
      managed.open = std::make_unique<OpenPort>(*managed.host, *managed.device);
      ids_.AddPort(managed.open->mads);
    }
    started_ = true;
  }

  void Stop(ManagedDevice& managed) {
    for (auto& [context, session] : sessions_) {
      if (&session.home() == &managed) session.OnPortClosed();
    }
    ids_.RemovePort(managed.device->guid());
    managed.open.reset();
  }

  ManagedDevice& Find(const driver::Device& device) {
    const auto found = std::ranges::find(devices_, &device, &ManagedDevice::device);
    Require(found != devices_.end(), ENODEV);
    return *found;
  }
  OpenPort& OpenPortOf(const driver::Device& device) {
    const ManagedDevice& managed = Find(device);
    Require(managed.open != nullptr, ENODEV);
    return *managed.open;
  }
  [[nodiscard]] const IdLayer& ids() const { return ids_; }

 private:
  template <typename... Requests>
  void AddServices(ManagedDevice& managed) {
    (managed.device->AddService(
         Requests::kKind,
         [this, &managed](driver::Context& context, std::span<const std::byte> request,
                          std::span<std::byte> reply) {
           Decode<Requests>(SessionOf(context, managed), request, reply);
           return 0;
         }),
     ...);
  }

  template <typename Request>
  void Decode(Session& session, std::span<const std::byte> bytes, std::span<std::byte> reply) {
    using Reply = typename Request::Reply;
    Require(bytes.size() == sizeof(Request) && reply.size() == sizeof(Reply), EPROTO);
    Request request;
    if constexpr (!std::is_empty_v<Request>) std::memcpy(&request, bytes.data(), sizeof request);
    if constexpr (std::is_empty_v<Reply>) {
      Serve(session, request);
    } else {
      const Reply answer = Serve(session, request);
      std::memcpy(reply.data(), &answer, sizeof answer);
    }
  }

  template <typename Request>
  auto Serve(Session& session, const Request& request) {
    if constexpr (requires { session.Serve(request); }) {
      return session.Serve(request);
    } else {
      return ids_.Serve(session, request);
    }
  }

  Session& SessionOf(driver::Context& context, ManagedDevice& managed) {
    if (!started_) Start();
    const auto [entry, is_new] = sessions_.try_emplace(&context, context, managed);
    if (is_new) {
      context.OnChannelDestroyed([this, &context](uint32_t channel) {
        ids_.RemoveChannel(sessions_.at(&context), channel);
      });
      context.OnClose([this, &context] {
        ids_.RemoveClient(sessions_.at(&context));
        sessions_.erase(&context);
      });
    }
    return entry->second;
  }

  std::deque<ManagedDevice> devices_;
  std::map<driver::Context*, Session> sessions_;
  IdLayer ids_;
  bool started_ = false;
};

Stack::Stack() : impl_(std::make_unique<Impl>()) {}
Stack::~Stack() = default;

void Stack::AddDevice(hal::Host& host, driver::Device& device) { impl_->AddDevice(host, device); }
void Stack::Start() { impl_->Start(); }
void Stack::Stop(const driver::Device& device) { impl_->Stop(impl_->Find(device)); }
MadLayer& Stack::mads(const driver::Device& device) { return impl_->OpenPortOf(device).mads; }
NicPort& Stack::port(const driver::Device& device) { return impl_->OpenPortOf(device).port; }
std::vector<uint32_t> Stack::ListeningPorts(const driver::Device& device) const {
  return impl_->ids().ListeningPorts(device.guid());
}
size_t Stack::ids() const { return impl_->ids().ids(); }
size_t Stack::connections() const { return impl_->ids().connections(); }

}  // namespace belfry::cm
