#include "sw/preload/rdma_core.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "sw/base/descriptor.h"
#include "sw/driver/uapi.h"

namespace belfry::preload {
namespace {

// ---- What has stayed the same since rdma-core 33 (libibverbs/driver.h) --------------------------

struct MatchEntry {
  static constexpr uint8_t kByModalias = 2;

  void* driver_data = nullptr;
  const char* modalias = nullptr;
  uint16_t vendor = 0;
  uint16_t device = 0;
  uint8_t kind = 0;  // 0 ends the table
};

struct Device;

struct DeviceOperations {
  const char* name = "belfry";
  uint32_t min_abi_version = 1;
  uint32_t max_abi_version = 1;
  const MatchEntry* matches = nullptr;
  void* static_providers = nullptr;
  void* match_device = nullptr;
  void* (*alloc_context)(ibv_device*, int node, void* vendor_data) = nullptr;
  void* import_context = nullptr;
  Device* (*alloc_device)(void* sysfs) = nullptr;
  void* uninit_device = nullptr;
  std::array<void*, 8> newer{};
};

struct Device : ibv_device {
  const DeviceOperations* operations;
  std::array<uint64_t, 32> library_words;
};

constexpr std::array<MatchEntry, 2> kMatches{
    {{.modalias = "rdma_device:Nbelfry*", .kind = MatchEntry::kByModalias}, {}}};
constexpr uint32_t kExtendedQpFlag = 1 << 1;
constexpr uint64_t kOptionalAccessFlag = 1 << 0;
// Earlier releases cannot open a device that is not in sysfs, as the scratch device is not.
constexpr int kOldestRelease = 37;
constexpr int kOldestPrivateAbi = 34;
constexpr int kNewestPrivateAbi = 999;

// ---- Markers ------------------------------------------------------------------------------------

constexpr size_t kMaxSlots = 256;  // rdma-core 65 has 93
using Table = std::array<void*, kMaxSlots>;
using Arguments = std::array<uintptr_t, 6>;

struct MarkerCall {
  size_t slot;
  Arguments arguments;
};

std::mutex measuring;
std::optional<MarkerCall> marker_call;  // guarded by `measuring`

// Every operation takes up to six integers or pointers, and to each 0 is a harmless result.
template <size_t kSlot>
uintptr_t Marker(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
  marker_call = {kSlot, {a, b, c, d, e, f}};
  return 0;
}

template <size_t... kSlots>
Table Markers(std::index_sequence<kSlots...> /*slots*/) {
  return {reinterpret_cast<void*>(&Marker<kSlots>)...};
}

// An int fills only the lower half of its register.
template <typename Value>
bool Passed(Value expected, uintptr_t actual) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<uintptr_t>(expected) == actual;
  } else {
    return expected == static_cast<Value>(actual);
  }
}

using Mismatch = std::runtime_error;

// The reading end of a pipe with one event in it.
template <typename Event>
Descriptor PipeHolding(const Event& event) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  if (write(writer.get(), &event, sizeof(Event)) < 0) {
    throw std::system_error(errno, std::generic_category());
  }
  return reader;
}

// ---- One copy of libibverbs ---------------------------------------------------------------------

class Library : DeviceOperations {
 public:
  Library(void* handle, const Operations& provider) : handle_(handle), provider_(provider) {}

  static const Library& Of(const ibv_device* device) {
    return static_cast<const Library&>(*static_cast<const Device*>(device)->operations);
  }

  // Throws Mismatch, and has then registered nothing.
  void Register() {
    const auto register_driver = FindRegistration();
    init_context_ =
        Need<std::remove_pointer_t<decltype(init_context_)>>("_verbs_init_and_alloc_context");
    set_operations_ = Need<void(void*, const Table*)>("verbs_set_ops");
    uninit_context_ = Need<void(void*)>("verbs_uninit_context");
    fork_status_ = Need<ibv_fork_status()>("ibv_is_fork_initialized");
    MeasureContext();
    MeasureQp();
    MeasureOperations();

    matches = kMatches.data();
    alloc_device = [](void* /*sysfs*/) { return new (std::nothrow) Device{}; };
    alloc_context = [](ibv_device* device, int node, void* /*vendor_data*/) {
      return Of(device).Open(static_cast<Device&>(*device), node);
    };
    register_driver(this);
  }

