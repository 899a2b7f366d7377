#include <doctest/doctest.h>

#include <sstream>

#include "dsl/text.h"
#include "lowering/compile.h"
#include "runtime/explain/listing.h"
#include "runtime/explain/occupancy.h"
#include "runtime/support/files.h"
#include "tests/support/command.h"
#include "tests/support/expect.h"
#include "tilewright/tilewright.h"
#include "tilewright/tuning_store.h"

namespace {

namespace fs = std::filesystem;
using support::expect_contains;

// This file is on the page too, so the markup is in its source as well as in its names.
const char* const markup = "</script><img id=\"injected\"> & \\ <!--";

using K = tw::Dynamic<"K", 256>;
using S = tw::Static<"S", 64>;

struct Gram {
  struct Config {
    int stages = 3, threads = 128;
    TW_FIELDS(stages, threads)
  };
  template <tw::Element E> struct Args {
    tw::In<E, K, S> a;
    tw::Out<tw::f32, S, S> c;
    TW_FIELDS(a, c)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::grid(1), cfg.threads, [&](tw::Index) {
      const auto a = tw::shared<E>(32, 64).named(markup);
      auto sum = tw::fragment<tw::f32>(64, 64).zeroed();
      tw::pipelined(io.a.extent(K{}) / 32, cfg.stages, [&](tw::Index k) {
        tw::copy(io.a.tile(k, 0), a);
        tw::gemm(tw::transpose(a), a, sum);
      });
      tw::copy(sum + tw::transpose(sum), io.c(tw::all, tw::all));
    });
  }
};

/// Uses the page as a reader would, and leaves only a list of what it saw.
const char* const reader = R"js(<script>
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = (selector) => all(selector).map((element) => element.textContent).join("\n");
  const seen = [];
  const expect = (what, holds) => seen.push(`${what}: ${holds ? "yes" : "NO"}`);
  const click = (selector, words) => all(selector).find((element) => element.textContent.includes(words)).click();
  const markup = "<" + '/script><img id="injected"> & \\ <' + "!--";
  expect("names stay text", !all("img").length && text("h1").includes(markup) && text(".memory").includes(markup));
  click("#source .linked", "tw::gemm(");
  expect("the gemm leads to its PTX", text("#output .chosen").includes("wgmma.mma_async"));
  all("#output button")[0].click();
  expect("and to its first IR", text("#output .chosen").includes("tile.gemm"));
  click("#output .linked", "tile.copy");
  expect("IR leads to its source", text("#source .chosen").includes("tw::copy(io.a.tile(k, 0), a);"));
  expect("layouts are drawn", all("canvas").length > 3 && text("figcaption").includes("with its swizzle"));
  expect("the ring is drawn", text(".ring").includes("slot 2"));
  expect("decisions are listed", ["ring", "conversion", "barrier"].every((kind) => text("td:first-child").includes(kind)));
  expect("occupancy is given", text(".figures").includes("limited by"));
  expect("the sweep is plotted", all(".sweep").length === 1 && all(".sweep circle").length === 3);
  document.body.textContent = seen.join("\n") + "\ndone";
</script>)js";

fs::path find_chromium() {
  std::istringstream directories(tw::runtime::environment("PATH"));
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (fs::exists(fs::path(directory) / "chromium")) return fs::path(directory) / "chromium";
  }
  return {};
}

/// A sweep as the store would hold it. The times are made up.
void store_sweep(const fs::path& file) {
  const tw::TuningCase conditions{.kernel = "gram",
                                  .variant = {.extents = {{"S", 64}}},
                                  .extents = {{"K", 256}},
                                  .gpu = markup,
                                  .compiler = std::string(tw::lowering::compiler_version())};
  for (const int stages : {1, 2, 3}) {
    const tw::Trial trial{.settings = {{"stages", stages}, {"threads", 128}},
                          .content = "content",
                          .outcome = tw::Outcome::Timed,
                          .microseconds = 12.0 / stages,
                          .date = "2025-01-31T12:00:00.000Z"};
    tw::TuningStore(file).add({{conditions, trial}});
  }
}

}  // namespace

TEST_CASE("explain writes one page, which works in a browser") {
  const tw::runtime::TemporaryDirectory scratch;
  const fs::path page = scratch.path() / "page.html", store = scratch.path() / "store.sqlite";
  store_sweep(store);
  const support::Finished explained =
      support::run_command(tw::concat("explain gram --arch sm_90a --store ", store.string(), " -o ", page.string()),
                           {tw::describe<Gram>("gram", markup)});
  REQUIRE_MESSAGE(explained.status == 0, explained.errors);
  const std::string html = tw::runtime::read_file(page);
  CHECK(html.find("<img") == std::string::npos);
  expect_contains(html, "default-src 'none'");

  const fs::path chromium = find_chromium();
  if (chromium.empty()) {
    MESSAGE("skipped the rest: there is no chromium");
    return;
  }
  tw::runtime::write_file(page, html + reader);
  // Chromium's sandbox does not start as root. No name resolves, so the browser reaches nothing but the file.
  const support::Finished shown = tw::runtime::run_process(
      {chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
       "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + (scratch.path() / "profile").string(),
       "--dump-dom", "file://" + page.string()});
  const std::string body = shown.output.substr(std::min(shown.output.rfind("<body>"), shown.output.size()), 1000);
  expect_contains(body, "\ndone</body>");
  CHECK_MESSAGE(body.find("NO") == std::string::npos, body);
}

TEST_CASE("listings link their lines to files whose names need escapes") {
  const auto ir = tw::explain::list_mlir("", "a loc(\"caf\\C3\\A9 \\22.cpp\":12:0)\nb loc(unknown)\n").lines;
  CHECK(ir.at(0).text == "a");
  CHECK(ir.at(0).origin.file == "café \".cpp");
  CHECK(ir.at(0).origin.line == 12);
  CHECK(ir.at(1).origin.line == 0);
  const auto ptx = tw::explain::list_ptx("{\n\t.loc\t2 7 0\n\tret;\n}\n\t.file\t2 \"caf\\303\\251.cpp\"\n").lines;
  REQUIRE(ptx.size() == 3);
  CHECK(ptx[1].origin.file == "café.cpp");
  CHECK(ptx[1].origin.line == 7);
  CHECK(ptx[2].origin.line == 0);
}

TEST_CASE("occupancy takes the tightest of a multiprocessor's limits") {
  const std::string log =
      "ptxas info    : Compiling entry function 'k_1' for 'sm_90a'\nptxas info    : Used 32 registers\n"
      "ptxas info    : Compiling entry function 'k' for 'sm_90a'\n"
      "    8 bytes stack frame, 24 bytes spill stores, 4 bytes spill loads\nptxas info    : Used 100 registers\n";
  const auto heavy = tw::explain::occupancy({.entry = "k", .threads = 128}, tw::Arch::sm_90a, log);
  CHECK(heavy.registers == 100);
  CHECK(heavy.spilled_bytes == 24);
  CHECK(heavy.blocks == 4);
  CHECK(heavy.limit == "registers");
  CHECK(heavy.share == 0.25);
  const auto roomy = tw::explain::occupancy({.entry = "k", .threads = 128, .shared_bytes = 76 * 1024}, {}, "");
  CHECK(!roomy.registers);
  CHECK(roomy.blocks == 2);
  CHECK(roomy.limit == "shared memory");
}
