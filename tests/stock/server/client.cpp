// The application in the tests of `belfry run`. Its argument names a scene; exit status 0 means
// that the scene went as it should.
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "sw/base/random.h"
#include "sw/driver/uapi.h"

#define EXPECT(condition)                                                  \
  do {                                                                     \
    if (!(condition)) {                                                    \
      std::fprintf(stderr, "line %d: not so: %s\n", __LINE__, #condition); \
      _exit(1);                                                            \
    }                                                                      \
  } while (false)

namespace {

constexpr size_t kBytes = 8192;
constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

struct Address {
  ibv_gid gid{};
  uint32_t qpn = 0;
  uint32_t rkey = 0;
  uint64_t buffer = 0;
};

// A context with one RC QP. It is never destroyed: the simulator must reclaim it.
struct End {
  explicit End(int host) {
    int count = 0;
    ibv_device** const devices = ibv_get_device_list(&count);
    EXPECT(host < count && (context = ibv_open_device(devices[host])) != nullptr);
    ibv_free_device_list(devices);
    ibv_pd* const pd = ibv_alloc_pd(context);
    buffer = static_cast<uint8_t*>(
        mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT(pd != nullptr && (region = ibv_reg_mr(pd, buffer, kBytes, kAccess)) != nullptr);
    EXPECT((cq = ibv_create_cq(context, 64, nullptr, ibv_create_comp_channel(context), 0)) !=
           nullptr);
    ibv_qp_init_attr shape{
        .send_cq = cq, .recv_cq = cq, .cap = {32, 32, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    EXPECT((qp = ibv_create_qp(pd, &shape)) != nullptr);
    address = {{}, qp->qp_num, region->rkey, reinterpret_cast<uintptr_t>(buffer)};
    EXPECT(ibv_query_gid(context, 1, 0, &address.gid) == 0);
  }

  void Connect(const Address& to, uint8_t timeout = 14) {
    peer = to;
    ibv_qp_attr attr{};
    attr.qp_state = IBV_QPS_INIT;
    attr.port_num = 1;
    attr.qp_access_flags = kAccess;
    EXPECT(ibv_modify_qp(qp, &attr,
                         IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ==
           0);
    attr.qp_state = IBV_QPS_RTR;
    attr.path_mtu = IBV_MTU_1024;
    attr.dest_qp_num = to.qpn;
    attr.ah_attr = {.grh = {.dgid = to.gid, .hop_limit = 1}, .is_global = 1, .port_num = 1};
    EXPECT(ibv_modify_qp(qp, &attr,
                         IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                             IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) ==
           0);
    attr.qp_state = IBV_QPS_RTS;
    attr.timeout = timeout;
    attr.retry_cnt = 7;
    EXPECT(ibv_modify_qp(qp, &attr,
                         IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                             IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
  }

  void Write() const {
    ibv_sge sge{address.buffer, kBytes, region->lkey};
    ibv_send_wr request{.sg_list = &sge,
                        .num_sge = 1,
                        .opcode = IBV_WR_RDMA_WRITE,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {peer.buffer, peer.rkey};
    ibv_send_wr* refused = nullptr;
    EXPECT(ibv_post_send(qp, &request, &refused) == 0);
  }

  [[nodiscard]] ibv_wc_status Await() const {
    ibv_wc completion{};
    int polled = 0;
    while ((polled = ibv_poll_cq(cq, 1, &completion)) == 0) {
    }
    EXPECT(polled == 1);
    return completion.status;
  }

  ibv_context* context = nullptr;
  uint8_t* buffer = nullptr;
  ibv_mr* region = nullptr;
  ibv_cq* cq = nullptr;
  ibv_qp* qp = nullptr;
  Address address;
  Address peer;
};

struct Pair {
  Pair() {
    a.Connect(b.address);
    b.Connect(a.address);
  }

  void CheckedWrite() {
    for (size_t i = 0; i < kBytes; ++i) a.buffer[i] = static_cast<uint8_t>(i * 7 + round);
    ++round;
    a.Write();
    EXPECT(a.Await() == IBV_WC_SUCCESS);
    EXPECT(std::memcmp(a.buffer, b.buffer, kBytes) == 0);
  }

  End a{0};
  End b{1};
  unsigned round = 1;
};

void Announce() {
  std::printf("ready %d\n", getpid());
  std::fflush(stdout);
}

int StatusOf(pid_t child) {
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child);
  return status;
}

[[noreturn]] void Stream() {
  Pair pair;
  pair.CheckedWrite();
  for (int i = 0; i < 4; ++i) pair.a.Write();
  Announce();
  while (pair.a.Await() == IBV_WC_SUCCESS) pair.a.Write();
  _exit(1);
}

void OutliveKilledPeer() {
  std::array<int, 2> link{};
  EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, link.data()) == 0);
  const pid_t child = fork();
  const int socket = link.at(child == 0 ? 1 : 0);
  End end(child == 0 ? 1 : 0);
  Address other;
  EXPECT(write(socket, &end.address, sizeof other) > 0 && read(socket, &other, sizeof other) > 0);
  end.Connect(other, 12);
  EXPECT(write(socket, "", 1) == 1 && read(socket, &other, 1) == 1);
  if (child == 0) {
    while (true) pause();
  }

  Pair bystander;
  end.Write();
  EXPECT(end.Await() == IBV_WC_SUCCESS);
  for (int i = 0; i < 8; ++i) end.Write();
  EXPECT(kill(child, SIGKILL) == 0);
  ibv_wc_status status = IBV_WC_SUCCESS;
  while ((status = end.Await()) == IBV_WC_SUCCESS) end.Write();
  // The responder either meets the dead process's memory, or is reclaimed first.
  EXPECT(status == IBV_WC_REM_OP_ERR || status == IBV_WC_RETRY_EXC_ERR);
  for (int i = 0; i < 7; ++i) EXPECT(end.Await() == IBV_WC_WR_FLUSH_ERR);
  bystander.CheckedWrite();
}

// Overwrites all memory that it shares with the simulator, then talks nonsense on its sockets.
[[noreturn]] void Scribble(unsigned seed) {
  alarm(60);
  Pair pair;
  pair.CheckedWrite();
  belfry::Random random(seed);
  std::ifstream maps("/proc/self/maps");
  std::vector<std::pair<uintptr_t, uintptr_t>> rings;
  std::vector<std::pair<uintptr_t, uintptr_t>> queues;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:") == std::string::npos) continue;
    auto& kind = line.find("doorbells") == std::string::npos ? rings : queues;
    kind.emplace_back(std::stoul(line, nullptr, 16),
                      std::stoul(line.substr(line.find('-') + 1), nullptr, 16));
  }
  EXPECT(rings.size() == 8 && queues.size() == 2);
  const auto overwrite = [&](const auto& ranges, unsigned words) {
    for (const auto& [begin, end] : ranges) {
      auto* const memory = reinterpret_cast<volatile uint32_t*>(begin);  // NOLINT(performance-*)
      for (unsigned i = 0; i < words; ++i)
        memory[random.Next() % std::min<size_t>((end - begin) / 4, 256)] = random.Next();
    }
  };
  for (int i = 0; i < 16; ++i) {
    pair.a.Write();
    overwrite(rings, 16);
  }
  ibv_qp_attr attr{};
  ibv_qp_init_attr shape{};
  ibv_query_qp(pair.a.qp, &attr, IBV_QP_STATE, &shape);
  overwrite(queues, 1024);
  for (int descriptor = 3; descriptor < 64; ++descriptor) {
    for (int i = 0; i < 50; ++i) {
      std::vector<uint32_t> message(4 + random.Next() % 8);
      std::ranges::generate(message, [&] { return random.Next() % 40; });
      message[0] = belfry::uapi::kVersion;  // so that the rest is looked at
      message[1] %= 8;
      send(descriptor, message.data(), message.size() * 4, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    send(descriptor, "", 1, MSG_NOSIGNAL);  // too short for any request
  }
  for (const End* end : {&pair.a, &pair.b}) {
    pollfd dropped{end->context->async_fd, 0, 0};
    EXPECT(poll(&dropped, 1, -1) == 1 && dropped.revents == POLLHUP);
  }
  _exit(0);
}

void WorkBesideScribblers(const char* program) {
  Pair pair;
  for (unsigned seed = 1; seed <= 6; ++seed) {
    const pid_t child = fork();
    if (child == 0) {
      execl(program, program, "scribble", std::to_string(seed).c_str(), nullptr);
      _exit(1);
    }
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) pair.CheckedWrite();
    EXPECT(status == 0);
    pair.CheckedWrite();
  }
}

void ForkAndExec(const char* program) {
  Pair pair;
  pair.CheckedWrite();
  pid_t child = fork();
  if (child == 0) {
    ibv_close_device(pair.b.context);
    Pair().CheckedWrite();
    _exit(0);
  }
  EXPECT(StatusOf(child) == 0);
  pair.CheckedWrite();
  if ((child = fork()) == 0) {
    execl(program, program, "once", nullptr);
    _exit(1);
  }
  EXPECT(StatusOf(child) == 0);
  pair.CheckedWrite();
  execl(program, program, "once", nullptr);
  _exit(1);
}

// As a daemon does, the parent makes everything and leaves. Its child then sends from memory of its
// own through the inherited QPs.
void OutliveParent() {
  EXPECT(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  const pid_t parent = fork();
  if (parent == 0) {
    Pair pair;
    std::array<int, 2> alive{};
    EXPECT(pipe(alive.data()) == 0);
    if (fork() != 0) _exit(0);
    close(alive[1]);
    char byte = 0;
    EXPECT(read(alive[0], &byte, 1) == 0);
    for (End* end : {&pair.a, &pair.b}) {
      EXPECT((end->region = ibv_reg_mr(end->qp->pd, end->buffer, kBytes, kAccess)) != nullptr);
    }
    pair.a.peer.rkey = pair.b.region->rkey;
    pair.CheckedWrite();
    _exit(0);
  }
  EXPECT(StatusOf(parent) == 0);
  int status = -1;
  EXPECT(wait(&status) > 0 && status == 0);
}

// It needs a process that has registered nothing yet. UCX, too, lists the devices first.
void ForkAfterForkInit() {
  ibv_free_device_list(ibv_get_device_list(nullptr));
  EXPECT(ibv_fork_init() == 0);
  Pair pair;
  pair.CheckedWrite();
  const pid_t child = fork();
  if (child == 0) _exit(std::memcmp(pair.a.buffer, pair.b.buffer, kBytes));
  EXPECT(StatusOf(child) == 0);
}

void SurviveSimulator() {
  Pair pair;
  End waiting(0);
  waiting.Connect({pair.b.address.gid, 0x700, 0, 0}, 0);  // nobody answers, and it never times out
  waiting.Write();
  EXPECT(ibv_req_notify_cq(pair.b.cq, 0) == 0);
  Announce();

  ibv_wc completion{};
  int polled = 0;
  while ((polled = ibv_poll_cq(waiting.cq, 1, &completion)) == 0) {
  }
  EXPECT(polled < 0 || completion.status != IBV_WC_SUCCESS);
  pollfd watched{pair.a.context->async_fd, POLLIN, 0};
  ibv_async_event event{};
  EXPECT(poll(&watched, 1, -1) == 1 && ibv_get_async_event(pair.a.context, &event) == 0);
  EXPECT(event.event_type == IBV_EVENT_DEVICE_FATAL);
  ibv_ack_async_event(&event);
  EXPECT(ibv_get_async_event(pair.a.context, &event) != 0 && errno == EIO);
  ibv_cq* cq = nullptr;
  void* cookie = nullptr;
  EXPECT(ibv_get_cq_event(pair.b.cq->channel, &cq, &cookie) != 0);
  EXPECT(ibv_alloc_pd(pair.a.context) == nullptr);
}

// Eight time-outs are 134 million cycles: an hour, if a busy QP kept them from being skipped.
void TimeOutBesideTraffic() {
  Pair busy;
  End stuck(0);
  stuck.Connect({busy.b.address.gid, 0x700, 0, 0});
  for (int i = 0; i < 16; ++i) busy.a.Write();
  stuck.Write();
  ibv_wc completion{};
  while (ibv_poll_cq(stuck.cq, 1, &completion) == 0) {
    EXPECT(busy.a.Await() == IBV_WC_SUCCESS);
    busy.a.Write();
  }
  EXPECT(completion.status == IBV_WC_RETRY_EXC_ERR);
}

// If idle time were skipped at once, the retries would be gone before a late peer is ready.
void RetryByWallClock() {
  constexpr std::chrono::nanoseconds kTimeout(4096 << 13);
  End early(0);
  const End absent(1);
  early.Connect(absent.address, 13);
  const auto start = std::chrono::steady_clock::now();
  early.Write();
  EXPECT(early.Await() == IBV_WC_RETRY_EXC_ERR);
  EXPECT(std::chrono::steady_clock::now() - start >= 7 * kTimeout);
}

// Of the NIC's 256 doorbell pages, the first is the driver's.
void UseAllContexts() {
  rlimit files{};
  EXPECT(getrlimit(RLIMIT_NOFILE, &files) == 0);
  files.rlim_cur = files.rlim_max;
  EXPECT(setrlimit(RLIMIT_NOFILE, &files) == 0);
  ibv_device* const device = ibv_get_device_list(nullptr)[0];
  ibv_context* last = nullptr;
  for (int count = 0; count < 255; ++count) EXPECT((last = ibv_open_device(device)) != nullptr);
  EXPECT(ibv_open_device(device) == nullptr && errno == EUSERS);
  EXPECT(ibv_close_device(last) == 0 && ibv_open_device(device) != nullptr);
}

void PrintInterfaces() {
  ifaddrs* list = nullptr;
  EXPECT(getifaddrs(&list) == 0);
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (!std::string(entry->ifa_name).starts_with("belfry")) continue;
    const in_addr address = reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    dprintf(STDOUT_FILENO, "%s %s\n", entry->ifa_name,
            inet_ntoa(address));  // NOLINT(concurrency-*)
  }
  freeifaddrs(list);
}

void PrintInterfacesAfterFailure() {
  rlimit limit{};
  EXPECT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  const rlimit none{0, limit.rlim_max};
  ifaddrs* list = nullptr;
  EXPECT(setrlimit(RLIMIT_NOFILE, &none) == 0 && getifaddrs(&list) == -1 && errno == EMFILE);
  EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  PrintInterfaces();
  setenv("BELFRY_HOST", "1", 1);  // NOLINT(concurrency-mt-unsafe)
  PrintInterfaces();
}

void Execute(const std::string& call, char* path) {
  char* const name = std::strrchr(path, '/') + 1;
  const char* const script = "echo $0 $1 $WORD";
  std::string variable = "WORD=given";
  const std::array<char*, 2> environment{variable.data()};
  const std::array<char*, 2> words{name};
  if (call == "execl") execl(path, name, nullptr);
  if (call == "execle") execle(path, name, "-c", script, "one", "two", nullptr, environment.data());
  if (call == "execlp") execlp(name, name, "-c", script, "one", "two", nullptr);
  if (call == "execvpe") execvpe(name, words.data(), environment.data());
  if (call == "fexecve") fexecve(open(path, O_PATH), words.data(), environment.data());
  if (call == "execveat") {
    execveat(open(std::string(path, name).c_str(), O_PATH), name, words.data(), environment.data(),
             0);
  }
  _exit(2);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scene = argc > 1 ? argv[1] : "";
  if (scene == "once") {
    Pair().CheckedWrite();
  } else if (scene == "stream") {
    Stream();
  } else if (scene == "killed-peer") {
    OutliveKilledPeer();
  } else if (scene == "scribblers") {
    WorkBesideScribblers(argv[0]);
  } else if (scene == "scribble") {
    Scribble(std::stoul(argv[2]));
  } else if (scene == "daemon") {
    OutliveParent();
  } else if (scene == "fork") {
    ForkAndExec(argv[0]);
  } else if (scene == "other-user") {
    constexpr uid_t kNobody = 65534;
    EXPECT(setuid(kNobody) == 0);
    Pair().CheckedWrite();
  } else if (scene == "contexts") {
    UseAllContexts();
  } else if (scene == "interfaces") {
    PrintInterfaces();
  } else if (scene == "interfaces-again") {
    PrintInterfacesAfterFailure();
  } else if (scene == "exec") {
    Execute(argv[2], argv[3]);
  } else if (scene == "fork-init") {
    ForkAfterForkInit();
  } else if (scene == "survive") {
    SurviveSimulator();
  } else if (scene == "stuck-beside-busy") {
    TimeOutBesideTraffic();
  } else if (scene == "absent-peer") {
    RetryByWallClock();
  } else {
    return 2;
  }
  _exit(0);  // what End holds is not a leak
}
