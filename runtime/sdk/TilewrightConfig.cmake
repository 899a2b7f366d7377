include(${CMAKE_CURRENT_LIST_DIR}/TilewrightTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TilewrightFunctions.cmake)
