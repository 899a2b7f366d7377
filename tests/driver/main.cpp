// The commands on the one kernel that the test driver runs, for tests that need a process of their own.
#include "tilewright/main.h"

#include "tests/driver/accumulate.h"

int main(int argc, char** argv) { return tw::main(argc, argv, {test_driver::accumulate()}); }
