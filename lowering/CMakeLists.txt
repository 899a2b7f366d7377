file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilewright_add_part(tilewright_lowering ${sources})
