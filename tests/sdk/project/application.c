#include <stdio.h>

#include "my_relu.h"

int main(void) {
  my_relu_module* module = NULL;
  tw_error error;
  if (my_relu_load(&module, 0, &error) != TW_OK) {
    puts(error.text);
    return 1;
  }
  puts("loaded");
  my_relu_unload(module);
  return 0;
}
