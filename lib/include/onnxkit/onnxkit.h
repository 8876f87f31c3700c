/* Running a model from C99, or from any language that can call it. */
#ifndef ONNXKIT_ONNXKIT_H
#define ONNXKIT_ONNXKIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Later releases may add statuses. */
typedef enum onnxkit_status {
  ONNXKIT_OK,
  ONNXKIT_FAILED,
  ONNXKIT_BAD_FILE,
  ONNXKIT_INVALID_MODEL,
  ONNXKIT_UNSUPPORTED,
  ONNXKIT_INVALID_INPUT,
  ONNXKIT_OUT_OF_MEMORY,
  ONNXKIT_TIMED_OUT,
  ONNXKIT_BUFFER_TOO_SMALL
} onnxkit_status;

/* The cause of this thread's last failure, and what to try instead, which may be empty. They are
   valid until its next failure. */
const char* onnxkit_last_error(void);
const char* onnxkit_last_hint(void);

/* "major.minor.patch" */
const char* onnxkit_version(void);

/* Element types have ONNX's numbers, and any of those can be used. These are the common ones. */
enum {
  ONNXKIT_FLOAT32 = 1,
  ONNXKIT_UINT8 = 2,
  ONNXKIT_INT8 = 3,
  ONNXKIT_INT32 = 6,
  ONNXKIT_INT64 = 7,
  ONNXKIT_STRING = 8,
  ONNXKIT_BOOL = 9,
  ONNXKIT_FLOAT16 = 10,
  ONNXKIT_FLOAT64 = 11
};

/* The bytes that an element takes, or 0 for a number that is no type. A string is a `const char*`,
   and a type of under 8 bits takes a byte. */
size_t onnxkit_element_size(int32_t dtype);

/* A model that is ready to run. Threads may share it. */
typedef struct onnxkit_model onnxkit_model;

enum { ONNXKIT_PRECISION_F32, ONNXKIT_PRECISION_EXACT, ONNXKIT_PRECISION_BF16 };

/* Zeros are the defaults: all cores that the process may use, and no time limit. */
typedef struct onnxkit_options {
  int32_t threads;
  int32_t precision;
  double timeout_seconds;
} onnxkit_options;

/* Each takes ONNX or .okm. `options` may be NULL. The bytes are copied. */
onnxkit_status onnxkit_load_file(const char* path, const onnxkit_options* options,
                                 onnxkit_model** model);
onnxkit_status onnxkit_load_bytes(const void* bytes, size_t size, const onnxkit_options* options,
                                  onnxkit_model** model);
void onnxkit_free_model(onnxkit_model* model);

/* An input or output. It is valid as long as its model. */
typedef struct onnxkit_port {
  const char* name;
  /* As ONNX spells it, such as "tensor(float)". */
  const char* type;
  int32_t dtype;
  /* -1 if it is open, or if the port is no tensor. */
  int32_t rank;
  /* For each axis: its size, or -1 if that is open, and the size's name, or "". */
  const int64_t* shape;
  const char* const* size_names;
  /* Whether an input may be left out. */
  int32_t has_default;
} onnxkit_port;

size_t onnxkit_input_count(const onnxkit_model* model);
size_t onnxkit_output_count(const onnxkit_model* model);
/* NULL past the last. */
const onnxkit_port* onnxkit_input(const onnxkit_model* model, size_t index);
const onnxkit_port* onnxkit_output(const onnxkit_model* model, size_t index);

/* The memory of a series of runs. One thread at a time may use it. It may outlive its model. */
typedef struct onnxkit_state onnxkit_state;

/* An output that stays in the state, and is this input's value in the next run. It starts from
   zeros or, if it grows, empty; unless a run gives the input. */
typedef struct onnxkit_carry {
  const char* output;
  const char* input;
} onnxkit_carry;

onnxkit_status onnxkit_new_state(const onnxkit_model* model, const onnxkit_carry* carried,
                                 size_t carried_count, onnxkit_state** state);
void onnxkit_free_state(onnxkit_state* state);

/* A dense array in row-major order, aligned for its type. */
typedef struct onnxkit_tensor {
  /* NULL stands for the model's input or output at the same index. */
  const char* name;
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  void* data;
  /* The bytes at `data`. */
  size_t capacity;
} onnxkit_tensor;

/* Reads the inputs where they lie, and sets the type, rank and shape of each of `outputs`. One with
   a capacity is written to its `data`. For one without, which strings must be, `data` is pointed at
   the state's memory. That and the shapes are valid until the state's next run.

   ONNXKIT_BUFFER_TOO_SMALL means that the run has taken place, and the shapes are set. */
onnxkit_status onnxkit_run(onnxkit_state* state, const onnxkit_tensor* inputs, size_t input_count,
                           onnxkit_tensor* outputs, size_t output_count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
