// The `tilewright` command: the shipped kernels behind the command line that any set of kernels can have.
#include "tilewright/main.h"

#include "operators/shipped.h"

int main(int argc, char** argv) { return tw::main(argc, argv, kernels::shipped()); }
