/* The sum of all the elements. */

void solve(const float *x, float *total, int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) {
        sum += x[i];
    }
    *total = (float)sum;
}
