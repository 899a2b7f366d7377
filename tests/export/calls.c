/* Calls two exports of the awkward kernel in one program, as C99 and as C++. Addresses are made up, as the test
 * driver never follows them. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "first/odd______ID_.h"
#include "second/b_odd______ID_.h"

#define ODD(name) odd______ID__##name
#define EXPECT(call, status, part) expect((call) == (status), part, __LINE__)
#define ADDRESS(number) ((void*)(uintptr_t)(number))

static tw_error error;

static void expect(int holds, const char* part, int line) {
  if (holds && strstr(error.text, part) != NULL) return;
  fprintf(stderr, "line %d: %s\n", line, error.text);
  exit(1);
}

static ODD(args) with_rows(int64_t rows) {
  ODD(args) args = ODD(default_args)();
  args.row_count = rows;
  args.restrict_.data = ADDRESS(1024);
  args.y.data = ADDRESS(2048);
  return args;
}

static tw_status launch(const ODD(module) * module, ODD(args) args) {
  return ODD(launch)(module, &args, ADDRESS(4096), 1 << 20, NULL, &error);
}

static void* launch_often(void* module) {
  const ODD(args) args = with_rows(10);
  for (int i = 0; i < 50; ++i) {
    if (ODD(launch)((ODD(module)*)module, &args, ADDRESS(4096), 1 << 20, NULL, NULL) != TW_OK) exit(1);
  }
  return NULL;
}

static void refuses_bad_calls(const ODD(module) * module) {
  const int64_t backward = -64, none = 0, overlapping = 60;
  ODD(args) args = with_rows(5);
  size_t bytes = 0;
  EXPECT(ODD(workspace_bytes)(module, &args, &bytes, &error) == TW_OK && bytes == 5 * 64 * 4, 1, "");
  EXPECT(ODD(launch)(module, &args, ADDRESS(4096), bytes - 1, NULL, &error), TW_BAD_ARGUMENT, "needs 1280");
  EXPECT(ODD(launch)(module, &args, ADDRESS(4100), bytes, NULL, &error), TW_BAD_ARGUMENT, "aligned to 256");
  EXPECT(launch(NULL, args), TW_BAD_ARGUMENT, "is NULL");
  EXPECT(launch(module, with_rows(-1)), TW_BAD_ARGUMENT, "row count is -1");
  EXPECT(launch(module, with_rows(13)), TW_BAD_ARGUMENT, "100%s \"unlucky\" ?\?/");
  args.int_ = 65;
  EXPECT(launch(module, args), TW_NOT_EXPORTED, "int=64; dtype=f32 int=128");
  args = with_rows(5), args.extra.data = ADDRESS(512);
  EXPECT(launch(module, args), TW_NOT_EXPORTED, "optional tensors");
  args = with_rows(5), args.y.data = NULL;
  EXPECT(launch(module, args), TW_BAD_ARGUMENT, "tensor y is NULL");
  args = with_rows(5), args.y.data = ADDRESS(2050);
  EXPECT(launch(module, args), TW_BAD_ARGUMENT, "tensor y must be aligned");
  args = with_rows(5), args.restrict_.strides = &backward;
  EXPECT(launch(module, args), TW_BAD_ARGUMENT, "tensor restrict has a stride of -64");
  args = with_rows(5), args.y.strides = &none;
  EXPECT(launch(module, args), TW_BAD_ARGUMENT, "tensor y has a stride of 0");
  args = with_rows(5), args.y.strides = &overlapping;
  EXPECT(launch(module, args), TW_BAD_ARGUMENT, "tensor y make its rows overlap");
  args = with_rows(5), args.shift = 1.5;
  EXPECT(launch(module, args), TW_BAD_ARGUMENT, "shift must be a 32-bit integer");
}

static void find(const char* name, void* function) {
  void* symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  memcpy(function, &symbol, sizeof symbol);
}

/* The green context is GPU 0's, so only the first launch belongs in it. */
static void launch_in_green_context(ODD(module) * const* modules) {
  int (*create)(void**, void*, int, unsigned), (*push)(void*), (*pop)(void**);
  void *green = NULL, *popped = NULL;
  find("cuGreenCtxCreate", &create);
  find("cuCtxPushCurrent_v2", &push);
  find("cuCtxPopCurrent_v2", &pop);
  EXPECT(create(&green, NULL, 0, 1) == 0 && push(green) == 0, 1, "");
  EXPECT(launch(modules[0], with_rows(10)), TW_OK, "");
  EXPECT(launch(modules[1], with_rows(10)), TW_OK, "");
  EXPECT(pop(&popped) == 0 && popped == green, 1, "");
}

int main(void) {
  const int64_t gapped = 80;
  ODD(module) * modules[2];
  b_odd______ID__module* other;
  b_odd______ID__args empty = b_odd______ID__default_args();
  ODD(args) strided = with_rows(64);
  pthread_t threads[4];

  EXPECT(ODD(load)(&modules[0], 2, &error), TW_DRIVER_ERROR, "opening the GPU");
  EXPECT(ODD(load)(&modules[0], 0, &error), TW_OK, "");
  EXPECT(ODD(load)(&modules[1], 1, &error), TW_OK, "");
  EXPECT(b_odd______ID__load(&other, 0, &error), TW_OK, "");
  refuses_bad_calls(modules[0]);
  EXPECT(b_odd______ID__launch(other, &empty, NULL, 0, NULL, &error), TW_OK, "");

  strided.y.strides = &gapped;
  strided.scale = 2;
  EXPECT(launch(modules[0], strided), TW_OK, "");
  EXPECT(launch(modules[0], with_rows(800)), TW_OK, "");
  launch_in_green_context(modules);
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, launch_often, modules[i % 2]);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);

  ODD(unload)(modules[0]);
  ODD(unload)(modules[1]);
  ODD(unload)(NULL);
  b_odd______ID__unload(other);
  return 0;
}
