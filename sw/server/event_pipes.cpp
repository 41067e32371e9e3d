#include "sw/server/event_pipes.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "sw/server/protocol.h"

namespace belfry::server {
namespace {

// Linux limits the size of all of a user's pipes together, so ours start small and grow.
constexpr int kFirstPipeBytes = 4096;

}  // namespace

class EventPipes::Pipe : public driver::EventOutlet {
 public:
  Pipe(EventPipes& pipes, driver::Context& context, uint32_t channel, protocol::PipeKind kind,
       Descriptor writer)
      : pipes_(pipes),
        context_(context),
        channel_(channel),
        event_bytes_(protocol::EventBytes(kind)),
        writer_(std::move(writer)) {}
  ~Pipe() override { Watch(EPOLL_CTL_DEL, 0); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  // The loss of the last reader is always reported.
  bool Watch(int operation, uint32_t events) {
    epoll_event watched{.events = events, .data = {.ptr = this}};
    return epoll_ctl(pipes_.epoll_.get(), operation, writer_.get(), &watched) == 0;
  }

  // It may destroy this pipe.
  void Serve(uint32_t events) {
    if ((events & EPOLLERR) != 0) return context_.DestroyChannel({channel_});
    Watch(EPOLL_CTL_MOD, 0);
    context_.Refill(channel_);
  }

  bool Offer(const uapi::Event& event) override {
    const auto put = [&] { return write(writer_.get(), &event, event_bytes_) > 0; };
    const bool written = put() || (errno == EAGAIN && Grow() && put());
    if (!written) Watch(EPOLL_CTL_MOD, EPOLLOUT);
    return written;
  }

  [[nodiscard]] size_t unread() const override {
    int bytes = 0;
    ioctl(writer_.get(), FIONREAD, &bytes);
    return static_cast<size_t>(bytes) / event_bytes_;
  }

  // One read, so that no client can take an event from the middle.
  size_t Recall() override {
    std::vector<std::byte> events((unread() + 1) * event_bytes_);
    // A read end that we kept would hide that the clients have closed theirs.
    const std::string path = "/proc/self/fd/" + std::to_string(writer_.get());
    pipes_.spare_.Close();
    Descriptor reader(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    const ssize_t bytes = read(reader.get(), events.data(), events.size());
    reader.Close();
    pipes_.spare_ = Descriptor(fcntl(pipes_.epoll_.get(), F_DUPFD_CLOEXEC, 0));
    return bytes > 0 ? static_cast<size_t>(bytes) / event_bytes_ : 0;
  }

 private:
  [[nodiscard]] bool Grow() const {
    return fcntl(writer_.get(), F_SETPIPE_SZ, 2 * fcntl(writer_.get(), F_GETPIPE_SZ)) > 0;
  }

  EventPipes& pipes_;
  driver::Context& context_;
  uint32_t channel_;
  size_t event_bytes_;
  Descriptor writer_;
};

EventPipes::EventPipes()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), spare_(fcntl(epoll_.get(), F_DUPFD_CLOEXEC, 0)) {
  if (!spare_.valid()) {
    throw std::system_error(errno, std::generic_category(), "cannot watch event channels");
  }
}

int EventPipes::Open(driver::Context& context, uapi::ChannelKind kind, Descriptor& reader) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  reader = Descriptor(ends[0]);
  Descriptor writer(ends[1]);
  const protocol::PipeKind pipe_kind = protocol::PipeKindOf(kind);
  struct stat status {};
  if (fcntl(writer.get(), F_SETFL, O_NONBLOCK) != 0 || fstat(writer.get(), &status) != 0 ||
      fchmod(writer.get(), protocol::ModeOf(pipe_kind)) != 0) {
    return errno;
  }
  fcntl(writer.get(), F_SETPIPE_SZ, kFirstPipeBytes);
  const auto channel = static_cast<uint32_t>(status.st_ino);
  auto pipe = std::make_unique<Pipe>(*this, context, channel, pipe_kind, std::move(writer));
  if (!pipe->Watch(EPOLL_CTL_ADD, 0)) return errno;
  return context.AddChannel(channel, kind, std::move(pipe));
}

// One at a time, because serving a pipe may destroy others.
void EventPipes::Serve() {
  for (epoll_event ready{}; epoll_wait(epoll_.get(), &ready, 1, 0) == 1;) {
    static_cast<Pipe*>(ready.data.ptr)->Serve(ready.events);
  }
}

}  // namespace belfry::server
