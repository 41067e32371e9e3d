#include "tb/regress/shrink.h"

#include <algorithm>
#include <utility>

#include "tb/regress/random.h"
#include "tb/regress/registry.h"
#include "tb/regress/scenario_file.h"

namespace belfry::regress {
namespace {

using workloads::ConnectionSpec;
using workloads::FaultSpec;
using workloads::Flaw;
using workloads::Scenario;
using workloads::Setting;
using workloads::TrafficSpec;

uint64_t NumberOf(const std::vector<Setting>& settings, std::string_view name, uint64_t usual) {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found == settings.end() ? usual : workloads::ParseNumber(found->value).value_or(usual);
}

// Writes out what `random` would draw, so that single messages can be taken away.
void Expand(Scenario& scenario) {
  workloads::Settings settings(workloads::FindWorkload(scenario.workload).options,
                               NumberOf(scenario.system, "seed", 1));
  for (const Setting& option : scenario.options) settings.Set(option.name, option.value);
  const bool perfect_wire = std::ranges::none_of(scenario.system, [](const Setting& setting) {
    const std::string& name = setting.name;
    return (name == "loss" || name == "corrupt" || name == "duplicate" || name == "reorder") &&
           setting.value != "0";
  });
  const auto has = [&](std::string_view name, std::string_view value) {
    return std::ranges::any_of(scenario.system, [&](const Setting& setting) {
      return setting.name == name && setting.value == value;
    });
  };
  const bool lossless = perfect_wire && (!has("fabric", "ethernet") || has("pfc", "true"));
  std::vector<Setting> system = std::move(scenario.system);
  scenario = DrawScenario(settings, NumberOf(system, "hosts", 2), lossless);
  scenario.system = std::move(system);
}

void RemoveConnection(Scenario& scenario, size_t index) {
  scenario.connections.erase(scenario.connections.begin() + static_cast<ptrdiff_t>(index));
  std::erase_if(scenario.traffic,
                [&](const TrafficSpec& traffic) { return traffic.connection == index; });
  std::erase_if(scenario.faults, [&](const FaultSpec& fault) {
    return fault.names_qp() && fault.connection == index;
  });
  for (TrafficSpec& traffic : scenario.traffic)
    traffic.connection -= traffic.connection > index ? 1 : 0;
  for (FaultSpec& fault : scenario.faults) fault.connection -= fault.connection > index ? 1 : 0;
}

// Only a flaw makes an error certain in a scenario that has lost some of its parts.
void AllowSuccess(Scenario& scenario) {
  for (size_t index = 0; index < scenario.connections.size(); ++index) {
    std::vector<ibv_wc_status>& expect = scenario.connections[index].expect;
    const bool flawed = std::ranges::any_of(scenario.traffic, [&](const TrafficSpec& traffic) {
      return traffic.connection == index && traffic.flaw != Flaw::kNone;
    });
    if (!flawed && std::ranges::count(expect, IBV_WC_SUCCESS) == 0)
      expect.push_back(IBV_WC_SUCCESS);
  }
}

class Shrinker {
 public:
  Shrinker(Scenario scenario, const StillFails& still_fails)
      : best_(std::move(scenario)), still_fails_(still_fails) {}

  Scenario Run() {
    // Less traffic would miss any expected count, so a failure of that kind is left whole.
    if (!best_.counters.empty() && !Try([](Scenario& s) { s.counters.clear(); })) return best_;
    // So is one of speed: with fewer QPs or other settings, sound hardware would be as slow.
    if (NumberOf(best_.options, "within", 0) != 0 && !Try([](Scenario& s) {
          std::erase_if(s.options, [](const Setting& option) { return option.name == "within"; });
        })) {
      return best_;
    }
    if (best_.workload == "random") Try(Expand);
    for (size_t earlier = SIZE_MAX; std::exchange(earlier, gains_) != gains_;) {
      for (size_t i = best_.connections.size(); i-- > 0;)
        Try([&](Scenario& s) { RemoveConnection(s, i); });
      RemoveRuns(&Scenario::traffic);
      RemoveRuns(&Scenario::faults);
      HalveOptions();
      for (size_t i = best_.system.size(); i-- > 0;) {
        if (best_.system[i].name == "seed") continue;
        Try([&](Scenario& s) { s.system.erase(s.system.begin() + static_cast<ptrdiff_t>(i)); });
      }
      Simplify();
    }
    return best_;
  }

 private:
  bool Try(const std::function<void(Scenario&)>& change) {
    Scenario candidate = best_;
    change(candidate);
    if (candidate.workload.empty() && candidate.traffic.empty()) return false;
    if (FormatScenario(candidate) == FormatScenario(best_)) return false;
    AllowSuccess(candidate);
    if (!still_fails_(candidate)) return false;
    best_ = std::move(candidate);
    ++gains_;
    return true;
  }

  // Halves first, then quarters, down to single items; from the end, where fewer causes lie.
  template <typename Item>
  void RemoveRuns(std::vector<Item> Scenario::*list) {
    const auto size = [&] { return static_cast<ptrdiff_t>((best_.*list).size()); };
    for (ptrdiff_t run = (size() + 1) / 2; run > 0; run /= 2) {
      for (ptrdiff_t end = size(); end > 0; end -= run) {
        Try([&](Scenario& s) {
          auto& items = s.*list;
          items.erase(items.begin() + std::max<ptrdiff_t>(0, end - run), items.begin() + end);
        });
      }
    }
  }

  void HalveOptions() {
    for (size_t i = 0; i < best_.options.size(); ++i) {
      const std::string name = best_.options[i].name;
      if (name != "iters" && name != "qps" && name != "size") continue;
      while (Try([&](Scenario& s) {
        s.options[i].value = std::to_string((NumberOf(s.options, name, 0) + 1) / 2);
      })) {
      }
    }
  }

  void Simplify() {
    Try([](Scenario& s) { s.random_pauses = false; });
    Try([](Scenario& s) { s.random_invalidation = false; });
    for (size_t i = 0; i < best_.connections.size(); ++i) {
      if (best_.connections[i].xrc) Try([&](Scenario& s) { s.connections[i].xrc = false; });
      for (const auto flag : {&ConnectionSpec::srq, &ConnectionSpec::odp,
                              &ConnectionSpec::late_receives, &ConnectionSpec::multicast}) {
        if (flag == &ConnectionSpec::srq && best_.connections[i].xrc) continue;
        Try([&](Scenario& s) { s.connections[i].*flag = false; });
      }
    }
    for (size_t i = 0; i < best_.traffic.size(); ++i) {
      while (Try([&](Scenario& s) { s.traffic[i].count = (s.traffic[i].count + 1) / 2; })) {
      }
      while (best_.traffic[i].size > sizeof(uint64_t) &&
             Try([&](Scenario& s) { s.traffic[i].size /= 2; })) {
      }
      Try([&](Scenario& s) { s.traffic[i].sges = 1; });
      if (best_.traffic[i].fast_lkey) Try([&](Scenario& s) { s.traffic[i].fast_lkey = false; });
      // On XRC, a send with invalidate has no window to fall back on.
      if (!IsWindowFlaw(best_.traffic[i].flaw) &&
          !best_.connections[best_.traffic[i].connection].xrc)
        Try([&](Scenario& s) { s.traffic[i].window = workloads::Window::kNone; });
    }
  }

  Scenario best_;
  const StillFails& still_fails_;
  size_t gains_ = 0;
};

}  // namespace

Scenario Shrink(Scenario scenario, const StillFails& still_fails) {
  return Shrinker(std::move(scenario), still_fails).Run();
}

}  // namespace belfry::regress
