// The program `tilewright-worker`, which the tuner starts.
#include "runtime/tools/tune/worker/protocol.h"

int main() { return tw::tuning::serve_tuner(); }
