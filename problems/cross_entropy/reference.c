/* loss = log(sum(exp(logits))) - logits[label], for each row. */
#include <math.h>

void solve(const float *logits, const int *labels, float *losses, int rows, int classes)
{
    for (int r = 0; r < rows; r++, logits += classes) {
        double largest = logits[0];
        for (int c = 1; c < classes; c++) {
            largest = logits[c] > largest ? logits[c] : largest;
        }
        double sum = 0;
        for (int c = 0; c < classes; c++) {
            sum += exp(logits[c] - largest);
        }
        losses[r] = (float)(log(sum) + (largest - logits[labels[r]]));
    }
}
