// XRC domains between processes, and parent and thread domains.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>

#include "tests/stock/verbs/endpoint.h"
#include "tests/support/catch.h"

namespace belfry::preload::test {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

ibv_xrcd* OpenDomain(const Device& device, const File& file, int flags) {
  ibv_xrcd_init_attr attributes{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
                                fileno(file.get()), flags};
  return ibv_open_xrcd(device.context, &attributes);
}

ibv_qp* OpenTarget(ibv_xrcd* domain, uint32_t qpn) {
  ibv_qp_open_attr attributes{IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
                              qpn, domain, nullptr, IBV_QPT_XRC_RECV};
  return ibv_open_qp(domain->context, &attributes);
}

TEST_CASE("an XRC domain is its file's, on one device, for as long as someone has it open") {
  const File file(std::tmpfile(), std::fclose);
  const Device first;
  const Device second;
  const Device other_host(1);
  CHECK((OpenDomain(first, file, 0) == nullptr && errno == EAGAIN));
  ibv_xrcd* const made = OpenDomain(first, file, O_CREAT | O_EXCL);
  REQUIRE(made != nullptr);
  CHECK((OpenDomain(second, file, O_CREAT | O_EXCL) == nullptr && errno == EINVAL));
  CHECK(OpenDomain(other_host, file, 0) == nullptr);
  ibv_xrcd* const shared = OpenDomain(second, file, 0);
  REQUIRE(shared != nullptr);
  CHECK(ibv_close_xrcd(made) == 0);
  CHECK(OpenDomain(first, file, O_CREAT | O_EXCL) == nullptr);
  CHECK(ibv_close_xrcd(shared) == 0);
  CHECK(OpenDomain(first, file, 0) == nullptr);
}

TEST_CASE("an XRC target outlives the process that made it") {
  const File file(std::tmpfile(), std::fclose);
  std::array<int, 2> pipe_ends{};
  REQUIRE(pipe(pipe_ends.data()) == 0);
  const pid_t maker = fork();
  if (maker == 0) {
    const Device device;
    ibv_qp_init_attr_ex init{.qp_type = IBV_QPT_XRC_RECV,
                             .comp_mask = IBV_QP_INIT_ATTR_XRCD,
                             .xrcd = OpenDomain(device, file, O_CREAT)};
    const ibv_qp* const qp = ibv_create_qp_ex(device.context, &init);
    if (qp != nullptr && write(pipe_ends[1], &qp->qp_num, sizeof qp->qp_num) > 0) pause();
    _exit(1);
  }
  close(pipe_ends[1]);
  uint32_t qpn = 0;
  REQUIRE(read(pipe_ends[0], &qpn, sizeof qpn) == sizeof qpn);
  close(pipe_ends[0]);

  const Device device;
  const Device sender(1);
  ibv_xrcd* const domain = OpenDomain(device, file, 0);
  ibv_qp* const target = domain != nullptr ? OpenTarget(domain, qpn) : nullptr;
  kill(maker, SIGKILL);
  waitpid(maker, nullptr, 0);
  REQUIRE(target != nullptr);

  ibv_cq* const cq = device.MakeCq();
  ibv_srq_init_attr_ex shape{.attr = {.max_wr = 1},
                             .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                          IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                             .srq_type = IBV_SRQT_XRC,
                             .pd = device.pd,
                             .xrcd = domain,
                             .cq = cq};
  ibv_srq* const srq = ibv_create_srq_ex(device.context, &shape);
  REQUIRE(srq != nullptr);
  ibv_recv_wr receive{.wr_id = 7};
  ibv_recv_wr* bad_receive = nullptr;
  REQUIRE(ibv_post_srq_recv(srq, &receive, &bad_receive) == 0);
  ibv_qp_init_attr init{.send_cq = sender.MakeCq(), .qp_type = IBV_QPT_XRC_SEND};
  ibv_qp* const initiator = ibv_create_qp(sender.pd, &init);
  REQUIRE(initiator != nullptr);
  Connect(initiator, target);
  ibv_send_wr send{.opcode = IBV_WR_SEND};
  ibv_send_wr* bad_send = nullptr;
  REQUIRE(ibv_get_srq_num(srq, &send.qp_type.xrc.remote_srqn) == 0);
  REQUIRE(ibv_post_send(initiator, &send, &bad_send) == 0);
  const ibv_wc completion = Await(cq);
  CHECK((completion.status == IBV_WC_SUCCESS && completion.wr_id == 7 && completion.qp_num == qpn));
  CHECK(ibv_destroy_cq(cq) == EBUSY);
}

TEST_CASE("a parent domain stands for its PD, lends its allocator, and stays while it is used") {
  std::set<void*> lent;
  const Device device;
  ibv_td_init_attr thread{};
  ibv_parent_domain_init_attr attributes{
      .pd = device.pd,
      .td = ibv_alloc_td(device.context, &thread),
      .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
      .alloc =
          [](ibv_pd* /*pd*/, void* set, size_t size, size_t alignment, uint64_t /*type*/) {
            return *static_cast<std::set<void*>*>(set)
                        ->insert(std::aligned_alloc(alignment, (size / alignment + 1) * alignment))
                        .first;
          },
      .free =
          [](ibv_pd* /*pd*/, void* set, void* memory, uint64_t /*type*/) {
            if (static_cast<std::set<void*>*>(set)->erase(memory) != 0) std::free(memory);
          },
      .pd_context = &lent};
  REQUIRE(attributes.td != nullptr);
  ibv_pd* const parent = ibv_alloc_parent_domain(device.context, &attributes);
  REQUIRE(parent != nullptr);
  CHECK(ibv_dealloc_td(attributes.td) == EBUSY);
  CHECK(ibv_dealloc_pd(device.pd) == EBUSY);

  ibv_cq* const cq = device.MakeCq();
  ibv_qp_init_attr init{nullptr, cq, cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
  ibv_qp* const qp = ibv_create_qp(parent, &init);
  REQUIRE(qp != nullptr);
  CHECK(lent.size() == 2);
  Connect(qp, ibv_create_qp(device.pd, &init));
  char* const page = MapPages(1);
  const ibv_mr* const region = device.Register(page, kPage);
  page[0] = 'p';
  REQUIRE(Post(qp, 1, IBV_WR_RDMA_WRITE, SgeOf(region, page, 1), SgeOf(region, page + 1, 1)) == 0);
  CHECK((Await(cq).status == IBV_WC_SUCCESS && page[1] == 'p'));

  CHECK(ibv_dealloc_pd(parent) == EBUSY);
  CHECK(ibv_destroy_qp(qp) == 0);
  CHECK(lent.empty());
  CHECK(ibv_dealloc_pd(parent) == 0);
  CHECK(ibv_dealloc_td(attributes.td) == 0);
}

}  // namespace
}  // namespace belfry::preload::test
