#include <tiny/tiny.h>

int tiny::blocks_for(int count, int per_block)
{
    return (count + per_block - 1) / per_block;
}
