// One work-item for each row, which computes every exponential twice.
// kernvet: global = [rows]
__kernel void softmax(__global const float *x, __global float *y, int rows, int cols)
{
    x += get_global_id(0) * cols;
    y += get_global_id(0) * cols;
    float largest = -INFINITY;
    float sum = 0;
    for (int i = 0; i < cols; i++) {
        largest = fmax(largest, x[i]);
    }
    for (int i = 0; i < cols; i++) {
        sum += exp(x[i] - largest);
    }
    for (int i = 0; i < cols; i++) {
        y[i] = exp(x[i] - largest) / sum;
    }
}
