#include "sw/cli/guest_image.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string_view>

#include "sw/base/environment.h"
#include "sw/base/failure.h"
#include "sw/cli/process.h"
#include "tb/analyze/text.h"

namespace belfry::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> RunPrepare(std::vector<std::string> arguments) {
  const fs::path prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const std::string script = prefix / "share/belfry/guest/prepare";
  if (access(script.c_str(), X_OK) != 0) throw InputError("cannot run " + script);
  arguments.insert(arguments.begin(), script);
  const Captured captured = Capture(arguments);
  if (captured.status != 0) throw PreparationFailed{captured.status};
  return LinesOf(captured.output);
}

// Less what would lead a program to this machine's simulators and sessions.
std::vector<std::string> Environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("LD_PRELOAD=") || text.starts_with("XDG_RUNTIME_DIR=")) continue;
    entries.emplace_back(text);
  }
  return entries;
}

// Variables for bash.
std::string JobScript(const GuestImage& image, const GuestOptions& options, const GuestJob& job) {
  std::string script;
  const auto set = [&](std::string_view name, std::string_view value) {
    script += fmt::format("{}={}\n", name, analyze::ShellWord(std::string(value)));
  };
  const auto set_list = [&](std::string_view name, const std::vector<std::string>& values) {
    script += fmt::format("{}=(", name);
    for (const std::string& value : values) script += " " + analyze::ShellWord(value);
    script += ")\n";
  };
  std::vector<std::string> hosts;
  hosts.reserve(options.hosts.size());
  for (const unsigned host : options.hosts) hosts.push_back(std::to_string(host));
  set_list("hosts", hosts);
  set_list("command", options.command.empty() ? std::vector<std::string>{"bash"} : options.command);
  set_list("environment", Environment());
  set_list("modules", options.modules);
  set_list("neighbours", job.neighbours);
  set("path", Variable("PATH", "/usr/bin"));
  set("shell", Variable("SHELL", "/bin/bash"));
  set("device", options.function == tb::Function::kNic ? "nic" : "ntb");
  set("intx", options.intx ? "1" : "0");
  set("debian_modules", image.debian_modules);
  set("drivers", image.drivers);
  set("folder", job.folder);
  set("terminal", job.terminal);
  set("end_mark", job.end_mark);
  return script;
}

// In cpio's format "newc". Linux unpacks archives that follow each other.
void AppendFile(std::string& archive, std::string_view name, std::string_view contents) {
  const auto align = [&] { archive.resize((archive.size() + 3) / 4 * 4); };
  align();
  archive += fmt::format("070701{0:08x}{1:08x}{0:016x}{2:08x}{0:08x}{3:08x}{0:032x}{4:08x}{0:08x}",
                         0, S_IFREG | S_IRUSR, 1, contents.size(), name.size() + 1);
  archive.append(name).push_back('\0');
  align();
  archive += contents;
  align();
}

}  // namespace

GuestImage PrepareImage(const GuestOptions& options) {
  const char* const nic = options.modules.empty() ? "nic" : "bare";
  std::vector<std::string> arguments{options.kernel,
                                     options.function == tb::Function::kNtb ? "ntb" : nic};
  arguments.insert(arguments.end(), options.modules.begin(), options.modules.end());
  const std::vector<std::string> lines = RunPrepare(arguments);
  return {lines.at(0), lines.at(1), lines.at(2), lines.at(3)};
}

std::string PrepareHeaders(const std::string& kernel) {
  return RunPrepare({kernel, "headers"}).at(0);
}

std::string InitrdOf(const GuestImage& image, const GuestOptions& options, const GuestJob& job) {
  std::ostringstream base;
  if (!(base << std::ifstream(image.initrd, std::ios::binary).rdbuf())) {
    throw InputError("cannot read " + image.initrd);
  }
  std::string archive = std::move(base).str();
  AppendFile(archive, "job", JobScript(image, options, job));
  AppendFile(archive, "TRAILER!!!", "");
  return archive;
}

std::vector<std::string> LinesOf(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace belfry::cli
