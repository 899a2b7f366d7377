/* Runs the gated MLP from its export alone, and compares the result with the same sums in double.
 *
 *   tilewright export gated_mlp_fwd --set H=256 --set I=704 -o exported
 *   cc -std=c99 -O2 -I exported mlp.c exported/gated_mlp_fwd.c -ldl -lm -o mlp && ./mlp
 */
#include "device.h"
#include "gated_mlp_fwd.h"

typedef uint16_t bf16;

static double from_bf16(bf16 value) {
  const uint32_t bits = (uint32_t)value << 16;
  float wide;
  memcpy(&wide, &bits, sizeof wide);
  return wide;
}

static bf16 to_bf16(double value) {
  const float narrow = (float)value;
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  return (bf16)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static bf16* random_matrix(size_t rows, size_t columns, double scale) {
  bf16* matrix = malloc(rows * columns * sizeof *matrix);
  require(matrix != NULL, "out of memory");
  for (size_t i = 0; i < rows * columns; ++i) matrix[i] = to_bf16(scale * (4.0 * rand() / RAND_MAX - 2));
  return matrix;
}

/* Rounded to the element type, as the kernel's contract has it. */
static double projection(const bf16* x, const bf16* weights, size_t width) {
  double sum = 0;
  for (size_t i = 0; i < width; ++i) sum += from_bf16(x[i]) * from_bf16(weights[i]);
  return from_bf16(to_bf16(sum));
}

int main(void) {
  gated_mlp_fwd_args args = gated_mlp_fwd_default_args();
  const size_t T = 77, H = (size_t)args.H, I = (size_t)args.I;
  const bf16* x = random_matrix(T, H, 1);
  const bf16* w_gate = random_matrix(I, H, 1 / sqrt((double)H));
  const bf16* w_up = random_matrix(I, H, 1 / sqrt((double)H));
  const bf16* w_down = random_matrix(H, I, 1 / sqrt((double)I));
  bf16* out = random_matrix(T, H, 1);

  open_first_gpu();
  args.T = (int64_t)T;
  args.x.data = to_device(x, T * H * sizeof *x);
  args.w_gate.data = to_device(w_gate, I * H * sizeof *x);
  args.w_up.data = to_device(w_up, I * H * sizeof *x);
  args.w_down.data = to_device(w_down, H * I * sizeof *x);
  args.out.data = to_device(out, T * H * sizeof *x);

  tw_error error;
  gated_mlp_fwd_module* mlp;
  size_t bytes;
  require(gated_mlp_fwd_load(&mlp, 0, &error) == TW_OK, error.text);
  require(gated_mlp_fwd_workspace_bytes(mlp, &args, &bytes, &error) == TW_OK, error.text);
  require(gated_mlp_fwd_launch(mlp, &args, to_device(NULL, bytes), bytes, NULL, &error) == TW_OK, error.text);
  CUDA(cuMemcpyDtoH_v2(out, args.out.data, T * H * sizeof *x));
  gated_mlp_fwd_unload(mlp);

  double squared_error = 0, squared_norm = 0;
  double* hidden = malloc(I * sizeof *hidden);
  require(hidden != NULL, "out of memory");
  for (size_t t = 0; t < T; ++t) {
    for (size_t i = 0; i < I; ++i) {
      const double gate = projection(x + t * H, w_gate + i * H, H);
      hidden[i] = gate / (1 + exp(-gate)) * projection(x + t * H, w_up + i * H, H);
    }
    for (size_t h = 0; h < H; ++h) {
      double exact = 0;
      for (size_t i = 0; i < I; ++i) exact += hidden[i] * from_bf16(w_down[h * I + i]);
      squared_error += pow(from_bf16(out[t * H + h]) - exact, 2);
      squared_norm += exact * exact;
    }
  }
  const double relative_error = sqrt(squared_error / squared_norm);
  printf("relative error %.2e: %s\n", relative_error, relative_error <= 8e-3 ? "right" : "WRONG");
  return relative_error <= 8e-3 ? 0 : 1;
}
