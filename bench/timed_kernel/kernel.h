/*
 * One chain of multiplications, so that the time is in proportion to STEPS and to nothing else.
 * The outputs do not depend on it, so any two values of STEPS make kernels that agree.
 */
void solve(const unsigned *x, unsigned *y, int n)
{
    unsigned chain = 1;
    for (int i = 0; i < n; i++) {
        for (int step = 0; step < STEPS; step++) {
            chain = (chain ^ chain >> 15) * 2654435761U;
        }
        y[i] = 3 * x[i] + 1;
    }
    __asm__ volatile("" : : "r"(chain));
}
