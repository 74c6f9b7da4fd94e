// One work-group for each row, which computes every exponential once.
// kernvet: global = [rows * 64], local = [64], local_bytes = [64 * 4]

float reduce(__local float *partial, float value, bool largest)
{
    int item = get_local_id(0);
    partial[item] = value;
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < step) {
            float other = partial[item + step];
            partial[item] = largest ? fmax(partial[item], other) : partial[item] + other;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

__kernel void softmax(__global const float *x, __global float *y, int rows, int cols,
                      __local float *partial)
{
    x += get_group_id(0) * cols;
    y += get_group_id(0) * cols;
    int first = get_local_id(0);
    int step = get_local_size(0);
    float largest = -INFINITY;
    float sum = 0;
    for (int i = first; i < cols; i += step) {
        largest = fmax(largest, x[i]);
    }
    largest = reduce(partial, largest, true);
    for (int i = first; i < cols; i += step) {
        sum += y[i] = exp(x[i] - largest);
    }
    sum = reduce(partial, sum, false);
    for (int i = first; i < cols; i += step) {
        y[i] /= sum;
    }
}
