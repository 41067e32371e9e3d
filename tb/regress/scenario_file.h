// Scenarios as TOML files.
#pragma once

#include <string>
#include <string_view>

#include "sw/workloads/scenario.h"

namespace belfry::regress {

// These throw InputError with the file, the line and the cause.
workloads::Scenario LoadScenario(const std::string& path);
workloads::Scenario ParseScenario(std::string_view text, const std::string& origin);
// Turns the command line's complaint about an option into one about the file's line.
std::string ComplaintAt(const workloads::Scenario& scenario, const workloads::Setting& setting,
                        std::string complaint);
// The text of a file that reads back as the same scenario.
std::string FormatScenario(const workloads::Scenario& scenario);

}  // namespace belfry::regress
