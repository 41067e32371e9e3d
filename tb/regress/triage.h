// Runs one test and, if it fails, finds out what can be found out without a person.
#pragma once

#include <functional>

#include "tb/regress/request.h"
#include "tb/regress/result_store.h"

namespace belfry::regress {

// Saves the result, unless the test was stopped by a signal. `deserves_evidence` says whether a
// failure, once diagnosed, keeps its record and gets waves and a shrunk scenario. Throws InputError
// if a file cannot be written.
void RunTest(const Test& test, const Request& request, const ResultStore& store,
             const std::function<bool(const Result&)>& deserves_evidence);

}  // namespace belfry::regress
