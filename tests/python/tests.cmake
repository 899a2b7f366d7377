set(TILEWRIGHT_TEST_PYTHON "" CACHE FILEPATH "A Python with third_party/python-requirements.txt installed")
set(TILEWRIGHT_TEST_NEWEST_FLA "" CACHE PATH "A folder that holds the newest FLA that the shim supports")

function(tilewright_add_pytest name packages)
  add_test(NAME ${name} COMMAND ${TILEWRIGHT_TEST_PYTHON} -m pytest -q ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python${packages})
endfunction()

if(TILEWRIGHT_TEST_PYTHON AND TARGET tilewright_python)
  tilewright_add_pytest(python "")
  if(TILEWRIGHT_TEST_NEWEST_FLA)
    tilewright_add_pytest(python_newest_fla :${TILEWRIGHT_TEST_NEWEST_FLA} tests/python/test_fla_shim.py)
  endif()
endif()
