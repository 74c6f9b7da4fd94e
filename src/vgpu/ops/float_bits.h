/* Bits of floats, for the vector handlers and native code. A GPU has one NaN of each width. */
#ifndef KERNVET_VGPU_OPS_FLOAT_BITS_H
#define KERNVET_VGPU_OPS_FLOAT_BITS_H

#define SIGN 0x80000000U
#define EXPONENT 0x7f800000U
#define F32_NAN 0x7fffffffU
#define HALF_NAN 0x7fffU

#endif
