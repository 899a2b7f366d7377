tilewright_add_tests(gallery ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(test_gallery PRIVATE gallery_kernels)
