#include "sw/driver/local_connection.h"

#include <cerrno>

#include "sw/driver/context.h"
#include "sw/driver/process.h"

namespace belfry::driver {
namespace {

class LocalRing : public uapi::MappedRing {
 public:
  explicit LocalRing(std::shared_ptr<hal::DmaBuffer> buffer) : buffer_(std::move(buffer)) {}
  [[nodiscard]] std::span<std::byte> bytes() const override { return buffer_->bytes(); }

 private:
  std::shared_ptr<hal::DmaBuffer> buffer_;
};

class LocalChannel : public uapi::Channel {
 public:
  LocalChannel(uapi::Connection& connection, uint32_t handle)
      : connection_(connection), handle_(handle) {}
  ~LocalChannel() override { connection_.Call(uapi::DestroyChannel{handle_}); }

  [[nodiscard]] uint32_t handle() const override { return handle_; }
  [[nodiscard]] int descriptor() const override { return -1; }
  int Take(uapi::Event& event) override {
    return connection_.Call(uapi::TakeEvent{handle_}, event);
  }
  int Wait(uapi::Event& event) override {
    int error = 0;
    while ((error = Take(event)) == EAGAIN) connection_.Idle();
    return error;
  }

 private:
  uapi::Connection& connection_;
  uint32_t handle_;
};

class LocalConnection : public uapi::Connection {
 public:
  LocalConnection(std::unique_ptr<Context> context, std::function<void()> run)
      : context_(std::move(context)), run_(std::move(run)) {}

  std::unique_ptr<uapi::MappedRing> MapRing(uapi::Ring ring) override {
    auto buffer = context_->TakeRing(ring.id);
    if (buffer) return std::make_unique<LocalRing>(std::move(buffer));
    errno = EINVAL;
    return nullptr;
  }

  std::unique_ptr<uapi::Channel> OpenChannel(uapi::ChannelKind kind) override {
    uapi::Handle channel;
    const int error = Call(uapi::CreateChannel{kind}, channel);
    if (error == 0) return std::make_unique<LocalChannel>(*this, channel.handle);
    errno = error;
    return nullptr;
  }

  void RingDoorbell(uint32_t offset, uint64_t value) override {
    context_->RingDoorbell(offset, value);
  }
  void Idle() override {
    if (run_) run_();
  }
  [[nodiscard]] bool dead() const override { return context_->closed(); }

 protected:
  int Exchange(uapi::Kind kind, std::span<const std::byte> request,
               std::span<std::byte> reply) override {
    return context_->Call(kind, request, reply);
  }

 private:
  std::unique_ptr<Context> context_;
  std::function<void()> run_;
};

}  // namespace

std::unique_ptr<uapi::Connection> ConnectLocally(Device& device, std::function<void()> run,
                                                 Privilege privilege) {
  return std::make_unique<LocalConnection>(device.Open(Process::Self(), privilege), std::move(run));
}

}  // namespace belfry::driver