  void Release(ibv_context* context) const {
    context->async_fd = -1;  // the provider closes its own
    uninit_context_(StartOf(context));
  }

  void MarkExtended(verbs::QpHeader& qp) const {
    std::memcpy(reinterpret_cast<std::byte*>(&qp) + qp_flags_offset_, &kExtendedQpFlag,
                sizeof kExtendedQpFlag);
  }

  [[nodiscard]] bool hides_pages() const { return fork_status_() == IBV_FORK_ENABLED; }

 private:
  template <typename Function>
  Function* Need(const char* name) const {
    void* const address = dlsym(handle_, name);
    if (address == nullptr) throw Mismatch(std::string("it has no ") + name);
    return reinterpret_cast<Function*>(address);
  }

  using RegisterDriver = void(const DeviceOperations*);

  [[nodiscard]] RegisterDriver* FindRegistration() const {
    for (int abi = kOldestPrivateAbi; abi <= kNewestPrivateAbi; ++abi) {
      const std::string name = "verbs_register_driver_" + std::to_string(abi);
      if (dlsym(handle_, name.c_str()) != nullptr) return Need<RegisterDriver>(name.c_str());
    }
    throw Mismatch("it has no verbs_register_driver");
  }

  // Where the library's verbs_context starts. It ends with the ibv_context.
  [[nodiscard]] std::byte* StartOf(ibv_context* context) const {
    return reinterpret_cast<std::byte*>(context + 1) - context_bytes_;
  }

  using Block = std::unique_ptr<std::byte, decltype(&std::free)>;

  // It takes the node.
  [[nodiscard]] Block InitContext(ibv_device* device, int node) const {
    return {init_context_(device, node, sizeof(verbs::ContextHeader), nullptr, 0), std::free};
  }

  // Moves the library's part of a new context into ours. It takes the node.
  void* Adopt(ibv_context* context, int node, const Table& table) const {
    const Block made = InitContext(context->device, node);
    if (!made) return nullptr;
    auto* const ours = verbs_get_ctx(context);
    const auto* const theirs =
        reinterpret_cast<verbs_context*>(made.get() + context_bytes_ - sizeof(verbs_context));
    ours->priv = theirs->priv;
    ours->sz = context_bytes_;
    context->cmd_fd = node;
    set_operations_(StartOf(context), &table);
    return StartOf(context);
  }

  void* Open(Device& device, int node) const {
    // Or the library would drop IBV_ACCESS_RELAXED_ORDERING, as for an old kernel.
    device.library_words[optional_access_word_] = kOptionalAccessFlag;
    ibv_context* const context = provider_.open_device(&device, node);
    if (context == nullptr) {
      const Descriptor unused(node);
      return nullptr;
    }
    void* const adopted = Adopt(context, node, table_);
    if (adopted == nullptr) provider_.close_device(context);
    return adopted;
  }

  // The library's verbs_context ends with an ibv_context, which starts with the device.
  void MeasureContext() {
    Device device{{}, this, {}};
    const Block made = InitContext(&device, -1);
    if (!made) throw std::bad_alloc();
    const auto* const words = reinterpret_cast<void* const*>(made.get());
    const size_t count = sizeof(verbs::ContextHeader) / sizeof(void*);
    const size_t at = static_cast<size_t>(std::find(words, words + count, &device) - words);
    context_bytes_ = at * sizeof(void*) + sizeof(ibv_context);
    const size_t to_size = offsetof(verbs_context, context) - offsetof(verbs_context, sz);
    if (at == count || at * sizeof(void*) < to_size ||
        reinterpret_cast<size_t>(words[at - to_size / sizeof(void*)]) != context_bytes_) {
      throw Mismatch("its contexts have an unknown layout");
    }
    uninit_context_(made.get());
  }

