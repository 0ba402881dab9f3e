// Sharing between threads, cancellation, forks and CPU quotas.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <pmbip/pmbip.hpp>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "expect.hpp"
#include "markets.hpp"
#include "support/cgroup.hpp"

using namespace pmbip;
using namespace pmbip::testing;

namespace {

void test_sharing(const Forecaster& forecaster, const Markets& markets) {
  const std::vector<double> expected = forecaster.predict_log_odds(markets.histories, {1});
  std::vector<std::future<std::vector<double>>> answers;
  for (const int threads : {0, 1, 2, 3, 1'000'000}) {
    answers.push_back(std::async(std::launch::async,
                                 [&, threads] { return forecaster.predict_log_odds(markets.histories, {threads}); }));
  }
  for (auto& answer : answers) expect(answer.get() == expected, "callers that share a forecaster");
}

void test_cancellation() {
  const Markets markets(64, 2000);
  const Options endless{.tol = 1e-9, .max_draws = std::size_t{1} << 24U};
  const std::thread::id caller = std::this_thread::get_id();
  for (const std::size_t count : {1, 64}) {
    for (const int threads : {1, 3}) {
      int calls = 0;
      const Execution execution{threads, [&](std::size_t done, std::size_t total) {
                                  expect(std::this_thread::get_id() == caller, "the callback's thread");
                                  expect(done < total && total == count, "progress", done, total);
                                  return ++calls < 2;
                                }};
      expect_throws<Cancelled>(
          [&] { infer(Model::paper(), std::span(markets.histories).first(count), endless, execution); }, "cancelled");
      expect(calls == 2, "no call after the one that cancels", calls);
    }
  }
  const Execution failing{3, [](std::size_t, std::size_t) -> bool { throw std::logic_error("the caller's own"); }};
  expect_throws<std::logic_error>([&] { infer(Model::paper(), markets.histories, endless, failing); }, "own");
}

#ifndef _WIN32
void test_fork(const Forecaster& forecaster, const Markets& markets) {
  const std::vector<double> expected = forecaster.predict_log_odds(markets.histories, {2});
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(default_threads() == 1 && forecaster.predict_log_odds(markets.histories) == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  expect(status == 0, "a forked child", status);
}
#endif

int cores_under(const std::string& membership, std::map<std::string, std::string> files) {
  const auto root = std::filesystem::temp_directory_path() / ("pmbip-cgroup-" + std::to_string(std::random_device()()));
  files["membership"] = membership;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const int cores = detail::cgroup_cores((root / "membership").string().c_str(), root.string().c_str());
  std::filesystem::remove_all(root);
  return cores;
}

void test_quotas() {
  expect(detail::cgroup_cores("", "") == 0, "no cgroups");
  expect(cores_under("0::/", {{"cpu.max", "max 100000"}}) == 0, "v2 with no quota");
  expect(cores_under("0::/", {{"cpu.max", "150000 100000"}}) == 2, "v2 in a container");
  expect(cores_under("0::/a/b", {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "800000 100000"}}) == 3, "a parent");
  expect(cores_under("0::/a", {{"a/cpu.max", "max 100000"}, {"b/cpu.max", "1000 100000"}}) == 0, "a sibling");
  const auto v1 = [](const std::string& membership, const std::string& quota) {
    return cores_under(membership, {{"cpu/cpu.cfs_quota_us", quota}, {"cpu/cpu.cfs_period_us", "100000"}});
  };
  expect(v1("5:cpuset:/\n4:cpu,cpuacct:/docker/1f", "50000") == 1, "v1 in a container");
  expect(v1("4:cpu:/", "-1") == 0, "v1 with no quota");
  expect(v1("4:cpuacct:/", "50000") == 0, "v1 without the controller");
}

}  // namespace

int main() {
  const Markets markets(12, 30);
  const Forecaster forecaster =
      Forecaster::fit(Model::paper(), {markets.histories, markets.outcomes}, {Pooling::none, Anchoring::off});
#ifndef _WIN32
  test_fork(forecaster, markets);
#endif
  test_sharing(forecaster, markets);
  test_cancellation();
  test_quotas();
  return finish();
}
