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

struct Member {
  hal::Host* host = nullptr;
  driver::Device* device = nullptr;
  std::unique_ptr<OpenPort> open;
};

// A context that has made a request.
class Session : public Client {
 public:
  Session(driver::Context& context, Member& home) : context_(context), home_(home) {}
  ~Session() override {
    for (const auto& [cookie, source] : sources_) context_.DiscardEvents(source);
  }

  [[nodiscard]] const Member& home() const { return home_; }

  [[nodiscard]] bool HasChannel(uint32_t channel) const override {
    return context_.HasCompletionChannel(channel);
  }
  void Announce(uint32_t channel, uint32_t id) override {
    driver::EventSource& source = sources_[id];
    source.cookie = id;
    context_.PostCompletion(channel, source);
  }
  void Withdraw(uint32_t id) override {
    const auto found = sources_.find(id);
    if (found == sources_.end()) return;
    context_.DiscardEvents(found->second);
    sources_.erase(found);
  }

  void Serve(const request::AskMad& request) {
    const auto method = request.mad.Get<Method>(field::kMethod);
    Require(HasChannel(request.channel) && (method == Method::kGet || method == Method::kSet));
    Require(home_.open != nullptr, ENODEV);
    Withdraw(kMadCookie);
    answer_.reset();
    answer_error_ = EAGAIN;
    asker_.emplace(home_.open->mads);
    asker_->Ask(request.mad, {request.ip}, std::chrono::milliseconds(request.timeout_ms),
                [this, channel = request.channel, start = home_.host->Now()](const Mad* response) {
                  const auto taken = static_cast<uint64_t>((home_.host->Now() - start).count());
                  if (response != nullptr) answer_ = {*response, taken};
                  answer_error_ = ETIMEDOUT;
                  Announce(channel, kMadCookie);
                });
    channel_ = request.channel;
  }
  [[nodiscard]] request::MadAnswer Serve(const request::TakeMad& /*request*/) const {
    if (!answer_) throw driver::Refusal(answer_error_);
    return *answer_;
  }
  void LosePort() {
    asker_.reset();
    if (answer_error_ != EAGAIN) return;
    answer_error_ = ENODEV;
    Announce(channel_, kMadCookie);
  }

 private:
  static constexpr uint32_t kMadCookie = 0;

  driver::Context& context_;
  Member& home_;
  std::map<uint32_t, driver::EventSource> sources_;
  std::optional<MadAgent> asker_;
  uint32_t channel_ = 0;
  std::optional<request::MadAnswer> answer_;
  int answer_error_ = EINVAL;  // while there is no answer
};

}  // namespace

class Stack::Impl {
 public:
  Impl() = default;
  ~Impl() {
    for (Member& member : members_) {
      Stop(member);
      for (uint32_t i = 0; i < static_cast<uint32_t>(request::Operation::kEnd); ++i) {
        member.device->AddService(request::KindOf(request::Operation{i}),
                                  [](auto&&...) { return ENODEV; });
      }
    }
    for (const auto& [context, session] : sessions_) context->OnClose(nullptr);
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  void AddDevice(hal::Host& host, driver::Device& device) {
    using namespace request;  // NOLINT(google-build-using-namespace)
    Offer<UseDevice, CreateId, DestroyId, MigrateId, SetOption, Bind, Listen, ResolveAddress,
          ResolveRoute, QpAttributes, NoteQp, Connect, Accept, Reject, Establish, Notify,
          Disconnect, Join, Leave, TakeEvent, AskMad, TakeMad>(
        members_.emplace_back(Member{&host, &device}));
  }

  void Start() {
    for (Member& member : members_) {
      if (member.open) continue;
      member.open = std::make_unique<OpenPort>(*member.host, *member.device);
      ids_.AddPort(member.open->mads);
    }
    started_ = true;
  }

  void Stop(Member& member) {
    for (auto& [context, session] : sessions_) {
      if (&session.home() == &member) session.LosePort();
    }
    ids_.RemovePort(member.device->guid());
    member.open.reset();
  }

  Member& MemberOf(const driver::Device& device) {
    const auto found = std::ranges::find(members_, &device, &Member::device);
    Require(found != members_.end(), ENODEV);
    return *found;
  }
  OpenPort& OpenPortOf(const driver::Device& device) {
    const Member& member = MemberOf(device);
    Require(member.open != nullptr, ENODEV);
    return *member.open;
  }
  [[nodiscard]] const IdLayer& ids() const { return ids_; }

 private:
  template <typename... Requests>
  void Offer(Member& member) {
    (member.device->AddService(
         Requests::kKind,
         [this, &member](driver::Context& context, std::span<const std::byte> request,
                         std::span<std::byte> reply) {
           Decode<Requests>(SessionOf(context, member), request, reply);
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

  Session& SessionOf(driver::Context& context, Member& member) {
    if (!started_) Start();
    const auto [entry, is_new] = sessions_.try_emplace(&context, context, member);
    if (is_new) {
      context.OnClose([this, &context] {
        ids_.RemoveClient(sessions_.at(&context));
        sessions_.erase(&context);
      });
    }
    return entry->second;
  }

  std::deque<Member> members_;
  std::map<driver::Context*, Session> sessions_;
  IdLayer ids_;
  bool started_ = false;
};

Stack::Stack() : impl_(std::make_unique<Impl>()) {}
Stack::~Stack() = default;

void Stack::AddDevice(hal::Host& host, driver::Device& device) { impl_->AddDevice(host, device); }
void Stack::Start() { impl_->Start(); }
void Stack::Stop(const driver::Device& device) { impl_->Stop(impl_->MemberOf(device)); }
MadLayer& Stack::mads(const driver::Device& device) { return impl_->OpenPortOf(device).mads; }
NicPort& Stack::port(const driver::Device& device) { return impl_->OpenPortOf(device).port; }
std::vector<uint32_t> Stack::ListeningPorts(const driver::Device& device) const {
  return impl_->ids().ListeningPorts(device.guid());
}
size_t Stack::ids() const { return impl_->ids().ids(); }
size_t Stack::connections() const { return impl_->ids().connections(); }

}  // namespace belfry::cm
