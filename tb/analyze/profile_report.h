// Reads a profile: its verdict, its summary for the terminal, and its page.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tb/analyze/profile.h"

namespace belfry::analyze {

inline constexpr std::array kPercentiles = {50.0, 90.0, 99.0, 100.0};

struct TimeShare {
  std::string name;
  uint64_t cycles = 0;
};

// Such as "Cycles 8822 to 63010: 10000 requests, 5.42 cycles each, 11.81 bytes a cycle."
std::string RateOf(const Profile& profile);
// Sentences on what limited the run, the main one first.
std::vector<std::string> VerdictOf(const Profile& profile);
// Divides the window among its uses, the greatest first.
std::vector<TimeShare> TimeSharesOf(const Profile& profile);
// Such as "waits for translation misses 93%"; empty if it never stood still for long.
std::string MainReasonOf(const StageProfile& stage, uint64_t working);
// Whether it had work in enough cycles to be worth a row.
bool IsUsed(const StageProfile& stage, uint64_t working);
double Percent(uint64_t part, uint64_t whole);

std::string SummaryOf(const Profile& profile);
// HTML that needs no other file. In profile_page.cpp.
std::string PageOf(const Profile& profile, const std::string& title);

}  // namespace belfry::analyze
