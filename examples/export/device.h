/* The little of the CUDA driver that these examples need around an export: memory, a stream and a graph. A program
 * that has the CUDA toolkit uses cudaMalloc and its kin instead. */
#ifndef EXAMPLE_DEVICE_H
#define EXAMPLE_DEVICE_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  int (*cuInit)(unsigned);
  int (*cuDevicePrimaryCtxRetain)(void**, int);
  int (*cuCtxPushCurrent_v2)(void*);
  int (*cuCtxSynchronize)(void);
  int (*cuMemAlloc_v2)(void**, size_t);
  int (*cuMemFree_v2)(void*);
  int (*cuMemcpyHtoD_v2)(void*, const void*, size_t);
  int (*cuMemcpyDtoH_v2)(void*, const void*, size_t);
  int (*cuStreamCreate)(void**, unsigned);
  int (*cuStreamBeginCapture_v2)(void*, int);
  int (*cuStreamEndCapture)(void*, void**);
  int (*cuGraphInstantiateWithFlags)(void**, void*, unsigned long long);
  int (*cuGraphLaunch)(void*, void*);
} cuda;

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "error: %s\n", otherwise);
  exit(1);
}

#define CUDA(call) require(cuda.call == 0, #call " failed")
#define FIND(name) find_function(library, #name, &cuda.name)

static void find_function(void* library, const char* name, void* function) {
  void* symbol = dlsym(library, name);
  require(symbol != NULL, name);
  memcpy(function, &symbol, sizeof symbol);
}

static void open_first_gpu(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  void* context = NULL;
  require(library != NULL, "there is no CUDA driver");
  FIND(cuInit);
  FIND(cuDevicePrimaryCtxRetain);
  FIND(cuCtxPushCurrent_v2);
  FIND(cuCtxSynchronize);
  FIND(cuMemAlloc_v2);
  FIND(cuMemFree_v2);
  FIND(cuMemcpyHtoD_v2);
  FIND(cuMemcpyDtoH_v2);
  FIND(cuStreamCreate);
  FIND(cuStreamBeginCapture_v2);
  FIND(cuStreamEndCapture);
  FIND(cuGraphInstantiateWithFlags);
  FIND(cuGraphLaunch);
  CUDA(cuInit(0));
  CUDA(cuDevicePrimaryCtxRetain(&context, 0));
  CUDA(cuCtxPushCurrent_v2(context));
}

/* New device memory, with `contents` in it unless that is NULL. */
static void* to_device(const void* contents, size_t bytes) {
  void* memory = NULL;
  CUDA(cuMemAlloc_v2(&memory, bytes > 0 ? bytes : 1));
  if (contents != NULL) CUDA(cuMemcpyHtoD_v2(memory, contents, bytes));
  return memory;
}

#endif
