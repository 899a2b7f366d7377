// c[rows of g] = a[rows of g]·b[g]ᵀ, where group g has the rows from offsets[g] up to offsets[g + 1]
#include "operators/common/exact/matrix.h"
#include "operators/common/exact/sequences.h"
#include "operators/common/sequence_tiles.h"
#include "operators/matmul/products.h"

namespace gallery {
namespace {

struct GroupedGemm {
  using Config = kernels::ProductConfig;
  using M = tw::Dynamic<"M", 421>;
  using G = tw::Static<"G", 5>;
  using N = tw::Static<"N", 328>;
  using K = tw::Static<"K", 136>;

  /// The tiles of rows that run together, so that each tile of `b` is read from memory once for them all.
  static constexpr int band = 8;

  template <tw::Element E> struct Args {
    tw::In<E, M, K> a;
    tw::In<E, G, N, K> b;
    tw::In<tw::i32, tw::Plus<G, 1>> offsets;
    tw::Out<E, M, N> c;
    TW_FIELDS(a, b, offsets, c);
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const int groups = io.b.extent(G{});
    kernels::require_offsets(io.offsets, "offsets", io.a.extent(M{}), "M");
    // Each group wastes less than a tile. The spare tiles come last, and get the group G.
    const tw::Index bands = tw::ceil_div(io.a.extent(M{}) / cfg.block_T + groups, band);
    const auto group_of = tw::workspace<tw::i32>("group_of", {bands * band});
    const auto first_row_of = tw::workspace<tw::i32>("first_row_of", {bands * band});

    tw::launch(tw::grid(bands * band), 32, [&](tw::Index tile) {
      const auto rows = io.offsets(tw::range(1, groups)) - io.offsets(tw::range(0, groups));
      const auto tiles = tw::fragment(tw::ceil_div(rows, cfg.block_T));
      const auto is_earlier = tw::cumsum(tiles, 0) <= tile;
      const tw::Index g = tw::reduce_sum(tw::cast<tw::i32>(is_earlier), 0);
      const tw::Index earlier_tiles = tw::reduce_sum(tw::select(is_earlier, tiles, 0), 0);
      tw::copy(g, group_of.at(tile));
      tw::copy(io.offsets(g) + (tile - earlier_tiles) * cfg.block_T, first_row_of.at(tile));
    });

    const auto grid = tw::grid(bands, tw::ceil_div(io.b.extent(N{}), cfg.block_N), band);
    tw::launch(kernels::scheduled(grid, cfg), cfg.threads, [&](tw::Index m, tw::Index n, tw::Index within) {
      const tw::Index g = group_of(m * band + within);
      const tw::Range rows = tw::range(first_row_of(m * band + within), cfg.block_T);
      const tw::Range columns = tw::range(n * cfg.block_N, cfg.block_N);
      tw::when(g < groups, [&] {
        auto acc = tw::fragment<tw::f32>(cfg.block_T, cfg.block_N).zeroed();
        tw::pipelined(tw::steps(0, io.a.extent(K{}), cfg.block_K), cfg.stages, [&](tw::Index k) {
          // Rows of the next group do no harm here, as their products are not stored.
          const auto a = tw::shared(io.a(rows, tw::range(k, cfg.block_K))).named("a");
          const auto b = tw::shared(io.b(g, columns, tw::range(k, cfg.block_K))).named("b");
          tw::gemm(a, tw::transpose(b), acc);
        });
        tw::copy(tw::cast<E>(acc), io.c(rows.until(io.offsets(g + 1)), columns));
      });
    });
  }

  static Config configure(const tw::Variant&, const tw::Target& target) { return kernels::product_defaults(target); }
  static tw::Space<Config> space(const tw::Variant&, const tw::Target& target) {
    return tw::Space(kernels::product_choices(target));
  }

  static void reference(tw::ExactArgs& args) {
    using namespace kernels::exact;
    const Matrix a(args["a"]), b(args["b"]), c(args["c"]);
    const auto offsets = args["offsets"].values();
    for (int64_t g = 0; g < args.problem["G"]; ++g) {
      const auto first = static_cast<int64_t>(offsets[g]);
      const auto rows = static_cast<int64_t>(offsets[g + 1]) - first;
      c.slice(first, rows).add_product(a.slice(first, rows), b.slice(g * c.columns(), c.columns()).transposed());
    }
  }

  static void prepare(tw::SampleArgs& args) {
    kernels::exact::draw_offsets(args["offsets"], args.problem["M"], args.random);
  }
};

}  // namespace

tw::Kernel grouped_gemm() {
  return tw::describe<GroupedGemm>("grouped_gemm", "Multiplies each ragged group of rows by a matrix of its own");
}

}  // namespace gallery
