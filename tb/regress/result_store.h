// The results and the failures' evidence in a regression's folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tb/regress/result.h"
#include "tb/regress/suites.h"

namespace belfry::regress {

// Every call that writes throws InputError.
class ResultStore {
 public:
  explicit ResultStore(std::string out);

  // From the regression's folder, as a Result has its paths.
  static std::string FailureFolder(const Test& test) { return "failures/" + test.name(); }
  [[nodiscard]] std::string PathOf(const std::string& name) const { return out_ + "/" + name; }

  // Nothing unless this very program made it, for this very test.
  [[nodiscard]] std::optional<Result> Recall(const Test& test) const;
  void Save(const Test& test, Result result) const;

  // Throws if running the test would replace a file of the user's, or take away one of `inputs`.
  void CheckClearable(const Test& test, const std::vector<Suite>& inputs) const;
  // Makes room for the test to run again. Evidence that this program cannot make again moves to
  // earlier/, and then the result is true.
  [[nodiscard]] bool Clear(const Test& test) const;

 private:
  [[nodiscard]] std::string ResultPath(const Test& test) const;
  [[nodiscard]] std::string Fingerprint(const Test& test) const;

  std::string out_;
  uint32_t program_;
};

}  // namespace belfry::regress
