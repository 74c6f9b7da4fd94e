/*
 * How a tensor core adds floats narrower than f64. Products are exact. A few at a time, they and
 * the sum so far are aligned to the largest exponent among them, cut to a fixed number of bits and
 * added as integers. That result is truncated to f32, or rounded to the nearest f16.
 */
#ifndef KERNVET_VGPU_OPS_TENSOR_SUM_H
#define KERNVET_VGPU_OPS_TENSOR_SUM_H

#include "vgpu/ops/tensor_core.h"

/* Neighbours in a row that are computed together, as one vector. */
enum { STRIP = 8 };

/* The matrices are as for tensor_core_run. */
void tensor_sum(const Product *product, const SumRule *rule, Matrix *a, Matrix *b, Matrix *sums);

/*
 * The same for an A and a B that are in squares already, in the order of their fragments'
 * registers. `bits` is as in a Band.
 */
void tensor_sum_squares(const Product *product, const SumRule *rule, BandSum sum, unsigned bits,
                        Square *a, Square *b, Matrix *sums);

/* To an f32, as a tensor core's result is. */
float tensor_sum_truncate(double sum);

/* For 4-bit floats with several scales along k, which are added in another way. */
void scaled_sum(const Product *product, const Matrix *a, const Matrix *b, Matrix *sums);

/* The definition, for one element; tensor_sum is tested against it. B's column has a `step`. */
float tensor_sum_element(const Product *product, const SumRule *rule, const float *row,
                         const float *column, size_t step, float start);

#endif
