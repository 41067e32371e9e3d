// Connected QPs for tests that use nothing but the public verbs API. Failures throw, because
// Catch's assertions belong to the main thread.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace belfry::preload::test {

inline constexpr size_t kPage = 4096;
inline constexpr int kPatience = 30'000;  // milliseconds
inline constexpr int kWritable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

void Expect(bool holds, const std::string& what);

// Fresh anonymous pages; with an address, they replace what is there.
char* MapPages(size_t count, void* address = nullptr);

// Closing it destroys everything that was made on it.
struct Device {
  explicit Device(int index = 0);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  ibv_mr* Register(void* address, size_t length, int access = kWritable) const;
  [[nodiscard]] ibv_cq* MakeCq(ibv_comp_channel* channel = nullptr) const;
  [[nodiscard]] ibv_qp* MakeQp(ibv_cq* cq, ibv_srq* srq = nullptr) const;

  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
};

void Connect(ibv_qp* a, ibv_qp* b);
void MoveTo(ibv_qp* qp, ibv_qp_state state);
ibv_sge SgeOf(const ibv_mr* region, const void* address, size_t length);
// Signalled. `remote` is the target of a write, read or fetch-and-add of 1.
int Post(ibv_qp* qp, uint64_t id, ibv_wr_opcode opcode, ibv_sge local = {}, ibv_sge remote = {});
int PostReceive(ibv_qp* qp, uint64_t id, ibv_sge local = {});
ibv_wc Await(ibv_cq* cq);
bool Readable(int descriptor, int milliseconds);
// Waits for a completion event, and acknowledges it.
ibv_cq* TakeEvent(ibv_comp_channel* channel);

// Two QPs of one device. The receiver's CQ has a channel.
struct Loop : Device {
  Loop() { Connect(sender, receiver); }
  // Sends one message, and waits for the send's completion.
  void Ping() const;
  // Returns once the hardware has done what it was asked, as it does before it answers a query.
  void LetHardwareRun() const;

  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_cq* send_cq = MakeCq();
  ibv_cq* receive_cq = MakeCq(channel);
  ibv_qp* sender = MakeQp(send_cq);
  ibv_qp* receiver = MakeQp(receive_cq);
};

// A requester on one host, which reaches into the memory of a target on the other.
struct Link {
  Link();
  // Each uses a new connection, so that one failure does not spoil the next.
  ibv_wc_status Write(const ibv_mr* region, const void* address, const std::string& text);
  // The text, or the name of the status if the read fails.
  std::string Read(const ibv_mr* region, const void* address, size_t length);

  Device requester{0};
  Device target{1};

 private:
  ibv_wc_status Run(ibv_wr_opcode opcode, ibv_sge remote);

  ibv_cq* cq_;
  ibv_cq* target_cq_;
  ibv_mr* scratch_;
};

}  // namespace belfry::preload::test
