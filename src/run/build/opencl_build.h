/* What a build of OpenCL C needs beyond the others: for a device, and as PTX for the virtual GPU.
 */
#ifndef KERNVET_RUN_BUILD_OPENCL_BUILD_H
#define KERNVET_RUN_BUILD_OPENCL_BUILD_H

#include "run/build/build.h"

/* For LANGUAGE_OPENCL and LANGUAGE_OPENCL_PTX, with the type of DTYPE. */
void opencl_add_flags(Build *build, const Recipe *recipe, const Target *target);

/* Builds kernvet's own kernels, which try a device and measure its peaks. */
bool opencl_build_own(Build *build, const Target *target, Error *error);

#endif