  void MeasureQp() {
    const auto to_extended = Need<ibv_qp_ex*(ibv_qp*)>("ibv_qp_to_qp_ex");
    for (qp_flags_offset_ = sizeof(ibv_qp); qp_flags_offset_ < sizeof(verbs::QpHeader);
         qp_flags_offset_ += sizeof kExtendedQpFlag) {
      verbs::QpHeader qp{};
      MarkExtended(qp);
      if (to_extended(&qp.qp_base) == &qp) return;
    }
    throw Mismatch("ibv_qp_to_qp_ex accepts no QP");
  }

  // Puts `operation` in the slot that the last public function called, with these first arguments.
  template <typename Operation, typename... Expected>
  void Prove(const char* function, Operation* operation, Expected... expected) {
    const std::optional<MarkerCall> call = std::exchange(marker_call, std::nullopt);
    size_t next = 0;
    if (!call || !(Passed(expected, call->arguments[next++]) && ...) ||
        table_[call->slot] != nullptr) {
      throw Mismatch(std::string(function) + " does not call its provider as expected");
    }
    table_[call->slot] = reinterpret_cast<void*>(operation);
  }

  // For an operation that gets just what its public function does.
  template <typename Result, typename... Parameters>
  void Find(const char* function, Result (*operation)(Parameters...),
            std::type_identity_t<Parameters>... arguments) {
    Need<Result(Parameters...)>(function)(arguments...);
    Prove(function, operation, arguments...);
  }

  void MeasureOperations() {
    struct Scratch : Device, verbs::ContextHeader {};
    Scratch scratch{};
    scratch.operations = this;
    ibv_context* const context = &scratch.context;
    context->device = &scratch;
    context->abi_compat = __VERBS_ABI_IS_EXTENDED;  // NOLINT(performance-no-int-to-ptr)
    scratch.sz = sizeof(verbs_context);
    alloc_context = [](ibv_device* device, int /*node*/, void* /*vendor_data*/) {
      return Of(device).Adopt(&static_cast<Scratch*>(device)->context, -1,
                              Markers(std::make_index_sequence<kMaxSlots>()));
    };
    if (Need<ibv_context*(ibv_device*)>("ibv_open_device")(&scratch) != context) {
      throw Mismatch("ibv_open_device does not call its provider as expected");
    }
    const auto release = [this](ibv_context* opened) { Release(opened); };
    const std::unique_ptr<ibv_context, decltype(release)> opened(context, release);
    MeasureQueries(context);
    MeasureEvents(context);
    MeasureMemory(context);
    MeasureCqs(context);
    MeasureQueues(context);
    Need<int(ibv_context*)>("ibv_close_device")(context);
    Prove("ibv_close_device", provider_.close_device, context);
  }

  void MeasureQueries(ibv_context* context) {
    ibv_device_attr_ex device{};
    Need<int(ibv_context*, void*)>("ibv_query_device")(context, &device);
    Prove("ibv_query_device", provider_.query_device, context, uintptr_t{0}, &device,
          sizeof(ibv_device_attr));
    ibv_port_attr port{};
    Need<int(ibv_context*, uint8_t, void*)>("ibv_query_port")(context, 3, &port);
    Prove("ibv_query_port", provider_.query_port, context, uint8_t{3});
  }

  void MeasureEvents(ibv_context* context) {
    const Descriptor reader = PipeHolding(uapi::Event{.type = IBV_EVENT_PORT_ACTIVE});
    context->async_fd = reader.get();
    ibv_async_event event{};
    Find("ibv_get_async_event", provider_.async_event, context, &event);
  }

