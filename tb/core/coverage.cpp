#include "tb/core/coverage.h"

#include <unistd.h>
#include <verilated.h>
#include <verilated_cov.h>

#include <cstdlib>
#include <string>

namespace belfry::tb {

void SaveCoverage(VerilatedContext& context) {
  if (const char* folder = std::getenv("BELFRY_COVERAGE")) {
    std::string path = std::string(folder) + "/XXXXXX";
    close(mkstemp(path.data()));
    context.coveragep()->write(path.c_str());
  }
  // The points hold pointers into the models.
  context.coveragep()->clear();
}

}  // namespace belfry::tb
