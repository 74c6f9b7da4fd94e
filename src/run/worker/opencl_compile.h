/* kernvet-worker as a compiler: an OpenCL driver's, behind the command line of cc. */
#ifndef KERNVET_RUN_WORKER_OPENCL_COMPILE_H
#define KERNVET_RUN_WORKER_OPENCL_COMPILE_H

/* Takes --opencl=N [-DNAME=VALUE] [-IFOLDER] [-MF RULE] -o BINARY SOURCE; returns the exit code. */
int opencl_compile(char **arguments);

#endif
