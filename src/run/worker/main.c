/* kernvet-worker: runs compiled code for the judge, or with arguments compiles OpenCL. */
#include "run/worker/opencl_compile.h"
#include "run/worker/serve.h"

#include <unistd.h>

int main(int count, char **arguments)
{
    if (count > 1) {
        _exit(opencl_compile(arguments + 1)); /* a driver's destructors can hang */
    }
    serve_judge(NULL);
}
