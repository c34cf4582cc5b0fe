// cuBLASLt as plain loops over column-major matrices, which checks how the library describes its operands.
#include "emulator.h"
#include <cstring>

namespace {
enum Status { SUCCESS = 0, INVALID_VALUE = 7 };
enum DataType { F32 = 0, F64 = 1, F16 = 2, BF16 = 14 };
enum Attribute { TRANSA = 3, TRANSB = 4, BATCH_COUNT = 5, BATCH_OFFSET = 6, EPILOGUE = 7, BIAS_POINTER = 8, ATTRIBUTE_COUNT };
constexpr int EPILOGUE_BIAS = 4;

// A layout, a product's description or a preference.
struct Descriptor {
  int64_t attributes[ATTRIBUTE_COUNT];
  int type;
  int64_t rows, columns, leading_stride;

  int64_t locate(int64_t batch, int64_t row, int64_t column, bool is_transposed = false) const {
    return batch * attributes[BATCH_OFFSET] + (is_transposed ? column + row * leading_stride : row + column * leading_stride);
  }
};

double load(int type, const void *elements, int64_t index) {
  if (type != BF16) return type == F64 ? ((const double *)elements)[index] : type == F32 ? ((const float *)elements)[index] : float(((const _Float16 *)elements)[index]);
  float value = 0;
  memcpy((char *)&value + 2, (const uint16_t *)elements + index, 2);
  return value;
}

void store(int type, void *elements, int64_t index, double value) {
  const float narrow = value;
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  if (type == F64) ((double *)elements)[index] = value;
  if (type == F32) ((float *)elements)[index] = narrow;
  if (type == F16) ((_Float16 *)elements)[index] = narrow;
  if (type == BF16) ((uint16_t *)elements)[index] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

int create(Descriptor **descriptor) { return *descriptor = new Descriptor{}, SUCCESS; }
int destroy(Descriptor *descriptor) { return delete descriptor, SUCCESS; }
int set_attribute(Descriptor *descriptor, int name, const void *value, size_t bytes) { return memcpy(&descriptor->attributes[name], value, bytes), SUCCESS; }
} // namespace

extern "C" {
int cublasLtCreate(Descriptor **handle) { return create(handle); }
int cublasLtMatmulDescCreate(Descriptor **descriptor, int, int) { return create(descriptor); }
int cublasLtMatmulPreferenceCreate(Descriptor **descriptor) { return create(descriptor); }
int cublasLtMatmulDescDestroy(Descriptor *descriptor) { return destroy(descriptor); }
int cublasLtMatrixLayoutDestroy(Descriptor *descriptor) { return destroy(descriptor); }
int cublasLtMatmulPreferenceDestroy(Descriptor *descriptor) { return destroy(descriptor); }
int cublasLtMatmulDescSetAttribute(Descriptor *descriptor, int name, const void *value, size_t bytes) { return set_attribute(descriptor, name, value, bytes); }
int cublasLtMatrixLayoutSetAttribute(Descriptor *descriptor, int name, const void *value, size_t bytes) { return set_attribute(descriptor, name, value, bytes); }
int cublasLtMatmulPreferenceSetAttribute(Descriptor *, int, const void *, size_t) { return SUCCESS; }

int cublasLtMatrixLayoutCreate(Descriptor **layout, int type, int64_t rows, int64_t columns, int64_t leading_stride) {
  *layout = new Descriptor{{}, type, rows, columns, leading_stride};
  return leading_stride >= rows ? SUCCESS : INVALID_VALUE;
}

int cublasLtMatmulAlgoGetHeuristic(void *, void *, void *, void *, void *, void *, void *, int, void *result, int *count) {
  constexpr size_t RESULT_BYTES = 96;
  return memset(result, 0, RESULT_BYTES), *count = 1, SUCCESS;
}

int cublasLtMatmul(void *, const Descriptor *description, const void *, const void *a, const Descriptor *a_layout, const void *b, const Descriptor *b_layout, const void *,
                   const void *, const Descriptor *, void *d, const Descriptor *d_layout, const void *, void *, size_t, void *) {
  const Descriptor product = *description, left = *a_layout, right = *b_layout, result = *d_layout;
  const bool transposes_left = product.attributes[TRANSA], transposes_right = product.attributes[TRANSB];
  const int64_t depth = transposes_left ? left.rows : left.columns;
  if (depth != (transposes_right ? right.columns : right.rows) || result.rows != (transposes_left ? left.columns : left.rows) || result.columns != (transposes_right ? right.rows : right.columns))
    return INVALID_VALUE;
  submit([=] {
    for (int64_t batch = 0; batch < result.attributes[BATCH_COUNT]; batch++)
      for (int64_t column = 0; column < result.columns; column++)
        for (int64_t row = 0; row < result.rows; row++) {
          double sum = product.attributes[EPILOGUE] == EPILOGUE_BIAS ? load(result.type, (const void *)product.attributes[BIAS_POINTER], row) : 0;
          for (int64_t k = 0; k < depth; k++)
            sum += load(left.type, a, left.locate(batch, row, k, transposes_left)) * load(right.type, b, right.locate(batch, k, column, transposes_right));
          store(result.type, d, result.locate(batch, row, column), sum);
        }
  });
  return SUCCESS;
}
}