  // The regions are on demand, because after a pinned one the library refuses ibv_fork_init.
  void MeasureMemory(ibv_context* context) {
    ibv_pd pd{.context = context};
    constexpr unsigned kAccess = IBV_ACCESS_ON_DEMAND;
    constexpr unsigned kOptionalAccess = kAccess | IBV_ACCESS_RELAXED_ORDERING;
    verbs::RegionHeader mr{{.context = context}, 0, kAccess};
    Find("ibv_alloc_pd", provider_.alloc_pd, context);
    Find("ibv_dealloc_pd", provider_.dealloc_pd, &pd);
    Find("ibv_reg_mr_iova2", provider_.reg_mr, &pd, &mr, 0, 7, kAccess);
    Find("ibv_rereg_mr", provider_.rereg_mr, &mr, IBV_REREG_MR_CHANGE_ACCESS, &pd, &mr, 7, kAccess);
    Find("ibv_dereg_mr", provider_.dereg_mr, &mr);
    if (dlsym(handle_, "ibv_reg_mr_ex") != nullptr) {
      std::array<RegionAttributes, 8> longer{};
      longer[0] = {.access = kAccess, .fields = RegionAttributes::kHasAddress};
      Need<ibv_mr*(ibv_pd*, void*)>("ibv_reg_mr_ex")(&pd, longer.data());
      Prove("ibv_reg_mr_ex", provider_.reg_mr_ex, &pd);
    }

    const auto reg_mr = Need<std::remove_pointer_t<decltype(provider_.reg_mr)>>("ibv_reg_mr_iova2");
    auto& words = static_cast<Device*>(context->device)->library_words;
    // From the end, so that a library that never drops the flag is given a word of no meaning.
    for (optional_access_word_ = words.size(); optional_access_word_-- != 0;) {
      const uint64_t before = std::exchange(words[optional_access_word_], kOptionalAccessFlag);
      reg_mr(&pd, &mr, 0, 0, kOptionalAccess);
      words[optional_access_word_] = before;
      const std::optional<MarkerCall> call = std::exchange(marker_call, std::nullopt);
      if (call && Passed(kOptionalAccess, call->arguments[4])) return;
    }
    throw Mismatch("ibv_reg_mr drops the optional access flags");
  }

  void MeasureCqs(ibv_context* context) {
    ibv_cq cq{.context = context};
    void* cookie = &cq;
    const Descriptor reader = PipeHolding(cookie);
    ibv_comp_channel channel{.context = context, .fd = reader.get()};

    Need<ibv_cq*(ibv_context*, int, void*, void*, int)>("ibv_create_cq")(context, 5, &cq, &channel,
                                                                         7);
    Prove("ibv_create_cq", provider_.create_cq, context, 5, &channel, 7);
    ibv_cq_init_attr_ex init{};
    ibv_create_cq_ex(context, &init);
    Prove("ibv_create_cq_ex", provider_.create_cq_ex, context, &init);
    Need<int(void*, void**, void**)>("ibv_get_cq_event")(&channel, &cookie, &init.cq_context);
    Prove("ibv_get_cq_event", provider_.cq_event, &cq);
    Find("ibv_resize_cq", provider_.resize_cq, &cq, 7);
    Find("ibv_destroy_cq", provider_.destroy_cq, &cq);
  }

  void MeasureQueues(ibv_context* context) {
    ibv_pd pd{.context = context};
    ibv_srq srq{.context = context};
    ibv_srq_init_attr srq_init{};
    Find("ibv_create_srq", provider_.create_srq, &pd, &srq_init);
    Find("ibv_modify_srq", provider_.modify_srq, &srq, &srq_init.attr, IBV_SRQ_LIMIT);
    Find("ibv_query_srq", provider_.query_srq, &srq, &srq_init.attr);
    Find("ibv_destroy_srq", provider_.destroy_srq, &srq);

    verbs::QpHeader header{};
    ibv_qp* const qp = &header.qp_base;
    qp->context = context;
    ibv_qp_init_attr init{};
    ibv_qp_attr attributes{};
    Find("ibv_create_qp", provider_.create_qp, &pd, &init);
    Find("ibv_modify_qp", provider_.modify_qp, qp, &attributes, IBV_QP_QKEY);
    Find("ibv_query_qp", provider_.query_qp, qp, &attributes, IBV_QP_QKEY, &init);
    ibv_ece ece{.vendor_id = 7};
    Find("ibv_query_ece", provider_.query_ece, qp, &ece);
    Find("ibv_set_ece", provider_.set_ece, qp, &ece);
    Find("ibv_destroy_qp", provider_.destroy_qp, qp);

    ibv_ah ah{.context = context};
    const ibv_gid group{};
    Find("ibv_create_ah", provider_.create_ah, &pd, &attributes.ah_attr);
    Find("ibv_destroy_ah", provider_.destroy_ah, &ah);
    Find("ibv_attach_mcast", provider_.attach_mcast, qp, &group, 7);
    Find("ibv_detach_mcast", provider_.detach_mcast, qp, &group, 7);
  }

