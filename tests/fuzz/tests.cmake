# Built only on request. It takes the reader's own sources, so that they are instrumented in any build.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(reader dsl/base/error.cpp dsl/base/host_tensor.cpp dsl/base/types.cpp runtime/call/describe.cpp
             runtime/safetensors/header.cpp runtime/safetensors/stream.cpp)
  list(TRANSFORM reader PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_safetensors EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/safetensors_fuzzer.cpp ${reader})
  target_include_directories(fuzz_safetensors PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/dsl/include
                                                      ${PROJECT_SOURCE_DIR}/runtime/include)
  target_compile_definitions(fuzz_safetensors PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
  target_compile_options(fuzz_safetensors PRIVATE -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_link_options(fuzz_safetensors PRIVATE -fsanitize=fuzzer,address,undefined)
  target_link_libraries(fuzz_safetensors PRIVATE nlohmann_json::nlohmann_json)

  # Inputs are small, so a large allocation can only come from trusting a header.
  add_custom_target(fuzz
    COMMAND ${CMAKE_COMMAND} -E make_directory corpus
    COMMAND fuzz_safetensors corpus ${CMAKE_CURRENT_LIST_DIR}/seeds -max_total_time=120 -malloc_limit_mb=32 -timeout=5
    USES_TERMINAL)
endif()
