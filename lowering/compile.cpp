// The pipeline: the passes in order, from a recorded program to thread code. passes/passes.h says what each does.
#include "lowering/compile.h"

#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Parser/Parser.h>

#include <cstdlib>
#include <set>

#include "lowering/import/import.h"
#include "lowering/passes/passes.h"
#include "lowering/to_code/kernel.h"
#include "lowering/to_code/pictures.h"

namespace tw::lowering {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(tile::LaunchOp, const PassContext&);
};

constexpr std::array pipeline = {
    Pass{"simplify", simplify},
    Pass{"expand-scans", expand_scans},
    Pass{"form-rings", form_rings},
    Pass{"share-rings", share_rings},
    Pass{"choose-gemms", choose_gemms},
    Pass{"infer-layouts", infer_layouts},
    Pass{"split-reductions", split_reductions},
    Pass{"arrange-buffers", arrange_buffers},
    Pass{"choose-copies", choose_copies},
    Pass{"schedule-grid", schedule_grid},
    Pass{"allocate-shared", allocate_shared},
    Pass{"insert-waits", insert_waits},
    Pass{"insert-barriers", insert_barriers},
    Pass{"split-roles", split_roles},
    Pass{"lower-to-threads", lower_to_threads},
};

/// One module, in an MLIR context of its own so that compiles can run side by side.
class Compilation {
 public:
  explicit Compilation(const Options& options) : options_(options) {
    context_.loadDialect<tile::TileDialect, thread::ThreadDialect, scf::SCFDialect>();
    context_.printOpOnDiagnostic(false);
    context_.getDiagEngine().registerHandler([this](mlir::Diagnostic& problem) { problems_ += problem.str() + "; "; });
  }

  void import(const ir::Program& program) {
    module_ = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context_));
    import_program(program, *module_);
    finish("import");
  }

  void parse(std::string_view text) {
    module_ = mlir::parseSourceString<mlir::ModuleOp>(text, &context_);
    if (!module_) throw Error(Error::Kind::BadInput, problems_);
  }

  void run(const Pass& pass) {
    const auto launches = llvm::to_vector(module_->getOps<tile::LaunchOp>());
    report_.launches.resize(launches.size());
    for (const auto [launch, report] : llvm::zip(launches, report_.launches)) {
      pass.run(launch, {options_.target, report});
      if (options_.explain && pass.run == allocate_shared) draw_layouts(launch, report);
    }
    finish(pass.name);
  }

  /// A ring keeps its bytes for the whole launch, where other buffers can share theirs. So a launch that does not fit
  /// is tried again without the rings that the kernel did not ask for.
  void lower(const ir::Program& program) {
    for (std::set<std::string> frugal;; report_ = {}) {
      import(program);
      for (tile::LaunchOp launch : module_->getOps<tile::LaunchOp>())
        launch.setFrugal(frugal.contains(launch.getName().str()));
      try {
        for (const Pass& pass : pipeline) run(pass);
        return;
      } catch (const OutOfSharedMemory& refusal) {
        if (!frugal.insert(refusal.launch).second) throw;
      }
    }
  }

  std::string text(bool with_locations = false) {
    std::string result;
    llvm::raw_string_ostream out(result);
    module_->print(out, mlir::OpPrintingFlags().assumeVerified().useLocalScope().enableDebugInfo(with_locations));
    return result + "\n";
  }

  Lowered lowered() && {
    Lowered result{.target = options_.target, .report = std::move(report_)};
    HostExporter host(*module_, result.plan);
    for (const thread::KernelOp kernel : module_->getOps<thread::KernelOp>()) {
      auto [launch, function] = export_kernel(kernel, host);
      result.plan.launches.push_back(std::move(launch));
      result.functions.push_back(std::move(function));
    }
    return result;
  }

 private:
  void finish(std::string_view pass) {
    const bool verifies = options_.verify_each_pass || std::getenv("TILEWRIGHT_VERIFY") != nullptr;
    if ((verifies || pass == pipeline.back().name) && mlir::failed(mlir::verify(*module_))) {
      throw Error(Error::Kind::Internal, concat("the IR is invalid after ", pass, ": ", problems_));
    }
    if (options_.explain) report_.stages.push_back({std::string(pass), text(true)});
  }

  const Options& options_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  std::string problems_;
  Report report_;
};

}  // namespace

Lowered lower(const ir::Program& program, const Options& options) {
  Compilation compilation(options);
  compilation.lower(program);
  return std::move(compilation).lowered();
}

std::string emit_mlir(const ir::Program& program, const Options& options, Dialect dialect) {
  Compilation compilation(options);
  dialect == Dialect::Thread ? compilation.lower(program) : compilation.import(program);
  return compilation.text();
}

std::string run_pass(std::string_view mlir, std::string_view pass, const Options& options) {
  Compilation compilation(options);
  compilation.parse(mlir);
  if (!pass.empty()) {
    const auto* found = std::ranges::find(pipeline, pass, &Pass::name);
    if (found == pipeline.end()) throw Error(Error::Kind::BadInput, concat("there is no pass '", pass, "'"));
    compilation.run(*found);
  }
  return compilation.text();
}

}  // namespace tw::lowering
