# The shipped kernels: one folder each.
file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp kernels/*/*.cpp)
add_library(tilewright_kernels STATIC ${sources})
target_include_directories(tilewright_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilewright_kernels PUBLIC tilewright)
