#include "oracle/wrong_map.h"

#include "base/text.h"

#include <string.h>

void survey_begin(Survey *survey, WrongMap *map, const char *output, const Tensor *tensor)
{
    size_t columns = tensor->rank > 0 ? tensor->extent[tensor->rank - 1] : 1;
    *survey = (Survey){.map = map, .rows = tensor->count / columns, .columns = columns};
    *map = (WrongMap){.rank = tensor->rank,
                      .cell_height = howmany(survey->rows, MAP_ROWS),
                      .cell_width = howmany(columns, MAP_COLUMNS)};
    text_copy(map->output, sizeof map->output, output);
    memcpy(map->extent, tensor->extent, sizeof map->extent);
}

void survey_add(Survey *survey, size_t index, bool unwritten)
{
    size_t row = index / survey->columns / survey->map->cell_height;
    size_t column = index % survey->columns / survey->map->cell_width;
    survey->map->wrong++;
    survey->wrong[row][column]++;
    survey->unwritten[row][column] += unwritten;
}

static Cell classify(const Survey *survey, size_t row, size_t column)
{
    const WrongMap *map = survey->map;
    size_t wrong = survey->wrong[row][column];
    size_t elements = MIN(map->cell_height, survey->rows - row * map->cell_height) *
                      MIN(map->cell_width, survey->columns - column * map->cell_width);
    if (wrong == 0) {
        return CELL_RIGHT;
    }
    if (wrong == survey->unwritten[row][column]) {
        return wrong == elements ? CELL_ALL_UNWRITTEN : CELL_SOME_UNWRITTEN;
    }
    return wrong == elements ? CELL_ALL_WRONG : CELL_SOME_WRONG;
}

void survey_finish(const Survey *survey)
{
    WrongMap *map = survey->map;
    for (size_t row = 0; row * map->cell_height < survey->rows; row++) {
        for (size_t column = 0; column * map->cell_width < survey->columns; column++) {
            map->cells[row][column] = (char)classify(survey, row, column);
        }
    }
}
