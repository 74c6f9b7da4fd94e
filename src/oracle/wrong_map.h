/* Where an output is wrong, coarsely enough to go into a result. */
#ifndef KERNVET_ORACLE_WRONG_MAP_H
#define KERNVET_ORACLE_WRONG_MAP_H

#include "contract/signature.h"
#include "tensor/tensor.h"

enum { MAP_ROWS = 32, MAP_COLUMNS = 64 };

/* What a cell holds. A cell with both wrong and unwritten elements counts as wrong. */
typedef enum {
    CELL_RIGHT = '.',
    CELL_SOME_WRONG = 'x',
    CELL_ALL_WRONG = 'X',
    CELL_SOME_UNWRITTEN = 'u',
    CELL_ALL_UNWRITTEN = 'U',
} Cell;

/* The last axis runs across and all the others down. Plain data; `wrong` is 0 if there is none. */
typedef struct {
    char output[MAX_ARGUMENT_NAME + 1];
    size_t wrong;
    int rank;
    size_t extent[TENSOR_MAX_RANK];
    size_t cell_height; /* in elements; the last cells may be cut short */
    size_t cell_width;
    char cells[MAP_ROWS][MAP_COLUMNS + 1]; /* strings, which are empty below the last row */
} WrongMap;

/* A map in the making. */
typedef struct {
    WrongMap *map;
    size_t rows;
    size_t columns;
    size_t wrong[MAP_ROWS][MAP_COLUMNS];
    size_t unwritten[MAP_ROWS][MAP_COLUMNS];
} Survey;

/* The tensor has at least one element. */
void survey_begin(Survey *survey, WrongMap *map, const char *output, const Tensor *tensor);
void survey_add(Survey *survey, size_t index, bool unwritten);
void survey_finish(const Survey *survey);

#endif
