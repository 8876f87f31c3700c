/* Runs a model on zeros, and prints the shapes of its outputs.

   cc -std=c99 main.c $(pkg-config --cflags --libs onnxkit) -o zeros && ./zeros model.onnx */
#include <inttypes.h>
#include <onnxkit/onnxkit.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onnxkit_status status) {
  if (status == ONNXKIT_OK) return;
  fprintf(stderr, "error: %s\n", onnxkit_last_error());
  if (*onnxkit_last_hint() != '\0') fprintf(stderr, "hint: %s\n", onnxkit_last_hint());
  exit(EXIT_FAILURE);
}

static void* zeros(size_t count, size_t size) {
  void* memory = calloc(count > 0 ? count : 1, size > 0 ? size : 1);
  if (memory != NULL) return memory;
  fputs("error: there is not enough memory\n", stderr);
  exit(EXIT_FAILURE);
}

/* Each open size is taken as 1. */
static onnxkit_tensor zeros_for(const onnxkit_port* port) {
  const int32_t rank = port->rank > 0 ? port->rank : 0;
  const size_t size = onnxkit_element_size(port->dtype);
  int64_t* shape = zeros((size_t)rank, sizeof *shape);
  size_t count = 1;
  for (int32_t axis = 0; axis < rank; ++axis) {
    shape[axis] = port->shape[axis] < 0 ? 1 : port->shape[axis];
    count *= (size_t)shape[axis];
  }
  void* data = zeros(count, size);
  for (size_t i = 0; port->dtype == ONNXKIT_STRING && i < count; ++i) ((const char**)data)[i] = "";
  return (onnxkit_tensor){port->name, port->dtype, rank, shape, data, count * size};
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  onnxkit_model* model = NULL;
  onnxkit_state* state = NULL;
  check(onnxkit_load_file(argv[1], NULL, &model));
  check(onnxkit_new_state(model, NULL, 0, &state));

  onnxkit_tensor* inputs = zeros(onnxkit_input_count(model), sizeof *inputs);
  size_t input_count = 0;
  for (size_t i = 0; i < onnxkit_input_count(model); ++i) {
    const onnxkit_port* port = onnxkit_input(model, i);
    if (!port->has_default) inputs[input_count++] = zeros_for(port);
  }
  /* These have no capacity, so the results stay in the state's memory. */
  const size_t output_count = onnxkit_output_count(model);
  onnxkit_tensor* outputs = zeros(output_count, sizeof *outputs);
  check(onnxkit_run(state, inputs, input_count, outputs, output_count));

  for (size_t i = 0; i < output_count; ++i) {
    printf("%s: [", onnxkit_output(model, i)->name);
    for (int32_t axis = 0; axis < outputs[i].rank; ++axis)
      printf("%s%" PRId64, axis > 0 ? "," : "", outputs[i].shape[axis]);
    puts("]");
  }

  for (size_t i = 0; i < input_count; ++i) {
    free((void*)inputs[i].shape);
    free(inputs[i].data);
  }
  free(inputs);
  free(outputs);
  onnxkit_free_state(state);
  onnxkit_free_model(model);
  return 0;
}