  void* handle_;
  const Operations& provider_;
  std::byte* (*init_context_)(ibv_device*, int node, size_t bytes, void* offset,
                              uint32_t driver) = nullptr;
  void (*set_operations_)(void* context, const Table*) = nullptr;
  void (*uninit_context_)(void* context) = nullptr;
  ibv_fork_status (*fork_status_)() = nullptr;

  size_t context_bytes_ = 0;
  size_t qp_flags_offset_ = 0;
  size_t optional_access_word_ = 0;
  Table table_{};
};

// ---- Finding the copies -------------------------------------------------------------------------

// Each stays loaded from now on. Python's wheels bring a copy under another name.
std::set<std::pair<void*, std::string>> LoadedLibraries() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* list) {
        static_cast<decltype(names)*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &names);
  std::set<std::pair<void*, std::string>> found;
  for (const std::string& name : names) {
    void* const handle = name.empty() ? nullptr : dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    Dl_info owner{};
    // dlsym also looks in the libraries that this one needs.
    if (dladdr(dlsym(handle, "verbs_init_cq"), &owner) != 0 && name == owner.dli_fname) {
      found.emplace(handle, name);
    } else {
      dlclose(handle);
    }
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): our failed searches are not the program's
  return found;
}

// libibverbs.so.1.14.44.0 is of rdma-core 44. 0 if the name does not say.
int ReleaseOf(const std::string& file) {
  const size_t suffix = file.rfind(".so.");
  int release = 0;
  // NOLINTNEXTLINE(cert-err34-c)
  if (suffix != std::string::npos) std::sscanf(&file[suffix], ".so.%*d.%*d.%d", &release);
  return release;
}

}  // namespace

Registration RegisterProvider(const Operations& operations) {
  const auto loaded = LoadedLibraries();
  const std::scoped_lock lock(measuring);
  static auto* const seen = new std::set<void*>;
  Registration result{.libraries = loaded.size()};
  for (const auto& [handle, name] : loaded) {
    if (seen->contains(handle)) continue;
    std::error_code ignored;
    const std::string file = std::filesystem::weakly_canonical(name, ignored);
    const int release = ReleaseOf(file);
    try {
      if (release != 0 && release < kOldestRelease) {
        throw Mismatch("the oldest that works is " + std::to_string(kOldestRelease));
      }
      auto library = std::make_unique<Library>(handle, operations);
      library->Register();
      static_cast<void>(library.release());  // libibverbs keeps it
    } catch (const std::system_error&) {
      throw;  // it may go better next time
    } catch (const Mismatch& mismatch) {
      std::string& text = result.mismatches.emplace_back("rdma-core ");
      text.append(release != 0 ? std::to_string(release) : "of unknown version");
      text.append(" (").append(file).append("): ").append(mismatch.what());
    }
    seen->insert(handle);
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe)
  return result;
}

void ReleaseContext(ibv_context* context) {
  if (verbs_get_ctx(context)->priv != nullptr) Library::Of(context->device).Release(context);
}

void MarkExtended(verbs::QpHeader& qp) { Library::Of(qp.qp_base.context->device).MarkExtended(qp); }

bool HidesPagesFromChildren(ibv_context* context) {
  return Library::Of(context->device).hides_pages();
}

}  // namespace belfry::preload
