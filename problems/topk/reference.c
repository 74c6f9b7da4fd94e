/* The k largest values of each row, largest first, and their columns. Ties may go either way. */

void solve(const float *x, float *values, int *indices, int rows, int cols, int k)
{
    for (int r = 0; r < rows; r++, x += cols, values += k, indices += k) {
        for (int c = 0; c < cols; c++) {
            int place = c < k ? c : k;
            for (; place > 0 && x[c] > values[place - 1]; place--) {
                if (place < k) {
                    values[place] = values[place - 1];
                    indices[place] = indices[place - 1];
                }
            }
            if (place < k) {
                values[place] = x[c];
                indices[place] = c;
            }
        }
    }
}
