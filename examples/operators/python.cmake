# Puts the operators into the PyTorch package: their kernels, torch/, and each one's functions.py.
target_sources(tilewright_python PRIVATE ${CMAKE_CURRENT_LIST_DIR}/python_kernels.cpp)
target_link_libraries(tilewright_python PRIVATE tilewright_kernels)
tilewright_package_folder(${CMAKE_CURRENT_LIST_DIR}/torch)

# The imports are written out, so that type checkers see the functions.
block()
  set(exports "")
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*/functions.py)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH operator)
    tilewright_package_file(${CMAKE_CURRENT_LIST_DIR}/${file} operators/${operator}.py)
    string(APPEND exports "from .operators.${operator} import *\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/examples/_exports.py CONTENT "${exports}")
  tilewright_package_file(${PROJECT_BINARY_DIR}/examples/_exports.py _exports.py)
endblock()
