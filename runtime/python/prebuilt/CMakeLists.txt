# Stands in for the project where `./run wheel` makes the wheel from a finished build, to save compiling it again.
cmake_minimum_required(VERSION 3.25)
project(TilewrightPrebuilt LANGUAGES NONE)
add_custom_target(tilewright_programs)
install(SCRIPT ${TILEWRIGHT_BUILD}/cmake_install.cmake ALL_COMPONENTS)
